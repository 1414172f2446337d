package testenv

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

const runSetup = "run ./scripts/setup"

// Cache returns a path in the folder that scripts/setup fills.
func Cache(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("PURSER_TEST_CACHE")
	if dir == "" {
		dir = ".cache"
	}
	if !filepath.IsAbs(dir) {
		dir = Root(t, dir)
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}

// Tool returns the path of a program, from the cache or else from PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{Cache(t, "bin", name), Cache(t, "venv", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name, runSetup+", or put it on PATH")
	return ""
}

// Python returns the interpreter that has the packages of test/requirements.txt.
func Python(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath(Cache(t, "venv", "bin", "python"))
	if err != nil {
		Missing(t, "the tests' Python environment", runSetup)
	}
	return path
}

// SDKPython returns the interpreter that has the packages of sdk/python/requirements-test.txt.
func SDKPython(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath(Cache(t, "sdk", "bin", "python"))
	if err != nil {
		Missing(t, "the Python SDK's environment", runSetup)
	}
	return path
}

var built struct {
	sync.Once
	path string
	err  error
}

// Binary returns the path of a purser that is alone in its folder: the one that
// $PURSER_TEST_BINARY names, or else one built once for this process.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("PURSER_TEST_BINARY"); path != "" {
		return path
	}
	root, cache := Root(t), Cache(t, "build")
	built.Do(func() { built.path, built.err = build(root, cache) })
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.path
}

// The environment as the test began, before any t.Setenv moved HOME and with it
// Go's caches.
var startEnv = os.Environ()

func build(root, cache string) (string, error) {
	// Several checkouts may share a cache, and several packages' tests a checkout.
	dir := filepath.Join(cache, fmt.Sprintf("%.6x", sha256.Sum256([]byte(root))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	path := filepath.Join(dir, "purser")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/purser")
	cmd.Dir, cmd.Env = root, append([]string{}, startEnv...)
	cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building purser: %w\n%s", err, out)
	}
	return path, dependOnSource(root)
}

// dependOnSource lists every source folder. `go test` reuses a result until a
// file that the test itself looked at changes, and it cannot see what `go build` read.
func dependOnSource(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return nil
	})
}
