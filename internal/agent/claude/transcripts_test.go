package claude_test

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/claude"
	"github.com/purser-project/purser/internal/testenv"
)

func TestPublishedTranscripts(t *testing.T) {
	agenttest.Published(t, claude.Adapter{}, agenttest.Counting{})
}

// script is what the scripted model played in a recording, and what a hook saw.
type script struct {
	Prompts  []struct{ Text string }
	Replies  []struct{ Text string } `json:"assistant_texts"`
	Thinking []struct{ Text string }
	Calls    []struct {
		Actor, ID, Name string
		OK, Denied      bool
		Input           map[string]any
	} `json:"tool_calls"`
	Usage []struct {
		Input  int64 `json:"input_tokens"`
		Cached int64 `json:"cached_tokens"`
		Output int64 `json:"output_tokens"`
	}
	Payloads []preToolUse `json:"pre_tool_use"`
}

type preToolUse struct {
	ID    string          `json:"tool_use_id"`
	Tool  string          `json:"tool_name"`
	Input json.RawMessage `json:"tool_input"`
}

// recording returns the folder of a recording's transcripts.
func recording(t testing.TB, name string) string {
	if slices.Contains([]string{"basic", "denied", "subagent"}, name) {
		return testenv.Root(t, "examples", "claude-code", name)
	}
	return filepath.Join("testdata", "recorded", name)
}

func TestRecordings(t *testing.T) {
	for _, name := range []string{"basic", "denied", "subagent", "fork", "resume", "compact"} {
		t.Run(name, func(t *testing.T) {
			var want script
			text, err := os.ReadFile(filepath.Join("testdata", "recorded", name, "expect.json"))
			if err = cmp.Or(err, json.Unmarshal(text, &want)); err != nil {
				t.Fatal(err)
			}
			book := record(t, recording(t, name))
			want.checkTexts(t, book)
			want.checkCalls(t, book)
			checkFingerprints(t, book, want.Payloads)

			err = filepath.WalkDir(recording(t, name), func(path string, _ fs.DirEntry, err error) error {
				if (claude.Adapter{}).Matches(path) {
					if !(claude.Adapter{}).Recognises(path) {
						t.Errorf("%s is not recognised", path)
					}
					agenttest.CutInvariant(t, claude.Adapter{}, path)
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func (s *script) checkTexts(t *testing.T, book *agenttest.Book) {
	for kind, played := range map[capsule.Kind][]struct{ Text string }{
		capsule.KindPrompt: s.Prompts, capsule.KindReply: s.Replies, capsule.KindThinking: s.Thinking,
	} {
		var want []string
		for _, p := range played {
			if p.Text != "/compact" { // which is a note
				want = append(want, p.Text)
			}
		}
		same(t, string(kind), slices.Sorted(slices.Values(book.Texts(kind))), slices.Sorted(slices.Values(want)))
	}
}

func (s *script) checkCalls(t *testing.T, book *agenttest.Book) {
	want := agenttest.Totals{Calls: len(s.Calls)}
	for _, played := range s.Calls {
		call := book.Call(played.ID)
		var input map[string]any
		if err := json.Unmarshal(call.Arguments, &input); err != nil {
			t.Fatal(err)
		}
		for name, value := range played.Input {
			same(t, played.ID+" "+name, input[name], value)
		}
		same(t, played.ID+" tool", call.Tool, played.Name)
		same(t, played.ID+" is the main agent's", call.AgentID == "", played.Actor == "main")
		same(t, played.ID+" succeeded", *call.Outcome.Success, played.OK)
		if played.Denied {
			same(t, played.ID+" status", call.Outcome.Status, capsule.StatusBlocked)
		}
		if !played.OK {
			want.Failed++
		}
	}
	for _, u := range s.Usage {
		want.Tokens = want.Tokens.Plus(capsule.Tokens{Input: u.Input, Output: u.Output, CacheRead: u.Cached})
	}
	book.Want(want)
}

func checkFingerprints(t *testing.T, book *agenttest.Book, payloads []preToolUse) {
	t.Helper()
	if len(payloads) == 0 {
		t.Fatal("the hook saw no call")
	}
	seen := map[string]bool{}
	for _, p := range payloads {
		call, got := book.Call(p.ID), claude.Fingerprint(p.Tool, p.Input)
		if got == "" || got != call.Fingerprint || seen[got] {
			t.Errorf("%s: the hook's %s gives %q, the transcript's %s gives %q", p.ID, p.Input, got, call.Arguments, call.Fingerprint)
		}
		seen[got] = true
	}
}

func record(t *testing.T, paths ...string) *agenttest.Book {
	t.Helper()
	return agenttest.Record(t, claude.Adapter{}, paths...)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}
