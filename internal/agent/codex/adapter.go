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
		var r row
		if decodeRow(text, &r) != nil {
			return false
		}
		if r.bare {
			return r.RecordType == "state" || r.Type == "session_meta" && r.Payload.HasInstructions
		}
		return r.Type == "session_meta" || (r.Type == "response_item" || r.Type == "event_msg") && r.Payload.Type != ""
	})
}

// Read implements [agent.Adapter].
func (Adapter) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	return jsonl.Read(src, state, stateVersion, func() jsonl.Parser { return &parser{path: src.Path} })
}
