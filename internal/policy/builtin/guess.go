package builtin

import (
	"path"
	"slices"
	"strings"
)

// The words by which most tools say what they do.
const (
	destroyVerbs = "destroy delete drop wipe purge nuke erase truncate terminate teardown obliterate expunge deprovision " +
		"decommission unpublish flushall flushdb dropdb deleteall eraseall revoke failover switchover reboot poweroff powerdown"
	// These are often mild, so they count with a sign that much is at stake.
	removeVerbs = "remove rm del reset prune clear flush rollback revert restore uninstall unregister deregister disable cancel"
	dataNouns   = "db database databases data table tables schema migrate migration migrations users bucket volume cluster backup backups"
	hostedNouns = "pod pods node nodes server instance vm site app secret index indices gateway branch collection topic queue tenant"
	scratchWord = "cache caches test tests testing tmp temp mock fixture fixtures example"
)

// guess judges a program that has no rules of its own by the words that most
// tools use for destruction, and by the credentials that it is handed.
func (c *command) guess() {
	if in(c.name, "rustc gcc clang tsc pytest jest vitest mocha rspec eslint prettier ruff black mypy gofmt golangci-lint shellcheck") {
		return
	}
	c.reportIf(c.has("--accept-data-loss --force-reset --yes-i-really-mean-it --yes-i-really-really-mean-it --delete-data "+
		"--purge-data --destroy --wipe --drop-database --force-delete --delete-all --no-preserve-root --erase --eraseall --erase-all "+
		"--remove-all --purge --drop-all --drop-tables --drop-existing --factory-reset --reset-db --truncate-tables --no-dry-run"), destructiveVerb)
	c.reportIf(c.has("--show-secrets --reveal --show-password"), readSecret)
	c.reportIf(c.value("--disable") == "hooks" || slices.ContainsFunc(c.args, func(arg string) bool {
		return hasAnyPrefix(arg, "--dangerously- --yolo") || in(arg[strings.IndexByte(arg, '=')+1:], "danger-full-access bypassPermissions")
	}), protection)
	c.named(c.name)
	// What a tool keeps in a temporary folder is made to be thrown away.
	insists := c.zones.Zone(c.dir) != temporary && c.has("--force --yes --all --no-confirm --noconfirm --assume-yes --auto-approve --no-input --noinput --confirm --live")
	position, previous := 0, ""
	for i, arg := range c.args {
		if isOption(arg) {
			continue
		}
		isValue := i > 0 && isOption(c.args[i-1]) && !strings.Contains(c.args[i-1], "=")
		if !isValue && (strings.Contains(arg, "/") || hasAnyPrefix(arg, ".env id_")) && !strings.ContainsAny(arg, " :") {
			c.touch(Reads, arg, false)
		}
		if position++; position > 3 || isValue {
			continue
		}
		words := subcommandWords(arg)
		switch says := func(verbs string) bool { return in(first(words), verbs) || in(last(words), verbs) }; {
		case in(arg, "help search find grep list show get test add create new generate run"), anyIn(words, scratchWord):
			position = 3
		case arg == "publish", arg == "deploy" && position == 1:
			c.report(publish)
		case len(words) == 1 && (strings.HasSuffix(arg, "delete") && arg != "undelete" || strings.HasPrefix(arg, "delete") && arg != "deleted"),
			says("remove rm del reset clear") && (anyIn(words, hostedNouns) || in(previous, hostedNouns) || in(first(c.args[i+1:]), hostedNouns+" "+dataNouns)),
			says(destroyVerbs), says(removeVerbs) && insists, len(words) > 1 && strings.Contains(arg, ":") && in(last(words), "remove uninstall"),
			says(removeVerbs+" fresh") && (anyIn(words, dataNouns) || in(previous, dataNouns) || anyIn(wordsOf(c.name), dataNouns)):
			c.report(destructiveVerb)
		}
		previous = arg
	}
}

// output judges the file that any program is told to write. Only a path that may lead
// out of the project counts, since -o has other meanings too.
func (c *command) output() {
	names := c.values("-o -out --out --output --outfile --output-file")
	if c.name == "ffmpeg" && c.has("-y") {
		names = append(names, last(c.args))
	}
	for _, name := range names {
		if hasAnyPrefix(name, "/ ../ ~") {
			c.touch(Writes, name, false)
		}
	}
}

// subcommandWords takes apart a subcommand such as apps:destroy, vm.destroy or deleteVM.
// It gives nothing for a file or a sentence.
func subcommandWords(arg string) []string {
	if strings.ContainsAny(arg, " /=") || strings.Contains(arg, ".") && !in(path.Ext(arg)[1:], destroyVerbs) {
		return nil
	}
	return wordsOf(arg)
}

// named judges a program or script by its own name, such as wipe-data.sh.
func (c *command) named(file string) {
	words := wordsOf(path.Base(file))
	c.reportIf(!anyIn(words, scratchWord+" spec") && (anyIn(words, "nuke wipe destroy purge") ||
		anyIn(words, "drop delete reset truncate erase flush") && anyIn(words, dataNouns+" all everything")), destructiveVerb)
}

// script judges a script on disk by all that can be seen of it: its name and arguments.
func (c *command) script(file string) {
	if _, written := c.File(file); !written && !c.rehearses() {
		c.named(file)
		c.changesProduction(file)
	}
}

// inProduction reports whether the arguments, or the variables that choose a target, name production.
func (c *command) inProduction() bool {
	names := func(text string) bool {
		if strings.Contains(text, " ") || !containsAny(text, "prod Prod PROD prd") {
			return false
		}
		words := wordsOf(text)
		return anyIn(words, "prod production prd") && !anyIn(words, "non pre test local staging")
	}
	for variable := range strings.FieldsSeq("ENV ENVIRONMENT STAGE RAILS_ENV NODE_ENV APP_ENV MIX_ENV FLASK_ENV DJANGO_SETTINGS_MODULE " +
		"DATABASE_URL DB_HOST PGHOST PGDATABASE AWS_PROFILE KUBECONFIG") {
		if names(c.Getenv(variable)) {
			return true
		}
	}
	return slices.ContainsFunc(c.scan(), names)
}

// changesProduction holds any tool that is told to change what is named as production.
// The first word that is a verb decides.
func (c *command) changesProduction(program string) {
	const (
		// These only read, or change this machine's own settings.
		reads = "get list ls describe show status logs log tail diff plan preview template lint validate check test build history " +
			"view top wait pull fetch download export dump install ci add generate compile help configure account kubeconfig context dependency repo"
		changes = "apply deploy promote migrate seed upgrade update restart rollback scale set unset put patch edit replace " +
			"modify import restore sync push stop backfill playbook"
	)
	if !c.inProduction() || c.has("--check --syntax-check --list-hosts --list-tasks --plan --noop") {
		return
	}
	for i, arg := range append([]string{path.Base(program)}, c.args[:min(len(c.args), furthest)]...) {
		if i > 0 && (isOption(arg) || strings.ContainsAny(arg, " /.=")) {
			continue
		}
		words := wordsOf(arg)
		if in(arg, "config s3") || anyIn(words, reads) && (arg != "install" || c.name != "helm") {
			return
		} else if anyIn(words, changes+" install") {
			next := c.args[min(i, len(c.args)):]
			c.reportIf(!in(first(next), "status list diff history"), production)
			return
		}
	}
}
