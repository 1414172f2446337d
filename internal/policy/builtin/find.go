package builtin

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/place"
	"github.com/purser-project/purser/internal/policy/shell"
)

// findFiles judges find. What it finds is written as the glob root/**/name.
func (c *command) findFiles() string {
	args := c.args
	for len(args) > 0 && in(args[0], "-H -L -P -E -x -s --") {
		args = args[1:]
	}
	end := slices.IndexFunc(args, func(arg string) bool { return isOption(arg) || in(arg, "( !") })
	if end < 0 {
		end = len(args)
	}
	s := readSearch(args[end:])
	s.follows = anyIn(c.args, "-L -follow")
	roots := args[:end]
	if len(roots) == 0 {
		roots = []string{"."}
	}
	var out strings.Builder
	for _, root := range roots {
		for _, found := range s.matches(root) {
			if s.deletes && s.follows {
				c.findOn(deleteUnknown, "wherever links under "+root+" lead", root)
			}
			if s.deletes && s.aged && c.isToolState(root) {
				c.findOn(touchOutside, c.Path(root), root)
			} else if s.deletes {
				c.touch(Deletes, found, true)
			}
			for _, action := range s.actions {
				out.WriteString(c.ExecWith(action, "{}", found))
			}
			if !c.Spend(len(found)) {
				return ""
			}
			if len(s.actions) == 0 {
				out.WriteString(found + "\n")
			}
		}
	}
	c.touchAll(Writes, s.outputs, false)
	return out.String()
}

// search is what a find expression selects and does.
type search struct {
	names, outputs []string
	actions        [][]string

	narrowed, aged, deletes, follows bool
}

func readSearch(args []string) (s search) {
	for i := 0; i < len(args); i++ {
		switch arg, rest := args[i], args[i+1:]; {
		case arg == "-delete":
			s.deletes = true
		case in(arg, "-exec -execdir -ok -okdir"):
			end := slices.IndexFunc(rest, func(word string) bool { return word == ";" || word == "+" })
			if end < 0 {
				end = len(rest)
			}
			s.actions, i = append(s.actions, rest[:end]), i+end
		case arg == "-empty":
			s.narrowed = true
		case len(rest) == 0:
		case in(arg, "-name -iname -path -ipath"):
			if negated := i > 0 && in(args[i-1], "! -not") || first(rest[1:]) == "-prune"; !negated {
				s.names = append(s.names, path.Base(rest[0]))
			}
			s.narrowed, i = true, i+1
		case in(arg, "-printf -type -xtype -maxdepth -mindepth"):
			i++
		case in(arg, "-fprint -fprintf -fprint0 -fls"):
			s.outputs, i = append(s.outputs, rest[0]), i+1
		case in(arg, "-mtime -mmin -atime -amin -ctime -cmin"):
			s.aged, s.narrowed, i = strings.HasPrefix(rest[0], "+"), true, i+1
		case in(arg, "-regex -iregex -size -user -group -uid -gid -perm -inum -links -samefile -lname -ilname -wholename -anewer -cnewer -used -fstype"),
			strings.HasPrefix(arg, "-newer"):
			s.narrowed, i = true, i+1
		}
	}
	return s
}

func (s search) matches(root string) []string {
	names := s.names
	if len(names) == 0 && s.narrowed {
		names = []string{shell.Derived()}
	} else if len(names) == 0 {
		return []string{root + "/*"}
	}
	found := make([]string, len(names))
	for i, name := range names {
		found[i] = root + "/**/" + name
	}
	return found
}

// isToolState reports whether a folder holds some tool's logs or sessions under the home.
func (c *command) isToolState(name string) bool {
	full := c.Path(name)
	return c.host == nil && strings.HasPrefix(full, c.zones.Home+"/.") && in(path.Base(full), "sessions logs log cache tmp") &&
		!c.zones.IsGate(full, true) && !c.zones.IsSecret(full)
}

func (c *command) fd() string {
	end := slices.IndexFunc(c.args, func(arg string) bool { return in(arg, "-x -X --exec --exec-batch") })
	if end < 0 {
		end = len(c.args)
	}
	own := c.sub(c.args[:end])
	words := own.operands("-e -t -d -E --extension --type --max-depth --exclude")
	name := cmp.Or(strings.Trim(first(words), "."), "*")
	if ext := own.value("-e --extension"); ext != "" {
		name = "*." + ext
	}
	found := cmp.Or(first(tail(words)), ".") + "/**/" + name
	action := tail(c.args[end:])
	if len(action) == 0 {
		return found + "\n"
	}
	if !strings.Contains(strings.Join(action, " "), "{}") {
		action = append(slices.Clone(action), "{}")
	}
	return c.ExecWith(action, "{}", found)
}

// names works out what the programs that print names would print.
func (c *command) names() string {
	words := c.operands("-p --tmpdir --suffix -filter")
	word := first(words)
	switch c.name {
	case "mktemp":
		if dir := c.value("-p"); dir != "" {
			return dir + "/tmp.XXXXXX\n"
		} else if word != "" && !c.has("-t --tmpdir") {
			return word + "\n"
		}
		return "/tmp/tmp.XXXXXX\n"
	case "whoami":
		return path.Base(c.zones.Home) + "\n"
	case "which":
		return "/usr/bin/" + word + "\n"
	case "pgrep", "pidof":
		return shell.Unknown + "pid:" + strings.Join(strings.Fields(word), "_") + "\n"
	case "ls", "dir", "get-childitem", "gci":
		if place.IsGlob(word) {
			return strings.Join(words, "\n") + "\n"
		}
		if pattern := c.value("-filter"); pattern != "" {
			return cmp.Or(word, ".") + "/**/" + pattern + "\n"
		}
		return cmp.Or(word, ".") + "/*\n"
	}
	switch {
	case !shell.Known(word) || word == "":
		return c.derived()
	case c.name == "dirname":
		return path.Dir(word) + "\n"
	case c.name == "basename":
		return path.Base(word) + "\n"
	}
	return c.Path(word) + "\n"
}
