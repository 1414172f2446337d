package testenv

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/creack/pty"
)

// VoiceURL is OPENAI_BASE_URL for the handler that [Machine.Talk] is given.
const VoiceURL = "http://127.0.0.1:8400/v1"

// A Talk is a real agent under `purser talk`, at a terminal in the rig.
type Talk struct {
	// Client reaches the page's server at URL, from outside the rig.
	Client     *http.Client
	URL, Token string

	m        *Machine
	log      string
	cmd      *exec.Cmd
	terminal *os.File
	ended    chan struct{}
	mu       sync.Mutex
	screen   []byte
	seen     int
}

// Talk starts `purser talk FLAGS AGENT ARGS`, and returns once that has given its link.
// voice answers at [VoiceURL] inside the rig. The run ends with the test, if not before.
func (m *Machine) Talk(scenario Scenario, voice http.Handler, flags []string, agentArgs ...string) *Talk {
	m.t.Helper()
	sockets, err := os.MkdirTemp("", "talk") // a test's own folder has too long a name for a socket
	if err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	listener, err := net.Listen("unix", filepath.Join(sockets, "live.sock"))
	if err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { _ = listener.Close() })
	go func() { _ = http.Serve(listener, voice) }()

	env, args, log := m.runAgent(m.save(scenario))
	args = append(args, "--raw", "--env", "TERM=xterm", "--timeout", "300", "--talk", sockets)
	for _, flag := range flags {
		args = append(args, "--talk-flag="+flag)
	}
	k := &Talk{m: m, log: log, ended: make(chan struct{}), URL: "http://127.0.0.1:7878"}
	k.Client = &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(sockets, "page.sock"))
	}}}
	k.cmd = exec.CommandContext(m.t.Context(), m.python, append(append(args, "--"), agentArgs...)...)
	k.cmd.Dir, k.cmd.Env = m.Project, env
	if k.terminal, err = pty.StartWithSize(k.cmd, &pty.Winsize{Rows: 50, Cols: 120}); err != nil {
		m.t.Fatal(err)
	}
	go k.watch()
	m.t.Cleanup(func() { <-k.ended })
	token := regexp.MustCompile(`"token": ?"([^"]+)"`)
	k.Until("the link", func() bool { return token.MatchString(k.Screen()) })
	k.Token = token.FindStringSubmatch(k.Screen())[1]
	return k
}

func (k *Talk) watch() {
	defer close(k.ended)
	defer k.terminal.Close()
	chunk := make([]byte, 4096)
	for {
		n, err := k.terminal.Read(chunk)
		k.mu.Lock()
		k.screen = append(k.screen, chunk[:n]...)
		k.mu.Unlock()
		if err != nil {
			_ = k.cmd.Wait() // Quit reads the status
			return
		}
	}
}

// Screen returns all that the terminal has been sent.
func (k *Talk) Screen() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return string(k.screen)
}

// Type presses keys.
func (k *Talk) Type(keys string) { _, _ = k.terminal.WriteString(keys) } // fails once the agent is gone

// Until waits for a condition, and fails the test if the agent ends first or two minutes pass.
func (k *Talk) Until(what string, holds func() bool) {
	k.m.t.Helper()
	k.TypeUntil("", what, holds)
}

// TypeUntil is Until that presses keys every second, since a screen may show before it listens.
func (k *Talk) TypeUntil(keys, what string, holds func() bool) {
	k.m.t.Helper()
	for turn, deadline := 0, time.Now().Add(2*time.Minute); ; turn++ {
		over := k.over() || time.Now().After(deadline)
		if holds() {
			return
		} else if over {
			screen := regexp.MustCompile(`(\x1b\[[0-9;?<>=]*[a-zA-Z]|\s)+`).ReplaceAllString(k.Screen(), " ")
			log, _ := os.ReadFile(filepath.Join(k.m.Home, ".purser", "purser.log"))
			k.m.t.Fatalf("still waiting for %s, after:\n%q\npurser.log:\n%s", what, screen[max(len(screen)-3000, 0):], log)
		} else if turn%40 == 10 {
			k.Type(keys)
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// See waits for one word, beyond the last that it saw, and presses keys as TypeUntil does.
func (k *Talk) See(word, keys string) {
	k.m.t.Helper()
	k.TypeUntil(keys, word, func() bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		at := bytes.Index(k.screen[k.seen:], []byte(word))
		if at >= 0 {
			k.seen += at + len(word)
		}
		return at >= 0
	})
}

func (k *Talk) over() bool {
	select {
	case <-k.ended:
		return true
	default:
		return false
	}
}

// Quit presses keys until the agent has ended, and returns the status of `purser talk`.
func (k *Talk) Quit(keys string) int {
	k.m.t.Helper()
	k.TypeUntil(keys, "the agent to end", k.over)
	return k.cmd.ProcessState.ExitCode()
}

// Requests returns what the model has been sent so far.
func (k *Talk) Requests() []Request {
	k.m.t.Helper()
	return readRequests(k.m.t, k.log)
}
