package testenv_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

func TestRigRunsRealAgentsInIsolation(t *testing.T) {
	t.Setenv("PURSER_OUTER", "leaked")
	for _, agent := range []string{"claude-code", "codex"} {
		t.Run(agent, func(t *testing.T) {
			m := testenv.Rig(t, agent)
			m.Bin, m.Env = t.TempDir(), []string{"PURSER_INNER=given"}
			probe := "#!/bin/sh\necho \"saw $HOME ${PURSER_OUTER:-nothing} $PURSER_INNER\" | tee seen.txt\n"
			if err := os.WriteFile(filepath.Join(m.Bin, "probe"), []byte(probe), 0o755); err != nil {
				t.Fatal(err)
			}

			result := m.Play(testenv.OneTurn("Look around.", testenv.Shell("a", m.Bin+"/probe")))

			want := "saw " + m.Home + " nothing given"
			if seen, err := os.ReadFile(filepath.Join(m.Project, "seen.txt")); string(seen) != want+"\n" {
				t.Errorf("the command wrote %q (%v), want %q", seen, err, want)
			}
			if !result.ModelSaw(want) {
				t.Errorf("none of %d requests holds the command's output", len(result.Requests))
			}
			if !strings.Contains(result.Stdout, "Done.") {
				t.Errorf("the agent printed %q, without the last reply", result.Stdout)
			}
		})
	}
}
