package claude

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A place is what a transcript's path tells of it.
type place struct {
	path    string
	session string
	agent   string // set for a sub-agent's file
}

// placeOf knows SESSION.jsonl, agent-ID.jsonl beside it (2.0), and agent-ID.jsonl
// anywhere under SESSION/subagents (2.1).
func placeOf(path string) place {
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".zst"), ".jsonl")
	p := place{path: path, session: name}
	id, ok := strings.CutPrefix(name, "agent-")
	if !ok {
		return p
	}
	p.agent = id
	folders := strings.Split(filepath.ToSlash(filepath.Dir(path)), "/")
	for i, folder := range slices.Backward(folders) {
		if folder == "subagents" && i > 0 && folders[i-1] != "" {
			p.session = folders[i-1]
			break
		}
	}
	return p
}

// sessionOf chooses between the path and the id in the first row. A file that
// Claude Code named is right, because a continued session opens with rows of the
// one before it (1.0.56). The rows know better than a name that a person gave.
func (p place) sessionOf(firstRow string) string {
	named := len(p.session) == 36 && strings.Count(p.session, "-") == 4 && p.session[8] == '-' && p.session[23] == '-'
	if named || firstRow == "" {
		return p.session
	}
	return firstRow
}

// spawningCall returns the id of the call that started a sub-agent, from the file
// that 2.1.358 writes beside its transcript.
func (p place) spawningCall() string {
	path := strings.TrimSuffix(p.path, ".jsonl") + ".meta.json"
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	var meta struct {
		ToolUseID string `json:"toolUseId"`
	}
	text, err := io.ReadAll(io.LimitReader(f, 1<<20))
	if err != nil || jsonl.Decode(jsonl.Trim(text), &meta) != nil {
		return ""
	}
	return meta.ToolUseID
}
