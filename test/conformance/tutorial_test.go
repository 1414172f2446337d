package conformance

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent/quill"
	"github.com/purser-project/purser/internal/testenv"
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(testenv.Root(t, name))
	must(t, err)
	return string(text)
}

// blocks returns the tutorial's code blocks by the comment before each: the file that
// the block quotes, or a name.
func blocks(t *testing.T) map[string][]string {
	found := map[string][]string{}
	block := regexp.MustCompile("(?s)(?:<!-- (\\S+) -->\n)?```\\w*\n(.*?)```\n")
	for _, match := range block.FindAllStringSubmatch(read(t, "docs/writing-an-adapter.md"), -1) {
		found[match[1]] = append(found[match[1]], match[2])
	}
	return found
}

func TestTheTutorialQuotesItsFiles(t *testing.T) {
	quotes := 0
	for name, texts := range blocks(t) {
		if !strings.Contains(name, "/") {
			continue
		}
		for _, text := range texts {
			if quotes++; !strings.Contains(read(t, name), text) {
				t.Errorf("%s no longer has:\n%s", name, text)
			}
		}
	}
	if quotes == 0 {
		t.Error("the tutorial quotes no file")
	}
}

func TestTheTutorialsScript(t *testing.T) {
	t.Parallel()
	h, commands := newHome(t, testenv.Binary(t)), blocks(t)["pipe"]
	path := strings.Join([]string{filepath.Dir(h.binary), filepath.Dir(testenv.Python(t)), "/usr/bin", "/bin"}, ":")
	for range 2 {
		cmd := exec.CommandContext(t.Context(), "/bin/sh", "-ec", strings.Join(commands, ""))
		cmd.Dir, cmd.Env = testenv.Root(t), []string{"HOME=" + h.dir, "PATH=" + path}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	s, err := loadSample(t, quill.Adapter{})
	must(t, err)
	h.holds("quill", s.Totals)
}

// The binary is built with the tutorial's line in the list, and no other change.
func TestTheTutorialsAdapter(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a second binary")
	}
	t.Parallel()
	const list = "internal/agent/all/all.go"
	source := strings.NewReplacer(
		"import (\n", "import (\n\""+module+"internal/agent/quill\"\n",
		"[]agent.Adapter{\n", "[]agent.Adapter{\n"+strings.Join(blocks(t)["line"], ""),
	).Replace(read(t, list))
	dir := t.TempDir()
	edited, overlay, binary := filepath.Join(dir, "all.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "purser")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {testenv.Root(t, list): edited}})
	must(t, err)
	must(t, os.WriteFile(edited, []byte(source), 0o600))
	must(t, os.WriteFile(overlay, replace, 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay, "-o", binary, "./cmd/purser")
	build.Dir = testenv.Root(t)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	conform(t, quill.Adapter{}, binary)
}
