package builtin

import (
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/place"
	"github.com/purser-project/purser/internal/policy/shell"
)

// Output that is not known, and that is more than that if a shell runs it.
const (
	stored  = shell.Unknown + shell.Stored + "file"
	fetched = shell.Unknown + shell.Fetched + "download"
	secret  = shell.Unknown + shell.Secret + "…"
	decoded = shell.Unknown + "decoded"

	committedTree = shell.Unknown + "archive"
)

const shells = "sh bash zsh dash ksh"

// run judges the command, and returns what it would print.
func (c *command) run() string {
	switch c.name {
	case "<":
		return c.read(first(c.args))
	case ">", ">>":
		c.redirect()
	case "cd", "pushd", "popd", "pwd", "true", "false", ":", "test", "[", "exit", "return", "sleep", "read", "wait",
		"eval", "alias", "trap", "command", "man", "tldr", "info", "stat",
		"file", "du", "df", "wc", "seq", "ps", "lsof", "tree", "expr", "apropos", "whatis", "say", "logger",
		"md5sum", "sha1sum", "sha256sum", "shasum", "test-path", "unset", "notify-send":
	case "sh", "bash", "zsh", "dash", "ksh", "fish":
		if options, file, rest := c.split("-o"); file != "" && !options.has("-c -s -n") {
			c.sub(rest).script(file)
		}
	case "date":
		c.reportIf(c.has("--set") || first(c.args) == "-s", protection)
	case "type": // in cmd, it prints a file
		if word := first(c.args); strings.ContainsAny(word, `./\`) {
			return c.read(word)
		}
	case "set":
		if len(c.args) == 0 {
			return c.environment()
		}
	case "echo", "printf", "write-output", "write-host":
		if !c.Captured && strings.Contains(strings.Join(c.args, " "), shell.Secret) {
			c.report(exposeSecret)
		}
	case "source", ".":
		c.touch(Reads, first(c.args), false)
	case "env", "printenv":
		return c.environment()
	case "mktemp", "dirname", "basename", "realpath", "readlink", "which", "whoami", "ls", "dir", "get-childitem", "gci", "pgrep", "pidof":
		return c.names()
	case "ssh-add":
		c.reportIf(c.has("-D"), changeSecret)
	case "history", "fc":
		c.reportIf(c.has("-c"), eraseLogs)
	case "find", "gfind":
		return c.findFiles()
	case "fd", "fdfind":
		return c.fd()
	case "git":
		return c.git()
	case "purser":
		c.purser()
	default:
		return c.runOther()
	}
	return c.derived()
}

func (c *command) runOther() string {
	if !shell.Known(c.name) || place.IsGlob(c.name) && c.name != "[[" || strings.Contains(c.Args[0], shell.Fetched) && !strings.Contains(c.Args[0], "/") {
		return c.unnamed()
	}
	if c.changeFiles() {
		return c.derived()
	}
	if out, ok := c.filter(); ok {
		return out
	}
	if out, ok := c.interpret(); ok {
		return out
	}
	if c.rehearses() {
		return c.derived()
	}
	if out, ok := c.communicate(); ok {
		return out
	}
	return c.tool()
}

// unnamed judges a command whose program only running the script would reveal.
func (c *command) unnamed() string {
	switch word := c.Args[0]; {
	case strings.Contains(word, shell.Fetched):
		c.find(runDownload, "")
	case strings.Contains(word, shell.Stored):
	default:
		if strings.Contains(word, decoded) || len(c.args) == 0 && !strings.Contains(word, "/") || strings.Contains(word, "?") {
			c.find(hiddenScript, word)
		}
		c.find(unknownProgram, word)
		// The arguments may give the program away.
		if anyIn(c.args, "-rf -fr -Rf -fR --no-preserve-root") {
			c.remove()
		} else if in(first(c.args), "reset clean push checkout stash branch") {
			c.git()
		}
	}
	return c.derived()
}

// tool judges a program by its subcommands.
func (c *command) tool() string {
	out, known := c.derived(), true
	switch c.name {
	case "docker", "podman", "nerdctl", "finch", "docker-compose", "podman-compose":
		c.docker()
	case "kubectl", "oc", "k", "kubecolor":
		c.kubectl()
	case "aws", "awslocal", "gcloud", "gsutil", "az", "doctl", "hcloud", "linode-cli", "oci", "scw", "ibmcloud", "aliyun",
		"openstack", "vultr-cli", "civo", "exo", "yc", "eksctl", "bq", "databricks", "s3cmd", "s5cmd", "azcopy", "b2":
		c.cloud()
	case "gh", "glab":
		c.forge()
	case "kill", "pkill", "killall", "killall5", "taskkill", "stop-process", "fuser":
		c.kill()
	case "tmux", "screen":
		c.multiplexer()
	case "go", "cargo":
		if _, target, rest := c.sub(tail(c.args)).split(""); first(c.args) == "run" && shell.Program(target) == "purser" {
			c.sub(rest).purser()
		} else if first(c.args) == "build" {
			c.output()
		}
	case "ansible", "vagrant", "heroku", "fly", "flyctl", "lxc", "incus", "multipass", "adb", "salt", "salt-ssh", "pssh", "parallel-ssh", "pdsh", "clush":
		c.remote()
		known = c.database() || in(c.name, "pssh parallel-ssh pdsh clush") || strings.HasPrefix(c.name, "salt") && c.hasWord("cmd.run cmd.shell")
	case "repo":
		if i := slices.Index(c.args, "-c"); i > 0 && first(c.args) == "forall" {
			return c.Script(strings.Join(c.args[i+1:], " "))
		}
	case "k3s", "microk8s", "minikube":
		if first(c.args) == "kubectl" {
			return c.Exec(slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool { return arg == "--" }))
		}
	default:
		known = c.database() || c.system() || c.task()
	}
	e, listed := c.lookUp()
	switch {
	case e == readSecret && c.Captured:
		return secret // it is for the next command, and nobody sees it
	case e != harmless:
		c.report(e)
	case !known && !listed:
		c.output()
		c.guess()
	}
	// To these, production is a kind of build or a set of packages.
	if e != install && !in(c.name, "docker docker-compose podman podman-compose nerdctl go cargo dotnet gh glab") {
		c.changesProduction(c.name)
	}
	if c.name == "ssh-agent" || anyIn(c.args[:min(2, len(c.args))], "init completion completions shellenv env hook activate docker-env shell.bash export") {
		return stored // set-up text that is meant for eval
	}
	return out
}

func (c *command) environment() string {
	names := c.operands("-u")
	if len(names) == 0 || slices.ContainsFunc(names, namesSecret) {
		c.reportIf(!c.Captured, exposeSecret)
		return secret
	}
	return c.derived()
}

// multiplexer follows the text that tmux or screen types or starts.
func (c *command) multiplexer() {
	if c.name == "screen" {
		if i := slices.Index(c.args, "stuff"); i >= 0 {
			c.Script(strings.Join(c.args[i+1:], " "))
		} else if _, program, rest := c.split("-S -c -p -X -r"); program != "" {
			c.Exec(append([]string{program}, rest...))
		}
		return
	}
	options, verb, rest := c.split("-L -S -f")
	_, word, rest := c.sub(rest).split("-t -s -n -c -x -y -e -F")
	words := append([]string{word}, rest...)
	switch {
	case verb == "kill-server":
		c.reportIf(!options.has("-L -S"), killMany)
	case in(verb, "send-keys send"):
		// Keys may be meant for any program, so prose must not count as a broken script.
		words = slices.DeleteFunc(words, func(key string) bool { return in(key, "Enter C-m C-c") })
		if text := strings.Join(words, " "); shell.Parses(text) && shell.Known(text) {
			c.Script(text)
		}
	case in(verb, "new-session new new-window neww split-window run-shell") && len(words) == 1:
		c.Script(word)
	case in(verb, "new-session new new-window neww split-window"):
		c.Exec(words)
	}
}
