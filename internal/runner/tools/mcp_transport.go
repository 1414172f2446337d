package tools

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purser-project/purser/internal/sandbox"
)

// maxMCPReply is the most bytes in one message of a server.
const maxMCPReply = 16 << 20

func (s *Set) transport(c *connection) (mcp.Transport, error) {
	if c.URL != "" {
		client := &http.Client{Transport: bounded{}, CheckRedirect: func(next *http.Request, before []*http.Request) error {
			if origin(next.URL) != origin(before[0].URL) || len(before) > maxRedirects {
				return errors.New("a redirect led away from the server")
			}
			return nil
		}}
		return &mcp.StreamableClientTransport{Endpoint: c.URL, HTTPClient: client, DisableStandaloneSSE: true}, nil
	}
	// A server runs outside the sandbox, so nothing that a command wrote may find its way in
	// unasked: npx and python load code from the current folder, and PATH may have a project's.
	dir, err := os.MkdirTemp("", "purser-mcp-")
	if err != nil {
		return nil, err
	}
	path := slices.DeleteFunc(filepath.SplitList(s.options.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) || s.box.Writable(dir) })
	expand := strings.NewReplacer("${workspace}", s.box.Workspace()).Replace
	c.cleanUp = append(c.cleanUp, func() { _ = os.RemoveAll(dir) })
	program, err := findProgram(expand(c.Command), path)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &c.stderr, time.Second
	cmd.Env = []string{"PATH=" + strings.Join(path, string(filepath.ListSeparator))}
	for name := range strings.FieldsSeq("HOME USER LOGNAME LANG TZ TMPDIR TEMP SYSTEMROOT USERPROFILE APPDATA LOCALAPPDATA PATHEXT") {
		if value := s.options.Getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for _, pair := range pairs(c.Env) {
		cmd.Env = append(cmd.Env, expand(pair))
	}
	cmd.Env = s.withoutSecrets(cmd.Env)
	for _, arg := range c.Args {
		cmd.Args = append(cmd.Args, expand(arg))
	}
	end, err := sandbox.Tether(cmd)
	if err != nil {
		return nil, err
	}
	c.cleanUp = slices.Insert(c.cleanUp, 0, end)
	return &mcp.CommandTransport{Command: cmd, TerminateDuration: 2 * time.Second, MaxLineLength: maxMCPReply}, nil
}

func findProgram(name string, path []string) (string, error) {
	if filepath.IsAbs(name) {
		return exec.LookPath(name)
	} else if name != filepath.Base(name) {
		return "", fmt.Errorf("%s is a relative path", name)
	}
	for _, dir := range path {
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("%s is not in a folder of PATH outside the workspace", name)
}

// bounded limits the size of each reply.
type bounded struct{}

func (bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, maxMCPReply)
	}
	return reply, err
}

// lastWords keeps the end of a server's stderr.
type lastWords struct {
	sync.Mutex
	text []byte
	cut  bool
}

func (w *lastWords) Write(p []byte) (int, error) {
	const keep = 64 << 10 // more than any scrubber's margin
	w.Lock()
	defer w.Unlock()
	if w.text = append(w.text, p...); len(w.text) > 2*keep {
		w.text, w.cut = append(w.text[:0], w.text[len(w.text)-keep:]...), true
	}
	return len(p), nil
}

// lastWords returns what a server said last, to go after an error.
func (s *Set) lastWords(c *connection) string {
	c.stderr.Lock()
	text, cut := string(c.stderr.text), c.stderr.cut
	c.stderr.Unlock()
	if cut {
		text = s.scrubEnd(text)
	}
	if text = strings.TrimSpace(s.Scrub(text)); text == "" {
		return ""
	}
	return "\nIt said: " + strings.ToValidUTF8(text[max(0, len(text)-1000):], "")
}
