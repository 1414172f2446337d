package cursor

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

const (
	transcriptsFolder = "agent-transcripts"
	subagentsFolder   = "subagents"
)

func dir(m agent.Machine) string { return filepath.Join(m.Home, ".cursor") }

func projectsDir(m agent.Machine) string { return filepath.Join(dir(m), "projects") }

func editorDir(m agent.Machine) string {
	base := cmp.Or(m.Getenv("XDG_CONFIG_HOME"), filepath.Join(m.Home, ".config"))
	switch m.OS {
	case "darwin":
		base = filepath.Join(m.Home, "Library", "Application Support")
	case "windows":
		base = cmp.Or(m.Getenv("APPDATA"), filepath.Join(m.Home, "AppData", "Roaming"))
	}
	return filepath.Join(base, "Cursor", "User")
}

func editorDB(m agent.Machine) string {
	return filepath.Join(editorDir(m), "globalStorage", editorFile)
}

// chatDirs returns where the CLI may keep its sessions: two variables move its folder.
func chatDirs(m agent.Machine) []string {
	dirs := []string{filepath.Join(dir(m), "chats")}
	if own := m.Getenv("CURSOR_CONFIG_DIR"); own != "" {
		dirs = append(dirs, filepath.Join(own, "chats"))
	} else if config := m.Getenv("XDG_CONFIG_HOME"); config != "" {
		dirs = append(dirs, filepath.Join(config, "cursor", "chats"))
	}
	return slices.Compact(dirs)
}

// inEach returns the path rest under each of parent's entries that has it.
func inEach(parent string, rest ...string) []string {
	entries, _ := os.ReadDir(parent) // a folder that cannot be listed holds nothing for us
	var found []string
	for _, entry := range entries {
		if path := filepath.Join(append([]string{parent, entry.Name()}, rest...)...); settings.Exists(path) {
			found = append(found, path)
		}
	}
	return found
}

// slug returns the name that Cursor gives a project's folder.
func slug(path string) string {
	return strings.Join(strings.FieldsFunc(path, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}), "-")
}

// unslug finds the folder on this machine that has a slug, or returns "". A transcript
// names no folder, and without one a project could not be excluded from recording.
func unslug(name string) string {
	name, root := slug(name), "/"
	if runtime.GOOS == "windows" {
		drive, rest, _ := strings.Cut(name, "-")
		name, root = rest, drive+`:\`
	}
	return descend(root, name)
}

func descend(folder, rest string) string {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		own, path := slug(entry.Name()), filepath.Join(folder, entry.Name())
		if own == "" || entry.Type().IsRegular() {
			continue
		}
		if own == rest {
			return path
		}
		if deeper, ok := strings.CutPrefix(rest, own+"-"); ok {
			if found := descend(path, deeper); found != "" {
				return found
			}
		}
	}
	return ""
}

// localPath undoes the /c:/ form that a Windows path has in a URI and in workspace_roots.
func localPath(path string) string {
	if len(path) > 2 && path[0] == '/' && path[2] == ':' {
		return path[1:]
	}
	return path
}

func pathOfURI(uri string) string {
	if _, rest, ok := strings.Cut(uri, "://"); ok && strings.Contains(rest, "/") {
		path, _ := url.PathUnescape(rest[strings.Index(rest, "/"):])
		return localPath(path)
	}
	return ""
}
