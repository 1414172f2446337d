// Package sandbox runs commands in bubblewrap, and says which paths an agent may touch.
package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/hint"
)

// Config says what commands see besides the system's programs.
type Config struct {
	Workspace string
	// ReadOnly lists further folders. A relative one starts at the workspace.
	ReadOnly []string
	// Hidden lists what stays out of sight even inside those. A file takes with it
	// those that a ledger has beside it, such as NAME-wal.
	Hidden []string
	// Guarded lists paths from the workspace that are read-only where they exist, besides .git and .purser.
	Guarded []string
	// UserHome is hidden too, and may not be the workspace.
	UserHome string
	// Off runs commands with no sandbox. They keep their limits and their bare environment.
	Off bool
}

// A Box is a checked Config. It holds nothing open, and is safe for concurrent use.
type Box struct {
	workspace string
	readOnly  []mount
	hidden    []string
	guarded   []string
	off       bool
}

// A mount shows the real path from at the path to.
type mount struct{ from, to string }

// reserved names hold what git and purser obey outside the sandbox. A command cannot even create them.
var reserved = [...]string{".git", ".purser"}

// A ReadOnlyError blames one entry of [Config.ReadOnly].
type ReadOnlyError struct {
	Index int
	error
}

func (e ReadOnlyError) Unwrap() error { return e.error }

// New resolves and checks a Config.
func New(c Config) (*Box, error) {
	workspace, err := realFolder(c.Workspace)
	if err != nil {
		return nil, fmt.Errorf("the workspace: %w", err)
	}
	home := ""
	if filepath.IsAbs(c.UserHome) {
		home, _ = realFolder(c.UserHome)
	}
	if workspace == home || isSystem(workspace) {
		return nil, hint.Wrap(fmt.Errorf("%s cannot be a workspace: it is a home or a folder of the system", workspace),
			"work in a project's own folder")
	}
	b := &Box{workspace: workspace, guarded: slices.Concat(reserved[:], c.Guarded), off: c.Off}
	for i, dir := range c.ReadOnly {
		if err := b.addReadOnly(dir, home); err != nil {
			return nil, ReadOnlyError{i, fmt.Errorf("the read-only folder %s: %w", dir, err)}
		}
	}
	for _, path := range c.Hidden {
		if err := b.addHidden(path); err != nil {
			return nil, fmt.Errorf("cannot hide %s: %w", path, err)
		}
	}
	if home != "" && !isSystem(home) { // service accounts have homes such as /bin
		b.hidden = append(b.hidden, home)
	}
	return b, nil
}

// Workspace returns the workspace's real path, which is the same inside the sandbox.
func (b *Box) Workspace() string { return b.workspace }

// Writable reports whether a command could have changed what is at an absolute path.
func (b *Box) Writable(path string) bool {
	found, err := resolve(filepath.Clean(path))
	return err != nil || within(found, b.workspace) || b.throughLink(filepath.Clean(path))
}

func (b *Box) addReadOnly(dir, home string) error {
	if rest, ok := strings.CutPrefix(dir, "~"); ok && home != "" && (rest == "" || rest[0] == '/') {
		dir = home + rest
	} else if !filepath.IsAbs(dir) {
		dir = filepath.Join(b.workspace, dir)
	}
	dir = filepath.Clean(dir)
	from, err := realFolder(dir)
	switch {
	case err != nil:
		return err
	case b.throughLink(dir):
		return errLink
	case from == home || from == filepath.Dir(from) || underAny(from, "/proc", "/dev") || from == "/run" || from == "/tmp":
		return errors.New("it would show too much; name the folders in it that commands need")
	}
	b.readOnly = append(b.readOnly, mount{from, from})
	if dir != from {
		b.readOnly = append(b.readOnly, mount{from, dir})
	}
	return nil
}

func (b *Box) addHidden(path string) error {
	if path == "" {
		return nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	} else if b.throughLink(path) {
		return errLink
	} else if path, err = resolve(path); err != nil {
		return err
	} else if path == b.workspace {
		return hint.Wrap(errors.New("it is the workspace"), "work in a project's own folder")
	}
	b.hidden = append(b.hidden, path)
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		b.hidden = append(b.hidden, path+"-search")
		for _, ending := range [...]string{"-wal", "-shm", "-journal", "-lock", "-queue"} {
			b.hidden = append(b.hidden, path+ending, path+"-search"+ending)
		}
	}
	return nil
}

var errLink = errors.New("the way to it has a symbolic link in the workspace, which a command could point elsewhere")

func (b *Box) throughLink(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && within(parent, b.workspace) {
				return true
			}
		}
	}
	return false
}

// ErrDenied is wrapped by Locate's refusals.
var ErrDenied = errors.New("not allowed")

// Locate returns the path, from the workspace and with no symbolic link, of a file that
// a tool may read, or write. The file need not exist.
func (b *Box) Locate(name string, write bool) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(b.workspace, name)
	}
	path, err := resolve(filepath.Clean(name))
	if err != nil && within(filepath.Clean(name), b.workspace) {
		return "", err
	} else if err != nil || !within(path, b.workspace) {
		return "", fmt.Errorf("%w: it is outside the workspace, %s", ErrDenied, b.workspace)
	}
	// Some file systems ignore case.
	under := func(dir string) bool { return within(strings.ToLower(path), strings.ToLower(dir)) }
	for _, hidden := range b.hidden {
		if within(hidden, b.workspace) && under(hidden) {
			return "", fmt.Errorf("%w: it is hidden from tools", ErrDenied)
		}
	}
	rel, err := filepath.Rel(b.workspace, path)
	if write {
		frozen, err := b.frozen()
		if err != nil {
			return "", err
		}
		inGit := slices.Contains(strings.Split(strings.ToLower(rel), string(filepath.Separator)), ".git")
		if inGit || slices.ContainsFunc(frozen, under) {
			return "", fmt.Errorf("%w: it is read-only for tools", ErrDenied)
		}
	}
	return rel, err
}

// frozen returns the real paths in the workspace that may not change. Some may not exist.
func (b *Box) frozen() ([]string, error) {
	var paths []string
	for _, name := range b.guarded {
		if path, err := resolve(filepath.Join(b.workspace, name)); errors.Is(err, fs.ErrPermission) {
			return nil, err // a command could shut a folder now, and open it next time
		} else if err == nil && within(path, b.workspace) && path != b.workspace {
			paths = append(paths, path)
		}
	}
	for _, m := range b.readOnly {
		if m.from == m.to && within(m.from, b.workspace) {
			paths = append(paths, m.from)
		}
	}
	return paths, nil
}

// resolve follows the symbolic links of a clean, absolute path whose end need not exist.
func resolve(path string) (string, error) {
	rest := ""
	for links := 0; links < 40; {
		found, err := filepath.EvalSymlinks(path)
		if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return filepath.Join(found, rest), err
		}
		target, err := os.Readlink(path)
		if err != nil {
			path, rest = filepath.Dir(path), filepath.Join(filepath.Base(path), rest)
			continue
		}
		if !filepath.IsAbs(target) {
			parent, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			target = filepath.Join(parent, target)
		}
		path = filepath.Clean(target)
		links++
	}
	return "", errors.New("too many symbolic links")
}

func realFolder(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("no folder is named")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	} else if info, err := os.Stat(dir); err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", dir)
	}
	return filepath.EvalSymlinks(dir)
}

// isSystem reports whether writing in a real folder could change what the machine runs.
func isSystem(dir string) bool {
	return dir == filepath.Dir(dir) || filepath.Dir(dir) == "/home" ||
		slices.Contains([]string{"/home", "/Users", "/root", "/usr", "/usr/local", "/usr/share", "/opt", "/var", "/var/lib", "/run", "/tmp", "/var/tmp"}, dir) ||
		underAny(dir, "/proc", "/sys", "/dev", "/etc", "/boot", "/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/local/bin")
}

func underAny(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// within reports whether a clean path is dir, or lies under it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || dir == filepath.Dir(dir))
}
