// Package test holds the tests that drive the built binary from outside.
package test

import (
	"os/exec"
	"testing"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/testenv"
)

func TestOtherPeoplesTranscripts(t *testing.T) {
	for _, adapter := range all.Adapters() {
		agent := adapter.Info().Name
		t.Run(agent, func(t *testing.T) { runCheck(t, "transcripts", agent) })
	}
}

func TestLabelledCommands(t *testing.T) {
	runCheck(t, "gate")
}

func TestActionVectors(t *testing.T) {
	runCheck(t, "action-vectors")
}

// runCheck runs a script that scores the binary on third-party data. The script
// gives every command a throwaway home.
func runCheck(t *testing.T, name string, args ...string) {
	t.Helper()
	t.Parallel()
	script := testenv.Shared(t, "checks", name)
	cmd := exec.CommandContext(t.Context(), testenv.Python(t), append([]string{script, testenv.Binary(t)}, args...)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin", "PYTHONUTF8=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	t.Logf("%s", out)
}
