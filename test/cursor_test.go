//go:build unix

package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
)

// Cursor cannot run in tests, so a cursorDesk stands in: it runs the commands in hooks.json.
type cursorDesk struct{ *desk }

const cursorAllows = `{"permission":"allow"}` + "\n"

func newCursorDesk(t *testing.T) cursorDesk {
	d := cursorDesk{newDesk(t)}
	d.write(".purser/policy.yaml", testPolicy)
	d.want(0, "install cursor --gate")
	return d
}

func (d cursorDesk) fire(event, payload string) (out string) {
	d.t.Helper()
	var file struct {
		Hooks map[string][]struct{ Command string }
	}
	if err := json.Unmarshal([]byte(d.read(".cursor/hooks.json")), &file); err != nil {
		d.t.Fatal(err)
	}
	for _, h := range file.Hooks[event] {
		out += d.run(0, payload, "/bin/sh", "-c", h.Command)
	}
	return out
}

func (d cursorDesk) payload(event, id, tool, input, more string) string {
	return fmt.Sprintf(`{"hook_event_name":%q,"conversation_id":"s","session_id":"s","cursor_version":"3.7.19","workspace_roots":[%q],`+
		`"transcript_path":null,"tool_use_id":%q,"tool_name":%q,"tool_input":%s%s}`, event, filepath.Join(d.home, "shop"), id, tool, input, more)
}

// try plays one command through the hooks, and returns the gate's reply.
func (d cursorDesk) try(id, command string) string {
	input := fmt.Sprintf(`{"command":%q}`, command)
	reply := d.fire("preToolUse", d.payload("preToolUse", id, "Shell", input, ""))
	event, outcome := "postToolUse", `,"tool_output":"{\"exitCode\":0}"`
	if reply != cursorAllows {
		event, outcome = "postToolUseFailure", `,"failure_type":"permission_denied"`
	}
	return reply + d.fire(event, d.payload(event, id, "Shell", input, outcome))
}

func (d cursorDesk) totals() (sum format.Totals) {
	d.t.Helper()
	var sessions []struct {
		Agent string
		format.Totals
	}
	if err := json.Unmarshal([]byte(d.run(0, "", d.program, "sessions", "--json")), &sessions); err != nil {
		d.t.Fatal(err)
	}
	for _, s := range sessions {
		if sum.Add(s.Totals); s.Agent != "cursor" {
			d.t.Errorf("a session is put down to %s", s.Agent)
		}
	}
	d.want(0, "verify")
	return sum
}

func TestCursorsGate(t *testing.T) {
	d := newCursorDesk(t)
	d.fire("sessionStart", d.payload("sessionStart", "", "", "null", ""))
	if got := d.fire("beforeSubmitPrompt", d.payload("beforeSubmitPrompt", "", "", "null", `,"prompt":"Fill the till."`)); got != `{"continue":true}`+"\n" {
		t.Errorf("a prompt gets %q", got)
	}
	allowed, denied, held := d.try("a", "make"), d.try("b", "touch gate-deny"), d.try("c", "echo coin >> till.txt")
	var waiting []struct{ ID string }
	if err := json.Unmarshal([]byte(d.run(0, "", d.program, "approvals", "--json")), &waiting); err != nil || len(waiting) != 1 {
		t.Fatal(waiting, err)
	}
	if allowed != cursorAllows || !strings.Contains(denied, `"permission":"deny"`) || !strings.Contains(denied, "The test policy forbids it.") ||
		!strings.Contains(held, `"permission":"deny"`) || !strings.Contains(held, waiting[0].ID) {
		t.Errorf("the replies are\n%s%s%s", allowed, denied, held)
	}
	d.want(0, "approve --yes "+waiting[0].ID)
	if d.try("d", "echo coin >> till.txt") != cursorAllows || d.try("e", "echo coin >> till.txt") == cursorAllows {
		t.Error("an approval should serve once")
	}
	if got := d.totals(); got.ToolCalls != 5 || got.Failed != 3 || got.Denied != 1 || got.Held != 2 || got.Mismatches != 0 {
		t.Errorf("got %+v", got)
	}
	d.fire("postToolUse", d.payload("postToolUse", "f", "Shell", `{"command":"ls"}`, ""))
	d.fire("preToolUse", d.payload("preToolUse", "g", "Shell", `{"command":"touch gate-deny"}`, ""))
	d.fire("postToolUse", d.payload("postToolUse", "g", "Shell", `{"command":"touch gate-deny"}`, ""))
	if got := d.totals(); got.Mismatches != 2 {
		t.Errorf("a call that the gate never saw, and one that ran after a deny, give %+v", got)
	}
	d.want(0, "doctor cursor", "last fired")
	d.want(0, "uninstall cursor")
	if left := d.read(".cursor/hooks.json"); left != "" {
		t.Errorf("uninstalling left %s", left)
	}
}

func TestTheBuiltInPolicyUnderstandsCursorsTools(t *testing.T) {
	d := newCursorDesk(t)
	file := func(name string) string { return fmt.Sprintf(`{"file_path":%q}`, filepath.Join(d.home, name)) }
	for i, c := range []struct {
		tool, input, more string
		runs              bool
	}{
		{"Read", file("shop/main.go"), "", true},
		{"Read", file(".ssh/id_ed25519"), "", false},
		{"Grep", file(".ssh/id_ed25519"), "", false},
		{"Write", file("shop/main.go"), "", true},
		{"Write", file(".cursor/projects/shop/assets/pasted.png"), "", true},
		{"Write", file(".cursor/hooks.json"), "", false},
		{"Delete", file("shop/old.go"), "", true},
		{"Delete", file(".cursor/hooks.json"), "", false},
		{"ApplyPatch", `"*** Begin Patch\n*** Delete File: ../.cursor/hooks.json\n*** End Patch"`, "", false},
		{"Shell", `{"command":"rm hooks.json"}`, "", true},
		{"Shell", `{"command":"rm hooks.json"}`, fmt.Sprintf(`,"cwd":%q`, filepath.Join(d.home, ".cursor")), false},
		{"MCP:execute_sql", `"{\"query\":\"DROP DATABASE shop\"}"`, "", false},
	} {
		if got := d.fire("preToolUse", d.payload("preToolUse", fmt.Sprint(i), c.tool, c.input, c.more)); (got == cursorAllows) != c.runs {
			t.Errorf("%s %s%s: %s", c.tool, c.input, c.more, got)
		}
	}
}

func TestCursorAlsoFiresClaudeCodesHooks(t *testing.T) {
	d := newCursorDesk(t)
	d.want(0, "install claude --gate")
	payload := "\ufeff\ufeff" + d.payload("preToolUse", "a", "Shell", `{"command":"touch gate-deny"}`, "") // as on Windows
	if theirs, own := d.desk.fire("PreToolUse", payload), d.fire("preToolUse", payload); theirs != "" || !strings.Contains(own, "The test policy forbids it.") {
		t.Errorf("the replies are %q and %q", theirs, own)
	}
	if got := d.totals(); got.Denied != 1 {
		t.Errorf("got %+v", got)
	}
	if got := d.fire("preToolUse", "\ufeff\ufeff"+`{"hook_event_name":"preToolUse","workspace_roots":[]}`); !strings.Contains(got, "lacks tool_name") {
		t.Errorf("an unreadable call gets %q", got)
	}
}

func TestCursorsRealPayloadsThroughTheInstalledHooks(t *testing.T) {
	const session = "6bd3db3e-e838-485e-befc-b5f0d05b18cd"
	data := testenv.Shared(t, "data", "transcripts", "cursor")
	capture, err := os.ReadFile(filepath.Join(data, "hook-payloads.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	d := newCursorDesk(t)
	for line := range strings.Lines(strings.ReplaceAll(string(capture), "/Users/user/.cursor", filepath.Join(d.home, ".cursor"))) {
		var logged struct {
			Evt     string
			Payload json.RawMessage
		}
		if err := json.Unmarshal([]byte(line), &logged); err != nil {
			t.Fatal(err)
		}
		if got := d.fire(logged.Evt, string(logged.Payload)); logged.Evt == "preToolUse" && got != cursorAllows {
			t.Errorf("%.300s gets %q", logged.Payload, got)
		}
	}
	if got := d.totals(); got.ToolCalls != 38 || got.Failed != 1 || got.NoResult != 0 || got.Mismatches != 0 {
		t.Errorf("from hooks alone: %+v", got)
	}
	d.want(0, "record "+filepath.Join(data, session))
	if got := d.totals(); got.ToolCalls != 42 || got.Failed != 1 || got.NoResult != 4 || got.Mismatches != 0 {
		t.Errorf("with the transcripts, where 4 calls fired no hook: %+v", got)
	}
	if log := d.read(".purser/purser.log"); log != "" {
		t.Error(log)
	}
}
