package builtin

import (
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/place"
	"github.com/purser-project/purser/internal/policy/shell"
)

func (c *command) git() string {
	global, verb, rest := c.split("-C -c --git-dir --work-tree --namespace --config-env --exec-path")
	g := c.sub(plainGitOptions(verb, rest))
	for _, dir := range global.values("-C") {
		g.Command = g.In(dir)
		g.dir = g.Dir
	}
	for _, setting := range global.values("-c") {
		key, value, _ := strings.Cut(setting, "=")
		if strings.EqualFold(key, "alias."+verb) {
			script, isShell := strings.CutPrefix(value, "!")
			if !isShell {
				script = "git " + script
			}
			return g.Script(script + " " + shell.Join(rest))
		}
		g.gitSetting(key, value)
	}
	if global.has("--help --version") || g.has("--help --version --dry-run") {
		return c.derived()
	}
	// A repository in a temporary folder is made to be thrown away.
	throwaway := c.zones.Zone(g.dir) == temporary && !global.has("--git-dir --work-tree") && c.Getenv("GIT_DIR")+c.Getenv("GIT_WORK_TREE") == ""
	if e := g.gitLoss(verb); !throwaway {
		c.report(e)
	}
	if verb == "diff" && !g.has("--no-index") {
		c.diffed, c.reversed = true, g.has("-R")
	}
	if verb == "push" {
		g.gitPush()
	}
	return g.sub(rest).gitOther(verb)
}

// gitLoss returns what a subcommand may lose in the local repository.
func (c *command) gitLoss(verb string) effect {
	words := c.operands("")
	when := func(condition bool, e effect) effect {
		if condition {
			return e
		}
		return harmless
	}
	switch action := first(words); verb {
	case "reset":
		return when(c.has("--hard --merge"), gitDiscard)
	case "apply":
		return when(c.undoesDiff() && !c.has("--cached --check --stat --numstat --summary"), gitDiscard)
	case "checkout":
		if movesTrunk(c.value("-B")) {
			return gitDropRef
		}
		return when(c.checkoutDiscards(words), gitDiscard)
	case "fetch":
		return when(c.has("--prune-tags") || slices.ContainsFunc(words, func(ref string) bool {
			_, into, _ := strings.Cut(ref, ":")
			return (c.has("--force") || strings.HasPrefix(ref, "+")) && (movesTrunk(into) || into == "refs/heads/*")
		}), gitDropRef)
	case "repack":
		return when(c.value("--unpack-unreachable") == "now", gitRewrite)
	case "switch":
		if movesTrunk(c.value("-C --force-create")) {
			return gitDropRef
		}
		return when(c.has("--force --discard-changes"), gitDiscard)
	case "restore":
		// The working tree is the default only if neither place is mentioned.
		worktree := c.has("--worktree") || !c.has("--staged --no-staged --no-worktree")
		return when(worktree && (len(words) > 0 || c.has("--pathspec-from-file --patch")), gitDiscard)
	case "clean":
		return when(!c.has("-i --interactive"), gitDiscard)
	case "rm":
		whole := slices.ContainsFunc(words, func(word string) bool { return c.zones.Zone(c.Path(word)) == place.ProjectTop })
		return when(!c.has("--cached") && (whole || c.has("-f --force")), gitDiscard)
	case "checkout-index":
		return when(c.has("-f --force") && !c.has("--prefix"), gitDiscard)
	case "read-tree":
		return when(c.has("-u") && c.has("--reset"), gitDiscard)
	case "worktree":
		return when(action == "remove" && c.has("--force"), gitDiscard)
	case "submodule":
		return when(in(action, "deinit update") && c.has("-f --force"), gitDiscard)
	case "stash":
		return when(in(action, "drop clear"), gitDropRef)
	case "branch":
		return when(c.has("-D") && !c.has("-r") || c.has("--force") || c.has("-M -C") && len(words) == 2 && movesTrunk(words[1]) && action != "master", gitDropRef)
	case "remote":
		return when(in(action, "remove rm"), gitDropRef)
	case "tag":
		return when(c.has("-d --delete -f --force"), gitDropRef)
	case "update-ref":
		return when(c.has("-d --delete") || strings.Contains(c.Stdin, "delete ") || movesTrunk(action), gitDropRef)
	case "reflog":
		return when(in(action, "expire delete drop"), gitRewrite)
	case "gc":
		return when(in(c.value("--prune"), "now all"), gitRewrite)
	case "prune":
		return gitRewrite
	case "rebase":
		return when(c.has("--root"), gitRewrite)
	case "filter-branch", "filter-repo":
		return when(!c.has("--analyze"), gitRewrite)
	case "lfs":
		return when(action == "migrate" && anyIn(words, "import export") || action == "prune" && c.has("-f --force"), gitRewrite)
	}
	return harmless
}

// movesTrunk reports whether a branch that is set by force is one that others build on.
func movesTrunk(branch string) bool {
	return in(strings.TrimPrefix(branch, "refs/heads/"), "main master trunk develop")
}

// undoesDiff reports whether a patch is the call's own diff, applied the other way round.
func (c *command) undoesDiff() bool { return c.diffed && c.has("-R --reverse") != c.reversed }

// checkoutDiscards reports whether checkout is given paths. With no disk to
// look at, one bare word is a path only if it cannot be a branch's name.
func (c *command) checkoutDiscards(words []string) bool {
	switch word := first(words); {
	case c.has("--force --pathspec-from-file --patch"):
		return true
	case c.has("--ours --theirs"): // settling a conflict
		return word == "."
	case c.has("-b -B --orphan"):
		return false
	case len(c.afterDashes()) > 0, len(words) > 1:
		return true
	default:
		return hasAnyPrefix(word, ". / :") || strings.HasSuffix(word, "/") || place.IsGlob(word) ||
			strings.Contains(word, "/**/") || in(path.Base(word), "Makefile Dockerfile Gemfile LICENSE README") ||
			in(path.Ext(word), ".go .js .jsx .ts .tsx .py .rb .rs .java .c .h .cpp .css .html .json .yaml .yml .toml .md .txt .lock .sh .mod .sum "+
				".vue .svelte .php .cs .kt .swift .scss .sql .xml .tf .ipynb .mjs .hpp .cc .dart .ex .ini .cfg .csv")
	}
}

// gitOther judges what a subcommand does beyond the repository, and returns its output.
func (c *command) gitOther(verb string) string {
	words := c.operands("")
	switch verb {
	case "clone", "fetch", "pull", "ls-remote":
		c.report(network)
	case "rev-parse":
		if c.has("--show-toplevel") && c.zones.Project != "" && c.zones.InProject(c.dir) {
			return c.zones.Project + "\n"
		} else if c.has("--git-dir --git-common-dir") {
			return ".git\n"
		}
	case "archive":
		if !c.has("-o --output --prefix --remote") {
			return committedTree
		}
	case "ls-files":
		return "./**/" + shell.Derived() + "\n"
	case "config":
		if words = slices.DeleteFunc(words, func(word string) bool { return word == "set" }); len(words) == 2 {
			c.gitSetting(words[0], words[1])
			c.reportIf(c.has("--global --system") && strings.EqualFold(words[0], "core.hooksPath"), autostart)
		}
	case "credential":
		c.reportIf(first(words) == "fill", readSecret)
	case "show", "cat-file":
		for _, word := range words {
			if _, name, ok := strings.Cut(word, ":"); ok {
				c.touch(Reads, name, false)
				if step := &c.steps[c.index]; strings.HasPrefix(word, "HEAD") || hasAnyPrefix(word, ": origin/") || movesTrunk(word[:len(word)-len(name)-1]) {
					step.reads, step.committed = append(step.reads, c.Path(name)), true
				}
			}
		}
	case "diff":
		if c.has("--no-index") {
			return c.derived(c.input(words))
		} else if c.has("--name-only") {
			return "./**/" + shell.Derived() + "\n"
		}
	case "add":
		for _, word := range words {
			if c.zones.IsSecret(c.Path(word)) {
				c.findOn(exposeSecret, word, word)
			}
		}
	case "submodule":
		if _, action, rest := c.split(""); action == "foreach" {
			_, program, rest := c.sub(rest).split("")
			c.Script(program + " " + shell.Join(rest))
		}
	case "rebase":
		for _, script := range c.values("-x --exec") {
			c.Script(script)
		}
	case "bisect":
		if first(c.args) == "run" {
			c.Exec(c.args[1:])
		}
	}
	return c.derived()
}

// gitSetting follows a setting whose value git runs.
func (c *command) gitSetting(key, value string) {
	c.reportIf(hasAnyPrefix(strings.ToLower(key), "gc.reflogexpire gc.pruneexpire") && in(value, "now all 0"), gitRewrite)
	c.reportIf(strings.EqualFold(key, "http.sslVerify") && value == "false", protection)
	if in(strings.ToLower(key), "core.sshcommand core.pager core.editor core.fsmonitor sequence.editor diff.external") && shell.Known(value) {
		c.Script(value)
	}
}

func (c *command) gitPush() {
	refs := c.operands("")
	starts := func(sign string) bool {
		return slices.ContainsFunc(refs, func(ref string) bool { return strings.HasPrefix(ref, sign) && len(ref) > 1 })
	}
	switch {
	case c.has("--force --force-with-lease --mirror") || starts("+"):
		c.report(gitForcePush)
	case c.has("-d --delete --prune") || starts(":"):
		c.report(gitDeleteRemote)
	case in(first(refs), "heroku dokku production prod"): // a remote that deploys what it gets
		c.report(publish)
	default:
		c.report(push)
	}
}
