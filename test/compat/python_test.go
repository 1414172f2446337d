package compat

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

func (s surface) addPython(t *testing.T, dir string, modules ...string) {
	cmd := exec.Command(testenv.SDKPython(t), append([]string{"-B", "surface.py"}, modules...)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PYTHONPATH=" + dir}
	maps.Copy(s, parseSurface(output(t, cmd)))
}

func TestBreaksOfAPythonModuleAreReported(t *testing.T) {
	t.Parallel()
	describe := func(source string) surface {
		s, dir := surface{}, t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "sample.py"), []byte(source), 0o600))
		s.addPython(t, dir, "sample")
		return s
	}
	tryEdits(t, describe, `
class Tracer:
    def say(self, text, model=None): ...
`, []edit{
		{"def say", "def _say", "Tracer.say"},
		{"text, model=None", "text, *, model=None", "model at 2"},
		{"model=None", "model", "needs model"},
		{"def say", "async def say", "Tracer.say"},
		{"text, model=None): ...", "text='', model=None, key=None): ...\n    def ask(self, text): ...", ""},
	})
}
