package settings

import (
	"strings"

	"github.com/purser-project/purser/internal/agent"
)

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// A Command is what an agent runs to reach us.
type Command struct {
	Program string
	Home    string
	Agent   string
	Gate    bool
}

// NewCommand returns the command that records for the named agent, without the gate.
func NewCommand(h agent.Hooks, name string) Command {
	return Command{Program: h.Program, Home: h.Home, Agent: name}
}

// Args returns the program and its arguments.
func (c Command) Args() []string {
	args := []string{c.Program, "--home", c.Home, "hook", c.Agent}
	if c.Gate {
		args = append(args, "--gate")
	}
	return args
}

// ParseArgs is the inverse of [Command.Args]. It knows our command by the shape of
// its arguments, so the program may have any name and place.
func ParseArgs(args []string) (Command, bool) {
	gate := len(args) == 6 && args[5] == "--gate"
	if len(args) != 5 && !gate || args[1] != "--home" || args[3] != "hook" {
		return Command{}, false
	}
	return Command{Program: args[0], Home: args[2], Agent: args[4], Gate: gate}, true
}

// A Shell is a way of quoting a command line.
type Shell int

const (
	// POSIX is sh and its kin.
	POSIX Shell = iota
	// GitBash is bash on Windows, which takes paths with forward slashes.
	GitBash
	// PowerShell is Windows PowerShell and pwsh.
	PowerShell
)

// Line returns the command as a line for the shell.
func (c Command) Line(shell Shell) string {
	if shell == GitBash {
		c.Program, c.Home = strings.ReplaceAll(c.Program, `\`, "/"), strings.ReplaceAll(c.Home, `\`, "/")
	}
	return shell.Line(c.Args())
}

// Line returns a line that runs a program with arguments.
func (s Shell) Line(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = s.Quote(arg)
	}
	if s == PowerShell { // which takes a quoted first word for a string
		return "& " + strings.Join(words, " ")
	}
	return strings.Join(words, " ")
}

// PowerShell ends a string at a typographic quote too.
const powerShellQuotes = "'‘’‚‛"

// Quote returns word in a form that the shell reads back as it is.
func (s Shell) Quote(word string) string {
	if word != "" && strings.Trim(word, alphanumerics+"_-./:") == "" {
		return word
	}
	if s != PowerShell {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	for _, quote := range strings.Split(powerShellQuotes, "") {
		word = strings.ReplaceAll(word, quote, quote+quote)
	}
	return "'" + word + "'"
}

// Args returns the program and arguments that run a line in the shell.
func (s Shell) Args(line string) []string {
	switch s {
	case PowerShell:
		return []string{"powershell", "-NoProfile", "-Command", line}
	case GitBash:
		return []string{"bash", "-c", line}
	default:
		return []string{"/bin/sh", "-c", line}
	}
}

// ParseLine is the inverse of [Command.Line], for any shell. A line that someone
// has added to or rewritten is theirs, and is not recognised.
func ParseLine(line string) (Command, bool) {
	shell := POSIX
	rest, called := strings.CutPrefix(line, "& ")
	if called {
		shell = PowerShell
	}
	c, ok := ParseArgs(shell.split(rest))
	return c, ok && c.Line(shell) == line
}

// split undoes Quote for each word of a line.
func (s Shell) split(line string) []string {
	var words []string
	var word []rune
	quoted, runes := false, []rune(line)
	for i := 0; i < len(runes); i++ {
		r, more := runes[i], i+1 < len(runes)
		doubled := s == PowerShell && quoted && more && runes[i+1] == r && strings.ContainsRune(powerShellQuotes, r)
		switch {
		case doubled, s != PowerShell && !quoted && more && r == '\\':
			i++
			word = append(word, runes[i])
		case r == '\'':
			quoted = !quoted
		case r == ' ' && !quoted:
			words, word = append(words, string(word)), nil
		default:
			word = append(word, r)
		}
	}
	return append(words, string(word))
}
