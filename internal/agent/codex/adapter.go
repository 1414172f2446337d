// Package codex is the adapter for Codex.
package codex

import (
	"iter"
	"path/filepath"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// Adapter reads Codex's transcripts, which it calls rollouts.
type Adapter struct{}

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info { return agent.Info{Name: "codex", Title: "Codex"} }

// dir returns the folder that holds Codex's settings and transcripts.
func dir(m agent.Machine) string {
	if d := m.Getenv("CODEX_HOME"); d != "" {
		return d
	}
	return filepath.Join(m.Home, ".codex")
}

// Roots implements [agent.Adapter].
func (Adapter) Roots(m agent.Machine) []string {
	return []string{filepath.Join(dir(m), "sessions"), filepath.Join(dir(m), "archived_sessions")}
}

// Matches implements [agent.Adapter].
func (Adapter) Matches(path string) bool {
	return strings.HasSuffix(path, ".jsonl") || strings.HasSuffix(path, ".jsonl.zst")
}

// Recognises implements [agent.Adapter].
func (Adapter) Recognises(path string) bool {
	return jsonl.Sniff(path, func(text []byte) bool {
		var r struct {
			Type string `json:"type"`
		}
		return agent.Unmarshal(text, &r) == nil && r.Type == "session_meta"
	})
}

// Read implements [agent.Adapter].
func (Adapter) Read(agent.Source, []byte) iter.Seq2[agent.Batch, error] {
	return func(func(agent.Batch, error) bool) {}
}
