package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

// TestExplorer runs web/test in a real browser, and reports each of those tests as its own.
func TestExplorer(t *testing.T) {
	if testing.Short() {
		t.Skip("the browser is left out by -short")
	}
	browser := testenv.FindChromium()
	if browser == "" {
		testenv.Missing(t, "Chromium", "install it, or name it in $PURSER_TEST_CHROMIUM")
	}
	testenv.Tool(t, "sqlite3")
	cmd := testenv.Node(t, filepath.Join("node_modules", "@playwright", "test", "cli.js"), "test", "--config", "web", "--reporter", "json")
	home := t.TempDir()
	booth := filepath.Join(home, "booth")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", booth, "./booth").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd.Stderr, cmd.Env = t.Output(), []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI"), "NO_COLOR=1", "PURSER_TEST_OUTPUT=" + filepath.Join(home, "output"),
		"PURSER_TEST_BINARY=" + testenv.Binary(t), "PURSER_TEST_CHROMIUM=" + browser, "PURSER_TEST_BOOTH=" + booth,
	}
	out, failure := cmd.Output()
	var report struct {
		Suites []struct {
			Specs []struct {
				Title string
				Tests []struct {
					Annotations []struct{ Description string }
					Results     []struct {
						Status string
						Errors []struct{ Message string }
					}
				}
			}
		}
	}
	if err := json.Unmarshal(out, &report); err != nil || len(report.Suites) == 0 {
		t.Fatalf("playwright: %v\n%s", failure, out)
	}
	for _, file := range report.Suites {
		for _, spec := range file.Specs {
			t.Run(spec.Title, func(t *testing.T) {
				switch test := spec.Tests[0]; {
				case len(test.Annotations) > 0 && test.Results[0].Status == "skipped":
					t.Skip(test.Annotations[0].Description)
				case test.Results[0].Status != "passed":
					t.Error(test.Results[0].Status, test.Results[0].Errors)
				}
			})
		}
	}
	if failure != nil && !t.Failed() {
		t.Errorf("playwright: %v\n%s", failure, out)
	}
}
