package cursor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/settings"
)

func install(t *testing.T, m agent.Machine, h agent.Hooks) string {
	t.Helper()
	plan, err := Adapter{}.Install(m, h)
	must(t, err, settings.Apply(plan))
	if again, err := (Adapter{}).Install(m, h); err != nil || len(again.Edits) > 0 {
		t.Errorf("a second install plans %+v, %v", again, err)
	}
	content, err := os.ReadFile(hooksFile(m))
	must(t, err)
	return string(content)
}

func TestInstallAndUninstall(t *testing.T) {
	const theirs = "{\n  // mine\n  \"version\": 1,\n  \"hooks\": {\n    \"stop\": [{\"command\": \"./say done\"}]\n  }\n}"
	for _, system := range []string{"linux", "windows"} {
		m := machine(t)
		m.OS = system
		agenttest.Write(t, hooksFile(m), theirs)
		for _, h := range []agent.Hooks{{Gate: true, Strict: true}, {Gate: true}, {}} {
			h.Program, h.Home = "/my tools/purser", "/home/it's me/.purser"
			content := install(t, m, h)
			s, err := Adapter{}.Inspect(m, "")
			if err != nil || *s.Hooks != h || len(s.Problems) > 0 || (s.Probe[0] == "powershell") != (system == "windows") {
				t.Errorf("%+v is seen as %+v, %v", h, s, err)
			}
			if strings.Contains(content, guard) != h.Gate || (strings.Count(content, "failClosed") == 1) != h.Strict {
				t.Errorf("%+v gives %s", h, content)
			}
		}
		plan, err := Adapter{}.Uninstall(m)
		if err != nil || string(plan.Edits[0].After) != theirs+"\n" {
			t.Errorf("uninstalling leaves %s, %v", plan.Edits[0].After, err)
		}
	}
}

func TestABrokenFileIsLeftAlone(t *testing.T) {
	for _, content := range []string{`{"hooks": {`, `{"hooks": []}`, `{"hooks": {"stop": "x"}}`} {
		m := machine(t)
		agenttest.Write(t, hooksFile(m), content)
		if plan, err := (Adapter{}).Install(m, agent.Hooks{Program: "/p", Home: "/h"}); err == nil || len(plan.Edits) > 0 {
			t.Errorf("%s: %+v, %v", content, plan, err)
		}
	}
}

func TestInspectFindsWhatKeepsHooksFromFiring(t *testing.T) {
	for want, change := range map[string][2]string{
		`requires "version"`:      {`"version"`, `"v"`},
		"on stop is missing":      {`"stop"`, `"other"`},
		`fires only for "Shell"`:  {`"failClosed"`, `"matcher": "Shell", "failClosed"`},
		"preToolUse lacks --gate": {`cursor --gate",` + "\n" + `        "timeout": 30,`, `cursor",`},
		"another program":         {"/p ", "/q "},
	} {
		m := machine(t)
		content := install(t, m, agent.Hooks{Program: "/p", Home: "/h", Gate: true, Strict: true})
		agenttest.Write(t, hooksFile(m), strings.Replace(content, change[0], change[1], 1))
		if s, err := (Adapter{}).Inspect(m, ""); err != nil || !strings.Contains(strings.Join(s.Problems, "\n"), want) {
			t.Errorf("got %q, %v; want %q", s.Problems, err, want)
		}
	}
}

func TestTheEditorsDatabaseOnEachSystem(t *testing.T) {
	for system, want := range map[string]string{"linux": "/h/.config", "darwin": "/h/Library/Application Support", "windows": "/h/AppData/Roaming"} {
		m := agent.Machine{Home: "/h", OS: system, Getenv: func(string) string { return "" }}
		if got := filepath.ToSlash(Adapter{}.Roots(m)[0]); got != want+"/Cursor/User/globalStorage/state.vscdb" {
			t.Errorf("%s: %s", system, got)
		}
	}
}
