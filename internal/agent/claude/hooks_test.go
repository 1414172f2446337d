package claude_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/claude"
	"github.com/purser-project/purser/internal/agent/settings"
)

// machineIn returns a machine whose home and system are both the folder root.
func machineIn(root string, env ...string) agent.Machine {
	return agent.Machine{Home: root, OS: "linux", Getenv: func(name string) string {
		for _, pair := range append(env, "PURSER_SYSTEM_ROOT="+root) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}}
}

func TestEvents(t *testing.T) {
	const common = `"session_id":"s","cwd":"/p","transcript_path":"/t/s.jsonl",`
	const input = `{"command":"make","description":"Build"}`
	whole := []string{"/t/s.jsonl", filepath.Join("/t/s", "subagents")}
	for payload, want := range map[string]agent.Event{
		`"hook_event_name":"SessionStart"`: {Transcripts: whole, Starts: true},
		`"hook_event_name":"Stop"`:         {Transcripts: whole},
		`"hook_event_name":"SessionEnd"`:   {Transcripts: whole, Ends: true},
		`"hook_event_name":"FromNextYear"`: {Transcripts: whole[:1]},

		`"hook_event_name":"SubagentStop","agent_transcript_path":"/t/a.jsonl"`: {Transcripts: []string{"/t/s.jsonl", "/t/a.jsonl"}},

		`"hook_event_name":"PreToolUse","permission_mode":"default","agent_id":"a","tool_use_id":"t","tool_name":"Bash","tool_input":` + input: {
			Transcripts: whole[:1],
			Call: &agent.Call{
				ID: "t", AgentID: "a", Tool: "Bash", Class: "shell", Input: []byte(input), Cosmetic: []string{"description"},
				Fingerprint: claude.Fingerprint("Bash", []byte(`{"command":"make"}`)), Mode: "default", CanAsk: true,
			},
		},
	} {
		want.Session, want.Dir = "s", "/p"
		got, err := claude.Adapter{}.Event(machineIn("/"), []byte("{"+common+payload+"}"))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", payload, err, diff)
		}
	}
}

func TestCursorsCallsAreLeftToItsOwnHook(t *testing.T) {
	got, err := claude.Adapter{}.Event(machineIn("/"), []byte(`{"cursor_version":"3.7","session_id":"s","transcript_path":null}`))
	if err != nil || !cmp.Equal(got, agent.Event{}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOnlyAPersonIsAsked(t *testing.T) {
	for _, c := range [][2]string{{"dontAsk", ""}, {"", ""}, {"default", "CLAUDE_CODE_ENTRYPOINT=sdk-cli"}, {"default", "CLAUDE_CODE_SESSION_ATTENDED=0"}} {
		payload := `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{},"permission_mode":"` + c[0] + `"}`
		if e, err := (claude.Adapter{}).Event(machineIn("/", c[1]), []byte(payload)); err != nil || e.Call.CanAsk {
			t.Errorf("%q: got %+v, %v", c, e.Call, err)
		}
	}
}

func FuzzEvent(f *testing.F) {
	for _, seed := range []string{"", "null", "[]", `{"hook_event_name":"PreToolUse"}`, `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":7}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var p struct {
			Event  string `json:"hook_event_name"`
			Cursor string `json:"cursor_version"`
		}
		unreadable := agent.Unmarshal(payload, &p) != nil
		e, err := claude.Adapter{}.Event(machineIn("/"), payload)
		if err == nil && (unreadable || p.Event == "PreToolUse" && p.Cursor == "" && e.Call == nil) {
			t.Fatalf("%q would pass the gate unjudged", payload)
		}
	})
}

func TestWindowsPathsAreQuotedForTheShellInUse(t *testing.T) {
	hooks := agent.Hooks{Program: `C:\Users\Ann Lee\bin\purser.exe`, Home: `C:\p`}
	for env, want := range map[string]string{
		"CLAUDE_CODE_GIT_BASH_PATH=bash.exe": `"'C:/Users/Ann Lee/bin/purser.exe' --home C:/p hook claude-code"`,
		"ProgramFiles=" + t.TempDir():        `"& 'C:\\Users\\Ann Lee\\bin\\purser.exe' --home 'C:\\p' hook claude-code"`,
	} {
		m := machineIn(t.TempDir(), env)
		m.OS = "windows"
		plan, err := claude.Adapter{}.Install(m, hooks)
		if err != nil || !strings.Contains(string(plan.Edits[0].After), want) {
			t.Errorf("%s: got %s, %v", env, plan.Edits[0].After, err)
		}
	}
}

func TestWhatKeepsAHookFromFiring(t *testing.T) {
	const user, off = ".claude/settings.json", `{"disableAllHooks": true}`
	for name, c := range map[string]struct {
		files    map[string]string
		old, new string // in the installed settings
		env      string
		want     string
	}{
		"nothing":            {},
		"a comment":          {files: map[string]string{user: "{\n// mine\n}"}, want: "settings.json:2: Claude Code ignores a file with a comment"},
		"a wrong type":       {files: map[string]string{user: `{"cleanupPeriodDays": "90"}`}, want: `"cleanupPeriodDays" is not a number`},
		"off in the project": {files: map[string]string{"shop/.claude/settings.local.json": off}, want: "settings.local.json:1: disableAllHooks"},
		"off, then on":       {files: map[string]string{user: off, "shop/.claude/settings.json": `{"disableAllHooks": false}`}},
		"managed only":       {files: map[string]string{"etc/claude-code/managed-settings.json": `{"allowManagedHooksOnly": true}`}, want: "administrator"},
		"safe mode":          {env: "CLAUDE_CODE_SAFE_MODE=1", want: "CLAUDE_CODE_SAFE_MODE turns every hook off"},
		"an event renamed":   {old: `"SubagentStop"`, new: `"Other"`, want: "SubagentStop is missing"},
		"a matcher":          {old: "\"PreToolUse\": [\n      {", new: `"PreToolUse": [{"matcher": "Edit",`, want: `fires only for "Edit"`},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			for name, content := range c.files {
				if err := settings.Write(filepath.Join(root, name), []byte(content), false); err != nil {
					t.Fatal(err)
				}
			}
			m := machineIn(root, c.env)
			plan, err := claude.Adapter{}.Install(m, agent.Hooks{Program: "/p", Home: "/h", Gate: true})
			if err != nil {
				t.Fatal(err)
			}
			edited := strings.Replace(string(plan.Edits[0].After), c.old, c.new, 1)
			if err := settings.Write(filepath.Join(root, user), []byte(edited), false); err != nil {
				t.Fatal(err)
			}
			setup, err := claude.Adapter{}.Inspect(m, filepath.Join(root, "shop"))
			if err != nil || len(setup.Problems) != min(len(c.want), 1) || !strings.Contains(strings.Join(setup.Problems, ""), c.want) {
				t.Errorf("got %q, %v; want %s", setup.Problems, err, c.want)
			}
		})
	}
}

func TestTheSettingsFollowTheConfigDir(t *testing.T) {
	root := t.TempDir()
	plan, err := claude.Adapter{}.Install(machineIn(root, "CLAUDE_CONFIG_DIR="+filepath.Join(root, "moved")), agent.Hooks{Program: "/p", Home: "/h"})
	if err != nil || plan.Edits[0].Path != filepath.Join(root, "moved", "settings.json") {
		t.Errorf("got %+v, %v", plan, err)
	}
	if left, _ := os.ReadDir(root); len(left) > 0 {
		t.Errorf("planning wrote %v", left)
	}
}
