package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

func TestExampleHarnessInGo(t *testing.T) {
	t.Parallel()
	bin, home, project := t.TempDir(), t.TempDir(), t.TempDir()
	build := exec.Command("go", "build", "-o", bin, "./examples/go/purser-harness-mini")
	build.Dir = testenv.Root(t)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	model := testenv.ScriptedModel(t, testenv.OneTurn("Write it.", testenv.Use("c1", "file_write", map[string]string{"path": "note", "content": "written"})))
	for args, want := range map[string]string{
		"harness list":      "mini       0.1.0  program",
		"harness test mini": "9 passed, 0 failed, 1 unsupported",
		"run --harness mini --model any --tools file_write Write it.": "Done.",
	} {
		cmd := exec.Command(testenv.Binary(t), strings.Fields(args)...)
		cmd.Dir, cmd.Env = project, []string{"HOME=" + home, "PATH=" + bin, "OPENAI_BASE_URL=" + model.URL + "/v1"}
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("purser %s: got %v, want %q in:\n%s", args, err, want, out)
		}
	}
	if text, err := os.ReadFile(filepath.Join(project, "note")); string(text) != "written" {
		t.Errorf("the note has %q: %v", text, err)
	}
}
