package cline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/agenttest"
)

const examples = "../../../examples/cline"

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func basic() []byte {
	return must(os.ReadFile(must(filepath.Glob(examples + "/basic/*" + sessionSuffix))[0]))
}

func session(messages ...string) string {
	return `{"version":1,"agent":"lead","sessionId":"s","messages":[` + strings.Join(messages, ",") + `]}`
}

func uses(message, id, command string) string {
	return `{"id":"` + message + `","role":"assistant","ts":1798167723177,"content":[` +
		`{"type":"tool_use","id":"` + id + `","name":"run_commands","input":{"commands":["` + command + `"]}}]}`
}

func answers(id, members string) string {
	return `{"role":"user","content":[{"type":"tool_result","tool_use_id":"` + id + `",` + members + `}]}`
}

func TestRecordedSessions(t *testing.T) {
	book := agenttest.Record(t, Adapter{}, examples+"/basic")
	book.Want(agenttest.Totals{Calls: 10, Failed: 3, Tokens: capsule.Tokens{Input: 936, Output: 216, CacheRead: 9000}})
	same(t, "prompts", book.Texts(capsule.KindPrompt), []string{"Add a price list to the shop."})
	same(t, "folders", book.Dirs, map[string]string{"1798167722727_hy6my": "/home/dev/shop"})
	for id, want := range map[string][]string{
		"call_write": {"wrote /home/dev/shop/prices.txt"}, "call_edit": {"edited /home/dev/shop/prices.txt"}, "call_edit_fail": nil,
	} {
		same(t, id, book.Call(id).Outcome.SideEffects, want)
	}

	agenttest.Record(t, Adapter{}, examples+"/denied").
		Want(agenttest.Totals{Calls: 2, NoResult: 1, Tokens: capsule.Tokens{Input: 201, Output: 41, CacheRead: 2000}})

	book = agenttest.Record(t, Adapter{}, examples+"/subagent")
	child, task := book.Call("call_child_shell"), book.Of(capsule.KindPrompt)[1]
	same(t, "the sub-agent", []string{child.Session, child.AgentID, task.ParentKey},
		[]string{"1798167739328_8573v", "agent_af0d7994-5fbb-4ab0-9cc8-db7c4fd97d9b", book.Call("call_spawn").Key})
}

func TestPublishedSessions(t *testing.T) {
	agenttest.Published(t, Adapter{}, agenttest.Counting{InputIncludesCache: true})
}

func TestOutcomes(t *testing.T) {
	for members, want := range map[string]capsule.Status{
		`"content":"plain words"`:                                                                  capsule.StatusSuccess,
		`"content":[{"success":true,"result":"rejected by the user"}]`:                             capsule.StatusSuccess,
		`"content":[{"success":true},{"success":false}]`:                                           capsule.StatusFailure,
		`"content":"{\"success\":false}"`:                                                          capsule.StatusFailure,
		`"content":"boom","is_error":true`:                                                         capsule.StatusFailure,
		`"content":"{\"error\":\"Unknown tool: x\"}","is_error":true`:                              capsule.StatusBlocked,
		`"content":"This tool call was rejected by the user","is_error":true`:                      capsule.StatusBlocked,
		`"content":"{\"error\":\"no -- NOT a tool or system failure.\"}","is_error":true`:          capsule.StatusBlocked,
		`"content":"Tool execution was interrupted before a result was produced.","is_error":true`: capsule.StatusPending,
	} {
		call := agenttest.Record(t, Adapter{}, agenttest.Write(t, "s"+sessionSuffix, session(uses("m", "c", "ls"), answers("c", members)))).Call("c")
		same(t, members, call.Outcome.EffectiveStatus(), want)
	}
}

func TestRewritingLosesAndDoublesNothing(t *testing.T) {
	done := answers("call_0", `"content":"ok"`)
	path := agenttest.Write(t, "s"+sessionSuffix, session(uses("m1", "call_0", "a"), done, uses("m2", "call_0", "b")))
	book := agenttest.Record(t, Adapter{}, path)
	book.Want(agenttest.Totals{Calls: 2, NoResult: 1})

	// The first message is gone, the second has gained its tokens, and a third is new.
	counted := strings.Replace(uses("m2", "call_0", "b"), `"role"`, `"metrics":{"inputTokens":10,"cacheReadTokens":3,"cacheWriteTokens":2},"role"`, 1)
	agenttest.Write(t, path, session(counted, done, uses("m3", "call_0", "a")))
	want := agenttest.Totals{Calls: 3, NoResult: 1, Tokens: capsule.Tokens{Input: 5, CacheRead: 3, CacheWrite: 2}}
	book.Record(path).Want(want)

	for batch, err := range (Adapter{}).Read(agenttest.Source(t, path), book.State(path)) {
		if err != nil || len(batch.Specs) > 0 {
			t.Errorf("an unchanged file gave %d specs (%v)", len(batch.Specs), err)
		}
	}
	fork := agenttest.Write(t, "f"+sessionSuffix, strings.Replace(session(counted, done), `"s"`, `"f"`, 1))
	book.Record(fork).Want(want)
}

func TestACutFileIsReportedAndCostsNothing(t *testing.T) {
	whole := basic()
	path := agenttest.Write(t, "s"+sessionSuffix, string(whole))
	want, book := agenttest.Record(t, Adapter{}, path), agenttest.New(t, Adapter{})
	for cut := 1; cut < len(whole)-2; cut += len(whole) / 23 {
		if err := os.WriteFile(path, whole[:cut], 0o600); err != nil {
			t.Fatal(err)
		}
		if err := book.Read(agenttest.Source(t, path)); err == nil || !strings.Contains(err.Error(), "breaks off") {
			t.Errorf("cut at %d: %v", cut, err)
		}
	}
	if book.Totals().Calls == 0 {
		t.Error("the whole messages of a cut file were not read")
	}
	same(t, "entries", book.Record(agenttest.Write(t, path, string(whole))).Entries, want.Entries)
}

func TestEveryPrefixIsUnfinished(t *testing.T) {
	whole := []byte("\ufeff" + session(uses("m", "c", `é \" \u00e9`), `{"a":[true,null,-1.5e3]}`))
	for cut := 3; cut < len(whole); cut++ {
		if doc := split(whole[:cut]); !doc.unfinished || doc.rest.text != nil {
			t.Errorf("%q is taken for finished or broken", whole[:cut])
		}
	}
}

func TestDamageBecomesAGap(t *testing.T) {
	for name, text := range map[string]string{
		"a bracket too many":   session(uses("m", "c", "ls")) + "]",
		"a number in the list": session("7", uses("m", "c", "ls")),
		"garbage in the list":  session(uses("m", "c", "ls"), "\x00\x00"),
	} {
		t.Run(name, func(t *testing.T) {
			agenttest.Record(t, Adapter{}, agenttest.Write(t, "s"+sessionSuffix, text)).Want(agenttest.Totals{Calls: 1, NoResult: 1, Gaps: 1})
		})
	}
}

func TestRecognises(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{"renamed.json", string(basic()), true},
		{screenFile, `[{"ts":1,"type":"say","say":"text","text":"hi"},{"ts":2,`, true},
		{"other.json", `[{"role":"user","content":"hi"}]`, false},
		{"session.json", `{"sessionId":"s","projectHash":"h","messages":[{"type":"user"}]}`, false},
		{"s.json", `{"version":1,"session_id":"s","source":"cli"}`, false},
		{"en" + sessionSuffix, `{"hello":"Hello"}`, false},
	} {
		same(t, c.name, Adapter{}.Recognises(agenttest.Write(t, c.name, c.text)), c.want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(session(uses("m", "c", "ls"), answers("c", `"content":[{"success":false}]`))))
	f.Add([]byte(taskHistory()))
	f.Add([]byte(taskScreen()))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range []string{"s" + sessionSuffix, historyFile, screenFile} {
			specs := parse(filepath.Join(dir, file), split(data)).Specs
			if i := slices.IndexFunc(specs, func(s capsule.Spec) bool { return s.Validate() != nil }); i >= 0 {
				t.Errorf("%s: %v", file, specs[i].Validate())
			}
		}
	})
}
