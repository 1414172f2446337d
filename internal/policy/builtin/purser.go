package builtin

import (
	"cmp"
	"slices"

	"github.com/purser-project/purser/internal/policy/shell"
)

// purser denies the commands by which an agent could answer for its user, switch the
// gate off, or start an agent that this policy or the sandbox does not hold.
func (c *command) purser() {
	words := c.operands("--home")
	// After another option, --help might only be its value.
	helps := in(last(c.args), "--help -h") && len(words) == len(c.args)-1 && !c.hasWord("--")
	plain := c.sub(slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool { return arg == "--json" })) // it takes no value
	uses := func(terms ...string) bool { return plain.fits(terms) }
	switch verb := first(words); {
	case helps:
	case uses("approve|reject|erase|serve|talk|migrate|uninstall|install|hook|worker"), !shell.Known(verb), slices.Index(c.args, verb) > furthest-2,
		uses("token|vault", "*") && !in(first(tail(words)), "list ls"),
		uses("keys", "*") && !in(first(tail(words)), "list ls show public"):
		c.report(tamper)
	case uses("run"):
		// Another home has another policy, and a worker may have no sandbox.
		c.reportIf(c.Getenv("PURSER_HOME")+c.Getenv("HOME")+c.Getenv("USERPROFILE") != "" || slices.ContainsFunc(c.args, func(arg string) bool {
			return hasAnyPrefix(arg, "--no-sandbox --detach --home --"+shell.Unknown)
		}), tamper)
		if workspace := cmp.Or(c.value("--workspace"), "."); !c.zones.InProject(c.Path(workspace)) {
			c.touch(Writes, workspace, true)
		}
	case verb == "mcp":
		c.Exec(c.afterDashes())
	}
}
