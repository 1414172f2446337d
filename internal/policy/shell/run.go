package shell

import (
	"maps"
	"slices"
	"strings"
)

func (c *Command) setenv(name, value string) {
	c.walker.spend(16 * len(c.env))
	if c.env = maps.Clone(c.env); c.env == nil {
		c.env = map[string]string{}
	}
	c.env[name] = value
}

// run follows one command: by itself if it is the shell's own business,
// through the handler otherwise.
func (w *walker) run(c *Command) string {
	if !w.spend((stepCost/2+len(c.Dir))*len(c.Args) + 16*len(c.Wrappers)) {
		return ""
	}
	name := Program(c.Args[0])
	if out, ok := w.unwrap(c, name); ok {
		return out
	}
	out := w.Run(c)
	switch args := c.Args[1:]; name {
	case "cd", "pushd", "popd", "chdir", "set-location", "sl", "push-location":
		w.changeDir(c, name)
	case "pwd":
		return c.Dir + "\n"
	case "true", ":", "false", "exit", "return", "test", "[":
	case "echo", "print", "write-output", "write-host":
		for len(args) > 0 && In(args[0], "-n -e -E -ne -en") {
			args = args[1:]
		}
		return unescape(strings.Join(args, " ")) + "\n"
	case "printf":
		if len(args) > 2 && args[0] == "-v" {
			c.scope.set(args[1], w.printf(args[2:]))
			return ""
		}
		return w.printf(args)
	case "read", "mapfile", "readarray", "unset", "set", "shift", "alias":
		w.changeState(c, name)
		return out
	case "eval":
		return w.script(c.scope, strings.Join(args, " "), c.Stdin)
	case "trap":
		if args = dropDashes(args); len(args) > 1 && !strings.HasPrefix(args[0], "-") {
			c.Script(args[0])
		}
	case "source", ".":
		if len(args) > 0 {
			return w.script(c.scope, c.scriptFile(args[0]), "")
		}
	case "sh", "bash", "zsh", "dash", "ksh", "ash", "mksh", "fish", "csh", "tcsh", "rbash", "at", "batch":
		return w.shell(c, name)
	case "pwsh", "powershell", "cmd", "iex", "invoke-expression":
		return w.windowsShell(c, name)
	default:
		if text, written := c.File(c.Args[0]); written && strings.Contains(c.Args[0], "/") {
			return c.runWritten(text)
		}
		return out
	}
	return ""
}

func dropDashes(args []string) []string {
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	}
	return args
}

func (w *walker) changeDir(c *Command, name string) {
	s := c.scope
	target := strings.Join(w.value(s, "HOME"), " ")
	for _, arg := range c.Args[1:] {
		if arg == "-" || !strings.HasPrefix(arg, "-") && arg != "/d" {
			target = arg
		}
	}
	if target == "-" || name == "popd" {
		target = strings.Join(w.value(s, "OLDPWD"), " ")
	}
	s.oldDir, s.dir = s.dir, c.Path(target)
}

func (w *walker) changeState(c *Command, name string) {
	s, args := c.scope, c.Args[1:]
	switch name {
	case "shift":
		if len(s.params) > 1 {
			s.params = s.params[1:]
		}
	case "set":
		if i := slices.Index(args, "--"); i >= 0 {
			s.params = args[i:]
		}
	case "alias":
		for _, arg := range args {
			if _, body, ok := strings.Cut(arg, "="); ok {
				c.Script(body)
			}
		}
	case "unset":
		for _, arg := range args {
			s.set(arg, "")
		}
	default:
		line := strings.TrimSpace(c.Stdin)
		if line == "" || strings.ContainsAny(line, " \n") {
			line = Derived(line)
		}
		for _, arg := range args {
			s.set(arg, line)
		}
	}
}

func (w *walker) printf(args []string) string {
	if args = dropDashes(args); len(args) == 0 {
		return ""
	}
	format, args := unescape(args[0]), args[1:]
	var out strings.Builder
	for w.spend(len(format)) {
		before := len(args)
		for rest := format; ; {
			text, verb, found := strings.Cut(rest, "%")
			out.WriteString(text)
			if verb = strings.TrimLeft(verb, "-+ #0123456789."); !found || verb == "" {
				break
			}
			if rest = verb[1:]; verb[0] == '%' {
				out.WriteByte('%')
			} else if len(args) > 0 {
				out.WriteString(unescape(args[0]))
				args = args[1:]
			}
		}
		if len(args) == 0 || len(args) == before {
			break
		}
	}
	return out.String()
}

// scriptFile returns the text of a script, or "" if it lies on disk unseen.
func (c *Command) scriptFile(name string) string {
	if In(name, "- /dev/stdin /dev/fd/0") {
		return c.Stdin
	}
	text, _ := c.File(name)
	return text
}

// shell follows `sh -c TEXT`, `sh FILE` and a script on standard input.
func (w *walker) shell(c *Command, name string) string {
	args, inline, fromStdin := c.Args[1:], false, name == "at" || name == "batch"
	for len(args) > 0 && len(args[0]) > 1 && (args[0][0] == '-' || args[0][0] == '+') {
		option := args[0]
		if args = args[1:]; option == "--" {
			break
		}
		short := option[1] != '-'
		if option == "-n" || In(option, "--version --help") {
			return Derived()
		}
		inline = inline || option == "--command" || short && strings.Contains(option, "c")
		fromStdin = fromStdin || short && strings.Contains(option, "s")
		if len(args) > 0 && (short && strings.ContainsAny(option, "oO") || In(option, "--rcfile --init-file")) {
			args = args[1:]
		}
	}
	switch {
	case inline && len(args) > 0:
		return c.Script(args[0], args[1:]...)
	case fromStdin || len(args) == 0:
		return w.script(c.child(append([]string{name}, args...)), c.Stdin, "")
	case Program(args[0]) == "gradlew" || Program(args[0]) == "mvnw":
		return c.Exec(args)
	}
	return c.Script(c.scriptFile(args[0]), args...) + Derived()
}

// runWritten follows a program that the script itself wrote or downloaded.
func (c *Command) runWritten(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	if interpreter, ok := strings.CutPrefix(first, "#!"); ok {
		return c.Exec(append(strings.Fields(interpreter), c.Args...))
	}
	if Known(text) || strings.Contains(text, Fetched) {
		return c.Script(text, c.Args...)
	}
	return Derived()
}
