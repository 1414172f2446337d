package builtin

import (
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/shell"
)

// command is one program's run, being judged. Lists of words and options in
// this package are strings with spaces between the entries.
type command struct {
	*shell.Command
	site
	name string
	args []string
}

// sub returns the command as its subcommand sees it.
func (c *command) sub(args []string) *command {
	inner := *c
	inner.args = args
	return &inner
}

// report notes an effect of the command as a whole.
func (c *command) report(e effect) {
	step := c.steps[c.index]
	c.find(e, step.Text[step.Start:])
}

func (c *command) reportIf(condition bool, e effect) {
	if condition {
		c.report(e)
	}
}

// derived is the output of a program that computes something from its inputs.
func (c *command) derived(inputs ...string) string {
	return shell.Derived(slices.Concat(inputs, c.args, []string{c.Stdin})...)
}

func isOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// isCluster reports whether arg is one or more short options, such as -rf.
func isCluster(arg string) bool {
	return isOption(arg) && arg[1] != '-' && !strings.ContainsAny(arg, "=/.: ")
}

// scan returns the arguments for one pass over them. Passes count as work, so
// that a pass for each of very many arguments ends in a hold, and soon.
func (c *command) scan() []string {
	if !c.Spend(2 * len(c.args)) {
		return nil
	}
	return c.args
}

// has reports whether one of the options is given before any "--". A short
// option also counts inside a cluster, and a long one with any value but false.
func (c *command) has(options string) bool {
	for _, arg := range c.scan() {
		if arg == "--" {
			break
		}
		if !isOption(arg) {
			continue
		}
		name, value, _ := strings.Cut(arg, "=")
		if in(arg, options) || (in(name, options) || len(name) > 2 && in(strings.ToLower(name), options)) && !in(value, "false none 0") {
			return true
		}
		for i := 1; isCluster(arg) && i < len(arg) && len(arg) < 8; i++ {
			if in("-"+arg[i:i+1], options) {
				return true
			}
		}
	}
	return false
}

// hasWord reports whether an argument is one of the words, in any case.
func (c *command) hasWord(words string) bool {
	return slices.ContainsFunc(c.scan(), func(arg string) bool { return in(strings.ToLower(arg), words) })
}

// option reads args[i] as one of the options that take a value, and returns
// the value and how many arguments it used: none if it is not one of them.
func option(args []string, i int, options string) (value string, used int) {
	arg := args[i]
	if !isOption(arg) || options == "" {
		return "", 0
	}
	name, value, joined := strings.Cut(arg, "=")
	switch listed := in(name, options) || len(name) > 2 && in(strings.ToLower(name), options); {
	case listed && joined:
		return value, 1
	case listed && i+1 < len(args):
		return args[i+1], 2
	case listed || arg[1] == '-':
		return "", 0
	case in(arg[:2], options):
		return arg[2:], 1
	case isCluster(arg) && len(arg) < 8 && in("-"+arg[len(arg)-1:], options) && i+1 < len(args):
		return args[i+1], 2
	}
	return "", 0
}

// values returns the value of each use of the options.
func (c *command) values(options string) []string {
	var found []string
	for i, end := 0, len(c.scan()); i < end && c.args[i] != "--"; i++ {
		if value, used := option(c.args, i, options); used > 0 {
			found, i = append(found, value), i+used-1
		}
	}
	return found
}

// value returns the last value of the options, or "".
func (c *command) value(options string) string { return last(c.values(options)) }

// operands returns the arguments that are neither options nor values of the valued ones.
func (c *command) operands(valued string) []string {
	var found []string
	for i := 0; i < len(c.args); i++ {
		if c.args[i] == "--" {
			return append(found, c.args[i+1:]...)
		}
		if _, used := option(c.args, i, valued); used > 0 {
			i += used - 1
		} else if !isOption(c.args[i]) {
			found = append(found, c.args[i])
		}
	}
	return found
}

// split cuts the arguments at the first operand.
func (c *command) split(valued string) (options *command, operand string, rest []string) {
	for i := 0; i < len(c.args); i++ {
		if _, used := option(c.args, i, valued); used > 0 {
			i += used - 1
		} else if !isOption(c.args[i]) {
			return c.sub(c.args[:i]), c.args[i], c.args[i+1:]
		}
	}
	return c, "", nil
}

// afterDashes returns the arguments that follow "--".
func (c *command) afterDashes() []string {
	if i := slices.Index(c.args, "--"); i >= 0 {
		return c.args[i+1:]
	}
	return nil
}

// rehearses reports whether the command only explains or previews.
func (c *command) rehearses() bool {
	return c.has("--help -help --dry-run --dryrun -dry-run -whatif --what-if --pretend --simulate --generate-cli-skeleton") ||
		first(c.args) == "help" || len(c.args) == 1 && in(c.args[0], "--version /?") ||
		last(c.args) == "-h" && !in(c.name, "shutdown halt") || last(c.args) == "help" && c.name == "aws"
}

func in(word, list string) bool { return shell.In(word, list) }

func containsAny(text, list string) bool {
	for part := range strings.FieldsSeq(list) {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

func hasAnyPrefix(text, list string) bool {
	for prefix := range strings.FieldsSeq(list) {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func anyIn(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return in(word, list) })
}

func first(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}

func last(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

func tail(words []string) []string { return words[min(1, len(words)):] }
