package jsonl

import (
	"path"
	"strings"
)

// Abs returns the absolute form of a path that a transcript names, relative to
// dir. The transcript may come from another system, so the rules are those of the
// path and not of this machine. A path that it cannot place comes back as it is.
func Abs(dir, name string) string {
	switch {
	case name == "" || name == "~" || strings.HasPrefix(name, "~/"):
		return name
	case windows(name):
		return cleanWindows(name)
	case name[0] == '/':
		return path.Clean(name)
	case windows(dir):
		return cleanWindows(dir + `\` + name)
	case IsAbs(dir):
		return path.Join(dir, name)
	}
	return name
}

// IsAbs reports whether a path is absolute on Unix or on Windows.
func IsAbs(name string) bool { return strings.HasPrefix(name, "/") || windows(name) }

func windows(name string) bool {
	return strings.HasPrefix(name, `\\`) || len(name) > 2 && name[1] == ':' && (name[2] == '\\' || name[2] == '/')
}

// cleanWindows keeps the first two bytes, which are a drive or begin a share.
func cleanWindows(name string) string {
	return name[:2] + strings.ReplaceAll(path.Clean(strings.ReplaceAll(name[2:], `\`, "/")), "/", `\`)
}
