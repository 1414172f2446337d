// Package testenv finds what tests need outside their own package.
package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Root returns a path under the repository's top folder.
func Root(t testing.TB, elem ...string) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(append([]string{dir}, elem...)...)
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			t.Fatal("the test does not run inside the repository")
		}
		dir = parent
	}
}

// Shared returns a path in the collection of other people's data, which is not
// part of the repository. It skips the test where the collection is absent.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	path := Root(t, append([]string{"..", "shared"}, elem...)...)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("third-party data is not part of the repository, and %s is absent", filepath.Join(elem...))
	}
	return path
}

// Missing ends a test that cannot get a tool: a failure in CI, a skip elsewhere.
func Missing(t testing.TB, tool, remedy string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing: %s", tool, remedy)
	}
	t.Skipf("%s is missing: %s", tool, remedy)
}
