package cline

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
)

// These tasks are built to the layout in Cline's source; the extension did not write them.

func turn(role string, texts ...string) string {
	var blocks []map[string]string
	for _, text := range texts {
		blocks = append(blocks, map[string]string{"type": "text", "text": text})
	}
	return string(agent.Raw(map[string]any{"role": role, "content": blocks}))
}

func shown(index int, how, kind, text string) string {
	return string(agent.Raw(map[string]any{
		"ts": 1798167700000 + index*1000, "type": how, how: kind, "text": text, "conversationHistoryIndex": index,
	}))
}

func list(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

func taskHistory() string {
	return list(
		turn("user", "<task>\nStock the shop.\n</task>", "<environment_details>\n# Current Working Directory (/home/dev/shop (new)) Files\n</environment_details>"),
		turn("assistant", "<thinking>Look first.</thinking>\nReading.\n<read_file>\n<path>/home/dev/shop (new)/a.txt</path>\n</read_file>"),
		turn("user", "[read_file for 'a.txt'] Result:", "The user wrote <feedback>not a prompt</feedback>"),
		turn("assistant", "<execute_command>\n<command>make < in</command>\n<requires_approval>true</requires_approval>\n</execute_command>"),
		turn("user", "[execute_command for 'make < in'] Result:\nThe user denied this operation.", "The user provided the following feedback:\n<feedback>\nWrite it.\n</feedback>"),
		turn("assistant", "<write_to_file><path>b.xml</path><content>\n<content>x</content>\n</content></write_to_file>\n<list_files><path>.</path></list_files>"),
		turn("user", "[write_to_file for 'b.xml'] Result:\nThe content was successfully saved to b.xml.", "Tool [list_files] was not executed because a tool has already been used"),
		`{"role":"assistant","content":[{"type":"tool_use","id":"t1","name":"replace_in_file","input":{"path":"b.xml","diff":"x"}}]}`,
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"t1","content":"[replace_in_file for 'b.xml'] Result:\nThe tool execution failed with the following error:"}]}`,
		turn("assistant", "<attempt_completion><result>Stocked.</result></attempt_completion>"),
		turn("user", "[attempt_completion] Result:\nThe user has provided feedback on the results.\n<feedback>\nNow sweep.\n</feedback>"),
		turn("assistant", "<execute_command><command>sweep</command></execute_command>"),
	)
}

func taskScreen() string {
	return list(
		shown(-1, "say", "task", "Stock the shop."),
		shown(-1, "say", "api_req_started", `{"tokensIn":10,"tokensOut":2,"cacheReads":30,"cacheWrites":4}`),
		shown(0, "say", "tool", `{"tool":"readFile","path":"a.txt"}`),
		shown(2, "ask", "command", "make < inREQ_APP"),
		shown(4, "ask", "tool", `{"tool":"newFileCreated","path":"b.xml"}`),
		shown(6, "ask", "tool", `{"tool":"editedExistingFile","path":"b.xml"}`),
		shown(9, "say", "api_req_started", `{"tokensIn":1,"tokensOut":1}`),
		shown(10, "ask", "command", "sweep"),
	)
}

func task(t *testing.T, history, screen string) string {
	dir := filepath.Join(t.TempDir(), "1798167699000")
	agenttest.Write(t, filepath.Join(dir, historyFile), history)
	agenttest.Write(t, filepath.Join(dir, screenFile), screen)
	return dir
}

func TestATaskFolder(t *testing.T) {
	book := agenttest.Record(t, Adapter{}, task(t, taskHistory(), taskScreen()))
	book.Want(agenttest.Totals{Calls: 6, Failed: 3, NoResult: 1, Tokens: capsule.Tokens{Input: 11, Output: 3, CacheRead: 30, CacheWrite: 4}})
	same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"Stock the shop.", "Write it.", "Now sweep."})
	same(t, "replies", book.Texts(capsule.KindReply), []string{"Reading.", "Stocked."})
	same(t, "thinking", book.Texts(capsule.KindThinking), []string{"Look first."})

	var outcomes []string
	for _, c := range book.Calls() {
		outcomes = append(outcomes, strings.TrimSpace(c.Tool+" "+string(c.Outcome.EffectiveStatus())+" "+c.Outcome.AuthorityType))
	}
	same(t, "an ask is an approval only if the call then ran", outcomes, []string{
		"read_file success policy", "execute_command blocked", "write_to_file success human_approved",
		"list_files blocked", "replace_in_file failure", "execute_command pending",
	})
	write := book.Calls()[2]
	same(t, "arguments", string(write.Arguments), `{"content":"<content>x</content>","path":"b.xml"}`)
	same(t, "effects", write.Outcome.SideEffects, []string{"wrote /home/dev/shop (new)/b.xml"})
	same(t, "time", write.Timestamp.UnixMilli(), 1798167704000)
}

func TestATaskThatHasJustBegun(t *testing.T) {
	dir := task(t, "[]", list(shown(-1, "say", "task", "Stock @/shop."), shown(-1, "say", "api_req_started", `{"tokensIn":10}`)))
	book := agenttest.Record(t, Adapter{}, dir)
	book.Want(agenttest.Totals{}) // the counts are still growing

	agenttest.Write(t, filepath.Join(dir, historyFile), taskHistory())
	agenttest.Write(t, filepath.Join(dir, screenFile), taskScreen())
	same(t, "prompts", book.Record(dir).Texts(capsule.KindPrompt), []string{"Stock @/shop.", "Write it.", "Now sweep."})
	same(t, "output", book.Totals().Tokens.Output, 3)
}

func TestAScreenAloneProvesNoCall(t *testing.T) {
	book := agenttest.Record(t, Adapter{}, agenttest.Write(t, "1/"+screenFile, taskScreen()))
	if got := book.Totals(); got.Calls != 5 || got.NoResult != 5 {
		t.Errorf("want 5 calls with no result: %+v", got)
	}
	for _, c := range book.Calls() {
		same(t, c.Summary, c.AuthorityType, "")
	}
}

func TestATaskWithItsBracketMissing(t *testing.T) {
	path := filepath.Join(t.TempDir(), screenFile)
	if err := os.WriteFile(path, []byte(`[{"ts":1,"type":"say","say":"text","text":"hi"},{"ts":2,`), 0o600); err != nil {
		t.Fatal(err)
	}
	book := agenttest.New(t, Adapter{})
	if err := book.Read(agenttest.Source(t, path)); err == nil {
		t.Error("the broken file was not reported")
	}
	same(t, "replies", book.Texts(capsule.KindReply), []string{"hi"})
}

func TestACallThatWasCutShortIsProse(t *testing.T) {
	for _, text := range []string{"<execute_command><command>ls", "<execute_command><command>ls</command>", "a <b> c < d"} {
		prose, tool, _, rest := nextCall(text)
		same(t, text, []string{prose, tool, rest}, []string{text, "", ""})
	}
}

func TestPatchEffects(t *testing.T) {
	const patch = "*** Add File: a\n+*** Delete File: no\n*** Update File: b\n*** Move to: c\n*** Update File: d\n*** Delete File: /e\n"
	same(t, "effects", effects("apply_patch", agent.Raw(patch), "/p"), []string{"wrote /p/a", "deleted /p/b", "wrote /p/c", "edited /p/d", "deleted /e"})
}
