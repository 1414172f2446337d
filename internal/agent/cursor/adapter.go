// Package cursor is the adapter for Cursor: the editor and its command-line agent.
//
// Four sources tell of a conversation, and none is complete: the editor's state.vscdb,
// the CLI's store.db, the agent-transcripts of both, and hook payloads. They share ids
// only in part, so every spec has a [capsule.Account] by which the ledger joins them.
package cursor

import (
	"iter"
	"path/filepath"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/livedb"
)

// Adapter reads Cursor's databases, transcripts and hook payloads.
type Adapter struct{}

var _ agent.Splitter = Adapter{}

const (
	name         = "cursor"
	editorFile   = "state.vscdb"
	storeFile    = "store.db"
	stateVersion = 1
)

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info {
	return agent.Info{Name: name, Title: "Cursor", Aliases: []string{"cursor-agent"}}
}

// Roots implements [agent.Adapter].
func (Adapter) Roots(m agent.Machine) []string {
	return append([]string{editorDB(m), projectsDir(m)}, chatDirs(m)...)
}

// Matches implements [agent.Adapter].
func (Adapter) Matches(path string) bool {
	file, folder := filepath.Base(path), filepath.Base(filepath.Dir(path))
	if id, ok := strings.CutSuffix(file, ".jsonl"); ok {
		return folder == id || folder == transcriptsFolder || folder == subagentsFolder
	}
	return file == editorFile || file == storeFile
}

// Recognises implements [agent.Adapter].
func (Adapter) Recognises(path string) bool {
	if layoutOf(path) != transcriptLayout {
		return true
	}
	return jsonl.Sniff(path, func(text []byte) bool {
		var l line
		return jsonl.Decode(text, &l) == nil && (l.Type == "" && l.isMessage() || l.Type == "turn_ended" && l.Status != "")
	})
}

type layout int

const (
	transcriptLayout layout = iota
	editorLayout
	storeLayout
)

// layoutOf goes by the content, since people rename the copies that they keep.
func layoutOf(path string) layout {
	switch file := filepath.Base(path); {
	case strings.HasSuffix(file, ".jsonl"):
	case livedb.Is(path, file == editorFile, "cursorDiskKV"):
		return editorLayout
	case livedb.Is(path, file == storeFile, "blobs", "meta"):
		return storeLayout
	}
	return transcriptLayout
}

// layoutByName spares Cursor's own files a query, and lets a damaged one be reported as such.
func layoutByName(path string) layout {
	switch filepath.Base(path) {
	case editorFile:
		return editorLayout
	case storeFile:
		return storeLayout
	}
	return layoutOf(path)
}

// Split implements [agent.Splitter].
func (Adapter) Split(file agent.Source, session string) ([]agent.Source, error) {
	switch layoutByName(file.Path) {
	case editorLayout:
		return splitEditor(livedb.Source(file), session)
	case storeLayout:
		file = livedb.Source(file)
	}
	return []agent.Source{file}, nil
}

// Read implements [agent.Adapter].
func (Adapter) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	switch layoutByName(src.Path) {
	case editorLayout:
		return batches(src, state, readComposer)
	case storeLayout:
		return batches(src, state, readStore)
	}
	return jsonl.Read(src, state, stateVersion, func() jsonl.Parser { return newTranscript(src.Path) })
}
