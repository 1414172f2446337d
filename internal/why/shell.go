package why

import (
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/shell"
)

// scriptsOf returns the shell scripts in a call's arguments, and the folder that it names.
// A list under "commands" holds whole commands, and any other is one command's words.
func scriptsOf(arguments any) (scripts []string, dir string) {
	object, _ := arguments.(map[string]any)
	dir, _ = member(object, "workdir", "cwd", "dirpath", "directory", "workingdirectory").(string)
	switch command := member(object, "command", "cmd", "commandline").(type) {
	case string:
		scripts = append(scripts, command)
	case []any:
		var words []string
		for _, word := range command {
			text, _ := word.(string)
			words = append(words, text)
		}
		scripts = append(scripts, shell.Join(words))
	}
	commands := unwrap(member(object, "commands"))
	list, isList := commands.([]any)
	if !isList {
		list = []any{commands}
	}
	for _, item := range list {
		if text, ok := item.(string); ok {
			scripts = append(scripts, text)
		} else if item != nil {
			inner, _ := scriptsOf(item)
			scripts = append(scripts, inner...)
		}
	}
	return scripts, dir
}

// An effect is one thing that a call did to a file.
type effect struct {
	verb, path string
	script     string // the shell script that did it, if any
	text       string // what that wrote, as far as is known
}

// A follower notes the files that a script writes, as far as its words tell. Nothing is run.
type follower struct {
	script, home string
	effects      []effect
}

func follow(script, dir, home string) []effect {
	f, dialect := &follower{script: script, home: home}, shell.POSIX
	if hasDrive(dir) {
		dialect = shell.Windows
	}
	shell.Walk(script, dir, dialect, f)
	return f.effects
}

func (f *follower) Resolve(dir, name string) string { return resolve(dir, name) }

func (f *follower) Getenv(name string) (string, bool) { return f.home, name == "HOME" && f.home != "" }

func (f *follower) Unreadable(error) {}

func (f *follower) Run(c *shell.Command) string {
	if c.Host != nil {
		return ""
	}
	note := func(verb string, names ...string) {
		for _, name := range names {
			f.effects = append(f.effects, effect{verb, c.Path(name), f.script, c.Stdin})
		}
	}
	program, args := shell.Program(c.Args[0]), c.Args[1:]
	if program == "git" && len(args) > 0 {
		program, args = "git "+args[0], args[1:]
	}
	operands := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	has := func(options string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return shell.In(arg, options) })
	}
	after := func(options string) []string {
		if i := slices.IndexFunc(args, func(arg string) bool { return shell.In(strings.ToLower(arg), options) }); i >= 0 {
			return args[i+1 : min(i+2, len(args))]
		}
		return nil
	}
	switch program {
	case ">":
		note("wrote", args...)
	case ">>":
		note("edited", args...)
	case "cat":
		if len(operands) == 0 {
			return c.Stdin
		}
	case "tee", "sponge", "touch":
		note("wrote", operands...)
		return c.Stdin
	case "set-content", "add-content", "out-file", "new-item":
		if named := after("-path -literalpath -filepath"); named != nil {
			operands = named
		}
		note("wrote", operands[:min(1, len(operands))]...)
	case "sed", "gsed", "perl", "ruby":
		if slices.ContainsFunc(args, inPlace) {
			note("edited", operands...)
		}
	case "cp", "mv", "install", "ln", "git mv", "copy-item", "move-item":
		if len(operands) < 2 {
			break
		}
		sources, to := operands[:len(operands)-1], operands[len(operands)-1]
		note("wrote", to)
		for _, source := range sources { // if it is a folder
			note("wrote", to+"/"+path.Base(resolve("", source)))
		}
		if shell.In(strings.TrimPrefix(program, "git "), "mv move-item") {
			note("deleted", sources...)
		}
	case "rm", "unlink", "git rm", "remove-item":
		if !has("--cached") {
			note("deleted", operands...)
		}
	case "git checkout", "git restore", "patch", "truncate", "black", "rustfmt":
		if !has("--staged --check --dry-run") {
			note("edited", operands...)
		}
	case "curl", "wget", "sort":
		note("wrote", after("-o --output --output-document")...)
	case "dd":
		for _, arg := range args {
			if name, ok := strings.CutPrefix(arg, "of="); ok {
				note("wrote", name)
			}
		}
	case "gofmt", "goimports", "gofumpt", "shfmt", "clang-format", "prettier", "eslint", "biome", "ruff":
		if has("-w -i --write --fix") || program == "ruff" && has("format") && !has("--check --diff") {
			note("edited", operands...)
		}
	}
	return ""
}

// inPlace reports whether an argument is -i, alone or among one-letter options.
func inPlace(arg string) bool {
	before, _, found := strings.Cut(arg, "i")
	return strings.HasPrefix(arg, "--in-place") || found && strings.HasPrefix(before, "-") && strings.Trim(before[1:], "0Ealnprsuwz") == ""
}
