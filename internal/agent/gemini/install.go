package gemini

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
	"github.com/purser-project/purser/internal/hint"
)

// triggers have their timeouts in milliseconds.
func triggers() []settings.Trigger {
	return []settings.Trigger{
		{Event: "SessionStart", Timeout: 30_000, Starts: true},
		{Event: "BeforeTool", Timeout: 30_000, Guards: true},
		{Event: "AfterAgent", Timeout: 30_000},
		{Event: "SessionEnd", Timeout: 10_000},
	}
}

// Gemini CLI has no setting for a hook that fails. It goes on after exit status 1, and
// takes any higher one with a message for a refusal, which after a turn makes the model
// answer again. So the end of the command line chooses the status.
const (
	failOpen             = " || exit 1"
	failClosed           = " || { echo 'purser could not judge this call.' >&2; exit 2; }"
	failClosedPowerShell = "; if (-not $?) { [Console]::Error.WriteLine('purser could not judge this call.'); exit 2 }"
)

func userSettings(m agent.Machine) string { return filepath.Join(dir(m), "settings.json") }

func systemSettings(m agent.Machine) string {
	path := "/etc/gemini-cli/settings.json"
	switch m.OS {
	case "darwin":
		path = "/Library/Application Support/GeminiCli/settings.json"
	case "windows":
		path = `C:\ProgramData\gemini-cli\settings.json`
	}
	return cmp.Or(m.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), path)
}

func systemDefaults(m agent.Machine) string {
	system := systemSettings(m)
	return cmp.Or(m.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), system[:strings.LastIndexAny(system, `/\`)+1]+"system-defaults.json")
}

func hookShell(m agent.Machine) settings.Shell {
	if m.OS == "windows" {
		return settings.PowerShell
	}
	return settings.POSIX
}

func (a Adapter) table(m agent.Machine) (settings.Table, error) {
	table, err := settings.OpenTable(userSettings(m), a.Info().Name)
	table.Endings = []string{failOpen, failClosed, failClosedPowerShell}
	return table, err
}

// Present implements [agent.Hooker]. Other Google tools keep their own folders in .gemini.
func (Adapter) Present(m agent.Machine) bool {
	return settings.Exists(userSettings(m)) || settings.Exists(filepath.Join(dir(m), "tmp")) || settings.OnPath(m, "gemini")
}

// Install implements [agent.Hooker].
func (a Adapter) Install(m agent.Machine, h agent.Hooks) (agent.Plan, error) {
	for _, path := range []string{h.Program, h.Home} {
		if strings.Contains(path, "$") {
			return agent.Plan{}, hint.Wrap(fmt.Errorf("the $ in %s would be read as a variable by Gemini CLI, even in quotes", path),
				"keep purser and its home in folders with no $ in their names")
		}
	}
	shell := hookShell(m)
	hooks := settings.Wanted(h, a.Info().Name, shell, triggers())
	for i := range hooks {
		switch strict := hooks[i].OnFailure != ""; {
		case strict && shell == settings.PowerShell:
			hooks[i].Command += failClosedPowerShell
		case strict:
			hooks[i].Command += failClosed
		case shell != settings.PowerShell: // where a missing program sets no status
			hooks[i].Command += failOpen
		}
		hooks[i].OnFailure = ""
	}
	plan, err := a.hold(m, hooks)
	if len(plan.Edits) > 0 {
		plan.Notes = []string{"Gemini CLI runs hooks only in folders that you have told it to trust."}
	}
	return plan, err
}

// Uninstall implements [agent.Hooker].
func (a Adapter) Uninstall(m agent.Machine) (agent.Plan, error) { return a.hold(m, nil) }

func (a Adapter) hold(m agent.Machine, hooks []settings.Hook) (agent.Plan, error) {
	table, err := a.table(m)
	if err != nil {
		return agent.Plan{}, err
	}
	if err := table.Hold(hooks); err != nil {
		return agent.Plan{}, err
	}
	return agent.Plan{Edits: table.Edits()}, nil
}

// Inspect implements [agent.Hooker].
func (a Adapter) Inspect(m agent.Machine, project string) (agent.Setup, error) {
	table, err := a.table(m)
	if err != nil {
		return agent.Setup{}, err
	}
	s := table.Setup(hookShell(m), triggers())
	if s.Hooks == nil {
		return s, nil
	}
	s.Problems = table.Faults(triggers())
	var commands []string
	for _, e := range table.Entries() {
		if !e.Ours {
			continue
		}
		command, timeout := table.String(e.Path().With("command")), e.Path().With("timeout")
		commands = append(commands, cmp.Or(table.String(e.Path().With("name")), command))
		s.Hooks.Strict = s.Hooks.Strict || strings.HasSuffix(command, failClosed) || strings.HasSuffix(command, failClosedPowerShell)
		var ms float64
		if agent.Unmarshal(table.Standard(timeout), &ms) == nil && ms < 1000 {
			s.Problems = append(s.Problems, fmt.Sprintf("%s: the hook on %s gets %g milliseconds, not seconds; run `purser install gemini`",
				table.Place(timeout), e.Event, ms))
		}
	}
	s.Problems = append(s.Problems, switchedOff(m, project, commands)...)
	return s, nil
}

// switchedOff finds the settings that turn off all hooks, or those with these names.
func switchedOff(m agent.Machine, project string, names []string) []string {
	var problems []string
	off := ""
	for _, path := range slices.Compact([]string{ // a later file overrides an earlier one
		settings.System(m, systemDefaults(m)), userSettings(m),
		filepath.Join(project, ".gemini", "settings.json"), settings.System(m, systemSettings(m)),
	}) {
		file, err := settings.OpenJSON(path)
		if err != nil {
			continue
		}
		switch enabled := (settings.Path{"hooksConfig", "enabled"}); file.Kind(enabled) {
		case 'f':
			off = file.Place(enabled)
		case 't':
			off = ""
		}
		disabled := settings.Path{"hooksConfig", "disabled"}
		for i := range file.Len(disabled) {
			if slices.Contains(names, file.String(disabled.With(i))) {
				problems = append(problems, file.Place(disabled.With(i))+": hooksConfig.disabled turns a hook of purser's off; remove it")
			}
		}
	}
	if off != "" {
		problems = append(problems, off+": hooksConfig.enabled turns every hook off; remove it")
	}
	return problems
}
