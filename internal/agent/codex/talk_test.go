package codex

import (
	"fmt"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/settings"
)

func TestScreen(t *testing.T) {
	agenttest.Screens(t, Adapter{}, map[string]string{
		"":                                       "",
		"-m exec -a never -s read-only fix":      "",
		"resume --last -c model=review":          "",
		"-- exec --remote":                       "",
		"--disable apps -c features.hooks=true":  "",
		"login --with-api-key":                   "bare",
		"-c a=b mcp list":                        "bare",
		"exec --help":                            "bare",
		"-V":                                     "bare",
		"-m x e hello":                           "e",
		"review --remote=ws://x --cloud":         "review, --remote=ws://x, --cloud",
		"--disable hooks --disable=codex_hooks":  "--disable hooks, --disable=codex_hooks",
		`-cfeatures."hooks"=false`:               `-cfeatures."hooks"=false`,
		"--config=features={apps=1,hooks=false}": "--config=features={apps=1,hooks=false}",
		"-c hooks.Stop=[] -p work --worktree":    "-c hooks.Stop=[], -p work, --worktree",
		"-s read-only resume -c sandbox_mode=x":  "-s read-only, -c sandbox_mode=x",
	})
}

func TestOnlyAProviderThatReadsTheKeyGetsIt(t *testing.T) {
	const providers = "[model_providers.mine]\nenv_key = \"OPENAI_API_KEY\"\n[model_providers.other]\nenv_key = \"OTHER_KEY\"\n"
	for _, c := range []struct {
		config, args string
		want         bool
	}{
		{"", "", false},
		{providers, "", false},
		{"model_provider = \"mine\"\n" + providers, "", true},
		{"model_provider = \"mine\"\n" + providers, "-c model_provider=other", false},
		{providers, `-c model_provider="mine"`, true},
		{"", `-c model_provider=x -c model_providers.x={env_key="OPENAI_API_KEY"}`, true},
	} {
		config, err := settings.ParseTOML(configName, []byte(c.config))
		if err != nil {
			t.Fatal(err)
		}
		m := agent.Machine{Getenv: func(string) string { return "" }}
		if got := signsInWithKey(m, config, parseArguments(strings.Fields(c.args))); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestHookFlagsAreTOML(t *testing.T) {
	const command = "'/a \"b\"\\\x7f/é😀/purser' hook"
	handler := settings.Handler{Type: "command", Command: command, Timeout: 3, OnFailure: "block"}
	flags := hookFlags([]settings.Hook{{Event: "PreToolUse", Handler: handler}, {Event: "PreToolUse", Handler: handler}})
	file, err := settings.ParseTOML("flags", []byte(flags[1]+"\n"+flags[3]))
	if err != nil {
		t.Fatal(err)
	}
	trusted := file.Get("hooks", "state", "/<session-flags>/config.toml:pre_tool_use:1:0", "trusted_hash")
	if hooks := fmt.Sprint(file.Get("hooks", "PreToolUse")); strings.Count(hooks, command+" onFailure:block") != 2 || trusted == nil {
		t.Errorf("%q", flags)
	}
}

func FuzzTalk(f *testing.F) {
	f.Add(`{"hook_event_name":"UserPromptSubmit","prompt":"[purser request 1]\nhello"}`)
	f.Add(`{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","exit_code":1}}}`)
	f.Add("-c features={hooks=false} resume -s")
	f.Fuzz(func(t *testing.T, text string) {
		Adapter{}.Screen(agent.Machine{}, strings.Split(text, " "))
		_, _ = observer{}.Hear([]byte(text))
		for _, o := range (observer{}).Line([]byte(text)) {
			if err := agent.Unmarshal(o.JSON, new(struct{})); err != nil {
				t.Errorf("%s is no object: %v", o.JSON, err)
			}
		}
	})
}
