package pi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/testenv"
)

const (
	head  = `{"type":"session","id":"a","cwd":"/shop"}`
	asks  = `{"type":"message","message":{"role":"assistant","timestamp":1700000000000,"usage":{"input":5},"content":[{"type":"toolCall","id":"call_0","name":"write","arguments":{"path":"@x","content":""}}]}}`
	wrote = `{"type":"message","message":{"role":"toolResult","timestamp":1700000000001,"toolCallId":"call_0","content":"ok"}}`
)

func TestPublished(t *testing.T) { agenttest.Published(t, Adapter{}, agenttest.Counting{}) }

func TestRecordingsWhereverTheyAreCut(t *testing.T) {
	files, _ := filepath.Glob(testenv.Root(t, "examples", "pi", "*", "*.jsonl"))
	if len(files) == 0 {
		t.Fatal("no examples")
	}
	for _, file := range files {
		agenttest.CutInvariant(t, Adapter{}, file)
	}
	denied := agenttest.Record(t, Adapter{}, testenv.Root(t, "examples", "pi", "denied"))
	if got := denied.Call("call_denied").Outcome.Status; got != capsule.StatusBlocked {
		t.Errorf("a call that an extension stopped is %q", got)
	}
}

func TestAForkCountsOnce(t *testing.T) {
	agenttest.Record(t, Adapter{}, testenv.Root(t, "examples", "pi", "fork")).
		Want(agenttest.Totals{Calls: 2, Tokens: capsule.Tokens{Input: 402, Output: 82, CacheRead: 4000}})
	book := agenttest.Record(t, Adapter{}, agenttest.Write(t, "a.jsonl", head, asks, wrote),
		agenttest.Write(t, "b.jsonl", `{"type":"session","id":"b","parentSession":"a.jsonl"}`, asks, wrote))
	book.Want(agenttest.Totals{Calls: 1, Tokens: capsule.Tokens{Input: 5}})
	if got := book.Texts(capsule.KindNote); !slices.Equal(got, []string{"forked from session a"}) {
		t.Errorf("notes: %q", got)
	}
}

func TestAFileThatPiMigratesAddsNothing(t *testing.T) {
	path := agenttest.Write(t, "a.jsonl", head, asks, wrote)
	book := agenttest.Record(t, Adapter{}, path)
	agenttest.Write(t, path, `{"version":3,`+head[1:], `{"id":"1f",`+asks[1:], `{"id":"2e","parentId":"1f",`+wrote[1:])
	if book.Record(path); len(book.Entries) != 2 {
		t.Errorf("%d entries, want 2", len(book.Entries))
	}
}

func TestRepeatedIDsAndNestedCalls(t *testing.T) {
	const nested = `{"type":"message","message":{"role":"toolResult","timestamp":1700000000003,"toolCallId":"call_0","usage":{"output":2},"content":"ok",
"nestedCalls":{"calls":[{"id":"call_0/1","name":"bash","arguments":{"command":"ls"},"status":"error","error":"purser denied this call"},{"id":"call_0/2","name":"bash","status":"unfinished"}]}}}`
	book := agenttest.Record(t, Adapter{}, agenttest.Write(t, "a.jsonl",
		head, asks, wrote, "{torn", strings.Replace(asks, "1700000000000", "1700000000002", 1), strings.ReplaceAll(nested, "\n", "")))
	book.Want(agenttest.Totals{Calls: 4, Failed: 1, NoResult: 1, Gaps: 1, Tokens: capsule.Tokens{Input: 10, Output: 2}})
	if got := book.Call("call_0").Outcome.SideEffects; !slices.Equal(got, []string{"wrote /shop/x"}) {
		t.Errorf("side effects: %q", got)
	}
}

func TestTheGateSeesThePathThatPiOpens(t *testing.T) {
	for _, path := range []string{"/a b/.env", "@/a b/.env", "file:///a%20b/%2eenv", "/a\u00a0b/.env"} {
		payload := `{"hook_event_name":"call","tool_name":"read","tool_input":{"path":"` + path + `"}}`
		if e, err := (Adapter{}).Event(agent.Machine{}, []byte(payload)); err != nil || string(e.Call.Input) != `{"path":"/a b/.env"}` {
			t.Errorf("%s: %+v, %v", path, e.Call, err)
		}
	}
}

func TestDoctorFindsAnExclusion(t *testing.T) {
	for entries, off := range map[string]bool{
		"-extensions/purser.ts": true, "!*.ts": true, "!*.ts +extensions/purser.ts": false, "-extensions/other.ts": false,
	} {
		if got := exclusion(strings.Fields(entries), "/pi/extensions/purser.ts"); (got != "") != off {
			t.Errorf("%s: %q", entries, got)
		}
	}
}

func TestAnotherFileOfOurNameIsLeftAlone(t *testing.T) {
	m := agent.Machine{Home: t.TempDir(), Getenv: func(string) string { return "" }}
	path := agenttest.Write(t, extension(m).Path, "// mine")
	_, err := Adapter{}.Install(m, agent.Hooks{Program: os.DevNull})
	if plan, _ := (Adapter{}).Uninstall(m); err == nil || !strings.Contains(err.Error(), path) || len(plan.Edits) > 0 {
		t.Errorf("install: %v; uninstall: %+v", err, plan)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(head+"\n"+asks+"\n"+wrote), uint(90))
	f.Fuzz(func(t *testing.T, data []byte, cut uint) { agenttest.Fuzz(t, Adapter{}, "a.jsonl", data, cut) })
}
