package codex

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/testenv"
)

// The files in testdata and examples were written by Codex 0.177.3 in the rig. A
// .hooks file has the PreToolUse payloads of the same run.

func recordFiles(t *testing.T, pattern string) *agenttest.Book {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	slices.Reverse(paths) // a sub-agent stops, and so is read, before its parent
	for _, path := range paths {
		same(t, "recognised", Adapter{}.Recognises(path), true)
		agenttest.CutInvariant(t, Adapter{}, path)
	}
	return agenttest.Record(t, Adapter{}, paths...)
}

func recordExample(t *testing.T, name string) *agenttest.Book {
	t.Helper()
	return recordFiles(t, testenv.Root(t, "examples", "codex", name, "*.jsonl"))
}

// matchHooks checks that each call with a fingerprint is the one that its hook saw.
func matchHooks(t *testing.T, book *agenttest.Book, payloads string) (matched int) {
	t.Helper()
	content, err := os.ReadFile(payloads)
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string][3]string{}
	for line := range bytes.Lines(content) {
		if bytes.Contains(line, []byte(`"PreToolUse"`)) {
			e, err := Adapter{}.Event(agent.Machine{}, line)
			if err != nil {
				t.Fatal(err)
			}
			seen[e.Call.ID] = [3]string{e.Session, e.Call.AgentID, e.Call.Fingerprint}
		}
	}
	for _, c := range book.Calls() {
		if c.Fingerprint != "" {
			matched++
			same(t, c.CallID, [3]string{c.Session, c.AgentID, c.Fingerprint}, seen[c.CallID])
		}
	}
	return matched
}

func TestOddScripts(t *testing.T) {
	book := recordFiles(t, "testdata/scripts.jsonl")
	same(t, "calls", ledgerOf(book), []string{
		"wait : success",
		"exec_command sleep 2; echo late; exit 4: failure",
		"exec_command sleep 3; echo slow: success",
		"apply_patch /home/dev/shop/h.txt: success",
		"apply_patch /home/dev/shop/e.txt, /home/dev/shop/h.t: success",
		"apply_patch /home/dev/shop/e.txt: success",
		"exec text(1+1): success",
		`exec throw new Error("x"): failure`,
		"exec_command pwd: success",
		"exec_command pwd: failure",
		"exec_command echo up: blocked",
		"mcp__my_till__count_coins : success",
		"mcp__my_till__count_coins : failure",
		"view_image /home/dev/dot.png: success",
		"exec_command sleep 100: failure",
	})
	same(t, "matched", matchHooks(t, book, "testdata/scripts.hooks"), 10)

	scripts := map[string]string{}
	for _, e := range book.Of(capsule.KindNote) {
		scripts[e.Key] = e.Response
	}
	for _, c := range book.Calls() {
		if source := scripts[c.ParentKey]; c.Tool != "wait" && source == "" ||
			c.Tool == "exec_command" && !bytes.Contains([]byte(source), []byte(c.Summary)) {
			t.Errorf("%s %s has the script %q", c.Tool, c.Summary, source)
		}
	}
	moved := book.Calls()[4]
	same(t, "side effects", moved.Outcome.SideEffects,
		[]string{"wrote /home/dev/shop/e.txt", "deleted /home/dev/shop/h.txt", "wrote /home/dev/shop/d/i.txt"})
	var arguments struct{ Patch string }
	if err := json.Unmarshal(moved.Arguments, &arguments); err != nil {
		t.Fatal(err)
	}
	same(t, "the rebuilt patch", patchFingerprint(editsOf(arguments.Patch, "")), moved.Fingerprint)
}

func TestOddDirectCalls(t *testing.T) {
	book := recordFiles(t, "testdata/direct.jsonl")
	same(t, "calls", ledgerOf(book), []string{
		"exec_command sleep 1; exit 4: partial",
		"exec_command sleep 2: success",
		"exec_command pwd: failure",
		"exec_command : blocked",
		"nothing : blocked",
		"exec_command echo up: blocked",
		"exec_command apply_patch <<'EOF'\n*** Begin Patch\n*** : success",
		"view_image no.png: failure",
		"write_stdin x: failure",
		"mcp__my_till__count_coins : success",
		"mcp__my_till__count_coins : failure",
	})
	same(t, "matched", matchHooks(t, book, "testdata/direct.hooks"), 7)
	same(t, "side effects", book.Call("call_h").Outcome.SideEffects, []string{"wrote /home/dev/shop/h.txt"})
	end := book.Of(capsule.KindNote)[0]
	same(t, "the late end", [2]string{end.ParentKey, end.Summary}, [2]string{"call_bg", "the command ended with exit code 4: sleep 1; exit 4"})
}

func TestExamples(t *testing.T) {
	for name, want := range map[string]agenttest.Totals{
		"basic":     {Calls: 10, Failed: 3, Tokens: capsule.Tokens{Input: 936, Output: 216, CacheRead: 9000}},
		"code-mode": {Calls: 4, Failed: 1, Tokens: capsule.Tokens{Input: 303, Output: 63, CacheRead: 3000}},
		"denied":    {Calls: 3, Failed: 2, Tokens: capsule.Tokens{Input: 406, Output: 86, CacheRead: 4000}},
		"subagent":  {Calls: 4, Failed: 1, Tokens: capsule.Tokens{Input: 606, Output: 126, CacheRead: 6000}},
	} {
		t.Run(name, func(t *testing.T) { recordExample(t, name).Want(want) })
	}
}

func TestASubAgentWorksInItsParentsChain(t *testing.T) {
	book := recordExample(t, "subagent")
	same(t, "sessions", book.Dirs, map[string]string{"01a2ab25-c4f2-7280-aa21-29dcb3794d28": "/home/dev/shop"})
	same(t, "who spawned", book.Call("call_spawn").AgentID, "")
	task := book.Entries[0]
	same(t, "task", [3]string{task.AgentID, task.ParentKey, task.Prompt},
		[3]string{"01a2ab25-c69a-7682-85c1-6a1adb97ba2d", "call_spawn", "Count the shelves and report back."})
}

// The model's server wrote down what it sent in each of these recordings.
func TestRecordingsHoldWhatTheModelSent(t *testing.T) {
	folders, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "data", "recorded"), "codex*", "*"))
	for _, folder := range folders {
		t.Run(filepath.Base(filepath.Dir(folder))+"/"+filepath.Base(folder), func(t *testing.T) {
			book := recordFiles(t, filepath.Join(folder, "home/.codex/sessions/*/*/*/*.jsonl"))
			var sent sentByModel
			if content, err := os.ReadFile(filepath.Join(folder, "expect.json")); err != nil || json.Unmarshal(content, &sent) != nil {
				t.Fatalf("expect.json cannot be read (%v)", err)
			}
			book.Want(sent.totals())
			for kind, texts := range map[capsule.Kind][]struct{ Text string }{
				capsule.KindPrompt: sent.Prompts, capsule.KindReply: sent.Replies, capsule.KindThinking: sent.Thinking,
			} {
				var want []string
				for _, text := range texts {
					want = append(want, text.Text)
				}
				same(t, string(kind), slices.Sorted(slices.Values(book.Texts(kind))), slices.Sorted(slices.Values(want)))
			}
			if matchHooks(t, book, filepath.Join(folder, "hooks.jsonl")) == 0 {
				t.Error("no call has a fingerprint")
			}
		})
	}
}

type sentByModel struct {
	Prompts, Thinking []struct{ Text string }
	Replies           []struct{ Text string } `json:"assistant_texts"`
	Calls             []sentCall              `json:"tool_calls"`
	Usage             []struct {
		Input  int64 `json:"input_tokens"`
		Cached int64 `json:"cached_tokens"`
		Output int64 `json:"output_tokens"`
	}
}

type sentCall struct {
	OK, Denied bool
	Nested     []sentCall
}

func (s sentByModel) totals() (want agenttest.Totals) {
	for _, call := range s.Calls {
		// A refusal that a script catches leaves no trace in the rollout.
		ran := slices.DeleteFunc(call.Nested, func(c sentCall) bool { return c.Denied })
		if len(ran) == 0 {
			ran = []sentCall{call}
		}
		for _, c := range ran {
			if want.Calls++; !c.OK {
				want.Failed++
			}
		}
	}
	for _, u := range s.Usage {
		want.Tokens = want.Tokens.Plus(capsule.Tokens{Input: u.Input, Output: u.Output, CacheRead: u.Cached})
	}
	return want
}
