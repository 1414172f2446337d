//go:build unix

package install_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent/claude"
	"github.com/purser-project/purser/internal/install"
)

func TestDoctor(t *testing.T) {
	const answers = `echo "$PURSER_PROBE"`
	type doctor = install.Doctor
	for name, c := range map[string]struct {
		script string
		spoil  func(*machine, *doctor)
		want   string
		runs   bool
	}{
		"healthy":         {script: answers, runs: true},
		"fails":           {script: "echo no such library >&2; exit 3", want: "fails with exit status 3: no such library"},
		"another program": {script: "true", want: "does not answer as purser does"},
		"a noisy shell":   {script: "echo Welcome; " + answers, want: `prints "Welcome" besides its answer`},
		"moved": {script: answers, want: "my tools/purser is gone; run `purser install claude-code`", spoil: func(m *machine, _ *doctor) {
			must(t, os.Remove(m.path("my tools/purser")))
		}},
		"not executable": {script: answers, want: "exit status 126", spoil: func(m *machine, _ *doctor) {
			must(t, os.Chmod(m.path("my tools/purser"), 0o600))
		}},
		"the home is a file": {script: answers, runs: true, want: "cannot write to its home", spoil: func(m *machine, _ *doctor) {
			must(t, os.Rename(m.Home, filepath.Join(m.root, "moved")), os.WriteFile(m.Home, nil, 0o600))
		}},
		"a broken policy": {script: answers, runs: true, want: "cannot read its policy: line 3", spoil: func(_ *machine, d *doctor) {
			d.FailClosed = func(string) (bool, error) { return false, errors.New("line 3") }
		}},
		"closed since": {script: answers, runs: true, want: "fail_mode has changed", spoil: func(_ *machine, d *doctor) {
			d.FailClosed = func(string) (bool, error) { return true, nil }
		}},
		"broken settings": {script: answers, want: "settings.json:1: ", spoil: func(m *machine, _ *doctor) {
			m.write(".claude/settings.json", "oops")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, t.TempDir(), map[string]string{"my tools/purser": "#!/bin/sh\n" + c.script + "\n"})
			r := request(true, false)
			r.Program = m.path("my tools/purser")
			must(t, os.Chmod(r.Program, 0o700))
			m.did(m.Install(claude.Adapter{}, r))
			d := doctor{Installer: m.Installer, FailClosed: func(string) (bool, error) { return false, nil }}
			if c.spoil != nil {
				c.spoil(m, &d)
			}
			found := d.Examine(t.Context(), claude.Adapter{})
			problems := strings.Join(found.Problems, "\n")
			if found.Runs != c.runs || len(found.Problems) != min(len(c.want), 1) || !strings.Contains(problems, c.want) {
				t.Errorf("runs: %v; problems: %s\nwant %v and %s", found.Runs, problems, c.runs, c.want)
			}
		})
	}
}

func TestDoctorNoticesAnotherHome(t *testing.T) {
	m := newMachine(t, t.TempDir(), nil)
	m.did(m.Install(claude.Adapter{}, request(false, false)))
	m.Home += "2"
	found := install.Doctor{Installer: m.Installer}.Examine(t.Context(), claude.Adapter{})
	if len(found.Notes) != 1 || !strings.Contains(found.Notes[0], "but this command reads "+m.Home) {
		t.Errorf("notes: %q", found.Notes)
	}
}
