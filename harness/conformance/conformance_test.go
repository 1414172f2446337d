package conformance

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/runner/builtin"
	"github.com/purser-project/purser/internal/testenv"
)

type limited struct{ harness.Harness }

func (limited) Unsupported() map[string]string { return map[string]string{"streaming": "it has none"} }

// TestSubject is what a user would write. TestRun runs it, and reads how it went.
func TestSubject(t *testing.T) {
	all := builtin.All(os.Getenv)
	i := slices.IndexFunc(all, func(h harness.Harness) bool { return h.Info().Name == os.Getenv("SUBJECT") })
	if i < 0 {
		return
	}
	t.Run("a (subtest)", func(t *testing.T) {
		Run(t, limited{all[i]}, Options{Provider: "anthropic", Only: []string{"resume", "streaming"}})
	})
}

func TestRun(t *testing.T) {
	const test = "TestSubject/a_(subtest)/"
	for subject, want := range map[string][]string{
		"anthropic": {"--- PASS: " + test + "resume", "--- SKIP: " + test + "streaming", "unsupported: it has none"},
		"echo":      {"--- FAIL: " + test + "resume", "expected 1 run of tool_a, got 0"},
	} {
		cmd := exec.Command(os.Args[0], "-test.run", "^TestSubject$", "-test.v")
		cmd.Env = []string{"SUBJECT=" + subject, "PURSER_BINARY=" + testenv.Binary(t), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir()}
		out, err := cmd.CombinedOutput()
		if (err != nil) != (subject == "echo") || slices.ContainsFunc(want, func(s string) bool { return !strings.Contains(string(out), s) }) {
			t.Errorf("%s: got %v, want %q in:\n%s", subject, err, want, out)
		}
	}
}
