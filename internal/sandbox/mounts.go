package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// firstFile is the descriptor of the first of mounts.files, after the launcher's two.
const firstFile = 5

// mounts lays out the workspace and the read-only folders for one command.
type mounts struct {
	*Box
	byFile bool
	steps  map[string]step // by the place that each fills
	files  []*os.File
}

// A step is an option of bubblewrap's, and what it mounts.
type step struct{ option, from string }

func (m *mounts) arguments() ([]string, error) {
	if err := m.show(); err != nil {
		return nil, err
	} else if err := m.hide(); err != nil {
		return nil, err
	}
	var args, last []string
	for _, place := range slices.Sorted(maps.Keys(m.steps)) { // a folder comes before what it holds
		switch s := m.steps[place]; {
		case s.from == "":
			args, last = append(args, s.option, place), append(last, "--remount-ro", place)
		case m.byFile && s.from != m.workspace && within(s.from, m.workspace):
			descriptor, err := m.open(s.from)
			if err != nil {
				return nil, err
			}
			args = append(args, s.option+"-fd", descriptor, place)
		default:
			args = append(args, s.option, s.from, place)
		}
	}
	return append(append(args, last...), "--remount-ro", "/", "--chdir", m.workspace), nil
}

func (m *mounts) show() error {
	frozen, err := m.frozen()
	if err != nil {
		return err
	}
	m.steps = map[string]step{m.workspace: {"--bind", m.workspace}}
	// A mount point cannot be renamed, but the folder above it can, and would take
	// what it holds out from under the next command's mounts.
	for _, path := range slices.Concat(frozen, m.hidden) {
		for dir := filepath.Dir(path); within(dir, m.workspace) && exists(path); dir = filepath.Dir(dir) {
			if !underAny(dir, frozen...) && !m.covered(dir, m.workspace) {
				m.steps[dir] = step{"--bind", dir}
			}
		}
	}
	for _, r := range m.readOnly {
		// Inside a folder that is shown, a link leads to its target by itself.
		if r.from == r.to || !slices.ContainsFunc(m.shown(), func(s mount) bool { return s != r && within(r.to, s.to) && !m.covered(r.to, s.from) }) {
			m.steps[r.to] = step{"--ro-bind", r.from}
		}
	}
	for _, path := range frozen {
		if exists(path) && !m.covered(path, m.workspace) {
			m.steps[path] = step{"--ro-bind", path}
		}
	}
	return nil
}

func (m *mounts) hide() error {
	for _, hidden := range m.hidden {
		for _, s := range m.shown() {
			if _, mounted := m.steps[s.to]; !mounted && s.to != "/usr" || !within(hidden, s.from) || m.covered(filepath.Dir(hidden), s.from) {
				continue
			}
			place := s.to + hidden[len(s.from):]
			switch info, err := os.Stat(hidden); {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil: // a command could shut a folder now, and open it next time
				return err
			case info.IsDir():
				m.steps[place] = step{option: "--tmpfs"}
			default:
				m.steps[place] = step{"--ro-bind", os.DevNull}
			}
		}
	}
	return nil
}

// open pins what is at a path in the workspace. Mounted by name, it could be swapped for a
// link to the outside by a command that is running.
func (m *mounts) open(path string) (descriptor string, err error) {
	root, err := os.OpenRoot(m.workspace)
	if err != nil {
		return "", err
	}
	defer root.Close()
	f, err := root.OpenFile(path[len(m.workspace)+1:], os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	m.files = append(m.files, f)
	if opened, err := os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd())); err != nil || opened != path {
		return "", fmt.Errorf("%s changed while the sandbox was being made", path)
	}
	return strconv.Itoa(firstFile + len(m.files) - 1), nil
}

func (b *Box) shown() []mount {
	return append([]mount{{b.workspace, b.workspace}, {"/usr", "/usr"}}, b.readOnly...)
}

// covered reports whether a real path lies in something that is hidden inside dir.
func (b *Box) covered(path, dir string) bool {
	return slices.ContainsFunc(b.hidden, func(hidden string) bool { return within(hidden, dir) && within(path, hidden) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
