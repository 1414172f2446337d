// Package gemini is the adapter for Gemini CLI.
package gemini

import (
	"cmp"
	"iter"
	"path/filepath"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// Adapter reads Gemini CLI's sessions: before 0.39 one JSON document each, and since
// then a log of updates.
type Adapter struct{}

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info {
	return agent.Info{
		Name:      "gemini",
		Title:     "Gemini CLI",
		Aliases:   []string{"gemini-cli"},
		Retention: "Gemini CLI deletes its sessions after 30 days, unless general.sessionRetention in its settings says otherwise.",
	}
}

// home returns the parent of Gemini CLI's folder.
func home(m agent.Machine) string { return cmp.Or(m.Getenv("GEMINI_CLI_HOME"), m.Home) }

func dir(m agent.Machine) string { return filepath.Join(home(m), ".gemini") }

// Roots implements [agent.Adapter].
func (Adapter) Roots(m agent.Machine) []string {
	roots := []string{filepath.Join(dir(m), "tmp")}
	if m.OS == "darwin" { // where it may write from inside its own sandbox
		roots = append(roots, filepath.Join(home(m), ".cache", ".gemini", "tmp"))
	}
	return roots
}

// Matches implements [agent.Adapter]. Beside the chats lie checkpoints and a list of
// prompts, which repeat them.
func (Adapter) Matches(path string) bool {
	extension := filepath.Ext(path)
	return (extension == ".jsonl" || extension == ".json") && chatsOf(path) != ""
}

// chatsOf returns the chats folder that holds a session, or a sub-agent's folder.
func chatsOf(path string) string {
	for range 2 {
		if path = filepath.Dir(path); filepath.Base(path) == "chats" {
			return path
		}
	}
	return ""
}

// Recognises implements [agent.Adapter].
func (Adapter) Recognises(path string) bool {
	if isDocument(path) {
		return beginsLikeDocument(path)
	}
	return jsonl.Sniff(path, func(text []byte) bool {
		var r row
		return jsonl.Decode(text, &r) == nil &&
			(r.SessionID != "" && r.ProjectHash != "" && r.Type == "" || r.ID != "" && r.Type == "gemini")
	})
}

// Read implements [agent.Adapter].
func (Adapter) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	if isDocument(src.Path) {
		return readDocument(src)
	}
	return jsonl.Read(src, state, stateVersion, func() jsonl.Parser { return &parser{path: src.Path} })
}
