//go:build unix

package codex_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/codex"
)

func TestTheEndOfASessionNamesItsSubAgentsRollouts(t *testing.T) {
	h := newUserHome(t)
	const thread = "01a2ab25-9f67-7bd0-8621-141ac2f30754" // begun on 2026-12-25
	parent, child := ".codex/sessions/2026/12/25/rollout-1-"+thread+".jsonl", ".codex/sessions/2026/12/26/rollout-2-c.jsonl"
	h.write(parent, `{"payload":{"session_id":"`+thread+`"}}`)
	h.write(child, `{"payload":{"session_id":"`+thread+`"}}`)
	h.write(".codex/sessions/2026/12/26/rollout-3-x.jsonl", `{"payload":{"session_id":"x"}}`)
	both := []string{h.path(parent), h.path(child)}

	for payload, want := range map[string][]string{
		`{"hook_event_name":"SessionEnd","session_id":"` + thread + `","transcript_path":"` + both[0] + `"}`: both,
		`{"type":"agent-turn-complete","thread-id":"` + thread + `"}`:                                        both,
		`{"type":"agent-turn-complete"}`:                                                                     {h.path(".codex/sessions")},
	} {
		e, err := codex.Adapter{}.Event(h.Machine, []byte(payload))
		if diff := cmp.Diff(want, e.Transcripts); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", payload, err, diff)
		}
	}
}

func TestAHoldIsADenialWithAReason(t *testing.T) {
	const want = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"Stopped by purser."}}` + "\n"
	if got := string(codex.Adapter{}.Reply(agent.Answer{Ask: true})); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzEvent(f *testing.F) {
	for _, seed := range []string{
		"", "null", `{"hook_event_name":"PreToolUse"}`, `{"type":"x","thread-id":"../../../../../../../../../../../../"}`,
		`{"hook_event_name":"PreToolUse","cwd":"/p","tool_name":"apply_patch","tool_input":{"command":"*** Add File: a\n+b"}}`,
	} {
		f.Add([]byte(seed))
	}
	m := agent.Machine{Home: f.TempDir(), Getenv: func(string) string { return "" }}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var p struct {
			Event string `json:"hook_event_name"`
		}
		unreadable := agent.Unmarshal(payload, &p) != nil
		e, err := codex.Adapter{}.Event(m, payload)
		if err == nil && (unreadable || p.Event == "PreToolUse" && (e.Call == nil || e.Call.CanAsk)) {
			t.Fatalf("%q gave %+v", payload, e)
		}
	})
}
