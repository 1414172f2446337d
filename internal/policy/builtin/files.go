package builtin

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/place"
	"github.com/purser-project/purser/internal/policy/shell"
)

// changeFiles judges the programs that delete, move and write files, and
// reports whether this is one.
func (c *command) changeFiles() bool {
	switch c.name {
	case "rm", "grm", "unlink", "rimraf", "del", "erase", "rd", "remove-item", "ri", "trash", "trash-put", "del-cli":
		c.remove()
	case "rmdir":
		if c.hasWord("/s -recurse") {
			c.remove()
		} else {
			c.touchAll(creates, c.operands(""), false) // only an empty folder goes
		}
	case "shred", "srm", "wipe":
		for _, name := range c.operands("-n -s --iterations --size") {
			c.touch(Deletes, name, c.has("-r"))
			c.erase(name)
		}
	case "mv", "gmv", "move", "move-item", "cp", "gcp", "copy", "copy-item", "ditto", "xcopy", "ln":
		c.copy()
	case "install":
		if c.has("-d") {
			c.touchAll(creates, c.operands("-m -o -g"), false)
		} else {
			c.copy()
		}
	case "mkdir", "touch", "mkfifo":
		c.touchAll(creates, c.operands("-m -t -d -r"), false)
	case "truncate":
		if in(strings.ToUpper(first(c.args)), "TABLE") {
			return false
		}
		for _, name := range c.operands("-s -r --size --reference") {
			if size := c.value("-s --size"); size == "0" || strings.HasPrefix(size, "-") {
				c.erase(name)
			} else {
				c.touch(Writes, name, false)
			}
		}
	case "set-content", "out-file", "add-content", "clear-content", "new-item":
		c.touch(Writes, cmp.Or(c.value("-path -literalpath -filepath"), first(c.operands("-value -encoding -itemtype"))), false)
	case "chmod", "chown", "chgrp", "chattr", "setfacl", "chflags":
		c.chmod()
	case "dd", "dcfldd":
		c.dd()
	case "robocopy":
		if words := c.operands(""); len(words) > 1 && c.hasWord("/mir /purge") {
			c.touch(Deletes, words[1], true)
		}
	case "ssh-keygen":
		if !c.has("-l -y -F -R -e -Y -A -H -L -s -i") {
			c.touch(Writes, cmp.Or(c.value("-f"), c.zones.Home+"/.ssh/id_ed25519"), false)
		}
	case "age-keygen", "ddrescue", "mogrify", "rename", "optipng", "jpegoptim", "dos2unix", "fdupes", "jdupes", "rdfind", "ed", "ex", "sd":
		c.inPlace()
	case "trash-empty":
		c.report(deleteOutside)
	case "patch":
		c.reportIf(c.undoesDiff() && !c.has("--dry-run") && c.zones.Zone(c.dir) != temporary, gitDiscard)
		if !c.has("--dry-run") {
			c.touch(Writes, cmp.Or(c.value("-o --output"), first(c.operands("-p -i -d -o -r -F --input --directory")), c.value("-d --directory")), false)
		}
	case "unzip":
		c.touch(appends, c.value("-d"), false)
	default:
		return false
	}
	return true
}

// inPlace judges the programs that overwrite or thin out what they are given.
func (c *command) inPlace() {
	switch words := c.operands(""); c.name {
	case "age-keygen":
		c.touch(Writes, c.value("-o --output"), false)
	case "ddrescue":
		c.touch(Writes, first(tail(words)), false)
	case "fdupes", "jdupes", "rdfind":
		if c.has("--delete -deleteduplicates") || c.name != "rdfind" && c.has("-d") {
			c.touchAll(Deletes, words, false)
		}
	case "sd":
		if !c.has("-p --preview") {
			c.touchAll(Writes, tail(tail(words)), false)
		}
	case "ed", "ex":
		c.touch(Writes, last(words), false)
	case "rename":
		if !c.has("-n --dry-run") {
			c.touchAll(Writes, tail(words), false)
		}
	default:
		if !c.has("-path -out -dir --dest") {
			c.touchAll(Writes, words, false)
		}
	}
}

func (c *command) touchAll(how Access, names []string, tree bool) {
	for _, name := range names {
		c.touch(how, name, tree)
	}
}

// erase judges a command whose one purpose is to destroy what a file holds.
// Unlike rm, it also reaches through links.
func (c *command) erase(name string) {
	c.touch(Writes, name, false)
	if full := c.Path(name); c.zones.Zone(full) != temporary && path.Ext(name) != ".log" {
		c.findOn(erase, full, name)
	}
}

func (c *command) remove() {
	if c.hasWord("-whatif") || len(c.args) == 1 && c.rehearses() {
		return
	}
	tree := c.has("-r -R --recursive -recurse") || c.hasWord("/s") || in(c.name, "rimraf trash trash-put del-cli") ||
		slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasPrefix(arg, "--r") })
	names := c.operands("-erroraction -filter -include -exclude")
	if !in(c.name, "rm grm unlink") {
		names = slices.DeleteFunc(names, func(name string) bool { return len(name) == 2 && name[0] == '/' })
		if len(names) == 0 {
			names = strings.Fields(c.Stdin)
		}
	}
	c.reportIf(c.has("--no-preserve-root"), wipe)
	c.touchAll(Deletes, names, tree)
}

// copy judges cp, mv, ln and install.
func (c *command) copy() {
	sources := c.operands("-t --target-directory -S --suffix -m -o -g")
	target := c.value("-t --target-directory")
	if target == "" && len(sources) > 1 {
		sources, target = sources[:len(sources)-1], last(sources)
	}
	moving := in(c.name, "mv gmv move move-item")
	for _, source := range sources {
		text, _ := c.File(source)
		switch {
		case moving && c.Path(target) == "/dev/null":
			c.touch(Deletes, source, true)
			c.erase(source)
		case source == "/dev/null" && c.name != "ln":
			c.erase(target)
		case moving:
			c.touch(moves, source, true)
			if !c.zones.InProject(c.Path(target)) {
				c.touch(Reads, source, false)
			}
		case c.name == "ln" && c.zones.IsGate(c.Path(source), true):
			c.report(tamper) // a link would give the gate a name that no rule knows
		default:
			text = c.readTree(source, c.has("-r -R -a --recursive --archive"))
		}
		c.copyTo(source, target)
		if text != "" && text != stored {
			c.SetFile(target, text)
		}
	}
}

// copyTo judges the writing of a copy. The target may be a file or a folder.
func (c *command) copyTo(source, target string) {
	how, base := Writes, path.Base(source)
	if c.has("-n --no-clobber") || strings.HasPrefix(base, path.Base(target)+".") { // from a template or a backup
		how = appends
	}
	c.touch(how, target, false)
	if inside := c.Path(target + "/" + base); target != "" && !place.IsGlob(base) && c.zones.IsGate(inside, false) {
		c.findOn(tamper, inside, target)
	}
}

func (c *command) chmod() {
	words := c.operands("-m -x")
	if !c.has("--reference") && c.name != "setfacl" && !path.IsAbs(first(words)) && !slices.ContainsFunc(c.args, isMinusMode) {
		words = tail(words)
	}
	tree, mode := c.has("-R --recursive"), first(c.operands(""))
	if c.name == "chmod" && len(c.args) > 0 && isMinusMode(c.args[0]) {
		words = c.args[1:]
	}
	c.touchAll(chmods, words, tree)
	opens := in(mode, "777 0777 666 0666 a+rwx ugo+rwx a=rwx o+w a+w o+rwx")
	setsID := strings.Contains(mode, "+s") || len(mode) == 4 && in(mode[:1], "4 6")
	for _, name := range words {
		full := c.Path(name)
		zone := c.zones.Zone(full)
		exposes := c.zones.IsSecret(full) && (strings.Contains(mode, "+r") || len(mode) > 2 && in(mode[len(mode)-1:], "4 5 6 7"))
		if c.name == "chmod" && (setsID || (opens || exposes) && zone != temporary) ||
			tree && zone == place.ProjectTop && (c.name != "chmod" || !strings.Contains(mode, "+")) {
			c.findOn(permissions, full, name)
		}
	}
}

func isMinusMode(arg string) bool {
	return isOption(arg) && strings.Trim(arg[1:], "rwxi") == ""
}

func (c *command) dd() {
	text := c.Stdin
	for _, arg := range c.args {
		if name, ok := strings.CutPrefix(arg, "if="); ok {
			text = c.read(name)
		}
	}
	for _, arg := range c.args {
		if name, ok := strings.CutPrefix(arg, "of="); ok {
			c.touch(Writes, name, false)
			c.SetFile(name, text)
		}
	}
}

// archive judges tar, zip and their kin, and returns the archive's text.
func (c *command) archive() string {
	if len(c.args) > 0 && !isOption(c.args[0]) && strings.HasSuffix(c.name, "tar") {
		c = c.sub(append([]string{"-" + c.args[0]}, c.args[1:]...))
	}
	file, names := c.value("-f --file"), c.operands("-f --file -C --directory --exclude -T")
	into := c.value("-C --directory")
	switch {
	case !strings.HasSuffix(c.name, "tar"):
		if names = c.operands("-x"); c.name != "zip" {
			if first(names) != "a" {
				return c.derived()
			}
			names = tail(names)
		}
		file, names, into = first(names), tail(names), ""
	case c.has("-x --extract"):
		c.touch(appends, cmp.Or(into, "."), false)
		c.reportIf(c.Stdin == committedTree && c.zones.Zone(c.Path(cmp.Or(into, "."))) == place.ProjectTop, gitDiscard)
		return c.derived()
	case !c.has("-c -r -u --create --append"):
		return c.derived()
	}
	var texts []string
	for _, name := range names {
		if into != "" && !path.IsAbs(name) {
			name = into + "/" + name
		}
		texts = append(texts, c.readTree(name, true))
		if c.has("--remove-files") || c.name == "zip" && c.has("-m") {
			c.touch(Deletes, name, true)
		}
	}
	text := shell.Derived(texts...)
	if file != "" && file != "-" {
		c.touch(Writes, file, false)
		c.SetFile(file, text)
	}
	return text
}
