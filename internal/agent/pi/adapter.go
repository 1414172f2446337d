// Package pi is the adapter for the Pi coding agent.
package pi

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/settings"
)

const name = "pi"

// Adapter reads Pi's session files.
type Adapter struct{}

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info { return agent.Info{Name: name, Title: "Pi"} }

// dir returns the folder that holds Pi's settings.
func dir(m agent.Machine) string {
	if d := m.Getenv("PI_CODING_AGENT_DIR"); d != "" {
		return expand(m, d)
	}
	return filepath.Join(m.Home, ".pi", "agent")
}

func expand(m agent.Machine, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") || m.OS == "windows" && strings.HasPrefix(path, `~\`) {
		return filepath.Join(m.Home, path[1:])
	}
	return path
}

func settingsFile(m agent.Machine) string { return filepath.Join(dir(m), "settings.json") }

type preferences struct {
	SessionDir string   `json:"sessionDir"`
	Extensions []string `json:"extensions"`
}

// preferencesOf is empty for a file that cannot be read, which Pi passes over too.
func preferencesOf(m agent.Machine) (p preferences) {
	content, _ := settings.Read(settingsFile(m))
	_ = jsonl.Decode([]byte(strings.TrimPrefix(string(content), "\ufeff")), &p)
	return p
}

// Roots implements [agent.Adapter]. A relative sessionDir differs from project to
// project, so only the hook finds its files.
func (Adapter) Roots(m agent.Machine) []string {
	roots := []string{filepath.Join(dir(m), "sessions")}
	for _, other := range []string{m.Getenv("PI_CODING_AGENT_SESSION_DIR"), preferencesOf(m).SessionDir} {
		if other = expand(m, other); filepath.IsAbs(other) && !slices.Contains(roots, other) {
			roots = append(roots, other)
		}
	}
	return roots
}

// Matches implements [agent.Adapter].
func (Adapter) Matches(path string) bool { return strings.HasSuffix(path, ".jsonl") }

// Recognises implements [agent.Adapter].
func (Adapter) Recognises(path string) bool {
	return jsonl.Sniff(path, func(text []byte) bool {
		var e entry
		if jsonl.Decode(text, &e) != nil {
			return false
		}
		// A file that has lost its header is known by its messages.
		return e.Type == "session" && e.ID != "" && (e.Cwd != "" || e.Version > 0 || e.ParentSession != "") ||
			e.Type == "message" && (e.Message.Role == "toolResult" || e.Message.Role == "assistant" && e.Message.StopReason != "")
	})
}

// Read implements [agent.Adapter].
func (Adapter) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	return jsonl.Read(src, state, stateVersion, func() jsonl.Parser { return &parser{guess: sessionOf(src.Path)} })
}

// sessionOf returns the id in a file name of the form TIME_ID.jsonl.
func sessionOf(path string) string {
	stem := strings.TrimSuffix(filepath.Base(path), ".jsonl")
	if _, id, _ := strings.Cut(stem, "Z_"); id != "" {
		return id
	}
	return stem
}
