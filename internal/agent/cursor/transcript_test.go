package cursor

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/agenttest"
)

const turnEnded = `{"type":"turn_ended","status":"success"}`

func TestPublished(t *testing.T) { agenttest.Published(t, Adapter{}, agenttest.Counting{}) }

func TestLinesWithARoleAndNoType(t *testing.T) {
	path := agenttest.Write(t, "s.jsonl", `{"role":"assistant","message":{"content":[{"type":"tool_use","name":"Read","input":{}}]}}`)
	agenttest.Record(t, Adapter{}, path).Want(totals{Calls: 1, NoResult: 1})
	other := agenttest.Write(t, "s.jsonl", `{"type":"user","message":{"role":"user","content":"hi"}}`, `{"role":"user","content":"hi"}`)
	if !(Adapter{}).Recognises(path) || (Adapter{}).Recognises(other) {
		t.Error("Recognises is wrong")
	}
	agenttest.Record(t, Adapter{}, other).Want(totals{Gaps: 2})
}

func TestTranscript(t *testing.T) {
	project := filepath.Join(machine(t).Home, "my.shop", "a-b")
	must(t, os.MkdirAll(project, 0o700))
	ls := use("Shell", command("ls"))
	path := agenttest.Write(t, filepath.Join(slug(project), transcriptsFolder, "parent", subagentsFolder, "child.jsonl"),
		said("user", words("<timestamp>Tuesday, Jun 9, 2026, 8:54 PM (UTC-3:30)</timestamp>\n<user_query>\nwhat is </user_query>?\n</user_query>")),
		said("assistant", words("A tag.\n\n[REDACTED]"), ls, ls), said("assistant", words("[REDACTED]"), ls),
		`{"type":"turn_ended","status":"error","error":"no network"}`)
	book := agenttest.Record(t, Adapter{}, path)
	book.Want(totals{Calls: 3, NoResult: 3})
	prompt, replies := book.Entries[0], book.Texts(capsule.KindReply)
	if prompt.Prompt != "what is </user_query>?" || prompt.AgentID != "child" || !prompt.Timestamp.Equal(time.Date(2026, 6, 10, 0, 24, 0, 0, time.UTC)) {
		t.Errorf("the prompt is %+v", prompt)
	}
	if len(replies) != 1 || replies[0] != "A tag." || len(book.Of(capsule.KindNote)) != 1 || book.Dirs["parent"] != project {
		t.Errorf("replies %q in %q", replies, book.Dirs)
	}
	agenttest.CutInvariant(t, Adapter{}, path)
}

func TestARewrittenTranscriptAddsOnlyWhatIsNew(t *testing.T) {
	d := newDesk(t)
	prompt, call := said("user", asked("go")), said("assistant", use("Shell", command("ls")))
	d.transcript("s.jsonl", prompt, call, turnEnded, prompt, call, turnEnded)
	d.record()
	d.transcript("s.jsonl", prompt, call, prompt, call, prompt, call, turnEnded)
	d.record()
	d.transcript("s.jsonl", prompt)
	d.record()
	d.wantKinds("s", "prompt call prompt call prompt call")
}

func FuzzTranscript(f *testing.F) {
	f.Add([]byte(said("user", asked("go"))+"\n"+said("assistant", words("a"), use("ApplyPatch", "*** Add File: a"))+"\n"+turnEnded), uint(40))
	f.Fuzz(func(t *testing.T, data []byte, cut uint) { agenttest.Fuzz(t, Adapter{}, "s.jsonl", data, cut) })
}
