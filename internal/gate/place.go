package gate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/policy"
)

// A policy never looks at the disk, so this file finds out for it where a call is made.

// ProjectOf returns the repository that holds dir, or else dir. It returns "" rather
// than a home or a folder above one: a repository of dotfiles is no project.
func ProjectOf(dir, home string) string {
	tooWide := func(dir string) bool {
		inside, err := filepath.Rel(dir, home)
		return filepath.Dir(dir) == dir || err == nil && filepath.IsLocal(inside)
	}
	if dir = filepath.Clean(dir); !filepath.IsAbs(dir) || tooWide(dir) {
		return ""
	}
	for at := dir; !tooWide(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

// Worktrees returns the other checkouts of a project's repository. Each must name the
// repository and be named by it, as the agent can write only one of the two.
func Worktrees(project string) []string {
	if project == "" {
		return nil
	}
	pointer := func(file, prefix string) string {
		text, err := readSmall(file, 4096)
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

// PlaceOf returns the place of a call that is made in dir. The hook settings of every
// adapter count as the gate itself, whichever agent makes the call.
func PlaceOf(cfg *config.Config, adapters []agent.Adapter, dir, project string) policy.Place {
	at := policy.Place{Dir: dir, Project: project, Home: cfg.Machine.Home, Gate: []string{cfg.Home}, Worktrees: Worktrees(project)}
	if project == "" {
		at.Project = cfg.Machine.Home // which a policy takes for no project
	}
	if filepath.IsAbs(cfg.DB) {
		at.Gate = append(at.Gate, cfg.DB, cfg.DB+"-wal")
	}
	if program, err := os.Executable(); err == nil {
		at.Gate = append(at.Gate, program)
	}
	if temp := cfg.Machine.Getenv("TMPDIR"); filepath.IsAbs(temp) {
		at.Scratch = append(at.Scratch, temp)
	}
	for _, adapter := range adapters {
		if gater, ok := adapter.(agent.Gater); ok {
			places := gater.Places(cfg.Machine)
			at.Gate, at.GateNames = append(at.Gate, places.Settings...), append(at.GateNames, places.SettingsNames...)
			at.Scratch = append(at.Scratch, places.Scratch...)
		}
	}
	return at
}

// maxPolicy is the most bytes in a policy file.
const maxPolicy = 1 << 20

// LoadPolicy reads the user's policy at path and the project's own. Either may be missing.
func LoadPolicy(path, project string) (*policy.Policy, error) {
	user, err := readPolicy(path)
	if err != nil {
		return nil, err
	}
	own, err := projectPolicy(project, path)
	if err != nil {
		return nil, err
	}
	return policy.Load(user, own)
}

func readPolicy(path string) (*policy.File, error) {
	text, err := readSmall(path, maxPolicy)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &policy.File{Name: path, Text: text}, err
}

// projectPolicy returns nil if the project has no policy, or if that is the user's own file.
func projectPolicy(project, userPath string) (*policy.File, error) {
	if path := filepath.Join(project, ".purser", "policy.yaml"); project != "" && !sameFile(path, userPath) {
		if info, err := os.Stat(filepath.Dir(path)); err == nil && info.IsDir() {
			return readPolicy(path)
		}
	}
	return nil, nil
}

// readSmall reads a file that the agent may have made. A pipe in its place would hang
// the hook until the agent gave up on it, and ran the call.
func readSmall(path string, limit int64) ([]byte, error) {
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
