package shell

import (
	"slices"
	"strings"
)

// wrapper describes a program that starts the rest of its arguments.
type wrapper struct {
	verbs   string // subcommands of which one must come first, if any
	valued  string // options that take a value
	chdir   string // options that set the working folder
	script  string // options whose value is a shell script
	skip    int    // operands before the command
	dashes  bool   // the command comes after "--", if there is one
	asShell bool   // the command's words are joined and given to a shell
}

func wrapperFor(name string) (wrapper, bool) {
	switch name {
	case "command", "builtin", "nohup", "setsid", "unbuffer", "busybox", "toybox", "noglob", "nocorrect", "chronic",
		"winpty", "torsocks", "proxychains", "proxychains4", "fakeroot", "xvfb-run", "gsudo", "corepack", "rtk", "valgrind",
		"firejail", "unshare", "systemd-run", "cross-env", "pkexec", "run0", "arch", "call", "start":
		return wrapper{valued: "--user --unit"}, true
	case "sudo", "doas":
		return wrapper{valued: "-u -g -h -p -C -T -U -r -t -R --user --group --host --prompt", chdir: "-D --chdir"}, true
	case "su", "runuser":
		return wrapper{valued: "-s -g -u --shell", script: "-c --command", skip: 1, dashes: true}, true
	case "env":
		return wrapper{valued: "-u --unset -P -a", chdir: "-C --chdir", script: "-S --split-string"}, true
	case "exec", "nice", "ionice", "time", "stdbuf", "caffeinate", "strace", "ltrace", "sshpass", "nsenter", "wsl":
		return wrapper{valued: valuedOptions(name)}, true
	case "timeout", "gtimeout", "chrt", "taskset", "chroot", "gosu", "su-exec", "faketime":
		return wrapper{valued: "-s -k --signal --kill-after", skip: 1}, true
	case "flock", "script":
		return wrapper{valued: "-w -E --timeout", script: "-c --command", skip: 1}, true
	case "watch", "entr", "concurrently":
		return wrapper{valued: "-n --interval", asShell: true}, true
	case "npx", "bunx", "pnpx", "uvx":
		return wrapper{valued: "-p --package --from --with --python", script: "-c --call"}, true
	case "npm", "pnpm", "yarn", "bun":
		return wrapper{verbs: "exec dlx x", valued: "-p --package --filter -F -w --workspace", chdir: "-C --dir --cwd --prefix", script: "-c --call"}, true
	case "uv", "poetry", "pipenv", "pipx", "pdm", "hatch", "rye", "pixi", "conda", "mamba", "micromamba":
		return wrapper{verbs: "run", valued: "-n -p --name --with --python --project --extra --group --env-file --package --spec", chdir: "--directory"}, true
	case "bundle", "asdf", "rbenv", "pyenv", "composer":
		return wrapper{verbs: "exec"}, true
	case "direnv", "aws-vault":
		return wrapper{verbs: "exec", skip: 1, dashes: true}, true
	case "mise", "doppler", "op", "infisical", "dotenvx", "devbox", "railway", "chamber", "fnm", "volta":
		return wrapper{verbs: "exec x run", dashes: true}, true
	case "dotenv", "env-cmd":
		return wrapper{valued: "-e -f -c -v", dashes: true}, true
	case "nix-shell":
		return wrapper{script: "--run --command", dashes: true}, true
	}
	return wrapper{}, false
}

func valuedOptions(name string) string {
	switch name {
	case "exec":
		return "-a"
	case "nice", "ionice":
		return "-n -c --adjustment"
	case "time":
		return "-f -o"
	case "stdbuf":
		return "-i -o -e"
	case "caffeinate", "nsenter":
		return "-t -w --target"
	case "wsl":
		return "-d -u --distribution --user"
	}
	return "-e -o -p -s -u"
}

// unwrap follows the command behind a wrapper, if c is one.
func (w *walker) unwrap(c *Command, name string) (out string, ok bool) {
	if name == "xargs" || name == "parallel" {
		return w.xargs(c), true
	}
	spec, ok := wrapperFor(name)
	if !ok || name == "command" && len(c.Args) > 1 && In(c.Args[1], "-v -V") ||
		name == "wsl" && slices.Contains(c.Args, "--unregister") {
		return "", false
	}
	inner := *c
	args, script, ok := spec.parse(&inner)
	switch {
	case !ok:
		return "", false
	case script != "":
		w.Run(c)
		return inner.Script(script + " " + Join(args)), true
	case len(args) == 0 && In(name, "sudo su doas") && c.Stdin != "":
		return inner.Exec([]string{"sh"}), true
	case len(args) == 0:
		return "", false
	case spec.asShell:
		w.Run(c)
		return inner.Script(strings.Join(args, " ")), true
	}
	return inner.Exec(args), true
}

// parse finds the wrapped command, and applies the wrapper's folder and
// variables to c.
func (spec wrapper) parse(c *Command) (args []string, script string, ok bool) {
	verbs, skip := spec.verbs, spec.skip
	for args = c.Args[1:]; len(args) > 0; args = args[1:] {
		arg := args[0]
		option, value, joined := strings.Cut(arg, "=")
		switch {
		case arg == "--" && verbs == "":
			for args = args[1:]; len(args) > 0 && strings.Contains(args[0], "=") && !strings.Contains(args[0], " "); {
				args = args[1:]
			}
			return args, script, true
		case strings.HasPrefix(arg, "-"):
			if last := "-" + arg[len(arg)-1:]; len(arg) > 2 && len(arg) < 5 && arg[1] != '-' && In(last, spec.valued+" "+spec.script) && !In(arg[:2], spec.valued) {
				option = last // the end of a cluster such as -Eu
			}
			if !joined && len(args) > 1 && (In(option, spec.valued) || In(option, spec.chdir) || In(option, spec.script)) {
				args, value = args[1:], args[1]
			}
			if In(option, spec.chdir) {
				c.Dir = c.Path(value)
			} else if In(option, spec.script) {
				script = value
			}
		case verbs != "":
			if !In(arg, verbs) {
				return nil, "", false
			}
			verbs = ""
		case joined && !strings.ContainsAny(option, "/ "):
			c.setenv(option, value)
		case skip > 0:
			skip--
		case !spec.dashes || !slices.Contains(args, "--"):
			return args, script, true
		}
	}
	return nil, script, verbs == ""
}

// xargs follows xargs and GNU parallel.
func (w *walker) xargs(c *Command) string {
	args, placeholder := c.Args[1:], ""
	items := strings.Fields(strings.ReplaceAll(c.Stdin, "\x00", " "))
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		switch option := args[0]; {
		case In(option, "-I -J -0I -rI") && len(args) > 1:
			args, placeholder = args[1:], args[1]
		case strings.HasPrefix(option, "-I"):
			placeholder = option[2:]
		case option == "-i" || strings.HasPrefix(option, "--replace"):
			placeholder = "{}"
		case In(option, "-n -P -L -d -s -E -a -j --max-args --max-procs --delimiter --arg-file --jobs") && len(args) > 1:
			args = args[1:]
		}
	}
	parallel := Program(c.Args[0]) == "parallel"
	if i := slices.Index(args, ":::"); parallel && i >= 0 {
		args, items = args[:i], args[i+1:]
	}
	if len(items) == 0 {
		items = []string{Derived()}
	}
	inner := *c
	inner.Stdin = ""
	if parallel {
		script := strings.Join(args, " ")
		if !strings.Contains(script, "{}") {
			script += " {}"
		}
		args, placeholder = []string{"sh", "-c", script}, "{}"
	}
	if len(args) == 0 {
		return c.Stdin
	}
	if placeholder == "" {
		return inner.Exec(slices.Concat(args, items))
	}
	var out strings.Builder
	for _, item := range items {
		out.WriteString(inner.ExecWith(args, placeholder, item))
	}
	return out.String()
}

// ExecWith is Exec with a value put in for each placeholder, as by xargs and find.
func (c *Command) ExecWith(args []string, placeholder, value string) string {
	filled := make([]string, len(args))
	for i, arg := range args {
		if !c.walker.spend(16 + len(arg) + len(value)*strings.Count(arg, placeholder)) {
			return ""
		}
		filled[i] = strings.ReplaceAll(arg, placeholder, value)
	}
	return c.Exec(filled)
}
