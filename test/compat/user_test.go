package compat

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

// A user has a throwaway home, and perhaps a server.
type user struct {
	t         *testing.T
	home, url string
}

func newUser(t *testing.T) user { return user{t: t, home: t.TempDir()} }

func (u user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(u.t), args...)
	cmd.Dir, cmd.Env = u.home, []string{"HOME=" + u.home, "TZ=UTC"}
	return cmd
}

func (u user) run(args ...string) string {
	u.t.Helper()
	return output(u.t, u.command(args...))
}

func (u user) serve() user {
	cmd := u.command("serve", "--listen", "0", "--json", "--no-link", "--no-worker")
	out, err := cmd.StdoutPipe()
	must(u.t, err)
	must(u.t, cmd.Start())
	u.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	var started struct{ URL string }
	if line, _ := bufio.NewReader(out).ReadBytes('\n'); json.Unmarshal(line, &started) != nil {
		u.t.Fatalf("serve printed %q", line)
	}
	u.url = started.URL
	return u
}

func (u user) get(path, token string) string {
	u.t.Helper()
	request, err := http.NewRequestWithContext(u.t.Context(), http.MethodGet, u.url+path, nil)
	must(u.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	must(u.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		u.t.Fatalf("GET %s: %s, %v\n%s", path, response.Status, err, text)
	}
	return string(text)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}
