package why

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/checkout"
)

// A file is what was asked about, under every name that it may have in the ledger.
type file struct {
	path    string
	project string
	// inside is its path within the project, or as it was typed.
	inside string
	// names maps its paths to the other worktree that each is in, or to "".
	names map[string]string
	gone  map[string]bool // folders, as far as they were looked at
}

// resolve returns a clean path with slashes, whichever system it came from.
func resolve(dir, name string) string {
	if name = strings.ReplaceAll(name, `\`, "/"); !isAbs(name) && dir != "" {
		name = strings.ReplaceAll(dir, `\`, "/") + "/" + name
	}
	return path.Clean(name)
}

func hasDrive(name string) bool { return len(name) > 1 && name[1] == ':' }

func isAbs(name string) bool { return strings.HasPrefix(name, "/") || hasDrive(name) }

// key is equal for paths that name one file. Windows ignores case.
func key(name string) string {
	if hasDrive(name) {
		return strings.ToLower(name)
	}
	return name
}

// followed returns a path without links, also if its last elements do not exist.
func followed(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	} else if parent := filepath.Dir(name); parent != name && filepath.IsAbs(name) {
		return filepath.Join(followed(parent), filepath.Base(name))
	}
	return name
}

func locate(q Query) *file {
	f := &file{path: resolve(q.Dir, q.Path), inside: resolve("", q.Path), names: map[string]string{}, gone: map[string]bool{}}
	local := filepath.FromSlash(f.path)
	for _, name := range []string{followed(local), local} {
		project := checkout.Project(filepath.Dir(name), q.Home)
		inside, err := filepath.Rel(project, name)
		if _, noRepository := os.Lstat(filepath.Join(project, ".git")); project == "" || err != nil || noRepository != nil {
			continue
		}
		f.project, f.inside = resolve("", project), filepath.ToSlash(inside)
		for _, tree := range checkout.Worktrees(project) {
			f.names[key(resolve(tree, inside))] = tree
		}
	}
	f.names[key(f.path)], f.names[key(resolve("", followed(local)))] = "", ""
	return f
}

// bases returns the last elements of the file's names: a link has another than its target.
func (f *file) bases() (bases []string) {
	for name := range f.names {
		bases = append(bases, path.Base(name))
	}
	slices.Sort(bases)
	return slices.Compact(bases)
}

// is reports whether a path that was written from a session's folder is the file.
func (f *file) is(name, sessionDir string) (worktree string, doubt Doubt, ok bool) {
	if worktree, ok = f.names[key(name)]; ok {
		return worktree, "", true
	}
	root, ends := strings.CutSuffix(name, "/"+f.inside)
	if !ends || f.project == "" {
		return "", "", false
	}
	if worktree, ok = f.names[key(resolve("", followed(filepath.FromSlash(name))))]; ok {
		return worktree, "", true
	}
	// Git forgets a worktree once it is removed. People keep them in the project or beside it.
	rest, near := strings.CutPrefix(root, f.project)
	if !near || rest == "" || !strings.ContainsAny(rest[:1], "/-._") || root != resolve("", sessionDir) {
		return "", "", false
	}
	if _, known := f.gone[root]; !known {
		_, err := os.Lstat(filepath.FromSlash(root))
		f.gone[root] = errors.Is(err, fs.ErrNotExist)
	}
	return root, FolderGone, f.gone[root]
}

// resembles reports whether another file's path ends as this one's does.
func (f *file) resembles(name string) bool {
	return name == f.inside || strings.HasSuffix(name, "/"+f.inside)
}

// maxFile is the most bytes in a file whose line is asked about.
const maxFile = 32 << 20

func (f *file) lines() ([]string, error) {
	name := filepath.FromSlash(f.path)
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist, so it has no lines; ask about the whole file", name)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > maxFile:
		return nil, fmt.Errorf("%s has over 32 MiB; ask about the whole file", name)
	}
	text, err := os.ReadFile(name)
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s is not UTF-8 text; ask about the whole file", name)
	}
	return split(strings.TrimPrefix(string(text), "\uFEFF")), err
}

func split(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n")
}
