package claude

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
	table, err := settings.OpenTable(userSettings(m), a.Info().Name)
	if err != nil {
		return agent.Setup{}, err
	}
	s := table.Setup(hookShell(m), triggers())
	if s.Hooks == nil {
		return s, nil
	}
	if s.Probe[0] == "bash" {
		s.Probe[0] = gitBash(m)
	}
	s.Problems = slices.Concat(table.Faults(triggers()), unloaded(table.JSON), switchedOff(m, table.JSON, project))
	return s, nil
}

// unloaded finds what makes 2.1.358 pass over a whole file: a comment, a trailing
// comma, or one setting of the wrong type. `claude doctor` knows every setting; these
// are the ones that people write most.
func unloaded(file *settings.JSON) []string {
	var problems []string
	if line := file.Relaxed(); line > 0 {
		problems = append(problems, fmt.Sprintf(
			"%s:%d: Claude Code ignores a file with a comment or a trailing comma, hooks included; take it out", file.Path(), line))
	}
	for _, want := range []struct{ name, kinds, keys string }{
		{"a string", `"`, "model apiKeyHelper outputStyle language"},
		{"a number", "0", "cleanupPeriodDays"},
		{"true or false", "tf", "disableAllHooks includeCoAuthoredBy alwaysThinkingEnabled enableAllProjectMcpServers"},
		{"an object", "{", "env permissions statusLine enabledPlugins sandbox"},
	} {
		for key := range strings.FieldsSeq(want.keys) {
			if kind := file.Kind(settings.Path{key}); kind != 0 && strings.IndexByte(want.kinds, kind) < 0 {
				problems = append(problems, fmt.Sprintf("%s: Claude Code ignores the whole file while %q is not %s; correct it",
					file.Place(settings.Path{key}), key, want.name))
			}
		}
	}
	return problems
}

// switchedOff finds the settings and variables that turn the user's hooks off.
func switchedOff(m agent.Machine, user *settings.JSON, project string) []string {
	managed := settings.System(m, managedDir(m))
	dropIns, _ := filepath.Glob(filepath.Join(managed, "managed-settings.d", "*.json")) // a bad pattern matches nothing
	imposed := loaded(append([]string{filepath.Join(managed, "managed-settings.json")}, dropIns...)...)
	local := loaded(filepath.Join(project, ".claude", "settings.json"), filepath.Join(project, ".claude", "settings.local.json"))

	var problems []string
	if place := enabledAt(slices.Concat([]*settings.JSON{user}, local, imposed), "disableAllHooks"); place != "" {
		problems = append(problems, place+": disableAllHooks turns every hook off; remove it")
	}
	if place := enabledAt(imposed, "allowManagedHooksOnly"); place != "" {
		problems = append(problems, place+": allowManagedHooksOnly turns your own hooks off; ask your administrator to add purser's")
	}
	for _, name := range []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} {
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(m.Getenv(name))) {
			problems = append(problems, "the variable "+name+" turns every hook off; unset it")
		}
	}
	return problems
}

// loaded opens the files that Claude Code can read. The others have no effect.
func loaded(paths ...string) []*settings.JSON {
	var files []*settings.JSON
	for _, path := range paths {
		if file, err := settings.OpenJSON(path); err == nil && file.Relaxed() == 0 {
			files = append(files, file)
		}
	}
	return files
}

// enabledAt returns the place of a switch if the last file that has it turns it on.
func enabledAt(files []*settings.JSON, key string) string {
	for _, file := range slices.Backward(files) {
		switch file.Kind(settings.Path{key}) {
		case 't':
			return file.Place(settings.Path{key})
		case 'f':
			return ""
		}
	}
	return ""
}
