package codex

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

// Inspect implements [agent.Hooker].
func (a Adapter) Inspect(m agent.Machine, project string) (agent.Setup, error) {
	f, err := a.openUserFiles(m)
	if err != nil {
		return agent.Setup{}, err
	}
	s := f.table.Setup(hookShell(m), triggers())
	if s.Hooks != nil {
		if shell := m.Getenv("SHELL"); m.OS != "windows" && filepath.IsAbs(shell) {
			s.Probe[0] = shell // 0.177 runs hooks in the user's shell
		}
		s.Problems = slices.Concat(f.table.Faults(triggers()), f.voided(), f.untrusted(), f.switchedOff(m, project))
	}
	c, notifies := a.ourNotify(f.config)
	if notifies && s.Hooks == nil {
		s.Hooks, s.Probe = &agent.Hooks{Program: c.Program, Home: c.Home}, append(c.Args(), `{"type":"agent-turn-complete"}`)
	}
	if s.Hooks != nil {
		s.Hooks.Notify = notifies
		s.Files = append(s.Files, f.config.Path())
	}
	return s, nil
}

// voided finds what makes 0.177 pass over the whole of hooks.json.
func (f userFiles) voided() []string {
	var problems []string
	add := func(place, cause string) {
		problems = append(problems, fmt.Sprintf("%s: Codex ignores a file with %s; take it out", place, cause))
	}
	if f.table.HasBOM() {
		add(f.table.Path()+":1", "a byte-order mark")
	}
	if line := f.table.Relaxed(); line > 0 {
		add(fmt.Sprintf("%s:%d", f.table.Path(), line), "a comment or a trailing comma")
	}
	for _, key := range f.table.Keys(nil) {
		if key != "hooks" && key != "description" {
			add(f.table.Place(settings.Path{key}), fmt.Sprintf("the unknown key %q", key))
		}
	}
	return problems
}

func (f userFiles) untrusted() []string {
	var problems, events []string
	for _, h := range f.handlers(f.table) {
		switch {
		case !h.Ours:
		case f.disabled(h.key):
			problems = append(problems, fmt.Sprintf("%s: the %s hook is switched off; run `purser install codex`",
				f.config.Place(trustKey(h.key, "enabled")...), h.Event))
		case !f.runs(h):
			events = append(events, h.Event)
		}
	}
	if len(events) > 0 {
		problems = append(problems, fmt.Sprintf("%s: Codex has no trust on record for the hook on %s, and skips it in silence; run `purser install codex`",
			f.config.Path(), strings.Join(events, ", ")))
	}
	return problems
}

// switchedOff finds the settings that turn the user's hooks off.
func (f userFiles) switchedOff(m agent.Machine, project string) []string {
	system := settings.System(m, systemDir(m))
	open := func(path ...string) []*settings.TOML {
		if file, err := settings.OpenTOML(filepath.Join(path...)); err == nil {
			return []*settings.TOML{file}
		}
		return nil // Codex reports such a file itself
	}
	required := open(system, "requirements.toml")
	layers := append(open(system, configName), f.config)
	if f.config.Get("projects", project, "trust_level") == "trusted" {
		layers = append(layers, open(project, ".codex", configName)...)
	}
	layers = slices.Concat(layers, open(system, "managed_config.toml"), required)

	var problems []string
	for _, file := range required {
		if file.Get("allow_managed_hooks_only") == true {
			problems = append(problems, file.Place("allow_managed_hooks_only")+
				": allow_managed_hooks_only turns your own hooks off; ask your administrator to add purser's")
		}
	}
	for _, file := range slices.Backward(layers) {
		for _, name := range []string{"hooks", "codex_hooks"} { // the second is its older name
			switch file.Get("features", name) {
			case true:
				return problems
			case false:
				return append(problems, fmt.Sprintf("%s: features.%s = false turns every hook off; remove it", file.Place("features", name), name))
			}
		}
	}
	return problems
}
