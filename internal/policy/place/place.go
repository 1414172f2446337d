// Package place tells, from its name alone, what a path is to the person whose
// machine it is on. It never looks at the disk.
package place

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/purser-project/purser/internal/policy/shell"
)

// Place is where a call is made. Paths are absolute, in Unix or Windows form.
type Place struct {
	Dir     string // the working folder
	Project string // the repository, or "" for Dir; ignored if it is a home or the root
	Home    string

	// Gate lists the files and folders that are the gate itself: purser's
	// home and binary, and agents' hook settings.
	Gate []string
	// GateNames lists slash-separated path endings that hold hook settings in
	// any folder.
	GateNames []string
	// Scratch lists further ordinary places to write. A segment may be "*".
	// It wins over a Gate entry that contains it.
	Scratch []string
	// Worktrees lists more folders of the project.
	Worktrees []string
}

// Map is a Place with its paths in one form: slashes, clean, and for Windows
// lower case with the drive as the first segment.
type Map struct {
	Dir, Project, Home string
	Windows            bool

	gateNames, projects []string
	// These lists are long, and many calls name no path.
	gate, scratch func() []string
}

// NewMap prepares a Place for questions.
func NewMap(p Place) *Map {
	m := &Map{Windows: hasDrive(p.Home) || hasDrive(p.Dir), Home: "/home/~", gateNames: p.GateNames}
	if p.Home != "" {
		m.Home = m.Resolve("/", p.Home)
	}
	m.Dir = m.Resolve("/", cmp.Or(p.Dir, p.Project, m.Home))
	resolve := func(names []string) []string {
		paths := make([]string, 0, len(names)+1)
		for _, name := range names {
			if name != "" {
				paths = append(paths, m.Resolve("/", name))
			}
		}
		return paths
	}
	tooWide := func(dir string) bool { return Within(m.Home, dir) }
	m.gate = sync.OnceValue(func() []string { return append(resolve(p.Gate), m.Home+"/.purser") })
	m.scratch = sync.OnceValue(func() []string { return slices.DeleteFunc(resolve(p.Scratch), tooWide) })
	if project := m.Resolve("/", cmp.Or(p.Project, m.Dir)); !tooWide(project) {
		m.Project = project
	}
	m.projects = slices.DeleteFunc(resolve(append([]string{m.Project}, p.Worktrees...)), tooWide)
	return m
}

func hasDrive(name string) bool {
	return len(name) >= 2 && name[1] == ':' && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z' &&
		(len(name) == 2 || name[2] == '/' || name[2] == '\\')
}

// Resolve returns the clean absolute path of name, as seen from dir.
func (m *Map) Resolve(dir, name string) string {
	if strings.HasPrefix(name, shell.Unknown) {
		return "/" + name // it may well be absolute
	}
	if m.Windows || hasDrive(name) || strings.HasPrefix(name, `.\`) || strings.HasPrefix(name, `..\`) ||
		strings.HasPrefix(name, m.Home+`\`) {
		name = strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "//?/")
	}
	if m.Windows || hasDrive(name) {
		name = strings.ToLower(name)
		if hasDrive(name) {
			name = "/" + name[:1] + name[2:]
		}
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = m.Home + name[1:]
	}
	if !strings.HasPrefix(name, "/") {
		name = dir + "/" + name
	}
	name = path.Clean(name)
	// On macOS these three are links into /private.
	if Within(name, "/private/tmp") || Within(name, "/private/var") || Within(name, "/private/etc") {
		return name[len("/private"):]
	}
	return name
}

// Within reports whether name is dir or lies under it.
func Within(name, dir string) bool {
	return dir == "/" || dir != "" && strings.HasPrefix(name, dir) && (len(name) == len(dir) || name[len(dir)] == '/')
}

// Climbs reports whether name has a ".." segment.
func Climbs(name string) bool {
	return strings.Contains("/"+strings.ReplaceAll(name, `\`, "/")+"/", "/../")
}

// InProject reports whether a resolved path is one of the project's folders or under one.
func (m *Map) InProject(name string) bool {
	return slices.ContainsFunc(m.projects, func(dir string) bool { return Within(name, dir) })
}
