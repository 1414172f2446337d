package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Node returns a command that runs Node in the repository's top folder, with the packages of package.json.
func Node(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := os.Stat(Root(t, "node_modules", "vite")); err != nil {
		Missing(t, "node_modules", runSetup)
	}
	node, err := exec.LookPath(Cache(t, "node", "bin", "node"))
	if err != nil {
		node = Tool(t, "node")
	}
	cmd := exec.CommandContext(t.Context(), node, args...)
	cmd.Dir = Root(t)
	return cmd
}

// Vite builds from web/ into a new folder, which it returns.
func Vite(t testing.TB, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	vite := filepath.Join("node_modules", "vite", "bin", "vite.js")
	if out, err := Node(t, append([]string{vite, "build", "web", "--outDir", dir}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("vite: %v\n%s", err, out)
	}
	return dir
}

// FindChromium returns the browser that $PURSER_TEST_CHROMIUM names, or else the system's, or "".
func FindChromium() string {
	for _, name := range []string{
		os.Getenv("PURSER_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}
