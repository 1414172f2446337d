package hook_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/claude"
	"github.com/purser-project/purser/internal/hook"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/sqlite"
)

func home(t *testing.T, files ...string) string {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PURSER_DB", "")
	dir := t.TempDir()
	files = append(files, "policy.yaml", "deny: [{id: no, tool: Bash, field: command, pattern: denied, reason: not this}]")
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func run(t *testing.T, home string, adapter agent.Hooker, gate bool, payload string) string {
	var out strings.Builder
	(&hook.Call{Home: home, Agent: adapter, Gate: gate, Payload: strings.NewReader(payload), Stdout: &out}).Run(t.Context())
	return out.String()
}

func before(command string) string {
	return `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/src/app","tool_use_id":"t","tool_name":"Bash","tool_input":{"command":"` + command + `"}}`
}

func logged(home string) string {
	text, _ := os.ReadFile(filepath.Join(home, "purser.log"))
	return string(text)
}

func verdictsHold(t *testing.T, home, cause string) {
	t.Helper()
	if out := run(t, home, claude.Adapter{}, true, "\ufeff\ufeff"+before("echo fine")); out != "" {
		t.Errorf("an allowed call gets %s", out)
	}
	if out := run(t, home, claude.Adapter{}, true, before("echo denied")); !strings.Contains(out, `"deny"`) || !strings.Contains(out, "not this") {
		t.Errorf("a denied call gets %q", out)
	}
	if got := logged(home); !strings.Contains(got, cause) || (got == "") != (cause == "") {
		t.Errorf("the log has %q, want %q", got, cause)
	}
}

func TestAVerdictHoldsWhateverElseHasFailed(t *testing.T) {
	t.Run("nothing", func(t *testing.T) {
		dir := home(t)
		if verdictsHold(t, dir, ""); hook.LastFired(dir, "claude-code").IsZero() {
			t.Error("the hook left no trace")
		}
	})
	t.Run("the settings", func(t *testing.T) { verdictsHold(t, home(t, "config.yaml", "exclud: []"), "unknown setting") })
	t.Run("a pattern", func(t *testing.T) { verdictsHold(t, home(t, "config.yaml", "redact: ['(']"), "config.yaml") })
	t.Run("the ledger", func(t *testing.T) { verdictsHold(t, home(t, "ledger.db", strings.Repeat("x", 999)), "not a ledger") })
	t.Run("a writer that never ends", func(t *testing.T) {
		dir := home(t)
		store, err := sqlite.Open(t.Context(), filepath.Join(dir, "ledger.db"))
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		_ = store.Update(t.Context(), func(db.Tx) error { verdictsHold(t, dir, "busy"); return nil })
	})
	t.Run("doctor's variable is set", func(t *testing.T) {
		t.Setenv("PURSER_PROBE", "token")
		verdictsHold(t, home(t), "")
	})
}

type buggy struct{ claude.Adapter }

func (buggy) Event(agent.Machine, []byte) (agent.Event, error) { panic("a bug") }

func TestRecordingFailsOpenAndTheGateClosed(t *testing.T) {
	for name, c := range map[string]struct {
		adapter agent.Hooker
		payload string
	}{
		"garbage": {claude.Adapter{}, "\x00{"},
		"empty":   {claude.Adapter{}, ""},
		"huge":    {claude.Adapter{}, before(strings.Repeat("x", hook.MaxPayload))},
		"panic":   {buggy{}, before("echo fine")},
	} {
		dir := home(t)
		if out := run(t, dir, c.adapter, false, c.payload); out != "" || logged(dir) == "" {
			t.Errorf("%s: recording printed %q and logged %q", name, out, logged(dir))
		}
		if out := run(t, dir, c.adapter, true, c.payload); strings.Count(out, `"deny"`) != 1 {
			t.Errorf("%s: the gate printed %q", name, out)
		}
	}
}
