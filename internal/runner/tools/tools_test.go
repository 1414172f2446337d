package tools

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/sandbox"
	"github.com/purser-project/purser/internal/testenv"
)

type object = map[string]any

// scratch returns options with a workspace, purser's home and a user's home of their own.
func scratch(t *testing.T) Options {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"HOME": top + "/user", "PATH": "/usr/bin:/bin", "PURSER_TOKEN": "token-of-purser", "ANTHROPIC_API_KEY": "key-of-the-model"}
	put(t, top+"/user/note", "of the user")
	put(t, top+"/work/a.txt", "one\ntwo\nthree\n")
	return Options{Workspace: top + "/work", Home: top + "/purser", Getenv: func(name string) string { return env[name] }}
}

func open(t *testing.T, o Options) *Set {
	t.Helper()
	s, err := Open(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func needSandbox(t *testing.T) {
	t.Helper()
	if err := sandbox.Probe(t.Context()); err != nil {
		testenv.Missing(t, "bubblewrap", err.Error())
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

// expect runs a tool as the runner does, and checks the result's code and a part of its text.
func expect(t *testing.T, s *Set, name string, input object, code harness.ErrorCode, part string) string {
	t.Helper()
	return expectCall(t, s, name, input, func(string, string) error { return nil }, code, part)
}

func expectCall(t *testing.T, s *Set, name string, input object, access func(secret, host string) error, code harness.ErrorCode, part string) string {
	t.Helper()
	raw, _ := json.Marshal(input)
	if err := s.Get(name).Check(raw); err != nil {
		t.Fatal(err)
	}
	result := s.Get(name).Run(t.Context(), Call{Input: raw, Access: access})
	text := harness.TextOf(result.Content)
	if result.Code != code || result.IsError != (code != "") || !strings.Contains(text, part) {
		t.Errorf("%s %.300s\n got %q: %.600s\nwant %q: %s", name, raw, result.Code, text, code, part)
	}
	return text
}

func TestBash(t *testing.T) {
	needSandbox(t)
	o := scratch(t)
	o.Env = map[string]string{"GREETING": "hello"}
	s := open(t, o)
	expect(t, s, "bash", object{"command": "echo $GREETING >b.txt; cat a.txt; echo aside >&2"}, "", "three\naside\n")
	expect(t, s, "file_read", object{"path": "b.txt"}, "", "hello\n")
	expect(t, s, "bash", object{"command": "true"}, "", "[no output]")
	expect(t, s, "bash", object{"command": "printf half; exit 3"}, harness.Failed, "half\n[exit status 3]")
	expect(t, s, "bash", object{"command": "sleep 600", "timeout_seconds": 1}, harness.TimeExceeded, "stopped after 1 s")
	expect(t, s, "bash", object{"command": `printf 'a\377b'`}, "", "a\uFFFDb")
	expect(t, s, "bash", object{"command": ": " + strings.Repeat("x", maxCommand-2)}, "", "[no output]")
	expect(t, s, "bash", object{"command": strings.Repeat("x", maxCommand+1)}, harness.InvalidInput, "Write it to a file")
	text := expect(t, s, "bash", object{"command": "seq 200000"}, "", "\n[1157823 bytes left out]\n")
	if !strings.HasPrefix(text, "1\n2\n") || !strings.HasSuffix(text, "\n200000\n") {
		t.Error("the ends of a long output were not kept")
	}
}
