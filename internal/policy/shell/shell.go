// Package shell works out which commands a script would run, and with what
// words, without running anything.
//
// It follows variables, working folders, functions, pipes and substitutions,
// takes every branch, and sees through programs that only start another one.
// What those commands then do is for a Handler to know.
package shell

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The limits on what is read.
const (
	MaxSize  = 1 << 20 // bytes of script
	MaxDepth = 64      // levels of nesting

	// maxWork bounds what loops, functions and braces may expand to. It counts
	// bytes, and stepCost for each statement.
	maxWork  = 24 << 20
	stepCost = 200
)

// Reasons for which a script cannot be followed, besides its syntax.
var (
	ErrLimit    = errors.New("over the limit")
	ErrForkBomb = errors.New("a function starts copies of itself without end")
)

func errTooDeep() error { return fmt.Errorf("%w of %d levels", ErrLimit, MaxDepth) }

// Handler knows what programs do.
type Handler interface {
	// Run is told of each command in order, and returns what it would print.
	// A redirection comes as a command named "<", ">" or ">>".
	Run(*Command) string
	// Resolve returns the absolute path of name as seen from dir.
	Resolve(dir, name string) string
	// Getenv returns a variable that the script did not set.
	Getenv(name string) (value string, known bool)
	// Unreadable is told of a script that could not be followed.
	Unreadable(error)
}

// Command is one program with its expanded arguments.
type Command struct {
	Args     []string // never empty
	Wrappers []string // the words before Args, such as "sudo -u app"
	Dir      string
	Stdin    string // "" if nothing is piped or redirected in
	Captured bool   // its output goes to a pipe, a file or a substitution
	Host     any    // what On was given; nil on this machine

	walker *walker
	scope  *scope
	env    map[string]string // set for this command alone
}

// scope is the state of one shell process.
type scope struct {
	dir, oldDir string
	vars        map[string][]string // a scalar is a list of one
	funcs       map[string]*syntax.Stmt
	params      []string // $0, $1, ...
	host        any
}

type walker struct {
	Handler
	windows  bool
	files    map[string]string // what the script itself has written
	calling  []string          // functions being followed
	depth    int
	captures int
	work     int
	stopped  bool
}

// Dialect is the language of a script.
type Dialect int

// The dialects.
const (
	POSIX      Dialect = iota // sh, bash and zsh
	Windows                   // POSIX if it parses and names no cmdlet, with backslashes kept in paths
	PowerShell                // and cmd
)

// Walk follows a script that starts in dir.
func Walk(script, dir string, dialect Dialect, h Handler) {
	w := &walker{Handler: h, windows: dialect != POSIX}
	s := &scope{dir: dir}
	switch script = Unmarked(strings.TrimPrefix(script, "\uFEFF")); {
	case len(script) > MaxSize:
		w.stop(fmt.Errorf("%w of 1 MiB", ErrLimit))
	case dialect == PowerShell:
		w.powerShell(s, script)
	default:
		w.script(s, script, "")
	}
}

func (w *walker) stop(err error) {
	if !w.stopped {
		w.stopped = true
		w.Unreadable(err)
	}
}

// spend accounts for work, and reports whether to go on.
func (w *walker) spend(cost int) bool {
	if w.work += cost; w.work > maxWork {
		w.stop(fmt.Errorf("%w on what a script may expand to", ErrLimit))
	}
	return !w.stopped
}

// enter goes one level down, and reports whether to go on. Pair it with leave.
func (w *walker) enter() bool {
	if w.depth++; w.depth > MaxDepth+1 {
		w.stop(errTooDeep())
	}
	return w.spend(stepCost)
}

func (w *walker) leave() { w.depth-- }

func (w *walker) fork(s *scope) *scope {
	w.spend(16 * (len(s.vars) + len(s.funcs)))
	child := *s
	child.vars, child.funcs = maps.Clone(s.vars), maps.Clone(s.funcs)
	return &child
}

func (s *scope) set(name string, values ...string) {
	if s.vars == nil {
		s.vars = map[string][]string{}
	}
	s.vars[name] = values
}

// Getenv returns a variable that the script has set for the command, or "".
func (c *Command) Getenv(name string) string {
	if value, ok := c.env[name]; ok {
		return value
	}
	return strings.Join(c.scope.vars[name], " ")
}

// Spend accounts for a handler's own work, in bytes, and reports whether to go on.
func (c *Command) Spend(cost int) bool { return c.walker.spend(cost) }

// Path resolves a name against the command's working folder.
func (c *Command) Path(name string) string { return c.walker.Resolve(c.Dir, name) }

// File returns the text of a file, if the script itself wrote it.
func (c *Command) File(name string) (text string, written bool) {
	if len(c.walker.files) == 0 {
		return "", false
	}
	text, written = c.walker.files[c.Path(name)]
	if !c.walker.spend(len(text)) {
		return "", written
	}
	return text, written
}

// SetFile notes what the command writes to a file.
func (c *Command) SetFile(name, text string) { c.walker.setFile(c.Path(name), text) }

func (w *walker) setFile(path, text string) {
	if w.files == nil {
		w.files = map[string]string{}
	}
	if path != "/dev/null" && w.spend(len(text)) {
		w.files[path] = text
	}
}

// Exec follows a program that the command starts, and returns its output.
func (c *Command) Exec(args []string) string {
	if len(args) == 0 {
		return ""
	}
	inner := *c
	inner.Args, inner.Wrappers = args, nil
	if own := len(c.Args) - len(args); own > 0 && slices.Equal(c.Args[own:], args) {
		inner.Wrappers = slices.Concat(c.Wrappers, c.Args[:own])
	}
	defer c.walker.leave()
	if !c.walker.enter() {
		return ""
	}
	return c.walker.run(&inner)
}

// Script follows a script that the command gives to a new shell. The params
// start at $0.
func (c *Command) Script(text string, params ...string) string {
	return c.walker.script(c.child(params), text, c.Stdin)
}

func (c *Command) child(params []string) *scope {
	s := c.walker.fork(c.scope)
	s.dir, s.params, s.host = c.Dir, params, c.Host
	for name, value := range c.env {
		s.set(name, value)
	}
	return s
}

// On returns the command as if on another host, with no variables, in dir.
func (c *Command) On(host any, dir string) *Command {
	moved := *c
	moved.Host, moved.Dir, moved.env, moved.scope = host, dir, nil, &scope{dir: dir, host: host}
	return &moved
}

// In returns the command as if started in another folder.
func (c *Command) In(dir string) *Command {
	moved := *c
	if c.walker.spend(len(c.Dir)) {
		moved.Dir = c.Path(dir)
	}
	return &moved
}
