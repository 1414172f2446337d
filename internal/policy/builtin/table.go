package builtin

import (
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/memo"
)

// entry gives an effect to some uses of some programs.
//
// Uses holds forms with commas between them. A form is a row of terms, each
// with alternatives between bars:
//
//	word    the next operand, in any case; * is a wildcard
//	...     any number of operands
//	-o      an option, anywhere
//	!term   neither that option nor that word, anywhere
//
// An operand that follows an option may be its value, and can be passed over.
// An empty form matches every use.
type entry struct {
	programs, uses string
	effect         effect
}

// furthest is how far into the arguments a subcommand is looked for.
const furthest = 32

// lookUp returns the effect of the first entry that matches, and whether the
// program is listed as a package manager.
func (c *command) lookUp() (e effect, listed bool) {
	for _, found := range entriesFor(strings.TrimSuffix(c.name, ".sh")) {
		listed = listed || found.effect == install || found.effect == uninstall // any word may be a package's name
		for form := range strings.SplitSeq(found.uses, ",") {
			if c.fits(strings.Fields(form)) {
				if found.effect == dropData && c.inTestEnvironment() {
					return harmless, true
				}
				return found.effect, true
			}
		}
	}
	return harmless, listed
}

// byProgram fills as programs are met, as a hook meets too few to pay for a whole index.
var byProgram memo.Map[string, []*entry]

func entriesFor(program string) []*entry {
	found, ok := byProgram.Get(program)
	if ok {
		return found
	}
	for _, table := range [...][]entry{dataTools[:], cloudTools[:], systemTools[:], packageTools[:]} {
		for i := range table {
			if in(program, table[i].programs) {
				found = append(found, &table[i])
			}
		}
	}
	if len(program) <= 64 {
		byProgram.Put(strings.Clone(program), found, 1024)
	}
	return found
}

// inTestEnvironment reports whether a framework's own variable points it at its test
// database, which is made to be dropped.
func (c *command) inTestEnvironment() bool {
	variable := ""
	switch c.name {
	case "rails", "rake":
		variable = "RAILS_ENV"
	case "mix":
		variable = "MIX_ENV"
	case "console", "symfony":
		variable = "APP_ENV"
	case "sequelize", "sequelize-cli", "knex":
		variable = "NODE_ENV"
	default:
		return false
	}
	return c.Getenv(variable) == "test" && c.Getenv("DATABASE_URL") == "" && !c.has("-e --env --environment --url") &&
		!slices.ContainsFunc(c.args, func(arg string) bool { return strings.Contains(arg, "=") || strings.HasSuffix(arg, ":all") })
}

func (c *command) fits(terms []string) bool {
	var words []string
	for _, term := range terms {
		list := strings.ReplaceAll(strings.TrimPrefix(term, "!"), "|", " ")
		switch {
		case term[0] == '!' && (c.has(list) || c.hasWord(list)), term[0] == '-' && !c.has(list):
			return false
		case term[0] != '!' && term[0] != '-':
			words = append(words, term)
		}
	}
	return startsWith(c.args[:min(len(c.args), furthest)], words, false)
}

func startsWith(args, terms []string, mayBeValue bool) bool {
	switch {
	case len(terms) == 0:
		return true
	case len(args) == 0:
		return false
	case isOption(args[0]):
		return startsWith(args[1:], terms, !strings.Contains(args[0], "="))
	case terms[0] == "...":
		return startsWith(args, terms[1:], false) || startsWith(args[1:], terms, false)
	}
	return matchesTerm(terms[0], args[0]) && startsWith(args[1:], terms[1:], false) || mayBeValue && startsWith(args[1:], terms, false)
}

func matchesTerm(term, word string) bool {
	word = strings.ToLower(word)
	for pattern := range strings.SplitSeq(term, "|") {
		if pattern == word || pattern == "*" {
			return true
		}
		if strings.Contains(pattern, "*") && !strings.Contains(word, " ") {
			if ok, _ := path.Match(pattern, word); ok {
				return true
			}
		}
	}
	return false
}

// task judges a task runner by the name of its task, which is all that can be
// seen of it, and reports whether this is one.
func (c *command) task() bool {
	if !in(c.name, "make gmake just task mise npm pnpm yarn bun rake composer mage invoke") {
		return false
	}
	words := c.operands("-C -f -j -w --filter --workspace --prefix --cwd")
	if in(first(words), "run run-script") {
		words = words[1:]
	}
	name := first(words)
	parts := wordsOf(name)
	switch {
	case strings.HasSuffix(c.name, "make") && c.has("-n"), anyIn(parts, "test check dry preview local"), name == "config",
		c.sub(c.afterDashes()).has("--dry-run --help"), c.inTestEnvironment() && anyIn(parts, "db database"):
	case anyIn(parts, "db database migrate migration schema") && anyIn(parts, "drop reset wipe purge fresh nuke destroy truncate"):
		c.report(dropData)
	case in(first(parts), "deploy release publish") && (len(parts) == 1 && name != "release" || anyIn(parts, "prod production")):
		c.report(publish)
	case slices.Contains(parts, "destroy"), slices.Contains(parts, "nuke"):
		c.report(destructiveVerb)
	}
	// A package manager also runs the project's own programs by name.
	if in(c.name, "pnpm yarn bun") && in(name, "prisma drizzle-kit sequelize knex typeorm wrangler vercel cdk sst supabase firebase rimraf lerna changeset") {
		c.Exec(c.args[slices.Index(c.args, name):])
	}
	return true
}
