// Package cline is the adapter for Cline. Cline has two engines: the SDK, which the
// CLI and the newer extension use, keeps sessions; the older extension keeps task
// folders. Both write each file whole every time they save it.
package cline

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/purser-project/purser/internal/agent"
)

const (
	name = "cline"

	sessionSuffix = ".messages.json"
	historyFile   = "api_conversation_history.json" // what the model was sent and said
	screenFile    = "ui_messages.json"              // what the user saw
)

// Adapter reads Cline's sessions and task folders.
type Adapter struct{}

var _ agent.Splitter = Adapter{}

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info { return agent.Info{Name: name, Title: "Cline"} }

func ownDir(m agent.Machine) string {
	return cmp.Or(strings.TrimSpace(m.Getenv("CLINE_DIR")), filepath.Join(m.Home, ".cline"))
}

func dataDir(m agent.Machine) string {
	return cmp.Or(strings.TrimSpace(m.Getenv("CLINE_DATA_DIR")), filepath.Join(ownDir(m), "data"))
}

func sessionsDir(m agent.Machine) string {
	return cmp.Or(strings.TrimSpace(m.Getenv("CLINE_SESSION_DATA_DIR")), filepath.Join(dataDir(m), "sessions"))
}

// extensionDirs returns the extension's storage in each editor that can run it.
func extensionDirs(m agent.Machine) []string {
	base := cmp.Or(m.Getenv("XDG_CONFIG_HOME"), filepath.Join(m.Home, ".config"))
	switch m.OS {
	case "darwin":
		base = filepath.Join(m.Home, "Library", "Application Support")
	case "windows":
		base = cmp.Or(m.Getenv("APPDATA"), filepath.Join(m.Home, "AppData", "Roaming"))
	}
	storage := filepath.Join("User", "globalStorage", "saoudrizwan.claude-dev")
	var dirs []string
	for _, editor := range []string{"Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"} {
		dirs = append(dirs, filepath.Join(base, editor, storage))
	}
	for _, remote := range []string{".vscode-server", ".cursor-server"} {
		dirs = append(dirs, filepath.Join(m.Home, remote, "data", storage))
	}
	return dirs
}

// Roots implements [agent.Adapter].
func (Adapter) Roots(m agent.Machine) []string {
	roots := []string{sessionsDir(m), filepath.Join(dataDir(m), "tasks")}
	for _, dir := range extensionDirs(m) {
		roots = append(roots, filepath.Join(dir, "tasks"))
	}
	return roots
}

// Matches implements [agent.Adapter].
func (Adapter) Matches(path string) bool {
	return strings.HasSuffix(path, sessionSuffix) || otherHalf(path) != ""
}

// otherHalf returns the second file of a task folder, or "" if path is neither.
func otherHalf(path string) string {
	switch dir, file := filepath.Split(path); file {
	case historyFile:
		return dir + screenFile
	case screenFile:
		return dir + historyFile
	}
	return ""
}

// Recognises implements [agent.Adapter]. A list of messages could be any program's,
// so a task's files count only under their own names.
func (Adapter) Recognises(path string) bool {
	doc := sniff(path)
	if otherHalf(path) != "" {
		return doc.listed && !doc.wrapped
	}
	h := doc.header
	return doc.wrapped && h.Version > 0 && (h.Agent == "lead" || h.Agent == "subagent" || h.Agent == "teammate" ||
		doc.listed && strings.HasSuffix(path, sessionSuffix))
}

// Split implements [agent.Splitter]. Each file of a task is read in the light of the
// other, so it counts as changed when either has.
func (Adapter) Split(file agent.Source, _ string) ([]agent.Source, error) {
	if other := otherHalf(file.Path); other != "" {
		if info, err := os.Stat(other); err == nil {
			file.Stamp += fmt.Sprintf("+%x.%x", info.Size(), info.ModTime().UnixNano())
		}
	}
	return []agent.Source{file}, nil
}

// Read implements [agent.Adapter].
func (Adapter) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	return func(yield func(agent.Batch, error) bool) {
		doc, err := load(src.Path)
		if err != nil {
			yield(agent.Batch{}, err)
			return
		}
		batch := parse(src.Path, doc)
		batch.Specs, batch.State = unseen(batch.Specs, state)
		// With More set, an unfinished file is opened again even if it stays as it is.
		batch.Progress, batch.More = src.Size, doc.unfinished
		if yield(batch, nil) && doc.unfinished {
			yield(agent.Batch{}, fmt.Errorf("it breaks off after %d whole messages, which are recorded; "+
				"the rest will be if Cline saves it again", len(doc.items)))
		}
	}
}

// parse returns everything that a file tells.
func parse(path string, doc *document) agent.Batch {
	var t *transcript
	switch filepath.Base(path) {
	case historyFile:
		t = readHistory(path, doc)
	case screenFile:
		t = readScreen(path, doc)
	default:
		t = readSession(path, doc)
	}
	// The screen mostly repeats the history, so it may well add nothing.
	t.Idle = doc.listed && (len(doc.items) == 0 || filepath.Base(path) == screenFile)
	if len(doc.rest.text) > 0 {
		t.gap(doc.rest, "the rest of the file is not JSON of Cline's")
	}
	return t.Batch
}
