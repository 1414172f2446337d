package tracer

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"
)

// An address says where a server is, as a private one prints it.
type address struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	CA    string `json:"ca"`
	// Remote says that the server cannot see this machine's disk.
	Remote bool `json:"remote"`
}

// A child is `purser serve --private`. It ends when its stdin closes, so also when this
// process is killed.
type child struct {
	address
	cmd   *exec.Cmd
	stdin io.Closer
	ended chan struct{}
}

// head keeps the start of what is written to it.
type head struct{ text []byte }

func (h *head) Write(text []byte) (int, error) {
	h.text = append(h.text, text[:min(len(text), 4096-len(h.text))]...)
	return len(text), nil
}

func findBinary(name string) (string, error) {
	path, err := exec.LookPath(cmp.Or(name, "purser"))
	if err != nil {
		return "", fmt.Errorf("%w; run `go install ./cmd/purser` in a clone of purser, or set PURSER_BINARY or PURSER_SERVER", err)
	}
	return path, nil
}

func startChild(ctx context.Context, binary string) (*child, error) {
	c, stderr := &child{cmd: exec.Command(binary, "serve", "--private"), ended: make(chan struct{})}, &head{}
	stdout, out := io.Pipe()
	c.cmd.Stdout, c.cmd.Stderr, c.cmd.WaitDelay = out, stderr, time.Second
	var err error
	if c.stdin, err = c.cmd.StdinPipe(); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	go func() {
		_ = c.cmd.Wait() // stderr has the cause
		_ = out.Close()
		close(c.ended)
	}()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	spare := context.AfterFunc(ctx, func() { _ = c.cmd.Process.Kill() })
	line, _ := bufio.NewReader(stdout).ReadBytes('\n')
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	if spare() && json.Unmarshal(line, &c.address) == nil && c.URL != "" {
		return c, nil
	}
	c.stop()
	cause := cmp.Or(strings.TrimPrefix(strings.TrimSpace(string(stderr.text)), "purser: "), "it printed no address")
	return nil, fmt.Errorf("%s did not start: %w", binary, cmp.Or(ctx.Err(), errors.New(cause)))
}

func (c *child) alive() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

func (c *child) stop() {
	_ = c.stdin.Close()
	late := time.AfterFunc(10*time.Second, func() { _ = c.cmd.Process.Kill() })
	defer late.Stop()
	<-c.ended
}
