// Package claude is the adapter for Claude Code.
package claude

import (
	"iter"
	"path/filepath"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// Adapter reads Claude Code's transcripts.
type Adapter struct{}

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info {
	return agent.Info{
		Name:      "claude-code",
		Title:     "Claude Code",
		Aliases:   []string{"claude"},
		Retention: "Claude Code deletes its transcripts after 30 days, unless cleanupPeriodDays in its settings says otherwise.",
	}
}

// dir returns the folder that holds Claude Code's settings and transcripts.
func dir(m agent.Machine) string {
	if d := m.Getenv("CLAUDE_CONFIG_DIR"); d != "" {
		return d
	}
	return filepath.Join(m.Home, ".claude")
}

// Roots implements [agent.Adapter].
func (Adapter) Roots(m agent.Machine) []string {
	return []string{filepath.Join(dir(m), "projects")}
}

// Matches implements [agent.Adapter]. A workflow's journal lies among its
// sub-agents' transcripts, but is not one.
func (Adapter) Matches(path string) bool {
	name := filepath.Base(path)
	return strings.HasSuffix(name, ".jsonl") && name != "journal.jsonl" || name == sideRequests
}

// Recognises implements [agent.Adapter].
func (Adapter) Recognises(path string) bool {
	return jsonl.Sniff(path, func(text []byte) bool {
		var r row
		if jsonl.Walk(text, r.read) != nil {
			return false
		}
		switch r.Type {
		case "user", "assistant":
			return r.hasMessage()
		case "attachment", "queue-operation", "permission-mode", "mode", "progress", "last-prompt", "custom-title", "ai-title":
			return r.SessionID != ""
		case "summary": // before 2.1 a file may hold nothing else
			return r.LeafUUID != ""
		}
		return r.Type == "file-history-snapshot"
	})
}

// Read implements [agent.Adapter].
func (Adapter) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	return jsonl.Read(src, state, stateVersion, func() jsonl.Parser { return &parser{file: placeOf(src.Path)} })
}
