package mcpproxy

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// grace is how long a server has to exit once it is told to, and how long its own
// children may keep its output open after it.
const grace = 3 * time.Second

// RunCommand starts a server and stands in front of it until it exits. It returns the
// server's exit status, or 128 plus the signal that ended it. When ctx ends, the
// server is told to stop.
func RunCommand(ctx context.Context, o Options, argv []string, stderr io.Writer) (status int, err error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	output, outputEnd := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = outputEnd, stderr, grace
	if runtime.GOOS != "windows" {
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, fmt.Errorf("the server cannot be started: %w", err)
	}

	p := newProxy(&o, argv...)
	var sending sync.Mutex
	p.send = func(line []byte, _ []*message) {
		sending.Lock()
		defer sending.Unlock()
		_, _ = input.Write(append(line, '\n')) // the server's exit answers what it did not read
	}
	go func() {
		p.readClient()
		_ = input.Close()
	}()
	go func() {
		err = cmd.Wait()
		_ = outputEnd.Close()
	}()
	_ = eachLine(output, p.fromServer) // ends only as above
	if cmd.ProcessState == nil {
		p.close(err)
		return 0, err
	}
	p.close(fmt.Errorf("the server ended (%s) before it answered", cmd.ProcessState))
	return statusOf(cmd.ProcessState), nil
}

func statusOf(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
