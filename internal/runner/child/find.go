package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/rpc"
	"github.com/purser-project/purser/internal/runner/setting"
)

const prefix = "purser-harness-"

// A Finder starts harnesses by name. It is safe for concurrent use.
type Finder struct {
	BuiltIn []harness.Harness
	// Env is purser's environment.
	Env []string
	// Secret returns a test for the values that a harness must not get. It may be nil.
	Secret func() (func(string) bool, error)
	// Stderr, if set, gets a copy of what harnesses print.
	Stderr io.Writer

	spares sync.Map // by Spec: a *Harness that has only been checked
}

// A Spec is the part of an agent's settings that decides which process runs it.
type Spec struct{ Name, Python, Entry, Dir string }

// Open returns a harness, which must be closed if it is an [io.Closer].
func (f *Finder) Open(ctx context.Context, s Spec) (harness.Harness, error) {
	if h := f.builtIn(s.Name); h != nil {
		return h, nil
	}
	if spare, ok := f.spares.LoadAndDelete(s); ok && spare.(*Harness).Alive() {
		return &lent{Harness: spare.(*Harness), finder: f, spec: s}, nil
	}
	h, err := f.Start(ctx, s)
	if err != nil {
		return nil, err
	}
	return &lent{Harness: h, finder: f, spec: s}, nil
}

// spareTime is how long a process waits, after a check, for the turn that usually follows.
// A framework takes seconds to import.
const spareTime = 10 * time.Second

type lent struct {
	*Harness
	finder  *Finder
	spec    Spec
	checked bool
}

func (l *lent) Check(ctx context.Context, agent harness.Agent) error {
	err := l.Harness.Check(ctx, agent)
	l.checked = err == nil
	return err
}

func (l *lent) Close() error {
	if !l.checked {
		return l.Harness.Close()
	} else if _, taken := l.finder.spares.LoadOrStore(l.spec, l.Harness); taken {
		return l.Harness.Close()
	}
	time.AfterFunc(spareTime, func() {
		if l.finder.spares.CompareAndDelete(l.spec, l.Harness) {
			l.stop()
		}
	})
	return nil
}

func (f *Finder) builtIn(name string) harness.Harness {
	if i := slices.IndexFunc(f.BuiltIn, func(h harness.Harness) bool { return h.Info().Name == name }); i >= 0 {
		return f.BuiltIn[i]
	}
	return nil
}

// Start starts a harness that is not built in.
func (f *Finder) Start(ctx context.Context, s Spec) (*Harness, error) {
	args, err := f.locate(s)
	if err != nil {
		return nil, err
	}
	h, err := f.StartProgram(ctx, s.Name, s.Dir, args...)
	if refused, ok := errors.AsType[*rpc.Error](err); ok && refused.Code == rpc.NoHarness {
		return nil, f.unknown(s.Name, "")
	} else if lacksSDK(err) {
		return nil, f.unknown(s.Name, "; "+args[0]+" lacks purser's SDK, so Python's were not looked for (see --python)")
	}
	return h, err
}

// StartProgram starts a command line in dir, or with none where no agent can leave code.
func (f *Finder) StartProgram(ctx context.Context, name, dir string, args ...string) (*Harness, error) {
	c, err := f.command(name, dir, args)
	if err != nil {
		return nil, err
	}
	return Start(ctx, c)
}

func (f *Finder) command(name, dir string, args []string) (c Command, err error) {
	c = Command{Name: name, Args: args, Dir: cmp.Or(dir, string(filepath.Separator)), Stderr: f.Stderr}
	if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
		return c, setting.Blame("/entry_dir", fmt.Errorf("the agent's entry_dir %s is no folder on this machine", dir))
	}
	c.Env, err = f.environment()
	return c, err
}

func (f *Finder) locate(s Spec) ([]string, error) {
	if s.Name == "" || s.Name[0] == '-' || len(s.Name) > 200 || strings.ContainsAny(s.Name, "/\\\x00") {
		return nil, f.unknown(s.Name, "")
	} else if program := f.lookPath(prefix + s.Name); program != "" {
		return []string{program}, nil
	}
	python, err := f.python(s.Python)
	if err != nil && s.Python == "" && f.getenv("PURSER_PYTHON") == "" {
		err = f.unknown(s.Name, "")
	}
	return []string{python, "-m", "purser.harness", "serve", s.Name}, err
}

func (f *Finder) unknown(name, note string) error {
	var names []string
	for _, h := range f.BuiltIn {
		names = append(names, h.Info().Name)
	}
	return hint.Wrap(setting.Blame("/harness", fmt.Errorf("no harness is named %.70q", name)),
		"there are %s, and what `purser harness list` finds%s", strings.Join(names, ", "), note)
}

func lacksSDK(err error) bool {
	traced, ok := errors.AsType[*tracedError](err)
	return ok && slices.ContainsFunc([]string{"No module named 'purser'", "No module named purser"}, func(s string) bool { return strings.Contains(traced.trace, s) })
}

func (f *Finder) python(named string) (string, error) {
	name := cmp.Or(named, f.getenv("PURSER_PYTHON"), "python3")
	program := f.lookPath(name)
	if program == "" {
		return "", hint.Wrap(setting.Blame("/python", fmt.Errorf("there is no Python at %s", name)), "name one with --python or PURSER_PYTHON")
	}
	return program, nil
}

// lookPath returns the absolute path of a program, or "".
func (f *Finder) lookPath(name string) string {
	var candidates []string
	if name != filepath.Base(name) {
		path, _ := filepath.Abs(name)
		candidates = append(candidates, path)
	} else {
		for _, dir := range f.path() {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if program, err := exec.LookPath(candidate); err == nil {
			return program
		}
	}
	return ""
}

// path leaves out relative folders, which would be a workspace's.
func (f *Finder) path() []string {
	return slices.DeleteFunc(filepath.SplitList(f.getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Code returns the paths from which a harness is known to load code: none for a built-in one.
func (f *Finder) Code(s Spec) []string {
	args, err := f.locate(s)
	if f.builtIn(s.Name) != nil || err != nil {
		return nil
	}
	paths := append([]string{s.Dir, args[0]}, f.path()...) // a program put on the PATH would take its name
	if len(args) > 1 {
		paths = append(paths, absolute(f.getenv("PYTHONPATH"))...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}
