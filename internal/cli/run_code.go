package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/term"
)

// A harness's code runs outside the sandbox, so an agent that can write it can leave the sandbox.

// placeCode makes the paths of a harness's code absolute, so that a session can go on from
// anywhere. A flag's are relative to the current folder, and a file's to fileDir.
func placeCode(a, flags *runner.Agent, fileDir string) {
	from := func(dir, path string) string {
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(dir, path)) // if that fails, the harness is not found
		}
		return path
	}
	if flags.Entry != "" || strings.Contains(flags.Harness, ":") {
		a.EntryDir = from(".", "")
	} else if a.EntryDir != "" || a.Entry != "" || strings.Contains(a.Harness, ":") {
		a.EntryDir = from(fileDir, a.EntryDir)
	}
	if flags.Python != "" {
		a.Python, fileDir = flags.Python, "."
	}
	if a.Python != "" && a.Python != filepath.Base(a.Python) {
		a.Python = from(fileDir, a.Python)
	}
}

// create makes a session. If the agent could write its harness's code, it gets a new
// workspace, unless the user has insisted on this one.
func (a *app) create(ctx context.Context, r *runner.Runner, p runner.Plan, insisted bool) (runner.Session, error) {
	code := newFinder(r.Config).Code(specOf(&p.Agent))
	i := slices.IndexFunc(code, func(path string) bool { return liesIn(path, p.Workspace) })
	if i < 0 || r.NoSandbox || !p.Agent.MayWrite() {
		return r.Create(ctx, p)
	} else if !insisted {
		p.Workspace = ""
	}
	s, err := r.Create(ctx, p)
	if err == nil && insisted {
		fmt.Fprintln(a.stderr, term.Clean("warning: the agent can write "+code[i]+", from which code runs outside the sandbox"))
	} else if err == nil {
		fmt.Fprintln(a.stderr, term.Clean("The harness could load code from this folder, so the agent works in "+s.Workspace+". Choose another with --workspace."))
	}
	return s, err
}

// liesIn reports whether a path, or a folder on the way to it, is in dir. The Python of a
// virtual environment is a link that leads out of it.
func liesIn(path, dir string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		real, _ := filepath.EvalSymlinks(path)
		if inside, err := filepath.Rel(dir, cmp.Or(real, path)); err == nil && filepath.IsLocal(inside) {
			return true
		}
	}
	return false
}
