// Package opencode is the adapter for OpenCode.
//
// OpenCode keeps sessions, messages and parts as JSON: in a database, and in older
// versions in a tree of files. Keys come from the ids, which the move to the database
// keeps, so what is in both is sealed once.
package opencode

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/livedb"
)

const name = "opencode"

// Adapter reads OpenCode's sessions.
type Adapter struct{}

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info { return agent.Info{Name: name, Title: "OpenCode"} }

// OpenCode follows the XDG layout on every system.
func dataDir(m agent.Machine) string {
	return filepath.Join(cmp.Or(m.Getenv("XDG_DATA_HOME"), filepath.Join(m.Home, ".local", "share")), name)
}

func configDir(m agent.Machine) string {
	return filepath.Join(cmp.Or(m.Getenv("XDG_CONFIG_HOME"), filepath.Join(m.Home, ".config")), name)
}

// databases returns the usual one, whether or not it exists, and those of other release channels.
func databases(m agent.Machine) []string {
	dir := dataDir(m)
	paths := []string{filepath.Join(dir, "opencode.db")}
	if own := m.Getenv("OPENCODE_DB"); filepath.IsAbs(own) {
		paths = append(paths, own)
	} else if own != "" && own != ":memory:" {
		paths = append(paths, filepath.Join(dir, own))
	}
	entries, _ := os.ReadDir(dir) // a folder that cannot be read shows when the first is opened
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); isDatabase(path) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func isDatabase(path string) bool {
	return strings.HasPrefix(filepath.Base(path), name) && strings.HasSuffix(path, ".db")
}

func sessionsDir(m agent.Machine) string { return filepath.Join(dataDir(m), "storage", "session") }

// isSessionFile reports whether a path has the form session/PROJECT/ID.json.
func isSessionFile(path string) bool {
	return strings.HasSuffix(path, ".json") && filepath.Base(filepath.Dir(filepath.Dir(path))) == "session"
}

// Roots implements [agent.Adapter]. The rest of the data folder holds snapshots of whole projects.
func (Adapter) Roots(m agent.Machine) []string { return append(databases(m), sessionsDir(m)) }

// Matches implements [agent.Adapter].
func (Adapter) Matches(path string) bool { return isDatabase(path) || isSessionFile(path) }

// Recognises implements [agent.Adapter].
func (Adapter) Recognises(path string) bool {
	if isSessionFile(path) {
		return strings.HasPrefix(filepath.Base(path), "ses_")
	}
	return livedb.Is(path, isDatabase(path), "session", "message", "part")
}

// Split implements [agent.Splitter]. Each session is a source, and so is each sub-agent.
func (Adapter) Split(file agent.Source, session string) ([]agent.Source, error) {
	if isSessionFile(file.Path) {
		return tree(file.Path).split(file, session), nil
	}
	return splitDatabase(file, session)
}
