package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// goTest returns the real events for a package with these tests.
func goTest(t *testing.T, tests string) []byte {
	t.Helper()
	dir := t.TempDir()
	files := map[string]string{"go.mod": "module shop\n", "shop_test.go": "package shop\nimport (\"os\"; \"testing\")\nvar _ = os.Exit\n" + tests}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-json", "-vet=off", ".")
	cmd.Dir = dir
	out, err := cmd.Output()
	if len(out) == 0 {
		t.Fatal(err)
	}
	return out
}

func TestSummary(t *testing.T) {
	for _, c := range []struct {
		name, tests, checks string
		ok                  bool
		want                []string
	}{
		{
			name: "skips with their reasons", ok: true,
			tests: `func TestA(t *testing.T) { t.Run("x", func(*testing.T) {}); t.Run("y", func(t *testing.T) { t.Skip("no till: buy one") }) }`,
			want:  []string{"Skipped: no till: buy one\n    shop TestA/y\n", "1 passed, 0 failed, 1 skipped\n"},
		},
		{
			name:  "a failed subtest counts once",
			tests: `func TestA(t *testing.T) { t.Run("x", func(t *testing.T) { t.Error("wrong price") }) }`,
			want:  []string{"wrong price", "Failed:\n    shop TestA/x\n", "0 passed, 1 failed"},
		},
		{
			name:  "a crash",
			tests: "func TestA(*testing.T) {}\nfunc TestB(*testing.T) { os.Exit(3) }",
			want:  []string{"shop TestB", "1 passed, 1 failed"},
		},
		{
			name:  "a build error",
			tests: `func TestA(*testing.T) { till() }`,
			want:  []string{"undefined: till", "0 passed, 1 failed"},
		},
		{
			name:   "a failed check",
			checks: "hello\n" + `{"Action":"pass","Test":"vet"}` + "\n" + `{"Action":"fail","Test":"lint"}`,
			want:   []string{"hello\n", "Failed:\n    lint\n", "1 passed, 1 failed"},
		},
		{name: "nothing ran", want: []string{"0 passed, 0 failed"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			events := []byte(c.checks)
			if c.tests != "" {
				events = goTest(t, c.tests)
			}
			var out strings.Builder
			if ok := run(bytes.NewReader(events), &out); ok != c.ok {
				t.Errorf("ok = %v, want %v", ok, c.ok)
			}
			for _, want := range c.want {
				if !strings.Contains(out.String(), want) {
					t.Errorf("no %q in:\n%s", want, &out)
				}
			}
		})
	}
}
