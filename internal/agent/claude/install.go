package claude

import (
	"cmp"
	"path/filepath"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

// triggers are events that every version with hooks on sessions knows. SessionEnd
// gets 1.5 seconds unless it has a timeout.
func triggers() []settings.Trigger {
	return []settings.Trigger{
		{Event: "SessionStart", Timeout: 30, Starts: true},
		{Event: "PreToolUse", Timeout: 30, Guards: true},
		{Event: "Stop", Timeout: 30},
		{Event: "SubagentStop", Timeout: 30},
		{Event: "SessionEnd", Timeout: 10},
	}
}

func userSettings(m agent.Machine) string { return filepath.Join(dir(m), "settings.json") }

// managedDir returns the folder of the settings that an administrator imposes.
func managedDir(m agent.Machine) string {
	switch m.OS {
	case "darwin":
		return "/Library/Application Support/ClaudeCode"
	case "windows":
		return `C:\Program Files\ClaudeCode`
	}
	return "/etc/claude-code"
}

// gitBash returns the bash in which Claude Code runs hooks on Windows, or "". The
// bash on PATH may be that of WSL.
func gitBash(m agent.Machine) string {
	if path := m.Getenv("CLAUDE_CODE_GIT_BASH_PATH"); path != "" {
		return path
	}
	for _, programs := range []string{
		cmp.Or(m.Getenv("ProgramFiles"), `C:\Program Files`),
		filepath.Join(m.Home, "AppData", "Local", "Programs"),
	} {
		if path := filepath.Join(programs, "Git", "bin", "bash.exe"); settings.Exists(path) {
			return path
		}
	}
	return ""
}

func hookShell(m agent.Machine) settings.Shell {
	switch {
	case m.OS != "windows":
		return settings.POSIX
	case gitBash(m) != "":
		return settings.GitBash
	}
	return settings.PowerShell
}

// Present implements [agent.Hooker].
func (Adapter) Present(m agent.Machine) bool {
	return settings.Exists(dir(m)) || settings.OnPath(m, "claude")
}

// Install implements [agent.Hooker].
func (a Adapter) Install(m agent.Machine, h agent.Hooks) (agent.Plan, error) {
	return a.holdHooks(m, a.wanted(m, h))
}

func (a Adapter) wanted(m agent.Machine, h agent.Hooks) []settings.Hook {
	shell := hookShell(m)
	hooks := settings.Wanted(h, a.Info().Name, shell, triggers())
	if shell == settings.PowerShell { // said outright, in case Git Bash comes later
		for i := range hooks {
			hooks[i].Shell = "powershell"
		}
	}
	return hooks
}

// Uninstall implements [agent.Hooker].
func (a Adapter) Uninstall(m agent.Machine) (agent.Plan, error) { return a.holdHooks(m, nil) }

func (a Adapter) holdHooks(m agent.Machine, hooks []settings.Hook) (agent.Plan, error) {
	table, err := settings.OpenTable(userSettings(m), a.Info().Name)
	if err != nil {
		return agent.Plan{}, err
	}
	if err := table.Hold(hooks); err != nil {
		return agent.Plan{}, err
	}
	return agent.Plan{Edits: table.Edits()}, nil
}
