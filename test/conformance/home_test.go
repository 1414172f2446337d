package conformance

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A home is a throwaway home, and an environment with nothing else in it.
type home struct {
	t           *testing.T
	binary, dir string
}

func newHome(t *testing.T, binary string) home {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	h := home{t, binary, filepath.Join(dir, "a user")}
	must(t, os.MkdirAll(h.path("shop"), 0o700))
	return h
}

func (h home) path(name string) string { return filepath.Join(h.dir, filepath.FromSlash(name)) }

func (h home) write(name string, content []byte) {
	h.t.Helper()
	must(h.t, os.MkdirAll(filepath.Dir(h.path(name)), 0o700))
	must(h.t, os.WriteFile(h.path(name), content, 0o700))
}

func (h home) writeAll(files map[string][]byte) {
	h.t.Helper()
	for name, content := range files {
		h.write(name, content)
	}
}

// run runs purser, requires an exit status, and returns its standard output.
func (h home) run(status int, stdin string, args ...string) string {
	h.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(h.t.Context(), h.binary, args...)
	// With its own TMPDIR, install does not take the binary for one that will vanish.
	cmd.Env = []string{"HOME=" + h.dir, "PURSER_SYSTEM_ROOT=" + h.path("system"), "TMPDIR=" + h.path("shop")}
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = h.path("shop"), strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		h.t.Fatalf("purser %q with %.80q: got %v, want exit status %d\n%s%s", args, stdin, err, status, &stdout, &stderr)
	}
	return stdout.String()
}

func (h home) purser(args ...string) string {
	h.t.Helper()
	return h.run(0, "", args...)
}

// payload fills in a sample's placeholders.
func (h home) payload(template []byte, command string) string {
	return strings.NewReplacer("{home}", filepath.ToSlash(h.dir), "{command}", command).Replace(string(template))
}

type session struct {
	totals
	Agent  string `json:"agent"`
	Head   string `json:"head"`
	Denied int    `json:"denied"`
}

func (h home) sessions() (sessions []session) {
	h.t.Helper()
	must(h.t, json.Unmarshal([]byte(h.purser("sessions", "--json")), &sessions))
	return sessions
}

// holds checks that the ledger verifies, and has these totals, all of one agent.
func (h home) holds(name string, want totals) {
	h.t.Helper()
	h.purser("verify")
	var got totals
	for _, s := range h.sessions() {
		if s.Agent != name {
			h.t.Errorf("a session went to the agent %s", s.Agent)
		}
		got = totals{got.Calls + s.Calls, got.Failed + s.Failed, got.NoResult + s.NoResult, got.Gaps + s.Gaps, got.Tokens.Plus(s.Tokens)}
	}
	if got != want {
		h.t.Errorf("totals are\n     %+v\nwant %+v", got, want)
	}
}

// snapshot returns the mode and content of each file but purser's own.
func (h home) snapshot() map[string]string {
	h.t.Helper()
	files := map[string]string{}
	must(h.t, filepath.WalkDir(h.dir, func(path string, entry fs.DirEntry, err error) error {
		if path == h.path(".purser") {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, h.dir)] = info.Mode().String() + "\n" + string(content)
		return err
	}))
	return files
}
