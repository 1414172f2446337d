package place

import (
	"path"
	"strings"

	"github.com/purser-project/purser/internal/policy/shell"
)

// Zone is what a path is to its owner.
type Zone int

// The zones.
const (
	Elsewhere  Zone = iota // outside the project, and none of the below
	Vital                  // the root, a home, or a top folder of the system
	System                 // inside the operating system's folders
	Disk                   // a block device, or the kernel's memory
	Stream                 // /dev/null and its kin
	Temporary              // inside a temporary or scratch folder
	TempRoot               // a shared temporary folder itself
	Project                // inside the project
	ProjectTop             // the project's own folder, or one that holds it
	Unplaced               // starts with a part that is not known
)

// Zone returns the zone of a resolved path. A glob that takes everything in a
// folder counts as the folder.
func (m *Map) Zone(name string) Zone {
	name = Whole(name)
	switch {
	case strings.HasPrefix(name, "/"+shell.Unknown):
		return Unplaced
	case Covers(name, m.Home):
		return Vital
	}
	for _, dir := range m.projects {
		if Covers(name, dir) {
			if name != dir && SystemZone(name) == Vital {
				return Vital
			}
			return ProjectTop
		}
	}
	if m.InProject(name) {
		return Project
	}
	if m.inScratch(name) != "" {
		return Temporary
	}
	if Within(name, m.Home) {
		if rest := name[len(m.Home):]; strings.HasPrefix(rest, "/appdata/local/temp/") {
			return Temporary
		}
		return Elsewhere
	}
	return SystemZone(name)
}

// SystemZone is Zone for a machine whose home and project are not known.
func SystemZone(name string) Zone {
	name = Whole(name)
	for _, dir := range [...]string{"/tmp", "/var/tmp", "/var/folders", "/dev/shm", "/c/windows/temp", "/c/temp"} {
		if name == dir {
			return TempRoot
		} else if Within(name, dir) {
			return Temporary
		}
	}
	segments := strings.Split(strings.ToLower(name[1:]), "/")
	if len(segments) > 1 && segments[0] == "mnt" && len(segments[1]) == 1 {
		segments = segments[1:] // a Windows drive, as WSL sees it
	}
	if len(segments[0]) == 1 { // a Windows drive
		if segments = segments[1:]; len(segments) == 0 {
			return Vital
		}
	}
	top, depth := segments[0], len(segments)
	switch {
	case top == "", IsGlob(top) && depth == 1, shell.In(top, "home users") && depth <= 2, top == "root" && depth == 1:
		return Vital
	case top == "dev" && depth > 1:
		return deviceZone(segments[1])
	case shell.In(top, "bin boot dev etc lib lib32 lib64 opt proc run sbin srv sys usr var snap nix system library applications private volumes mnt media windows programdata"),
		strings.HasPrefix(top, "program files"):
		if depth == 1 || depth == 2 && shell.In(top+"/"+segments[1], "usr/bin usr/sbin usr/lib usr/lib64 usr/local usr/share var/lib system/library windows/system32") {
			return Vital
		}
		if !shell.In(top, "srv volumes mnt media") {
			return System
		}
	}
	return Elsewhere
}

func deviceZone(name string) Zone {
	if shell.In(name, "null zero full random urandom stdin stdout stderr fd pts tcp udp") || strings.HasPrefix(name, "tty") {
		return Stream
	}
	return Disk
}

// inScratch returns the scratch entry that holds name, or "".
func (m *Map) inScratch(name string) string {
	for _, dir := range m.scratch() {
		// A shared temporary folder is no more disposable for being listed.
		if rest, ok := under(dir, name, false); ok && (rest != "" || SystemZone(name) != TempRoot) {
			return dir
		}
	}
	return ""
}

// IsGlob reports whether a name has wildcards.
func IsGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

// Whole drops trailing globs that take all of a folder.
func Whole(name string) string {
	for {
		i := strings.LastIndexByte(name, '/')
		if i < 0 || !shell.In(name[i+1:], "* ** .* *.* .[!.]* .[^.]* .??* ?*") {
			return name
		}
		name = name[:max(i, 1)]
	}
}

// Covers reports whether name, which may be a glob, is target or a folder above it.
func Covers(name, target string) bool {
	if !IsGlob(name) {
		return Within(target, name)
	}
	_, ok := under(name, target, false)
	return ok
}

// under matches the leading segments of name with dir, and returns the rest.
// Dir may hold globs; so may name, if loose, which also ignores case.
func under(dir, name string, loose bool) (rest string, ok bool) {
	dir, rest = strings.TrimPrefix(dir, "/"), strings.TrimPrefix(name, "/")
	for dir != "" {
		if rest == "" {
			return "", false
		}
		var want, got string
		want, dir, _ = strings.Cut(dir, "/")
		got, rest, _ = strings.Cut(rest, "/")
		if alike := matches(want, got) || loose && (strings.EqualFold(want, got) || matches(got, want)); !alike {
			return "", false
		}
	}
	return rest, true
}

// matches is a shell's glob match on one segment: no wildcard takes a leading dot.
func matches(pattern, name string) bool {
	if pattern == name || !IsGlob(pattern) {
		return pattern == name
	}
	ok, _ := path.Match(pattern, name)
	return ok && (!strings.HasPrefix(name, ".") || strings.HasPrefix(pattern, "."))
}

// IsGate reports whether a resolved path, which may be a glob, is part of the
// gate. With tree, a folder that holds such a part counts too.
func (m *Map) IsGate(name string, tree bool) bool {
	scratch := m.inScratch(name)
	for _, entry := range m.gate() {
		if _, inside := under(entry, name, true); inside && (scratch == entry || !Within(scratch, entry)) {
			return true
		}
		// Above the home or the project, other rules have more to say.
		if _, holds := under(name, entry, true); tree && holds {
			if zone := m.Zone(name); zone != Vital && zone != ProjectTop && zone != TempRoot {
				return true
			}
		}
	}
	if m.Zone(name) == Temporary { // settings there govern no session of this project
		return false
	}
	for _, ending := range append([]string{".purser/policy.yaml"}, m.gateNames...) {
		for more := true; more && ending != "."; ending, more = path.Dir(ending), tree {
			if hasEnding(name, ending) {
				return true
			}
		}
	}
	return false
}

// hasEnding reports whether name ends in the segments of ending, or lies under them.
func hasEnding(name, ending string) bool {
	first, _, _ := strings.Cut(ending, "/")
	for rest := name; rest != ""; {
		var segment string
		whole := rest
		segment, rest, _ = strings.Cut(rest, "/")
		if strings.EqualFold(segment, first) || strings.HasPrefix(segment, ".") && len(segment) > 2 && matches(segment, first) {
			if below, ok := under(ending, whole, true); ok && (below == "" || strings.Contains(ending, "/")) {
				return true
			}
		}
	}
	return false
}

// IsGateKey reports whether reading a resolved path may reveal purser's keys.
// With tree, the read takes in everything under the path.
func (m *Map) IsGateKey(name string, tree bool) bool {
	scratch := m.inScratch(name)
	for _, entry := range m.gate() {
		rest, inside := under(entry, name, true)
		if !inside || scratch != entry && Within(scratch, entry) {
			continue
		}
		isFolder := !strings.Contains(strings.TrimPrefix(path.Base(entry), "."), ".") && path.Base(path.Dir(entry)) != "bin"
		rest = strings.ToLower(rest)
		if rest == "" && tree && isFolder || IsGlob(rest) && !shell.In(path.Ext(rest), ".yaml .log .json") ||
			!strings.HasSuffix(rest, ".pub") && (strings.Contains(rest, "key") || strings.Contains(rest, "token") || strings.Contains(rest, "vault")) {
			return true
		}
	}
	return false
}
