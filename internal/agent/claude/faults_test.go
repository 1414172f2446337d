package claude_test

// Each test here is a fault that other readers of these transcripts have had.

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

func TestAReplyCountsItsLastUsage(t *testing.T) {
	hello, call := textBlock("hello"), toolUse("t1", "Bash", "{}")
	var many []string
	for i := range 20 {
		many = append(many, usageRow("m1", 10, 71+i, textBlock(fmt.Sprint(i))))
	}
	for name, rows := range map[string][]string{
		"no content": {
			`{"type":"assistant","message":{"id":"m1","usage":{"input_tokens":10,"output_tokens":1}}}`,
			`{"type":"assistant","message":{"id":"m1","usage":{"input_tokens":10,"output_tokens":90}}}`,
		},
		"withheld thinking":   {usageRow("m1", 10, 1, `{"type":"thinking","thinking":""}`), usageRow("m1", 10, 90, hello)},
		"the same block":      {usageRow("m1", 10, 1, hello), usageRow("m1", 10, 90, hello)},
		"around a result":     {usageRow("m1", 10, 1, call), resultRow("t1", "ok"), usageRow("m1", 10, 90, hello)},
		"around another":      {usageRow("m1", 5, 1, hello), usageRow("m2", 5, 10, hello), usageRow("m1", 5, 80, call)},
		"an estimate is cut":  {usageRow("m1", 500, 1, hello), usageRow("m1", 10, 90, call)},
		"many rows":           many,
		"many rows, replayed": slices.Concat(many, many),
	} {
		t.Run(name, func(t *testing.T) {
			same(t, "tokens", recordRows(t, rows...).Totals().Tokens, capsule.Tokens{Input: 10, Output: 90})
		})
	}
}

func TestEveryRowOfAReplyKeepsItsCalls(t *testing.T) {
	recordRows(t, assistantRow("m1", toolUse("t1", "Bash", "{}")), assistantRow("m1", toolUse("t2", "Bash", "{}"))).
		Want(agenttest.Totals{Calls: 2, NoResult: 2})
}

func TestReplayedRowsCountOnce(t *testing.T) {
	// The longer history outlasts all that the saved state remembers.
	for _, turns := range []int{1, 100} {
		var rows []string
		for _, change := range []string{`"uuid":"a%d"`, `"uuid":"a%d","slug":"x"`, `"uuid":"b%d"`} {
			for i := range turns {
				id, members := fmt.Sprint("t", i), fmt.Sprintf(change+`,"timestamp":"2026-01-02T03:04:05.%03[1]dZ"`, i)
				rows = append(rows, with(members, promptRow("again")),
					with(members, usageRow("m"+id, 10, 1, textBlock("on it"))),
					with(members, usageRow("m"+id, 10, 9, toolUse(id, "Bash", "{}"))),
					with(members, resultRow(id, "ok")))
			}
		}
		book := recordRows(t, rows...)
		book.Want(agenttest.Totals{Calls: turns, Tokens: capsule.Tokens{Input: 10 * int64(turns), Output: 9 * int64(turns)}})
		same(t, "prompts", len(book.Of(capsule.KindPrompt)), turns)
		same(t, "replies", len(book.Of(capsule.KindReply)), turns)
	}
}

func TestACopiedSessionCountsOnce(t *testing.T) {
	history := []string{with(`"uuid":"u1"`, promptRow("go")), usageRow("m1", 10, 5, toolUse("t1", "Bash", "{}")), errorRow("t1", "no")}
	a := agenttest.Write(t, "a.jsonl", history...)
	b := agenttest.Write(t, "b.jsonl", append(history, callRow("t2"))...)
	for _, book := range []*agenttest.Book{record(t, a, b), record(t, b, a)} {
		book.Want(agenttest.Totals{Calls: 2, Failed: 1, NoResult: 1, Tokens: capsule.Tokens{Input: 10, Output: 5}})
		same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"go"})
	}
}

func TestIDsThatAGatewayRepeatsAreNotCopies(t *testing.T) {
	turn := func(minute int, message string) []string {
		at := fmt.Sprintf(`"timestamp":"2026-01-02T03:%02d:00Z"`, minute)
		return []string{with(at, usageRow(message, 10, 5, toolUse("call_0", "Bash", `{"command":"ls"}`))), with(at, resultRow("call_0", "ok"))}
	}
	a := agenttest.Write(t, "a.jsonl", slices.Concat(turn(1, "msg_1"), turn(2, "msg_2"))...)
	child := agenttest.Write(t, filepath.Join(filepath.Dir(a), "a", "subagents", "agent-1.jsonl"), turn(3, "msg_1")...)
	b := agenttest.Write(t, "b.jsonl", turn(4, "msg_1")...)
	record(t, a, child, b).Want(agenttest.Totals{Calls: 4, Tokens: capsule.Tokens{Input: 40, Output: 20}})
}

func TestAFileWithSeveralSessionIDsIsReadWhole(t *testing.T) {
	const name = "0b0b0b0b-1111-4222-8333-444444444444"
	book := record(t, agenttest.Write(t, name+".jsonl", with(`"sessionId":"A"`, callRow("t1")), with(`"sessionId":"`+name+`"`, callRow("t2"))))
	same(t, "sessions", []string{book.Call("t1").Session, book.Call("t2").Session}, []string{name, name})
}

func TestAHugeResultIsKept(t *testing.T) {
	huge := strings.Repeat("a", 20<<20)
	book := record(t, agenttest.Write(t, "s.jsonl", callRow("t1"), resultRow("t1", huge), callRow("t2")))
	book.Want(agenttest.Totals{Calls: 2, NoResult: 1})
	same(t, "the result's size", len(book.Call("t1").Outcome.Result), len(huge)+2)
}

func TestBrokenUnicodeKeepsItsRecord(t *testing.T) {
	for _, broken := range []string{`\ud83d`, `\udcb2`, "\xff"} {
		book := recordRows(t, userRow(`"x`+broken+`y"`), callRow("t1"), resultRow("t1", "x"+broken))
		book.Want(agenttest.Totals{Calls: 1})
		same(t, "the prompt", book.Texts(capsule.KindPrompt), []string{"x\ufffdy"})
		same(t, "the result", jsonl.String([]byte(book.Call("t1").Outcome.Result)), "x\ufffd")
	}
}

func TestALineSeparatorIsText(t *testing.T) {
	same(t, "prompts", recordRows(t, userRow("\"a\u2028b\"")).Texts(capsule.KindPrompt), []string{"a\u2028b"})
}

func TestAHalfWrittenRowIsAGap(t *testing.T) {
	book := recordRows(t, callRow("t1"), callRow("t2")[:40], callRow("t3"), `{"type":"assistant","message":7}`)
	book.Want(agenttest.Totals{Calls: 2, NoResult: 2, Gaps: 2})
	same(t, "gaps", book.Texts(capsule.KindGap),
		[]string{"s.jsonl:2: not valid JSON (40 bytes)", "s.jsonl:4: a record of an unknown shape (32 bytes)"})
}

func TestSpecsOwnTheirMemory(t *testing.T) {
	rows := []string{callRow("t1"), resultRow("t1", "first")}
	for i := range 200 { // which overwrite the reader's buffer
		rows = append(rows, promptRow(strings.Repeat(fmt.Sprint(i), 1000)))
	}
	call := record(t, agenttest.Write(t, "s.jsonl", rows...)).Call("t1")
	same(t, "the call", string(call.Arguments)+string(call.Outcome.Result), `{"command":"ls"}"first"`)
}

func TestTheFolderComesFromTheRows(t *testing.T) {
	book := record(t, agenttest.Write(t, "C--My-Work-a-b/s.jsonl",
		with(`"cwd":"C:\\My Work\\a_b"`, assistantRow("m1", toolUse("t1", "Write", `{"file_path":"src/a.txt"}`))),
		with(`"cwd":"C:\\elsewhere"`, resultRow("t1", "ok"))))
	same(t, "folders", book.Dirs, map[string]string{"s": `C:\My Work\a_b`})
	same(t, "effects", book.Call("t1").Outcome.SideEffects, []string{`wrote C:\My Work\a_b\src\a.txt`})
}

func TestASubAgentJoinsItsParent(t *testing.T) {
	parent := agenttest.Write(t, "s.jsonl", assistantRow("m1", toolUse("t1", "Agent", `{"prompt":"count"}`)))
	dir := filepath.Dir(parent)
	book := record(t, dir)

	agenttest.Write(t, filepath.Join(dir, "s", "subagents", "agent-1.meta.json"), `{"toolUseId":"t1"}`)
	agenttest.Write(t, filepath.Join(dir, "s", "subagents", "agent-1.jsonl"), callRow("t2"))
	agenttest.Write(t, filepath.Join(dir, "s", "subagents", "workflows", "w", "agent-2.jsonl"), callRow("t3"))
	agenttest.Write(t, filepath.Join(dir, "agent-3.jsonl"), with(`"sessionId":"s"`, callRow("t4")))
	book.Record(dir).Want(agenttest.Totals{Calls: 4, NoResult: 4})
	for id, want := range map[string][3]string{"t2": {"s", "1", "t1"}, "t3": {"s", "2", ""}, "t4": {"s", "3", ""}} {
		call := book.Call(id)
		same(t, id+"'s session, agent and parent", [3]string{call.Session, call.AgentID, call.ParentKey}, want)
	}
}

func TestALateResultJoinsItsCall(t *testing.T) {
	path := agenttest.Write(t, "s.jsonl", with(`"timestamp":"2026-01-02T03:04:05Z"`, callRow("t1")))
	book := record(t, path)
	book.Want(agenttest.Totals{Calls: 1, NoResult: 1})

	agenttest.Append(t, path, with(`"timestamp":"2026-01-02T03:04:06.5Z"`, resultRow("t1", "ok")))
	book.Record(path).Want(agenttest.Totals{Calls: 1})
	same(t, "duration", book.Call("t1").Outcome.DurationMS, 1500)
}

func TestTheStateStaysSmallAndHoldsNoContent(t *testing.T) {
	var rows []string
	for i := range 3000 {
		id := fmt.Sprint("t", i)
		rows = append(rows, with(`"isSidechain":true,"uuid":"`+id+`"`, promptRow("PRIVATE")),
			usageRow("m"+id, 1, 1, textBlock("PRIVATE"), toolUse(id, "Agent", `{"prompt":"PRIVATE"}`)), resultRow("x"+id, "PRIVATE"))
	}
	path := agenttest.Write(t, "s.jsonl", rows...)
	if state := string(record(t, path).State(path)); len(state) > 48<<10 || strings.Contains(state, "PRIVATE") {
		t.Errorf("the state has %d bytes: %.300s", len(state), state)
	}
}
