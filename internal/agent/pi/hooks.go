package pi

import (
	_ "embed"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/plugin"
	"github.com/purser-project/purser/internal/agent/settings"
)

var (
	_ agent.Gater    = Adapter{}
	_ agent.Restater = Adapter{}
)

//go:embed extension.ts
var source string

const extensionName = "extensions/purser.ts"

func extension(m agent.Machine) plugin.File {
	return plugin.File{Agent: name, Path: filepath.Join(dir(m), extensionName), Source: source}
}

// Present implements [agent.Hooker]. Other programs are called pi too, so PATH proves nothing.
func (Adapter) Present(m agent.Machine) bool { return settings.Exists(dir(m)) }

// Install implements [agent.Hooker].
func (Adapter) Install(m agent.Machine, h agent.Hooks) (agent.Plan, error) {
	return extension(m).Install(h)
}

// Uninstall implements [agent.Hooker].
func (Adapter) Uninstall(m agent.Machine) (agent.Plan, error) { return extension(m).Uninstall() }

// Inspect implements [agent.Hooker].
func (Adapter) Inspect(m agent.Machine, _ string) (agent.Setup, error) {
	file := extension(m)
	s, err := file.Inspect()
	if entry := exclusion(preferencesOf(m).Extensions, filepath.ToSlash(file.Path)); s.Hooks != nil && entry != "" {
		s.Problems = append(s.Problems, fmt.Sprintf(`%s: %q under "extensions" turns purser's extension off; remove it`, settingsFile(m), entry))
	}
	return s, err
}

// exclusion returns the entry that keeps Pi from loading our file. -PATH outranks +PATH,
// which outranks !GLOB.
func exclusion(entries []string, file string) string {
	exact := func(sign string) int {
		return slices.IndexFunc(entries, func(entry string) bool {
			rest, ok := strings.CutPrefix(strings.ReplaceAll(entry, `\`, "/"), sign)
			return ok && (path.Clean(rest) == extensionName || rest == file)
		})
	}
	if i := exact("-"); i >= 0 {
		return entries[i]
	}
	for _, entry := range entries {
		glob, ok := strings.CutPrefix(entry, "!")
		for _, spelling := range []string{extensionName, path.Base(file), file} {
			if matched, _ := path.Match(strings.ReplaceAll(glob, "**/", ""), spelling); ok && matched && exact("+") < 0 {
				return entry
			}
		}
	}
	return ""
}

// Event implements [agent.Hooker].
func (a Adapter) Event(_ agent.Machine, payload []byte) (agent.Event, error) {
	e, err := plugin.Event(payload)
	if c := e.Call; c != nil {
		c.Class, c.Fingerprint = a.Class(c.Tool), inputOf(c.Input).fingerprint(c.Tool)
		_, c.Input = a.Restate(c.Tool, c.Input)
	}
	return e, err
}

// Reply implements [agent.Gater].
func (Adapter) Reply(a agent.Answer) []byte { return plugin.Reply(a) }

// Class implements [agent.Gater]. A codemode script has none: each of its calls comes to the gate.
func (Adapter) Class(tool string) string {
	switch tool {
	case "bash", "powershell":
		return "shell"
	case "read", "grep":
		return "read"
	case "write", "edit":
		return "write"
	}
	if strings.HasPrefix(tool, "mcp__") {
		return "mcp"
	}
	return ""
}

// Places implements [agent.Gater].
func (Adapter) Places(m agent.Machine) agent.Places {
	return agent.Places{Settings: []string{extension(m).Path, settingsFile(m)}, SettingsNames: []string{".pi/settings.json"}}
}
