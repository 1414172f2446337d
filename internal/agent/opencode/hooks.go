package opencode

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/plugin"
	"github.com/purser-project/purser/internal/agent/settings"
)

var (
	_ agent.Gater    = Adapter{}
	_ agent.Splitter = Adapter{}
)

//go:embed plugin.ts
var source string

func pluginFile(m agent.Machine) plugin.File {
	return plugin.File{Agent: name, Path: filepath.Join(configDir(m), "plugins", "purser.ts"), Source: source}
}

// Present implements [agent.Hooker].
func (Adapter) Present(m agent.Machine) bool {
	return settings.Exists(configDir(m)) || settings.Exists(dataDir(m)) || settings.OnPath(m, name)
}

// Install implements [agent.Hooker].
func (Adapter) Install(m agent.Machine, h agent.Hooks) (agent.Plan, error) {
	return pluginFile(m).Install(h)
}

// Uninstall implements [agent.Hooker].
func (Adapter) Uninstall(m agent.Machine) (agent.Plan, error) { return pluginFile(m).Uninstall() }

// Inspect implements [agent.Hooker].
func (Adapter) Inspect(m agent.Machine, _ string) (agent.Setup, error) {
	s, err := pluginFile(m).Inspect()
	if s.Hooks == nil {
		return s, err
	}
	if pure := strings.ToLower(m.Getenv("OPENCODE_PURE")); pure == "1" || pure == "true" {
		s.Problems = append(s.Problems, "OPENCODE_PURE turns OpenCode's plugins off; unset it")
	}
	if m.Getenv("OPENCODE_DB") == ":memory:" {
		s.Problems = append(s.Problems, "OPENCODE_DB keeps sessions in memory, where they cannot be recorded; unset it")
	}
	return s, nil
}

// Event implements [agent.Hooker].
func (a Adapter) Event(m agent.Machine, payload []byte) (agent.Event, error) {
	e, err := plugin.Event(payload)
	if c := e.Call; c != nil {
		c.Class, c.Fingerprint, c.CanAsk = a.Class(c.Tool), fingerprint(c.Tool, c.Input), false
		if c.Tool == "bash" || c.Tool == "task" {
			c.Cosmetic = []string{"description"}
		}
	} else if err == nil && e.Session != "" {
		// A version that has a database no longer writes the tree.
		if e.Transcripts = databases(m); !slices.ContainsFunc(e.Transcripts, settings.Exists) {
			e.Transcripts = []string{sessionsDir(m)}
		}
	}
	return e, err
}

// Reply implements [agent.Gater].
func (Adapter) Reply(a agent.Answer) []byte { return plugin.Reply(a) }

// Class implements [agent.Gater].
func (Adapter) Class(tool string) string {
	switch tool {
	case "bash":
		return "shell"
	case "read", "grep":
		return "read"
	case "write", "edit", "multiedit":
		return "write"
	case "apply_patch", "patch":
		return "patch"
	case "webfetch", "websearch", "codesearch":
		return "fetch"
	case "plan_enter", "plan_exit":
		return ""
	}
	if strings.Contains(tool, "_") { // SERVER_TOOL
		return "mcp"
	}
	return ""
}

// Places implements [agent.Gater].
func (Adapter) Places(m agent.Machine) agent.Places {
	return agent.Places{Settings: []string{pluginFile(m).Path}, Scratch: []string{filepath.Join(dataDir(m), "plans")}}
}
