//go:build unix

package codex_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/codex"
	"github.com/purser-project/purser/internal/agent/settings"
	"github.com/purser-project/purser/internal/hint"
)

const hooksFile, configFile = ".codex/hooks.json", ".codex/config.toml"

// A userHome is a throwaway home that is also the system's root.
type userHome struct {
	agent.Machine
	t   *testing.T
	env map[string]string
}

func newUserHome(t *testing.T) userHome {
	root := settings.RealPath(t.TempDir())
	env := map[string]string{"PURSER_SYSTEM_ROOT": root}
	return userHome{agent.Machine{Home: root, OS: "linux", Getenv: func(name string) string { return env[name] }}, t, env}
}

func (h userHome) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h userHome) path(name string) string { return filepath.Join(h.Home, name) }

func (h userHome) write(name, content string) {
	h.must(settings.Write(h.path(name), []byte(content), false))
}

func (h userHome) read(name string) string {
	content, err := settings.Read(h.path(name))
	h.must(err)
	return string(content)
}

func (h userHome) apply(plan agent.Plan, err error) agent.Plan {
	h.t.Helper()
	h.must(err)
	h.must(settings.Apply(plan))
	return plan
}

func (h userHome) install(gate, notify bool) agent.Plan {
	h.t.Helper()
	return h.apply(codex.Adapter{}.Install(h.Machine, agent.Hooks{Program: "/p", Home: "/h", Gate: gate, Notify: notify}))
}

func (h userHome) problems() []string {
	setup, err := codex.Adapter{}.Inspect(h.Machine, h.path("shop"))
	h.must(err)
	return setup.Problems
}

func (h userHome) trustTable(key, digest string) string {
	return fmt.Sprintf("[hooks.state.\"%s:%s\"]\ntrusted_hash = \"%s\"\n", h.path(hooksFile), key, digest)
}

func TestOnlyOurOwnHooksAreTrusted(t *testing.T) {
	h := newUserHome(t)
	h.write(hooksFile, `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "other"}]}]}}`)
	plan := h.install(false, false)
	// sha256sum of {"event_name":"stop","hooks":[{"async":false,"command":"/p --home /h hook codex","timeout":30,"type":"command"}]}
	want := h.trustTable("stop:1:0", "sha256:386538213960cd0f5877ba68f37ef6025c762ba86ba143c6786400baec13a303")
	if config := h.read(configFile); !strings.Contains(config, want) || strings.Contains(config, ":stop:0:0") {
		t.Errorf("config.toml holds\n%s\nwant\n%s", config, want)
	}
	if !strings.Contains(fmt.Sprint(plan.Notes), "trust") || len(h.problems()) > 0 {
		t.Errorf("notes %q, problems %q", plan.Notes, h.problems())
	}
}

func TestAnotherHookKeepsItsTrustWhenOursIsRemovedBeforeIt(t *testing.T) {
	h := newUserHome(t)
	const other = `{"hooks": [{"type": "command", "command": "other"}]}`
	h.write(hooksFile, `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "/p --home /h hook codex"}]}, `+other+`]}}`)
	h.write(configFile, h.trustTable("stop:1:0", "theirs"))
	h.install(true, false)
	h.apply(codex.Adapter{}.Uninstall(h.Machine))
	if diff := cmp.Diff(`{"hooks": {"Stop": [ `+other+`]}}`+h.trustTable("stop:0:0", "theirs"), h.read(hooksFile)+h.read(configFile)); diff != "" {
		t.Error(diff)
	}
}

func TestTrustIsKeyedByTheRealCodexHome(t *testing.T) {
	h := newUserHome(t)
	h.write(configFile, "")
	h.must(os.Symlink(".codex", h.path("link")))
	h.env["CODEX_HOME"] = h.path("link")
	h.install(false, false)
	if config := h.read(configFile); !strings.Contains(config, h.path(hooksFile)+":stop:0:0") {
		t.Errorf("config.toml holds\n%s", config)
	}
}

func TestWhatKeepsAHookFromFiring(t *testing.T) {
	const top = "[hooks.state"
	for name, c := range map[string]struct {
		file, old, new, want string
		mended               bool // by installing again
	}{
		"an edited hook":   {hooksFile, `"timeout": 30`, `"timeout": 31`, "no trust on record for the hook on SessionStart", true},
		"a hook before it": {hooksFile, `"Stop": [`, `"Stop": [{"hooks": [{"command": "other"}]},`, "no trust on record for the hook on Stop", true},
		"switched off":     {configFile, "trusted_hash", "enabled = false\ntrusted_hash", "the SessionStart hook is switched off", true},
		"an unknown key":   {hooksFile, "{", `{"version": 1,`, `the unknown key "version"`, false},
		"a comment":        {hooksFile, "{", "{ // mine", "hooks.json:1: Codex ignores a file with a comment", false},
		"a BOM":            {hooksFile, "{", "\xef\xbb\xbf{", "byte-order mark", false},
		"the feature":      {configFile, top, "[features]\nhooks = false\n" + top, "config.toml:2: features.hooks = false", false},
		"managed only":     {"etc/codex/requirements.toml", "", "allow_managed_hooks_only = true", "administrator", false},
	} {
		t.Run(name, func(t *testing.T) {
			h := newUserHome(t)
			h.install(true, false)
			h.write(c.file, strings.Replace(h.read(c.file), c.old, c.new, 1))
			if got := h.problems(); len(got) != 1 || !strings.Contains(got[0], c.want) {
				t.Fatalf("got %q, want %s", got, c.want)
			}
			h.install(true, false)
			if got := h.problems(); c.mended != (len(got) == 0) {
				t.Errorf("after installing again: %q", got)
			}
			h.apply(codex.Adapter{}.Uninstall(h.Machine))
			if config := h.read(configFile); strings.Contains(config, "hooks.state") {
				t.Errorf("trust is left behind:\n%s", config)
			}
		})
	}
}

func TestNotifyGoesAboveTheTables(t *testing.T) {
	h := newUserHome(t)
	const config = "[features]\nmulti_agent = true\n"
	h.write(configFile, config)
	h.install(false, true)
	if got := h.read(configFile) + h.read(hooksFile); got != `notify = ["/p", "--home", "/h", "hook", "codex"]`+"\n"+config {
		t.Errorf("got\n%s", got)
	}
	h.install(false, false)
	if got := h.read(configFile); strings.Contains(got, "notify") {
		t.Errorf("hooks did not take the place of notify:\n%s", got)
	}
}

func TestAnotherProgramsNotifyStays(t *testing.T) {
	h := newUserHome(t)
	const config = "# mine\nnotify = ['toast']\n"
	h.write(configFile, config)
	_, err := codex.Adapter{}.Install(h.Machine, agent.Hooks{Program: "/p", Home: "/h", Notify: true})
	if err == nil || !strings.Contains(err.Error(), "config.toml:2: notify is already set") || hint.Of(err) == "" {
		t.Errorf("got %v", err)
	}
	h.install(false, false)
	h.apply(codex.Adapter{}.Uninstall(h.Machine))
	if got := h.read(configFile); got != config {
		t.Errorf("got\n%s", got)
	}
}
