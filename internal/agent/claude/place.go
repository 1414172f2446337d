package claude

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// sideRequests is the file under SESSION/subagents in which 2.1.358 logs requests
// that are no part of the conversation.
const sideRequests = "calls.jsonl.record"

// A place is what a transcript's path tells of it.
type place struct {
	path    string
	session string
	folder  string // SESSION, which holds the files that go with the transcript
	agent   string // set for a sub-agent's file
	side    bool   // the file is sideRequests
}

// placeOf knows SESSION.jsonl, agent-ID.jsonl beside it (2.0), and agent-ID.jsonl
// anywhere under SESSION/subagents (2.1).
func placeOf(path string) place {
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".zst"), ".jsonl")
	p := place{path: path, session: name, folder: filepath.Join(filepath.Dir(path), name), side: name == sideRequests}
	if id, ok := strings.CutPrefix(name, "agent-"); ok {
		p.agent = id
	} else if !p.side {
		return p
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "subagents" {
			p.folder = filepath.Dir(dir)
			p.session = filepath.Base(p.folder)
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
	var meta struct {
		ToolUseID string `json:"toolUseId"`
	}
	_ = jsonl.Decode(jsonl.Trim(readCompanion(strings.TrimSuffix(p.path, ".jsonl")+".meta.json")), &meta) // or there is no link
	return meta.ToolUseID
}

// wholeResult returns a result's content or, if that is only a preview, the output
// that 2.1 saved in SESSION/tool-results. A tool can write any text, so of the path
// in the preview only the file's name is used.
func (p place) wholeResult(content jsontext.Value) json.RawMessage {
	if bytes.HasPrefix(content, []byte(`"<persisted-output>`)) {
		_, rest, _ := strings.Cut(jsonl.String(content), "Full output saved to: ")
		path, _, _ := strings.Cut(rest, "\n")
		name := strings.TrimSpace(path[strings.LastIndexAny(path, `/\`)+1:])
		if filepath.IsLocal(name) {
			if output := readCompanion(filepath.Join(p.folder, "tool-results", name)); len(output) > 0 {
				return agent.Raw(string(output))
			}
		}
	}
	return json.RawMessage(bytes.Clone(content))
}

// readCompanion returns the content of a file that goes with a transcript, or nil
// if it is missing, a link or too large.
func readCompanion(path string) []byte {
	const maxSize = 8 << 20
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	return content
}
