package cline

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
	"github.com/purser-project/purser/internal/hint"
)

// globalState is the extension's settings.
func globalState(m agent.Machine) string { return filepath.Join(dataDir(m), "globalState.json") }

// Inspect implements [agent.Hooker].
func (Adapter) Inspect(m agent.Machine, _ string) (agent.Setup, error) {
	var s agent.Setup
	for _, f := range hookFiles(m) {
		if !f.ours {
			continue
		}
		if s.Hooks == nil {
			s.Hooks = &agent.Hooks{}
		}
		if s.Probe == nil || f.role != records {
			s.Hooks.Program, s.Hooks.Home, s.Probe = f.Program, f.Home, []string{"/bin/sh", f.path}
			if m.OS == "windows" {
				s.Probe = []string{"powershell", "-File", f.path}
			}
		}
		s.Hooks.Gate, s.Hooks.Strict = s.Hooks.Gate || f.Gate, s.Hooks.Strict || f.role == guardsStrictly
		s.Files = append(s.Files, f.path)
	}
	if s.Hooks == nil {
		return s, nil
	}
	l, err := layOut(m, *s.Hooks)
	if err != nil { // which must not keep the other hooks from being removed
		s.Problems = []string{err.Error() + "; " + hint.Of(err)}
		return s, nil
	}
	const again = "; run `purser install cline`"
	for _, path := range slices.Sorted(maps.Keys(l.scripts)) {
		switch f := openHook(m, path); {
		case !f.exists:
			s.Problems = append(s.Problems, "the hook "+path+" is missing"+again)
		case f.idle:
			s.Problems = append(s.Problems, path+" is not executable, which is how Cline's extension switches a hook off"+again)
		}
	}
	for _, path := range s.Files {
		if _, wanted := l.scripts[path]; !wanted {
			s.Problems = append(s.Problems, path+" is in the wrong place, or makes Cline call purser twice"+again)
		}
	}
	s.Problems = append(s.Problems, l.unserved...)
	if state, err := settings.OpenJSON(globalState(m)); err == nil && hasExtension(m) && state.Kind(settings.Path{"hooksEnabled"}) == 'f' {
		s.Problems = append(s.Problems, fmt.Sprintf("%s: hooksEnabled turns the extension's hooks off; enable hooks in Cline's settings",
			state.Place(settings.Path{"hooksEnabled"})))
	}
	return s, nil
}
