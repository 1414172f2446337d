package codex

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
	"github.com/purser-project/purser/internal/hint"
)

const (
	hooksName  = "hooks.json"
	configName = "config.toml"
)

func triggers() []settings.Trigger {
	return []settings.Trigger{
		{Event: "SessionStart", Timeout: 30, Starts: true},
		{Event: "PreToolUse", Timeout: 30, Guards: true},
		{Event: "Stop", Timeout: 30},
		{Event: "SubagentStop", Timeout: 30},
		{Event: "SessionEnd", Timeout: longestEnd},
	}
}

// systemDir returns the folder of the settings that an administrator imposes.
func systemDir(m agent.Machine) string {
	if m.OS == "windows" {
		return cmp.Or(m.Getenv("ProgramData"), `C:\ProgramData`) + `\OpenAI\Codex`
	}
	return "/etc/codex"
}

func hookShell(m agent.Machine) settings.Shell {
	if m.OS == "windows" {
		return settings.PowerShell
	}
	return settings.POSIX
}

// userFiles are the two files that decide whether a hook runs.
type userFiles struct {
	table settings.Table
	trust
}

func (a Adapter) openUserFiles(m agent.Machine) (userFiles, error) {
	table, err := settings.OpenTable(filepath.Join(dir(m), hooksName), a.Info().Name)
	if err != nil {
		return userFiles{}, err
	}
	config, err := settings.OpenTOML(filepath.Join(dir(m), configName))
	if err != nil {
		return userFiles{}, err
	}
	return userFiles{table, trust{config, trustedPath(m)}}, nil
}

// Present implements [agent.Hooker].
func (Adapter) Present(m agent.Machine) bool {
	return settings.Exists(dir(m)) || settings.OnPath(m, "codex")
}

// Install implements [agent.Hooker]. Notify takes the place of the hooks, unless
// the gate needs them.
func (a Adapter) Install(m agent.Machine, h agent.Hooks) (agent.Plan, error) {
	var hooks []settings.Hook
	var notify []string
	if h.Gate || !h.Notify {
		hooks = settings.Wanted(h, a.Info().Name, hookShell(m), triggers())
	}
	if h.Notify {
		notify = settings.NewCommand(h, a.Info().Name).Args()
	}
	return a.holdHooks(m, hooks, notify)
}

// Uninstall implements [agent.Hooker].
func (a Adapter) Uninstall(m agent.Machine) (agent.Plan, error) { return a.holdHooks(m, nil, nil) }

func (a Adapter) holdHooks(m agent.Machine, hooks []settings.Hook, notify []string) (agent.Plan, error) {
	f, err := a.openUserFiles(m)
	if err != nil {
		return agent.Plan{}, err
	}
	before := f.handlers(f.table)
	if err := f.table.Hold(hooks); err != nil {
		return agent.Plan{}, err
	}
	granted, err := f.follow(before, f.handlers(f.table))
	if err != nil {
		return agent.Plan{}, err
	}
	if err := a.holdNotify(f.config, notify); err != nil {
		return agent.Plan{}, err
	}
	plan := agent.Plan{Edits: slices.Concat(f.table.Edits(), f.config.Edits())}
	if granted {
		plan.Notes = append(plan.Notes, "Codex skips a hook until it is trusted, so purser records your trust in its own hooks in "+configName+".")
	}
	return plan, nil
}

// ourNotify returns the notify setting if it is our command.
func (a Adapter) ourNotify(config *settings.TOML) (settings.Command, bool) {
	list, _ := config.Get("notify").([]any)
	args := make([]string, len(list))
	for i, item := range list {
		args[i], _ = item.(string)
	}
	c, ok := settings.ParseArgs(args)
	return c, ok && c.Agent == a.Info().Name
}

// holdNotify makes args our notify command, or takes ours out if args is nil.
func (a Adapter) holdNotify(config *settings.TOML, args []string) error {
	current, ours := a.ourNotify(config)
	switch {
	case ours && slices.Equal(current.Args(), args):
		return nil
	case ours:
		if err := config.Remove("notify"); err != nil {
			return err
		}
	case args != nil && config.Get("notify") != nil:
		err := fmt.Errorf("%s: notify is already set, and Codex takes only one program; the file was left as it is", config.Place("notify"))
		return hint.Wrap(err, "leave out --notify to install hooks, which work beside it")
	}
	if args == nil {
		return nil
	}
	return config.AddList("notify", args)
}
