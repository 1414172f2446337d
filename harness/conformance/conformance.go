// Package conformance runs purser's conformance suite on a harness, from a Go test.
//
//	func TestConformance(t *testing.T) {
//		conformance.Run(t, myHarness{}, conformance.Options{})
//	}
//
// It is the suite of `purser harness test`, and needs that program: the one in
// $PURSER_BINARY, or else on the PATH.
package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/purser-project/purser/harness"
)

// Options change how the suite runs. The zero value runs all of it.
type Options struct {
	// Provider is the API at the scripted model's BaseURL: "openai", the default, or "anthropic".
	Provider string
	// Entry becomes the agent's.
	Entry string
	// Only names the scenarios to run.
	Only []string
}

// servedVariable is set in the copy of the test binary that serves the harness.
const servedVariable = "HARNESS_CONFORMANCE_SERVES"

// Run reports each scenario as a subtest. One that the harness declares unsupported is skipped.
//
// The suite kills the harness, so that needs a process of its own: the test binary, started
// again to run just this test. There Run serves h, and exits. So a test can call Run once,
// and what it does before that happens again in each such process.
func Run(t *testing.T, h harness.Harness, o Options) {
	t.Helper()
	if os.Getenv(servedVariable) != "" {
		if err := harness.Serve(h); err != nil {
			t.Fatal(err)
		}
		os.Exit(0)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	var pattern []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		pattern = append(pattern, "^"+regexp.QuoteMeta(name)+"$")
	}
	cmd := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("PURSER_BINARY"), "purser"),
		"--json", "--home", t.TempDir(), "harness", "test", "--provider", o.Provider, "--entry", o.Entry, "--only", strings.Join(o.Only, ","),
		self, "--", "-test.run", strings.Join(pattern, "/"))
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), servedVariable+"=1"), &stderr
	text, err := cmd.Output()
	var report struct {
		Scenarios []struct{ Name, Status, Message, Trace string }
	}
	if json.Unmarshal(text, &report) != nil || len(report.Scenarios) == 0 {
		t.Fatalf("purser harness test did not run: %v\n%s", err, &stderr)
	}
	for _, s := range report.Scenarios {
		t.Run(s.Name, func(t *testing.T) {
			t.Helper()
			switch s.Status {
			case "passed":
			case "unsupported":
				t.Skip("unsupported: " + s.Message)
			default:
				t.Error(strings.TrimSpace(fmt.Sprintf("%s\n%s", s.Message, s.Trace)))
			}
		})
	}
}
