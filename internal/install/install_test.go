//go:build unix

package install_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/agent/claude"
	"github.com/purser-project/purser/internal/agent/codex"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/install"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t fataler, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("%v", err)
	}
}

// A machine has a user's home, purser's home and a system, all under one folder.
type machine struct {
	install.Installer
	t    fataler
	root string
	env  map[string]string
}

func newMachine(t fataler, root string, files map[string]string) *machine {
	m := &machine{t: t, root: root, env: map[string]string{"PURSER_SYSTEM_ROOT": filepath.Join(root, "system")}}
	m.Machine = agent.Machine{Home: filepath.Join(root, "home"), OS: "linux", Getenv: func(name string) string { return m.env[name] }}
	m.Home, m.Dir = filepath.Join(root, "purser"), root
	must(t, os.MkdirAll(m.Machine.Home, 0o700))
	for name, content := range files {
		m.write(name, content)
	}
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.Machine.Home, name) }

func (m *machine) write(name, content string) {
	must(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o700), os.WriteFile(m.path(name), []byte(content), 0o640))
}

func (m *machine) read(name string) string {
	content, err := os.ReadFile(m.path(name))
	must(m.t, err)
	return string(content)
}

// tree describes everything in the user's home: names, modes, links and bytes.
func (m *machine) tree() map[string]string {
	tree := map[string]string{}
	must(m.t, filepath.Walk(m.Machine.Home, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path)
			link, _ := os.Readlink(path)
			tree[strings.TrimPrefix(path, m.Machine.Home)] = fmt.Sprintf("%v %s\n%s", info.Mode(), link, content)
		}
		return err
	}))
	return tree
}

func (m *machine) wantTree(want map[string]string, when string) {
	m.t.Helper()
	if diff := cmp.Diff(want, m.tree()); diff != "" {
		m.t.Fatalf("%s:\n%s", when, diff)
	}
}

func (m *machine) did(c install.Change, err error) install.Change {
	m.t.Helper()
	must(m.t, err)
	return c
}

func (m *machine) installed(a agent.Hooker) *agent.Hooks {
	setup, err := a.Inspect(m.Machine, m.Dir)
	must(m.t, err)
	return setup.Hooks
}

func request(gate, closed bool) install.Request {
	return install.Request{Program: "/opt/my tools/purser", Gate: gate, FailClosed: func() (bool, error) { return closed, nil }}
}

// Every adapter with hooks is held to this, also those yet to be written.
func TestEveryAgentFromAnEmptyHomeAndBack(t *testing.T) {
	for _, adapter := range all.Adapters() {
		a, ok := adapter.(agent.Hooker)
		if !ok {
			continue
		}
		t.Run(a.Info().Name, func(t *testing.T) {
			m := newMachine(t, t.TempDir(), nil)
			empty := m.tree()
			m.DryRun = true
			planned := m.did(m.Install(a, request(false, false)))
			m.wantTree(empty, "a dry run wrote")
			if _, err := os.Stat(m.Home); err == nil {
				t.Error("a dry run made purser's home")
			}

			m.DryRun = false
			done := m.did(m.Install(a, request(false, false)))
			if diff := cmp.Diff(planned.Edits, done.Edits); diff != "" || len(done.Edits) == 0 || len(done.Problems) > 0 {
				t.Fatalf("%d edits, problems %q, and against the dry run:\n%s", len(done.Edits), done.Problems, diff)
			}
			if got, want := m.installed(a), (&agent.Hooks{Program: "/opt/my tools/purser", Home: m.Home}); !cmp.Equal(got, want) {
				t.Fatalf("installed %+v, want %+v", got, want)
			}
			recording := m.tree()
			if again := m.did(m.Install(a, request(false, false))); len(again.Edits) > 0 {
				t.Errorf("a second install made %d edits", len(again.Edits))
			}
			if _, ok := a.(agent.Gater); ok {
				m.did(m.Install(a, request(true, false)))
				if !m.installed(a).Gate {
					t.Error("no gate")
				}
				m.did(m.Ungate(a))
			}
			m.wantTree(recording, "recording again")
			m.did(m.Uninstall(a))
			m.wantTree(empty, "after uninstalling")
			if again := m.did(m.Uninstall(a)); len(again.Edits) > 0 {
				t.Errorf("a second uninstall made %d edits", len(again.Edits))
			}
		})
	}
}

func TestAnySequenceEndsInTheOriginalBytes(t *testing.T) {
	const missing, other = "missing", `{"hooks":[{"type":"command","command":"other"}]}`
	tables := []string{
		missing, "", "\n", "{}", "{ }\n", "{\n}\n", `{"hooks": {}}`, "{\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [ ]\r\n\t}\r\n}\r\n",
		"\xef\xbb\xbf{\"description\": \"é\"}", "// nothing yet", "{ // mine\n\"hooks\":{\"Stop\":[" + other + "]},}",
		`{"hooks": {"PreToolUse": [], "SessionStart": [` + other + `]}}`,
	}
	configs := []string{missing, "", "# mine", "[features]\nmulti_agent = true\n", "model = 'm'\r\n\r\n[hooks.state]\r\n"}
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		root, err := os.MkdirTemp(parent, "")
		must(t, err)
		m := newMachine(t, root, nil)
		a, table := agent.Hooker(claude.Adapter{}), ".claude/settings.json"
		if rapid.Bool().Draw(t, "codex") {
			a, table = codex.Adapter{}, ".codex/hooks.json"
			if config := rapid.SampledFrom(configs).Draw(t, "config"); config != missing {
				m.write(".codex/config.toml", config)
			}
		}
		if content := rapid.SampledFrom(tables).Draw(t, "table"); content != missing {
			m.write(table, content)
		}
		original := m.tree()
		for range rapid.IntRange(1, 3).Draw(t, "steps") {
			m.Home = filepath.Join(root, rapid.SampledFrom([]string{"purser", "other home"}).Draw(t, "home"))
			if rapid.IntRange(0, 3).Draw(t, "step") == 0 {
				m.did(m.Ungate(a))
				continue
			}
			r := request(rapid.Bool().Draw(t, "gate"), rapid.Bool().Draw(t, "closed"))
			r.Notify = rapid.Bool().Draw(t, "notify")
			m.did(m.Install(a, r))
			if again := m.did(m.Install(a, r)); len(again.Edits) > 0 {
				t.Fatalf("twice is not the same as once: %s", again.Edits[0].After)
			}
		}
		m.Home = filepath.Join(root, "a third home")
		m.did(m.Uninstall(a))
		m.wantTree(original, "after uninstalling")
	})
}

func TestALinkIntoDotfilesSurvives(t *testing.T) {
	m := newMachine(t, t.TempDir(), map[string]string{"dotfiles/claude.json": `{"model": "m"}`})
	must(t, os.Mkdir(m.path(".claude"), 0o755), os.Symlink("../dotfiles/claude.json", m.path(".claude/settings.json")))
	original := m.tree()
	m.did(m.Install(claude.Adapter{}, request(true, false)))
	now := m.tree()
	if !strings.HasPrefix(now["/.claude/settings.json"], "L") || !strings.HasPrefix(now["/dotfiles/claude.json"], "-rw-r-----") ||
		!strings.Contains(m.read("dotfiles/claude.json"), "hook claude-code --gate") {
		t.Fatalf("the home holds %q", now)
	}
	m.did(m.Uninstall(claude.Adapter{}))
	m.wantTree(original, "after uninstalling")
}

func TestLaterEditsAndALostReceiptCostNothing(t *testing.T) {
	m := newMachine(t, t.TempDir(), nil)
	const name = ".claude/settings.json"
	m.did(m.Install(claude.Adapter{}, request(true, false)))
	m.write(name, strings.Replace(m.read(name), "{", "{\n  \"model\": \"m\",", 1))
	m.did(m.Uninstall(claude.Adapter{}))
	const want = "{\n  \"model\": \"m\"\n}\n"
	if got := m.read(name); got != want {
		t.Fatalf("left %q", got)
	}

	m.did(m.Install(claude.Adapter{}, request(true, false)))
	must(t, os.WriteFile(filepath.Join(m.Home, "installed", "claude-code.json"), []byte("{broken"), 0o600))
	m.did(m.Uninstall(claude.Adapter{}))
	if got := m.read(name); got != want {
		t.Fatalf("left %q", got)
	}
}

func TestAFileThatDoesNotParseIsLeftAlone(t *testing.T) {
	for name, a := range map[string]agent.Hooker{
		".claude/settings.json": claude.Adapter{}, ".codex/hooks.json": codex.Adapter{}, ".codex/config.toml": codex.Adapter{},
	} {
		m := newMachine(t, t.TempDir(), map[string]string{name: "\n\noops"})
		original := m.tree()
		_, installing := m.Install(a, request(true, false))
		_, ungating := m.Ungate(a)
		_, uninstalling := m.Uninstall(a)
		for _, err := range []error{installing, ungating, uninstalling} {
			if err == nil || !strings.HasPrefix(err.Error(), m.path(name)+":3: ") || hint.Of(err) == "" {
				t.Errorf("%s: got %v, want its line and a hint", name, err)
			}
		}
		m.wantTree(original, name)
	}
}

func TestInstallingAgainKeepsTheGateAndFollowsTheFailMode(t *testing.T) {
	for name, a := range map[string]agent.Hooker{".claude/settings.json": claude.Adapter{}, ".codex/hooks.json": codex.Adapter{}} {
		m := newMachine(t, t.TempDir(), nil)
		m.did(m.Install(a, request(true, false)))
		if strings.Contains(m.read(name), "onFailure") {
			t.Errorf("%s blocks on failure, unasked", name)
		}
		change := m.did(m.Install(a, request(false, true)))
		if h := m.installed(a); !h.Gate || !h.Strict || len(change.Problems) > 0 {
			t.Errorf("%s: installed %+v, with problems %q", name, h, change.Problems)
		}
		// A recording hook that blocked would drop prompts, or keep the model going.
		if n := strings.Count(m.read(name), `"onFailure": "block"`); n != 1 {
			t.Errorf("%s: %d hooks block on failure", name, n)
		}
	}
}

func TestABrokenPolicyStopsOnlyTheGate(t *testing.T) {
	m := newMachine(t, t.TempDir(), nil)
	empty, broken := m.tree(), errors.New("broken")
	r := install.Request{Program: "/p", Gate: true, FailClosed: func() (bool, error) { return false, broken }}
	if _, err := m.Install(claude.Adapter{}, r); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	m.wantTree(empty, "with a broken policy")
	r.Gate = false
	m.did(m.Install(claude.Adapter{}, r))
}

func TestWhatAnAgentLacks(t *testing.T) {
	m := newMachine(t, t.TempDir(), nil)
	recordsOnly := struct{ agent.Hooker }{claude.Adapter{}}
	if _, err := m.Install(recordsOnly, request(true, false)); err == nil || !strings.Contains(err.Error(), "no hook that can stop") {
		t.Errorf("got %v", err)
	}
	r := request(false, false)
	r.Notify = true
	if c := m.did(m.Install(claude.Adapter{}, r)); c.Hooks.Notify || !strings.Contains(fmt.Sprint(c.Notes), "no notify setting") {
		t.Errorf("got %+v", c)
	}
}

func TestPresent(t *testing.T) {
	adapters := []agent.Adapter{claude.Adapter{}, codex.Adapter{}}
	m := newMachine(t, t.TempDir(), nil)
	if got := install.Present(adapters, m.Machine); len(got) != 0 {
		t.Errorf("an empty machine has %v", got)
	}
	m.write("bin/codex", "")
	m.env["PATH"] = m.path("bin")
	if got := install.Present(adapters, m.Machine); len(got) != 1 || got[0].Info().Name != "codex" {
		t.Errorf("by PATH: %v", got)
	}
	m.env["CLAUDE_CONFIG_DIR"] = m.path("bin")
	if got := install.Present(adapters, m.Machine); len(got) != 2 {
		t.Errorf("by folder: %v", got)
	}
}
