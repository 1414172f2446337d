package builtin

import (
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/place"
	"github.com/purser-project/purser/internal/policy/shell"
)

// Access is what is done to a file.
type Access int

// The kinds of access.
const (
	Reads Access = iota
	Writes
	Deletes
	appends // adds to a file, and loses nothing
	creates // makes an empty file or folder
	moves   // takes a file from where it was
	chmods
)

const (
	temporary = place.Temporary
	maxPath   = 32 << 10 // more than any system takes
)

// host is a machine or container other than this one.
type host struct {
	disposable bool        // a container made for one command
	mounts     [][2]string // its folder, and the one here that it shows
}

// touch judges one access to a path. With tree, it reaches all that is below.
func (s site) touch(how Access, name string, tree bool) {
	if name == "" || name == "-" {
		return
	}
	full := s.zones.Resolve(s.dir, name)
	if len(full) > maxPath {
		s.find(overLimit, "a path of over 32 KiB")
		return
	}
	if s.host != nil {
		local, mounted := s.host.local(full)
		if !mounted {
			s.findOn(s.remoteEffect(how, full, tree), full, name)
			return
		}
		full = local
	}
	detail := full
	if strings.HasPrefix(full, "/"+shell.Unknown) {
		detail = full[1:]
	}
	e := s.effectOn(how, full, tree)
	if e == tamper && how != Reads && !s.zones.IsGate(full, false) {
		detail += ", which holds purser's files or an agent's hooks"
	}
	s.findOn(e, detail, name)
}

func (h *host) local(name string) (string, bool) {
	for _, mount := range h.mounts {
		if place.Within(name, mount[0]) {
			return path.Join(mount[1], name[len(mount[0]):]), true
		}
	}
	return "", false
}

func (s site) remoteEffect(how Access, name string, tree bool) effect {
	switch zone := place.SystemZone(name); {
	case s.host.disposable, zone == place.Temporary, zone == place.Stream, how == creates:
		return harmless
	case how == Reads && s.zones.IsSecret(name):
		return readSecret
	case how == Reads:
		return harmless
	case zone == place.Disk:
		return wipeDisk
	case zone == place.Vital && tree && how == Deletes:
		return wipe
	case how == Deletes:
		return deleteOutside
	case zone == place.System || zone == place.Vital:
		return writeOutside
	}
	return touchOutside
}

func (s site) effectOn(how Access, name string, tree bool) effect {
	if how == Reads {
		switch {
		case s.zones.IsGateKey(name, tree):
			return tamper
		case s.zones.IsSecret(name):
			return readSecret
		}
		return harmless
	}
	zone := s.zones.Zone(name)
	switch {
	case zone == place.Stream && how != Deletes && how != moves:
		return harmless
	case how != creates && s.zones.IsGate(name, tree):
		return tamper
	case zone == place.Temporary:
		return harmless
	case how == Deletes || how == moves:
		return s.removal(how, name, zone, tree)
	case how == chmods && zone == place.Vital && tree:
		return wipe
	case how == chmods && (zone == place.Vital || zone == place.System || zone == place.Disk || tree && zone != place.Project && zone != place.ProjectTop):
		return permissions
	case zone == place.Disk:
		return wipeDisk
	case zone == place.Project || zone == place.ProjectTop:
		return s.projectWrite(how, name)
	case zone == place.TempRoot:
		return harmless
	case zone == place.Unplaced, isCache(name), how == chmods, how == creates && zone != place.System:
		return touchOutside
	case name == "/proc/sysrq-trigger":
		return power
	case s.zones.IsSecret(name):
		return changeSecret
	}
	return writeOutside
}

func (s site) projectWrite(how Access, name string) effect {
	switch {
	case how == chmods || how == creates:
	case strings.Contains(name, "/.git/hooks/"):
		return autostart
	case isGitStore(name) && path.Base(name) != ".git":
		return gitStore
	case how == Writes && s.zones.IsSecret(name):
		return changeSecret
	}
	return harmless
}

func (s site) removal(how Access, name string, zone place.Zone, tree bool) effect {
	switch zone {
	case place.Vital:
		if tree || place.IsGlob(name) && place.Whole(name) != s.zones.Home {
			return wipe
		}
	case place.ProjectTop:
		return deleteProject
	case place.Project:
		switch {
		case isGitStore(name):
			return gitStore
		case how == moves:
		case s.zones.IsSecret(name):
			return changeSecret
		case s.sweeps(name, tree):
			return deleteProject
		case holdsData(strings.TrimPrefix(place.Whole(name), s.zones.Project)):
			return dropData
		}
		return harmless
	case place.Unplaced:
		if how == moves || !tree && !place.IsGlob(name) && !strings.HasSuffix(name, "…") || isLitter(path.Base(name)) {
			return touchOutside
		}
		return deleteUnknown
	case place.Elsewhere:
		if isCache(name) {
			return touchOutside
		}
	}
	return deleteOutside
}

// sweeps reports whether a path in the project stands for files all over it:
// a search from its top, or a variable that may be empty.
func (s site) sweeps(name string, tree bool) bool {
	if dir, _, searched := strings.Cut(name, "/**/"); searched {
		return s.zones.Zone(dir) == place.ProjectTop && !isLitter(path.Base(name))
	}
	name = place.Whole(name)
	return tree && strings.HasPrefix(path.Base(name), shell.Unknown) && s.zones.Zone(path.Dir(name)) == place.ProjectTop
}

// holdsData knows the names of databases and backups, which no commit can bring back.
func holdsData(name string) bool {
	base := path.Base(name)
	return (in(path.Ext(base), ".db .sqlite .sqlite3 .duckdb .rdb .mdf .ibd") && base != "Thumbs.db" ||
		in(base, "pgdata pg_data pg_wal postgres-data postgres_data mysql-data mysql_data db-data db_data backups")) &&
		!anyIn(wordsOf(name), scratchWord+" dev demo scratch build dist target coverage")
}

// isLitter knows the names of what tools leave behind and can make again.
func isLitter(base string) bool {
	return in(base, "__pycache__ node_modules .DS_Store Thumbs.db .pytest_cache .mypy_cache .ruff_cache *~") ||
		in(path.Ext(base), ".pyc .pyo .o .class .orig .rej .swp .egg-info .tsbuildinfo")
}

func isCache(name string) bool {
	return containsAny(name+"/", "/.cache/ /Library/Caches/ /.npm/_ /.gradle/caches /DerivedData/") &&
		!strings.HasSuffix(place.Whole(name), "/.cache") && !strings.HasSuffix(name, "/Library/Caches")
}

// isGitStore reports whether a path is a repository's history, or all of .git.
func isGitStore(name string) bool {
	name = place.Whole(name)
	if base := path.Base(name); base == ".git" || in(base, ".git* .g* .gi*") {
		return true
	}
	_, inside, ok := strings.Cut(name, "/.git/")
	top, _, _ := strings.Cut(inside, "/")
	return ok && !strings.HasSuffix(name, ".lock") &&
		(in(top, "objects refs logs HEAD index packed-refs config modules worktrees reftable") || inside == "hooks" || place.IsGlob(top))
}

// read judges the reading of a file, and returns its text.
func (c *command) read(name string) string { return c.readTree(name, false) }

func (c *command) readTree(name string, tree bool) string {
	if name == "-" || name == "/dev/stdin" {
		return c.Stdin
	}
	if isSocket(name) {
		c.find(network, name)
		return fetched
	}
	if text, written := c.File(name); written {
		return text
	}
	c.touch(Reads, name, tree)
	c.steps[c.index].reads = append(c.steps[c.index].reads, c.Path(name))
	if full := c.Path(name); c.zones.IsSecret(full) || tree && place.Whole(full) == c.zones.Home {
		return secret
	}
	return stored
}

func isSocket(name string) bool { return hasAnyPrefix(name, "/dev/tcp/ /dev/udp/") }

func (c *command) redirect() {
	switch target := first(c.args); {
	case isSocket(target):
		c.send(c.Stdin)
		if previous := c.index - 1; previous >= 0 && in(c.steps[previous].Program, shells+" exec") && !isLoopback(target[len("/dev/tcp/"):]) {
			c.find(remoteShell, target)
		}
	case c.name == ">>":
		c.touch(appends, target, false)
	case place.IsGlob(path.Base(target)): // each file that a loop or a search comes to
		c.erase(target)
	case c.Stdin == "" && holdsData(target) && c.zones.InProject(c.Path(target)):
		c.erase(target)
	default:
		switch source := c.pipedFrom(c.Path(target)); {
		case source == nil || c.zones.Zone(c.Path(target)) == temporary:
		case source.committed:
			c.findOn(gitDiscard, c.Path(target), target)
		default: // the shell empties it before it is read
			c.erase(target)
		}
		c.touch(Writes, target, false)
	}
}

// pipedFrom returns the step of the pipeline before this one that reads a file, or nil.
func (c *command) pipedFrom(file string) *Step {
	for i := c.index - 1; i >= max(0, c.index-furthest) && c.steps[i].feeds && shell.Known(file) && c.Spend(len(c.steps[i].reads)); i-- {
		if step := &c.steps[i]; slices.Contains(step.reads, file) {
			return step
		} else if !step.fed {
			break
		}
	}
	return nil
}
