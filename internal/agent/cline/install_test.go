package cline

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/settings"
)

func gated() agent.Hooks {
	return agent.Hooks{Program: "/opt/Ann's tools/purser", Home: "/home/ann/.purser", Gate: true, Strict: true}
}

func apply(t *testing.T, plan agent.Plan) {
	t.Helper()
	if err := settings.Apply(plan); err != nil {
		t.Fatal(err)
	}
}

// installed installs twice, and returns what doctor would find.
func installed(t *testing.T, m agent.Machine, h agent.Hooks) agent.Setup {
	t.Helper()
	if runtime.GOOS == "windows" && m.OS != "windows" {
		t.Skip("these hooks need permissions and a shell that Windows lacks")
	}
	apply(t, must(Adapter{}.Install(m, h)))
	same(t, "a second install", must(Adapter{}.Install(m, h)).Edits, nil)
	return must(Adapter{}.Inspect(m, m.Home))
}

// filesNamed lists the files under the home whose names begin with prefix.
func filesNamed(m agent.Machine, prefix string) (found []string) {
	_ = fs.WalkDir(os.DirFS(m.Home), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			found = append(found, path)
		}
		return err
	})
	return found
}

func TestWhereTheGateGoes(t *testing.T) {
	const cli, shared, extension = ".cline/hooks/PreToolUse", "Documents/Cline/Hooks/PreToolUse", ".vscode-server/data/User/globalStorage/saoudrizwan.claude-dev/x"
	for _, c := range []struct {
		name, system string
		theirs       map[string]string
		want         []string
		problem      string
	}{
		{name: "the CLI alone", system: "linux", want: []string{cli}},
		{name: "Windows", system: "windows", want: []string{cli + ".ps1"}},
		{name: "the extension", system: "darwin", theirs: map[string]string{extension: ""}, want: []string{shared}},
		{name: "the name is taken", system: "linux", theirs: map[string]string{cli: "true"}, want: []string{cli, cli + ".sh"}},
		{name: "the extension's name is taken", system: "linux", theirs: map[string]string{shared: "true"}, want: []string{cli, shared}, problem: "your own hook"},
		{name: "their hook calls ours", system: "linux", theirs: map[string]string{shared: "purser hook cline --gate"}, want: []string{shared}},
		{
			name: "documents elsewhere", system: "linux", want: []string{cli, "Dokumente/Cline/Hooks/PreToolUse"},
			theirs: map[string]string{extension: "", ".config/user-dirs.dirs": `XDG_DOCUMENTS_DIR="$HOME/Dokumente"`},
		},
		{
			name: "hooks are off", system: "linux", want: []string{shared}, problem: "hooksEnabled",
			theirs: map[string]string{extension: "", ".cline/data/globalState.json": `{"hooksEnabled":false}`},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := machine(t, c.system)
			for name, text := range c.theirs {
				agenttest.Write(t, filepath.Join(m.Home, name), text)
			}
			before, setup := filesNamed(m, ""), installed(t, m, gated())
			same(t, "files", filesNamed(m, gateEvent), c.want)
			if problems := strings.Join(setup.Problems, "\n"); !strings.Contains(problems, c.problem) || c.problem == "" && problems != "" {
				t.Errorf("problems: %q, want %q", problems, c.problem)
			}
			if !setup.Hooks.Gate || setup.Hooks.Program != gated().Program {
				t.Errorf("found %+v", setup.Hooks)
			}
			apply(t, must(Adapter{}.Uninstall(m)))
			same(t, "what is left", filesNamed(m, ""), before)
			for name, text := range c.theirs {
				same(t, name, string(must(os.ReadFile(filepath.Join(m.Home, name)))), text+"\n")
			}
		})
	}
}

func TestALinkOrAnEditedScriptIsTheUsers(t *testing.T) {
	m := machine(t, "linux")
	installed(t, m, gated())
	edited, link := filepath.Join(cliHooks(m), "TaskComplete"), filepath.Join(cliHooks(m), "TaskError")
	agenttest.Append(t, edited, "echo mine\n")
	if err := os.Remove(link); err != nil || os.Symlink("nowhere", link) != nil {
		t.Fatal("making the link")
	}
	installed(t, m, gated())
	plan := must(Adapter{}.Uninstall(m))
	apply(t, plan)
	same(t, "what is left", filesNamed(m, ""), []string{".cline/hooks/TaskComplete", ".cline/hooks/TaskError"})
	same(t, "notes", plan.Notes, []string{edited + " is your own hook, and still calls purser."})
}

func TestInstallMendsWhatDoctorFinds(t *testing.T) {
	gate := func(m agent.Machine) string { return filepath.Join(cliHooks(m), gateEvent) }
	for problem, harm := range map[string]func(agent.Machine) error{
		"not executable": func(m agent.Machine) error { return os.Chmod(gate(m), 0o600) },
		"is missing":     func(m agent.Machine) error { return os.Remove(gate(m)) },
		"wrong place":    func(m agent.Machine) error { return os.MkdirAll(extensionDirs(m)[0], 0o700) },
	} {
		m := machine(t, "linux")
		installed(t, m, gated())
		if err := harm(m); err != nil {
			t.Fatal(err)
		}
		if found := strings.Join(must(Adapter{}.Inspect(m, "")).Problems, "\n"); !strings.Contains(found, problem) {
			t.Errorf("problems: %q, want %q", found, problem)
		}
		same(t, problem, installed(t, m, gated()).Problems, nil)
		same(t, "gates", len(filesNamed(m, gateEvent)), 1)
	}
}

func TestAStrictGateRefusesWhenItCannotRun(t *testing.T) {
	for _, strict := range []bool{false, true} {
		m, h := machine(t, "linux"), gated()
		h.Program, h.Strict = filepath.Join(m.Home, "gone"), strict
		setup := installed(t, m, h)
		out, err := exec.CommandContext(t.Context(), setup.Probe[0], setup.Probe[1:]...).Output()
		var reply struct {
			Cancel bool `json:"cancel"`
		}
		refused := err == nil && agent.Unmarshal(out, &reply) == nil && reply.Cancel
		same(t, "refused, and found strict", []bool{refused, setup.Hooks.Strict}, []bool{strict, strict})
	}
}
