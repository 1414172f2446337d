//go:build unix

package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent/settings"
	"github.com/purser-project/purser/internal/testenv"
)

// A desk is a throwaway home with both agents' folders, and no agent.
type desk struct {
	t             *testing.T
	home, program string
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	d := &desk{t, settings.RealPath(t.TempDir()), testenv.Binary(t)}
	d.write(".claude/settings.json", "{}\n")
	d.write(".codex/config.toml", "")
	return d
}

func (d *desk) write(name, content string) {
	d.t.Helper()
	if err := settings.Write(filepath.Join(d.home, name), []byte(content), false); err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(d.home, name))
	return string(content)
}

// run returns what a program printed on both streams, and checks its exit status.
func (d *desk) run(code int, stdin string, args ...string) string {
	d.t.Helper()
	cmd := exec.CommandContext(d.t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stdin = d.home, strings.NewReader(stdin)
	cmd.Env = []string{"HOME=" + d.home, "PURSER_SYSTEM_ROOT=" + d.home}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		d.t.Fatalf("%q: %v, want exit status %d\n%s", args, err, code, out)
	}
	return string(out)
}

// want runs purser, which must exit with code and print each text.
func (d *desk) want(code int, command string, texts ...string) {
	d.t.Helper()
	out := d.run(code, "", append([]string{d.program}, strings.Fields(command)...)...)
	for _, text := range texts {
		if !strings.Contains(out, text) {
			d.t.Errorf("purser %s does not print %q:\n%s", command, text, out)
		}
	}
}

// fire runs the command that Claude Code's settings hold for an event.
func (d *desk) fire(event, payload string) string {
	d.t.Helper()
	var file struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	if err := json.Unmarshal([]byte(d.read(".claude/settings.json")), &file); err != nil || len(file.Hooks[event]) != 1 {
		d.t.Fatalf("no hook on %s: %v", event, err)
	}
	return d.run(0, payload, "/bin/sh", "-c", file.Hooks[event][0].Hooks[0].Command)
}

func TestInstallFromStartToFinish(t *testing.T) {
	d := newDesk(t)
	d.want(1, "doctor", "Claude Code: no hooks", "cleanupPeriodDays", "`purser install codex`")
	d.want(0, "install --dry-run", "nothing was written", `+    "Stop": [`, "+trusted_hash")
	if entries, _ := os.ReadDir(d.home); len(entries) != 2 || d.read(".claude/settings.json") != "{}\n" {
		t.Fatalf("a dry run wrote; the home holds %v", entries)
	}
	d.want(0, "install", "Claude Code: recorded\n", "Codex: recorded\n", "records your trust")
	d.want(0, "install claude claude-code", "nothing to change")
	d.want(0, "install --gate --json", `"gate": true`, `"fail_closed": false`)
	d.want(0, "doctor", "runs, and has not fired yet")

	d.write(".purser/policy.yaml", "extends: strict\n")
	d.want(1, "doctor", "Claude Code: 1 problem", "Codex: 1 problem", "fail_mode has changed")
	d.want(0, "install", "failing closed", "The gate stays")
	d.want(0, "uninstall --gate codex", "Codex: recorded\n")
	d.want(0, "doctor --json", `"ok": true`, `"fail_closed": true`, `"gate": false`)

	d.write(".purser/config.yaml", "oops: 1\n")
	d.want(1, "doctor", "unknown setting oops")
	d.want(0, "uninstall --dry-run", `-    "Stop": [`)
	d.want(0, "uninstall", "removed "+filepath.Join(d.home, ".codex", "hooks.json"))
	if left := d.read(".claude/settings.json") + d.read(".codex/config.toml"); left != "{}\n" {
		t.Errorf("left %q", left)
	}
}

func TestOneBrokenFileDoesNotHoldUpTheOthers(t *testing.T) {
	d := newDesk(t)
	d.write(".claude/settings.json", "{\n\"a\": 1\n\"b\": 2}")
	d.want(2, "install", "settings.json:3: ", "left as it is", "hint: fix that line", "Codex: recorded")
	d.want(1, "doctor", "Claude Code: 1 problem", "Codex: recorded")
	d.want(2, "install nobody", "claude-code, codex")
}

func TestInstallWarnsOfHooksThatWillNotFire(t *testing.T) {
	d := newDesk(t)
	d.write(".claude/settings.json", `{"disableAllHooks": true}`)
	d.want(1, "install claude", "Claude Code: 1 problem", "problem: ", "disableAllHooks")
	d.want(0, "uninstall claude")
}

func TestHooksOutliveGoRunsBinary(t *testing.T) {
	d := newDesk(t)
	lasting := d.program
	content, err := os.ReadFile(lasting)
	if err != nil {
		t.Fatal(err)
	}
	// Written by cp: a file that this process held open may be busy in a parallel test's child.
	d.write("go-build123/b001/exe/.keep", "")
	d.program = filepath.Join(d.home, "go-build123/b001/exe/purser")
	d.run(0, "", "cp", lasting, d.program)
	d.want(0, "install", "the hooks run a copy")
	if err := os.Remove(d.program); err != nil || d.read(".purser/bin/purser") != string(content) {
		t.Fatalf("no copy, or %v", err)
	}
	d.program = lasting
	d.want(0, "doctor", "runs, and")
}

func TestTheInstalledGateOnAwkwardPayloads(t *testing.T) {
	d := newDesk(t)
	d.write(".purser/policy.yaml", testPolicy)
	d.want(0, "install claude --gate")
	call := func(command string) string {
		return `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/p","tool_name":"Bash","tool_input":{"command":"` + command + `"}}`
	}
	for payload, want := range map[string]string{
		call("make"):                             "", // "allow" would skip the user's own prompts
		"\ufeff\ufeff" + call("make"):            "",
		"\ufeff\ufeff" + call("touch gate-deny"): "The test policy forbids it.",
		`{"cursor_version":"3.7","session_id":"s","transcript_path":null}`: "",
		call("make")[:40]: "the request cannot be read",
	} {
		if got := d.fire("PreToolUse", payload); !strings.Contains(got, want) || (want != "") != strings.Contains(got, `"deny"`) || want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", payload, got, want)
		}
	}
	d.want(0, "doctor claude", "last fired", "Its last error", "the payload cannot be read")
}

func TestALateResultJoinsItsCallAtTheNextHook(t *testing.T) {
	d := newDesk(t)
	d.want(0, "install claude")
	const name = ".claude/projects/-p/s.jsonl"
	const call = `{"type":"assistant","uuid":"u1","sessionId":"s","message":{"id":"m","content":[{"type":"tool_use","id":"t1","name":"Bash","input":{"command":"make"}}]}}` + "\n"
	const result = `{"type":"user","uuid":"u2","sessionId":"s","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"ok"}]}}` + "\n"
	stop := `{"hook_event_name":"Stop","session_id":"s","transcript_path":"` + filepath.Join(d.home, name) + `"}`
	for _, step := range [][2]string{{call, `"no_result": 1`}, {call + result, `"no_result": 0`}} {
		d.write(name, step[0])
		if out := d.fire("Stop", stop); out != "" {
			t.Errorf("the hook printed %q", out)
		}
		d.want(0, "sessions --json", `"tool_calls": 1`, step[1])
	}
}
