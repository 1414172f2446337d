package builtin

import (
	"slices"
	"strings"
)

// The options of git that bear on what is lost.
const (
	gitSwitches = "--hard --force --force-with-lease --delete --discard-changes --mirror --merge --worktree --staged --prune " +
		"--dry-run --cached --patch --ours --theirs"
	gitValued = "--source --conflict --unified --inter-hunk-context --pathspec-from-file --exclude --orphan --message --push-option --repo"
)

// gitLetters returns a subcommand's short options that take a value.
func gitLetters(verb string) string {
	switch verb {
	case "checkout":
		return "bBU"
	case "switch":
		return "cC"
	case "restore":
		return "sU"
	case "clean":
		return "e"
	case "push":
		return "o"
	case "tag", "stash", "commit":
		return "mF"
	}
	return ""
}

// plainGitOptions rewrites a subcommand's arguments as git reads them: with
// abbreviations spelled out, clusters taken apart, each value joined to its
// option by "=", and an option dropped if a later --no- form takes it back.
func plainGitOptions(verb string, args []string) []string {
	var plain []string
	for ; len(args) > 0; args = args[1:] {
		arg := args[0]
		switch {
		case arg == "--":
			return append(plain, args...)
		case strings.HasPrefix(arg, "--"):
			name, value, joined := strings.Cut(arg, "=")
			name = spellOut(name)
			if !joined && in(name, gitValued) && len(args) > 1 {
				args, value, joined = args[1:], args[1], true
			}
			if undone, ok := strings.CutPrefix(name, "--no-"); ok && !slices.Contains(plain[max(0, len(plain)-1):], name) && len(plain) < 256 {
				plain = slices.DeleteFunc(plain, func(earlier string) bool { return earlier == "--"+undone })
			}
			if joined {
				name += "=" + value
			}
			plain = append(plain, name)
		case isOption(arg) && len(arg) < 256:
			for i := 1; i < len(arg); i++ {
				if strings.IndexByte(gitLetters(verb), arg[i]) < 0 {
					plain = append(plain, longGitOption(verb, "-"+arg[i:i+1]))
					continue
				}
				value := arg[i+1:]
				if value == "" && len(args) > 1 {
					args, value = args[1:], args[1]
				}
				plain = append(plain, "-"+arg[i:i+1]+"="+value)
				break
			}
		default:
			plain = append(plain, arg)
		}
	}
	return plain
}

func spellOut(name string) string {
	for full := range strings.FieldsSeq(gitSwitches + " " + gitValued) {
		if len(name) > 2 && strings.HasPrefix(full, name) {
			return full
		}
	}
	return name
}

func longGitOption(verb, short string) string {
	switch {
	case short == "-f":
		return "--force"
	case short == "-h" && verb != "grep":
		return "--help"
	case short == "-n" && in(verb, "clean push rm prune add"):
		return "--dry-run"
	case short == "-p" && in(verb, "restore checkout"):
		return "--patch"
	case short == "-S" && verb == "restore":
		return "--staged"
	case short == "-W" && verb == "restore":
		return "--worktree"
	}
	return short
}
