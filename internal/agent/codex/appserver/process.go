// Package appserver runs Codex's app server, and stands between it and Codex's terminal.
// There it learns which thread the user has open, and can add a request to that thread.
package appserver

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/hint"
)

// A Command says how to start a server.
type Command struct {
	Program   string
	Args, Env []string // Args follow those that make it a server
	Dir       string
	// Token is what a client must show. The server is given only its digest.
	Token string
}

// A Process is a running server.
type Process struct {
	URL    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start returns once the server listens, on a port of its own choice.
func Start(ctx context.Context, c Command) (*Process, error) {
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(c.Token)))
	args := []string{"app-server", "--listen", "ws://127.0.0.1:0", "--ws-auth", "capability-token", "--ws-token-sha256", digest}
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(c.Program, append(args, c.Args...)...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stderr, p.cmd.SysProcAttr = c.Dir, c.Env, input, apart()
	started := make(chan error)
	go func() {
		defer close(p.exited)
		runtime.LockOSThread() // on Linux the server ends with the thread that started it
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		if started <- err; err == nil {
			_ = p.cmd.Wait() // the terminal reports a server that is gone
		}
	}()
	err = <-started
	input.Close()
	if err != nil {
		output.Close()
		return nil, fmt.Errorf("starting Codex's app server: %w", err)
	}
	found := make(chan error, 1)
	go func() {
		defer output.Close()
		found <- p.readURL(output)
		_, _ = io.Copy(io.Discard, output) // a full pipe would stall it
	}()
	select {
	case err = <-found:
	case <-ctx.Done():
		err = fmt.Errorf("the app server of Codex did not start: %w", context.Cause(ctx))
	}
	if err != nil {
		kill(p.cmd.Process)
		<-p.exited
		return nil, err
	}
	return p, nil
}

func (p *Process) readURL(output io.Reader) error {
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, port, found := strings.Cut(lines.Text(), "ws://127.0.0.1:"); found && strings.Contains(lines.Text(), "listening on") {
			port = port[:len(port)-len(strings.TrimLeft(port, "0123456789"))] // colour may follow
			p.URL = "ws://127.0.0.1:" + port
			return nil
		}
		said = append(said[max(len(said)-9, 0):], lines.Text())
	}
	err := fmt.Errorf("the app server of Codex ended as it started: %s", strings.TrimSpace(strings.Join(said, "\n")))
	return hint.Wrap(err, "see that `codex` starts with the same arguments, and is up to date")
}

// Stop ends the server. Asked once, 0.177 lets its turns finish and runs the SessionEnd hooks,
// which seal the last of the work. Asked twice, it does neither.
func (p *Process) Stop() {
	for _, end := range []func(*os.Process){terminate, terminate, kill} {
		end(p.cmd.Process)
		select {
		case <-p.exited:
			return
		case <-time.After(10 * time.Second):
		}
	}
}
