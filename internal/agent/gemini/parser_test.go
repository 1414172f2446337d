package gemini

import (
	"fmt"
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

type totals = agenttest.Totals

const head = `{"sessionId":"s","projectHash":"h"}`

func user(id, text string) string {
	return fmt.Sprintf(`{"id":%q,"type":"user","content":[{"text":%s}]}`, id, agent.Raw(text))
}

func calls(id string, calls ...string) string {
	return fmt.Sprintf(`{"id":%q,"type":"gemini","content":"","toolCalls":[%s]}`, id, strings.Join(calls, ","))
}

func scheduled(id, command string) string {
	return fmt.Sprintf(`{"id":%q,"name":"run_shell_command","args":{"command":%q},"status":"scheduled"}`, id, command)
}

func ended(id, command, status, key, text string) string {
	return fmt.Sprintf(`{"id":%q,"name":"run_shell_command","args":{"command":%q},"status":%q,"result":[{"functionResponse":{"response":{%q:%s}}}]}`,
		id, command, status, key, agent.Raw(text))
}

func ran(id, command string) string { return ended(id, command, "success", "output", "Output: ok") }

func record(t *testing.T, lines ...string) *agenttest.Book {
	t.Helper()
	path := agenttest.Write(t, "s.jsonl", lines...)
	agenttest.CutInvariant(t, Adapter{}, path)
	return agenttest.Record(t, Adapter{}, path)
}

func wantTexts(t *testing.T, book *agenttest.Book, kind capsule.Kind, want ...string) {
	t.Helper()
	if got := book.Texts(kind); !slices.Equal(got, want) {
		t.Errorf("each %s: got %q, want %q", kind, got, want)
	}
}

func TestPublished(t *testing.T) {
	agenttest.Published(t, Adapter{}, agenttest.Counting{InputIncludesCache: true, OutputExcludesReasoning: true})
}

func TestRecordedSessions(t *testing.T) {
	basic := agenttest.Record(t, Adapter{}, testenv.Root(t, "examples", "gemini", "basic"))
	var effects []string
	for _, c := range basic.Calls() {
		effects = append(effects, c.Outcome.SideEffects...)
	}
	if want := []string{"wrote /home/dev/shop/prices.txt", "edited /home/dev/shop/prices.txt"}; !slices.Equal(effects, want) {
		t.Errorf("side effects are %q", effects)
	}

	delegated := agenttest.Record(t, Adapter{}, testenv.Root(t, "examples", "gemini", "subagent"))
	inner, spawn := delegated.Call("run_shell_command__call_child_denied"), delegated.Call("invoke_agent__call_spawn")
	if inner.Session != spawn.Session || inner.AgentID == "" || !strings.Contains(string(spawn.Outcome.Structured), inner.AgentID) {
		t.Errorf("the sub-agent is not tied to its parent: %+v", inner)
	}
	if inner.Outcome.Status != capsule.StatusBlocked || spawn.Outcome.DurationMS != 1404 || delegated.Dirs[spawn.Session] != "/home/dev/shop" {
		t.Errorf("status %q, duration %d, folders %q", inner.Outcome.Status, spawn.Outcome.DurationMS, delegated.Dirs)
	}
}

func TestARewoundCallStaysAndIsMarked(t *testing.T) {
	book := record(t, `{"sessionId":"s"}`, calls("f", ran("kept", "pwd")), `{"id":"g","type":"gemini"}`, calls("g", ran("undone", "ls")),
		`{"$rewindTo":"g"}`, `{"$rewindTo":"unknown"}`)
	book.Want(totals{Calls: 2})
	notes := book.Of(capsule.KindNote)
	if len(notes) != 2 || string(notes[0].Structured) != `{"rewound_calls":["undone"],"rewound_to":"g"}` || strings.Contains(string(notes[1].Structured), "kept") {
		t.Errorf("the notes are %+v", notes)
	}
}

func TestAMessageThatIsWrittenAgainCountsOnce(t *testing.T) {
	const first = `{"id":"g","type":"gemini","content":"Hello.","thoughts":[{"subject":"Plan","description":"Greet."}],"tokens":null}`
	counted := strings.Replace(first, "null", `{"input":100,"cached":60,"output":5,"thoughts":2}`, 1)
	book := record(t, head, first, counted, counted, `{"$set":{"messages":[`+counted+`]}}`, `{"$patch":{"updates":[{"id":"g","content":"Hi."}]}}`)
	book.Want(totals{Tokens: capsule.Tokens{Input: 40, Output: 7, CacheRead: 60}})
	wantTexts(t, book, capsule.KindReply, "Hello.")
	wantTexts(t, book, capsule.KindThinking, "Plan\nGreet.")
}

func TestCompressionRepeatsNoPrompt(t *testing.T) {
	kept := []string{user("x", "<scratchpad></scratchpad><state_snapshot>so far</state_snapshot>"), `{"id":"y","type":"gemini","content":"Got it."}`, user("z", "go")}
	for _, compression := range []string{
		`{"$set":{"messages":[` + strings.Join(kept, ",") + `]}}`,
		strings.Join(kept, "\n") + "\n" + `{"$patch":{"removeIds":["a"]}}`,
	} {
		book := record(t, head, user("a", "go"), compression, user("b", "go on"))
		wantTexts(t, book, capsule.KindPrompt, "go", "go on")
		wantTexts(t, book, capsule.KindReply)
		wantTexts(t, book, capsule.KindNote, "conversation compressed")
	}
}

func TestOutcomes(t *testing.T) {
	for _, c := range []struct {
		status, key, text string
		want              capsule.Status
	}{
		{"success", "output", "<untrusted_context>\nOutput: no\nExit Code: 3\nProcess Group PGID: 7\n</untrusted_context>", capsule.StatusFailure},
		{"success", "output", "Output: (empty)\nError: (none)\nExit Code: 0\nSignal: 0\nBackground PIDs: (none)", capsule.StatusSuccess},
		{"success", "output", "Output: (empty)\nExit Code: (none)\nSignal: 9", capsule.StatusFailure},
		{"success", "output", "Output: a log\nExit Code: 1\nand more of it\nProcess Group PGID: 7", capsule.StatusSuccess},
		{"success", "output", "Command was automatically cancelled because it exceeded the timeout", capsule.StatusFailure},
		{"success", "output", "Tool execution blocked: so the file says", capsule.StatusSuccess},
		{"error", "error", "Tool execution blocked: no", capsule.StatusBlocked},
		{"error", "error", "params must have required property 'command'", capsule.StatusBlocked},
		{"error", "error", "Subagent 'generalist' failed.", capsule.StatusFailure},
		{"cancelled", "error", "[Operation Cancelled] Reason: User denied execution.", capsule.StatusBlocked},
		{"cancelled", "error", "[Operation Cancelled] Reason: User cancelled the operation.", capsule.StatusFailure},
		{"awaiting_approval", "output", "", capsule.StatusPending},
	} {
		path := agenttest.Write(t, "s.jsonl", head, calls("g", ended("c", "ls", c.status, c.key, c.text)))
		if got := agenttest.Record(t, Adapter{}, path).Call("c").Outcome; got.EffectiveStatus() != c.want {
			t.Errorf("%s with %q is %s, want %s", c.status, c.text, got.EffectiveStatus(), c.want)
		}
	}
}

func TestCallsThatShareANumberedID(t *testing.T) {
	record(t, head,
		calls("g", scheduled("call_0", "ls")), calls("g", ran("call_0", "ls")),
		calls("g", scheduled("call_0", "pwd")), calls("g", ran("call_0", "pwd")), // 0.72 puts it in the older message
		calls("h", ran("call_0", "ls")), calls("h", ran("call_0", "ls")),
	).Want(totals{Calls: 3})
}

func TestACallThatWasChangedBeforeItRan(t *testing.T) {
	book := record(t, head, calls("g", scheduled("c", "ls")), calls("g", ran("c", "ls -l")))
	book.Want(totals{Calls: 1})
	if got := string(book.Call("c").Outcome.Structured); got != `{"final_arguments":{"command":"ls -l"}}` {
		t.Errorf("the result has %s", got)
	}
}

func TestUnreadableLinesAreGaps(t *testing.T) {
	record(t, head, user("a", "go"), `{"id":"g","ty`, `{"$new":1}`, calls("g", ran("c", "ls"))).Want(totals{Calls: 1, Gaps: 2})
}

func TestAResumedDocumentCountsOnce(t *testing.T) {
	messages := []string{user("a", "go"), calls("g", ran("c", "ls"))}
	document := agenttest.Write(t, "shop/chats/session-1.json",
		mark+`{"messages":[`, strings.Join(messages, ",\n"), `,7],"sessionId":"s","projectHash":"h"}`)
	agenttest.Write(t, filepath.Join(document, "..", "..", ".project_root"), "/work/shop")
	log := agenttest.Write(t, document+"l", slices.Concat([]string{head}, messages, []string{calls("h", ran("d", "pwd"))})...)
	book := agenttest.Record(t, Adapter{}, document, log)
	book.Want(totals{Calls: 2, Gaps: 1})
	wantTexts(t, book, capsule.KindPrompt, "go")
	if !(Adapter{}).Recognises(document) || book.Dirs["s"] != "/work/shop" {
		t.Errorf("the document is not recognised, or its folder is not in %q", book.Dirs)
	}

	agenttest.Write(t, document, `{"sessionId":"s","messages":[`)
	if err := book.Read(agenttest.Source(t, document)); err == nil {
		t.Error("half a document passed for an empty one")
	}
}

func TestALongDocumentComesInBatches(t *testing.T) {
	var messages []string
	for i := range batchSpecs + 1 {
		messages = append(messages, calls(fmt.Sprint("g", i), ran(fmt.Sprint("c", i, "x"), "ls")))
	}
	path := agenttest.Write(t, "s.json", `{"sessionId":"s","messages":[`+strings.Join(messages, ",")+`]}`)
	agenttest.Record(t, Adapter{}, path).Want(totals{Calls: batchSpecs + 1})
}

func FuzzLog(f *testing.F) {
	f.Add([]byte(strings.Join([]string{head, user("a", "go"), calls("g", scheduled("c0", "ls")), calls("g", ran("c0", "ls")), `{"$rewindTo":"a"}`}, "\n")), uint(90))
	f.Fuzz(func(t *testing.T, data []byte, cut uint) { agenttest.Fuzz(t, Adapter{}, "s.jsonl", data, cut) })
}

func FuzzDocument(f *testing.F) {
	f.Add([]byte(`{"sessionId":"s","projectHash":"h","messages":[` + user("a", "go") + "," + calls("g", ran("c", "ls")) + `]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "s.json")
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		Adapter{}.Recognises(path)
		_ = agenttest.New(t, Adapter{}).Read(agenttest.Source(t, path)) // it may refuse, but not break the contract
	})
}
