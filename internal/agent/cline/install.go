package cline

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
	"github.com/purser-project/purser/internal/hint"
)

// A hook is a file named for its event. The extension runs one file for each event,
// from the user's documents. The CLI runs all that it finds in its own folder and in
// ~/Documents, so an event has our file in only one of those: twice would judge twice.

const gateEvent = "PreToolUse"

type trigger struct {
	event           string
	starts, cliOnly bool
}

func triggers() []trigger {
	return []trigger{
		{event: "TaskStart", starts: true},
		{event: "TaskResume", starts: true},
		{event: gateEvent},
		{event: "TaskComplete"},
		{event: "TaskCancel"},
		{event: "TaskError", cliOnly: true},
		{event: "SessionShutdown", cliOnly: true},
	}
}

func cliHooks(m agent.Machine) string { return filepath.Join(ownDir(m), "hooks") }

// sharedHooks is the CLI's second folder, and as a rule the extension's.
func sharedHooks(m agent.Machine) string { return filepath.Join(m.Home, "Documents", "Cline", "Hooks") }

// extensionHooks follows a documents folder that has been moved.
func extensionHooks(m agent.Machine) string {
	moved := ""
	switch m.OS {
	case "windows":
		if drive := m.Getenv("OneDrive"); drive != "" && settings.Exists(filepath.Join(drive, "Documents", "Cline")) {
			moved = filepath.Join(drive, "Documents")
		}
	case "linux":
		moved = xdgDocuments(m)
	}
	if moved == "" {
		return sharedHooks(m)
	}
	return filepath.Join(moved, "Cline", "Hooks")
}

// xdgDocuments returns what `xdg-user-dir DOCUMENTS` prints, or "" if there is no such program.
func xdgDocuments(m agent.Machine) string {
	config := m.Getenv("XDG_CONFIG_HOME")
	if config == "" {
		config = filepath.Join(m.Home, ".config")
	}
	text, _ := readFile(filepath.Join(config, "user-dirs.dirs")) // most servers have none
	for line := range strings.Lines(string(text)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), "XDG_DOCUMENTS_DIR="); found {
			if dir := strings.Replace(strings.Trim(value, `"`), "$HOME", m.Home, 1); filepath.IsAbs(dir) {
				return dir
			}
		}
	}
	if settings.Exists(filepath.Join(m.Home, "Cline", "Hooks")) && settings.OnPath(m, "xdg-user-dir") {
		return m.Home // its answer where nothing is set
	}
	return ""
}

func hookDirs(m agent.Machine) []string {
	return slices.Compact([]string{cliHooks(m), sharedHooks(m), extensionHooks(m)})
}

func hasExtension(m agent.Machine) bool {
	return settings.Exists(extensionHooks(m)) || slices.ContainsFunc(extensionDirs(m), settings.Exists)
}

// fileNames lists the names under which the CLI runs a script for an event. The
// extension knows only the first.
func fileNames(m agent.Machine, event string) []string {
	if m.OS == "windows" {
		return []string{event + ".ps1"}
	}
	return []string{event, event + ".sh", event + ".bash"}
}

// A hookFile is a place where a hook can be.
type hookFile struct {
	path   string
	exists bool
	idle   bool // it lacks the permission to run
	text   []byte
	ours   bool
	script
}

func openHook(m agent.Machine, path string) hookFile {
	f := hookFile{path: path}
	info, err := os.Lstat(path)
	if f.exists = err == nil; f.exists {
		f.idle = m.OS != "windows" && info.Mode()&0o100 == 0
		f.text, _ = readFile(path) // what cannot be read is not ours
		f.script, f.ours = parseScript(f.text, shellOf(m))
	}
	return f
}

func (f hookFile) free() bool { return !f.exists || f.ours }

// relays reports whether the user's own hook calls ours.
func (f hookFile) relays(gate bool) bool {
	call := " hook " + name
	if gate {
		call += " --gate"
	}
	return !f.ours && slices.ContainsFunc(strings.Split(string(f.text), "\n"), func(line string) bool {
		return strings.Contains(line, call) && !strings.HasPrefix(strings.TrimSpace(line), "#")
	})
}

// hookFiles returns the hooks that exist under the names that we may use.
func hookFiles(m agent.Machine) []hookFile {
	var files []hookFile
	for _, t := range triggers() {
		for _, dir := range hookDirs(m) {
			for _, file := range fileNames(m, t.event) {
				if f := openHook(m, filepath.Join(dir, file)); f.exists {
					files = append(files, f)
				}
			}
		}
	}
	return files
}

// A layout is where our scripts belong.
type layout struct {
	scripts map[string]script // by path
	// unserved tells of each event at which the extension runs the user's hook instead.
	unserved []string
}

func layOut(m agent.Machine, h agent.Hooks) (layout, error) {
	l, extension := layout{scripts: map[string]script{}}, hasExtension(m)
	for _, t := range triggers() {
		gate := t.event == gateEvent
		if gate && !h.Gate {
			continue
		}
		s := script{Command: settings.NewCommand(h, name)}
		if gate && h.Strict {
			s.role = guardsStrictly
		} else if gate {
			s.role = guards
		}
		s.Gate = h.Gate && (gate || t.starts)
		names, served := fileNames(m, t.event), false
		if extension && !t.cliOnly {
			f := openHook(m, filepath.Join(extensionHooks(m), names[0]))
			if f.free() {
				l.scripts[f.path] = s
			} else if !f.relays(gate) {
				l.unserved = append(l.unserved, fmt.Sprintf("%s is your own hook and stays as it is, so Cline's extension does not call purser at %s; "+
					"have it pass its input to `%s` and print the answer, then run `purser install cline` again", f.path, t.event, s.Line(shellOf(m))))
			}
			served = (f.free() || f.relays(gate)) && extensionHooks(m) == sharedHooks(m)
		}
		if !served {
			path, err := cliPlace(m, names, gate)
			if err != nil {
				return l, err
			} else if path != "" {
				l.scripts[path] = s
			}
		}
	}
	return l, nil
}

// cliPlace returns where the CLI's script for an event goes: "" if a hook of the
// user's does the work.
func cliPlace(m agent.Machine, names []string, gate bool) (string, error) {
	var files []hookFile
	for _, dir := range []string{cliHooks(m), sharedHooks(m)} {
		for _, file := range names {
			files = append(files, openHook(m, filepath.Join(dir, file)))
		}
	}
	if slices.ContainsFunc(files, func(f hookFile) bool { return f.relays(gate) }) {
		return "", nil
	}
	if i := slices.IndexFunc(files, hookFile.free); i >= 0 {
		return files[i].path, nil
	}
	return "", hint.Wrap(fmt.Errorf("%s is your own hook, and so is every other file that could take its place", files[0].path),
		"move one of them away, then run `purser install cline` again")
}

// Present implements [agent.Hooker].
func (Adapter) Present(m agent.Machine) bool {
	return settings.Exists(ownDir(m)) || settings.OnPath(m, name) || hasExtension(m)
}

// Install implements [agent.Hooker].
func (Adapter) Install(m agent.Machine, h agent.Hooks) (agent.Plan, error) {
	l, err := layOut(m, h)
	if err != nil {
		return agent.Plan{}, err
	}
	return agent.Plan{Edits: edits(m, l.scripts)}, nil
}

// Uninstall implements [agent.Hooker].
func (Adapter) Uninstall(m agent.Machine) (agent.Plan, error) {
	plan := agent.Plan{Edits: edits(m, nil)}
	for _, f := range hookFiles(m) {
		if f.relays(false) {
			plan.Notes = append(plan.Notes, f.path+" is your own hook, and still calls purser.")
		}
	}
	return plan, nil
}

// edits plans the changes after which these scripts are the only ones of ours.
func edits(m agent.Machine, scripts map[string]script) []agent.Edit {
	var list []agent.Edit
	for _, path := range slices.Sorted(maps.Keys(scripts)) {
		f, text := openHook(m, path), scripts[path].text(shellOf(m))
		if f.idle || !bytes.Equal(f.text, text) {
			list = append(list, agent.Edit{Path: path, Before: f.text, After: text, Executable: true})
		}
	}
	for _, f := range hookFiles(m) {
		if _, wanted := scripts[f.path]; f.ours && !wanted {
			list = append(list, agent.Edit{Path: f.path, Before: f.text})
		}
	}
	return list
}
