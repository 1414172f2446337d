package install

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent/settings"
)

// Program returns a path under which the executable will still be found next
// month. One in a temporary folder, as `go run` makes it, is copied into the home.
func (in Installer) Program(executable string) (path string, copied bool, err error) {
	self, err := os.Stat(executable)
	if err != nil {
		return "", false, err
	}
	if !in.temporary(settings.RealPath(executable)) {
		// A package manager's link on PATH outlives the versioned folder behind it.
		for _, folder := range filepath.SplitList(in.Machine.Getenv("PATH")) {
			link := filepath.Join(folder, filepath.Base(executable))
			if info, err := os.Stat(link); err == nil && os.SameFile(info, self) && filepath.IsAbs(link) && !in.temporary(link) {
				return link, false, nil
			}
		}
		path, err = filepath.Abs(executable)
		return path, false, err
	}
	path = filepath.Join(in.Home, "bin", "purser")
	if in.Machine.OS == "windows" {
		path += ".exe"
	}
	if samePath(path, executable) { // the home itself is temporary
		return path, false, nil
	}
	if in.DryRun {
		return path, true, nil
	}
	content, err := os.ReadFile(executable)
	if err != nil {
		return "", false, err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return path, true, nil
	}
	if err := settings.Write(path, content, true); err != nil {
		return "", false, fmt.Errorf("copying purser out of its temporary folder: %w", err)
	}
	return path, true, nil
}

// temporary reports whether something may clear the path away.
func (in Installer) temporary(path string) bool {
	// `go run` links into go-build123/b001/exe, and since Go 1.24 runs from its cache.
	if regexp.MustCompile(`/go-build\d*/|/[0-9a-f]{64}-d/`).MatchString(filepath.ToSlash(path)) {
		return true
	}
	folders := []string{in.Machine.Getenv("TMPDIR"), in.Machine.Getenv("TEMP"), in.Machine.Getenv("XDG_RUNTIME_DIR")}
	if in.Machine.OS != "windows" {
		folders = append(folders, settings.System(in.Machine, "/tmp"))
	}
	return slices.ContainsFunc(folders, func(folder string) bool {
		return filepath.IsAbs(folder) && (inside(path, folder) || inside(path, settings.RealPath(folder)))
	})
}

func inside(path, folder string) bool {
	return strings.HasPrefix(path, filepath.Clean(folder)+string(filepath.Separator))
}
