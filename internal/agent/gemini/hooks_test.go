package gemini

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/settings"
)

func machine(t *testing.T, os string) agent.Machine {
	env := map[string]string{"PURSER_SYSTEM_ROOT": t.TempDir(), "GEMINI_CLI_HOME": t.TempDir()}
	return agent.Machine{Home: t.TempDir(), OS: os, Getenv: func(name string) string { return env[name] }}
}

func install(t *testing.T, m agent.Machine, h agent.Hooks) string {
	t.Helper()
	plan, err := Adapter{}.Install(m, h)
	if err == nil {
		err = settings.Apply(plan)
	}
	if err != nil {
		t.Fatal(err)
	}
	text, _ := settings.Read(filepath.Join(m.Getenv("GEMINI_CLI_HOME"), ".gemini", "settings.json"))
	return string(text)
}

func TestInspectReadsBackWhatWasInstalled(t *testing.T) {
	for _, os := range []string{"linux", "darwin", "windows"} {
		m := machine(t, os)
		for _, h := range []agent.Hooks{{}, {Gate: true, Strict: true}, {Gate: true}} {
			h.Program, h.Home = "/my tools/purser", "/home/o'brien/.purser"
			text := install(t, m, h)
			s, err := Adapter{}.Inspect(m, t.TempDir())
			if err != nil || s.Hooks == nil || *s.Hooks != h || len(s.Problems) > 0 || !strings.Contains(text, "30000") || strings.Contains(text, "onFailure") {
				t.Errorf("%s: installed %+v, found %+v (%v) in\n%s", os, h, s, err, text)
			}
		}
	}
}

func TestInstallRefusesWhatItCannotDoSafely(t *testing.T) {
	m := machine(t, "linux")
	if _, err := (Adapter{}).Install(m, agent.Hooks{Program: "/opt/$HOME/purser", Home: "/h"}); err == nil {
		t.Error("a path that Gemini CLI would expand was accepted")
	}
	agenttest.Write(t, userSettings(m), `{"hooks": {`)
	if _, err := (Adapter{}).Install(m, agent.Hooks{Program: "/purser", Home: "/h"}); err == nil {
		t.Error("a broken file was taken for an empty one")
	}
}

func TestInspectFindsWhatStopsHooks(t *testing.T) {
	for _, c := range []struct{ old, new, project, system, want string }{
		{old: "10000", new: "10", want: "10 milliseconds"},
		{old: `"AfterAgent"`, new: `"Stop"`, want: "AfterAgent is missing"},
		{project: `{"hooksConfig": {"enabled": false}}`, want: "turns every hook off"},
		{project: `{"hooksConfig": {"enabled": false}}`, system: `{"hooksConfig": {"enabled": true}}`},
		{system: `{"hooksConfig": {"disabled": ["other", "/purser --home /h hook gemini --gate || exit 1"]}}`, want: "hooksConfig.disabled"},
	} {
		m, project := machine(t, "linux"), t.TempDir()
		agenttest.Write(t, userSettings(m), strings.Replace(install(t, m, agent.Hooks{Program: "/purser", Home: "/h", Gate: true}), c.old, c.new, 1))
		agenttest.Write(t, filepath.Join(project, ".gemini", "settings.json"), c.project)
		agenttest.Write(t, settings.System(m, systemSettings(m)), c.system)
		s, err := Adapter{}.Inspect(m, project)
		if got := strings.Join(s.Problems, "\n"); err != nil || !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v: found %q (%v)", c, got, err)
		}
	}
}

func TestAHookAndATranscriptAgreeOnACall(t *testing.T) {
	event := func(rest string) *agent.Call {
		e, err := Adapter{}.Event(agent.Machine{}, []byte(`{"hook_event_name":"BeforeTool","session_id":"s",`+rest+`}`))
		if err != nil {
			t.Fatal(err)
		}
		return e.Call
	}
	want := record(t, head, calls("g", ran("c", "ls"))).Call("c").Fingerprint
	same := event(`"tool_name":"run_shell_command","tool_input":{"description":"List","command":"\u006cs"}`)
	elsewhere := event(`"tool_name":"run_shell_command","tool_input":{"command":"ls","dir_path":"/"}`)
	if same.Fingerprint != want || elsewhere.Fingerprint == want || same.CanAsk || !slices.Contains(same.Cosmetic, "description") {
		t.Errorf("want %s only in the first of\n%+v\n%+v", want, same, elsewhere)
	}
	if call := event(`"tool_name":"query","tool_input":{},"mcp_context":{"server_name":"db"}`); call.Class != "mcp" {
		t.Errorf("the class is %q", call.Class)
	}
}
