// Package checkout finds out from the disk which project a call is made in, for the gate
// and for the clients that must describe it to a server.
package checkout

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// MaxPolicy is the most bytes in a policy file.
const MaxPolicy = 1 << 20

// Project returns the repository that holds dir, or else dir. It returns "" rather
// than a home or a folder above one: a repository of dotfiles is no project.
func Project(dir, home string) string {
	tooWide := func(dir string) bool {
		inside, err := filepath.Rel(dir, home)
		return filepath.Dir(dir) == dir || err == nil && filepath.IsLocal(inside)
	}
	if dir = filepath.Clean(dir); !filepath.IsAbs(dir) || tooWide(dir) {
		return ""
	}
	for at := dir; !tooWide(at); at = filepath.Dir(at) {
		if isRepository(at) {
			return at
		}
	}
	return dir
}

// isRepository passes over the empty, read-only .git with which the sandbox holds that
// name in a folder that has none. The policy of the repository above must still apply.
func isRepository(dir string) bool {
	git := filepath.Join(dir, ".git")
	info, err := os.Lstat(git)
	if err == nil && info.IsDir() && info.Mode().Perm() == 0o500 {
		_, err = os.Lstat(filepath.Join(git, "HEAD"))
	}
	return err == nil
}

// Worktrees returns the other checkouts of a project's repository. Each must name the
// repository and be named by it, as the agent can write only one of the two.
func Worktrees(project string) []string {
	if project == "" {
		return nil
	}
	pointer := func(file, prefix string) string {
		text, err := ReadSmall(file, 4096)
		path, ok := strings.CutPrefix(strings.TrimSpace(string(text)), prefix)
		if err != nil || !ok || path == "" {
			return ""
		} else if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(filepath.Dir(file), path)
	}
	var found []string
	common := filepath.Join(project, ".git")
	if entry := pointer(common, "gitdir: "); entry != "" {
		if !sameFile(pointer(filepath.Join(entry, "gitdir"), ""), common) {
			return nil
		}
		if common = filepath.Dir(filepath.Dir(entry)); filepath.Base(common) == ".git" && filepath.Base(filepath.Dir(entry)) == "worktrees" {
			found = append(found, filepath.Dir(common))
		}
	}
	entries, _ := os.ReadDir(filepath.Join(common, "worktrees")) // most have none
	for _, entry := range entries {
		entry := filepath.Join(common, "worktrees", entry.Name())
		if link := pointer(filepath.Join(entry, "gitdir"), ""); link != "" && sameFile(pointer(link, "gitdir: "), entry) {
			found = append(found, filepath.Dir(link))
		}
	}
	return found
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// ReadSmall reads a file that the agent may have made. A pipe in its place would hang
// the hook until the agent gave up on it, and ran the call.
func ReadSmall(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s has over %d bytes", path, limit)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// PolicyPath returns where the project's policy would be, or "" if it can have none or
// that is the user's own file.
func PolicyPath(project, userPath string) string {
	if path := filepath.Join(project, ".purser", "policy.yaml"); project != "" && !sameFile(path, userPath) {
		if info, err := os.Stat(filepath.Dir(path)); err == nil && info.IsDir() {
			return path
		}
	}
	return ""
}
