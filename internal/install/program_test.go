//go:build unix

package install_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestATemporaryProgramIsCopied(t *testing.T) {
	for _, name := range []string{
		"x/go-build123/b001/exe/purser", "cache/ab/" + strings.Repeat("ab", 32) + "-d/purser", "scratch/purser", "../system/tmp/purser",
	} {
		m := newMachine(t, t.TempDir(), map[string]string{name: "program"})
		m.env["TMPDIR"] = m.path("scratch")
		want := filepath.Join(m.Home, "bin", "purser")
		for _, m.DryRun = range []bool{true, false} {
			path, copied, err := m.Program(m.path(name))
			if path != want || !copied || err != nil {
				t.Fatalf("%s: got %s, %v, %v", name, path, copied, err)
			}
			if info, err := os.Stat(want); m.DryRun != (err != nil) || err == nil && (info.Mode() != 0o700 || info.Size() != 7) {
				t.Fatalf("%s, dry run %v: the copy is %v, %v", name, m.DryRun, info, err)
			}
		}
	}
}

func TestALastingProgramIsNamedByItsLinkOnPath(t *testing.T) {
	m := newMachine(t, t.TempDir(), map[string]string{"Cellar/1.0/purser": "ours", "old/purser": "another"})
	real := m.path("Cellar/1.0/purser")
	if path, copied, err := m.Program(real); path != real || copied || err != nil {
		t.Errorf("got %s, %v, %v", path, copied, err)
	}
	must(t, os.Mkdir(m.path("bin"), 0o700), os.Symlink(real, m.path("bin/purser")))
	m.env["PATH"] = m.path("old") + ":" + m.path("bin")
	if path, copied, err := m.Program(real); path != m.path("bin/purser") || copied || err != nil {
		t.Errorf("got %s, %v, %v", path, copied, err)
	}
}
