package pi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
)

func TestScreen(t *testing.T) {
	agenttest.Screens(t, Adapter{}, map[string]string{
		"":                                  "",
		"--name -p --mode text list":        "",
		"-- --print":                        "",
		"install npm:x -l":                  "bare",
		"--agent-dir d auth login":          "bare",
		"-p --list-models":                  "bare",
		"hello -p --mode rpc --no-session":  "-p, --mode rpc, --no-session",
		"--continue --print --mode json hi": "--print, --mode json",
	})
}

// launch prepares a run in a home that has one file of Pi's.
func launch(t *testing.T, file, content, line string, env ...string) (args, environment []string) {
	t.Helper()
	m := agent.Machine{Home: t.TempDir(), Getenv: func(string) string { return "" }}
	path := filepath.Join(dir(m), file)
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
		t.Fatal("cannot write", path)
	}
	run, err := Adapter{}.Launch(t.Context(), agent.Launch{Machine: m, Args: strings.Fields(line), Dir: m.Home, Scratch: t.TempDir(), Env: env, Key: "k"})
	if err != nil {
		t.Fatal(err)
	}
	return run.Command()
}

func TestOnlyAProviderThatReadsTheKeyGetsIt(t *testing.T) {
	const custom = `{"providers": {"mine": {"apiKey": "$OPENAI_API_KEY"}, "local": {}}}`
	for _, c := range []struct {
		file, content, args, env string
		want                     bool
	}{
		{"none", "", "", "", true},
		{"none", "", "", "ANTHROPIC_API_KEY=x", false},
		{"none", "", "--model openai/gpt-5.5", "ANTHROPIC_API_KEY=x", true},
		{"none", "", "--model sonnet", "", false},
		{"none", "", "--provider openai --api-key x", "", false},
		{"settings.json", "\ufeff{\"defaultProvider\": \"openai\"}", "", "ANTHROPIC_API_KEY=x", true},
		{"settings.json", `{"defaultProvider": "openai"}`, "--provider google", "", false},
		{"auth.json", `{"openai": {"type": "api_key"}}`, "--provider openai", "", false},
		{"auth.json", `{"anthropic": {"type": "oauth"}}`, "", "", false},
		{"models.json", custom, "--model mine/a", "", true},
		{"models.json", custom, "--model local/a", "", false},
	} {
		if _, env := launch(t, c.file, c.content, c.args, c.env); slices.Contains(env, "OPENAI_API_KEY=k") != c.want {
			t.Errorf("%+v: got %q", c, env)
		}
	}
}

func TestTheInstalledExtensionIsLoadedOnce(t *testing.T) {
	for line, want := range map[string]bool{"": false, "-ne": true, "--agent-dir elsewhere": true} {
		args, _ := launch(t, extensionName, "", line)
		if named := slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(filepath.ToSlash(arg), extensionName) }); named != want {
			t.Errorf("pi %s: got %q", line, args)
		}
	}
}

func TestAQuestionLeavesTheStateAsItFoundIt(t *testing.T) {
	var v observer
	var got []agent.State
	for _, event := range strings.Fields("ui_prompt_start ui_prompt_end agent_start ui_prompt_start ui_prompt_end") {
		o, _ := v.Hear([]byte(`{"type":"` + event + `"}`))
		got = append(got, o.State)
	}
	if !slices.Equal(got, []agent.State{agent.NeedsOperator, agent.TurnFinished, agent.Working, agent.NeedsOperator, agent.Working}) {
		t.Error(got)
	}
}

func FuzzTalk(f *testing.F) {
	f.Add(`{"type":"message_end","message":{"role":"user","content":"[purser request 1]\nhello"}}`)
	f.Add(`{"type":"message","message":{"role":"assistant","stopReason":"error"}}`)
	f.Add("--agent-dir d --mode")
	f.Fuzz(func(t *testing.T, text string) {
		Adapter{}.Screen(agent.Machine{}, strings.Split(text, " "))
		var v observer
		_, _ = v.Hear([]byte(text))
		for _, o := range v.Line([]byte(text)) {
			if err := agent.Unmarshal(o.JSON, new(struct{})); err != nil {
				t.Errorf("%s is no object: %v", o.JSON, err)
			}
		}
	})
}
