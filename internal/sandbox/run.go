package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// A Command is a shell script. It starts in the workspace, with nothing on stdin.
type Command struct {
	Script string
	// Env holds NAME=value pairs. Besides these it gets only HOME.
	Env []string
	// Keep is how many bytes to keep of each end of the output.
	Keep int
}

// An Outcome is what a command printed, on stdout and stderr, and how it ended.
type Outcome struct {
	// Head is all of the output, unless Omitted bytes lie between it and Tail.
	Head, Tail []byte
	Omitted    int64
	// Status is the exit status, or 128 plus the signal.
	Status int
}

// MaxOutput is how many bytes a command may print before it is stopped.
const MaxOutput = 256 << 20

// ErrOutput is Run's error for a command that printed more than MaxOutput.
var ErrOutput = errors.New("the command printed too much")

const (
	// tethered runs its arguments, and leaves a watcher that kills the process group when
	// descriptor 3 closes, as it does however purser dies. That covers the moment before
	// bubblewrap's own watch begins, and what runs with no sandbox.
	tethered = `( (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & ); exec "$@" 3<&-`
	// launcher first says on descriptor 4 that the sandbox stands.
	launcher = `echo >&4 || exit; exec 4>&-; ` + tethered
)

// Tether prepares a command that runs with no sandbox so that it and its children end with
// purser, or when end is called.
func Tether(cmd *exec.Cmd) (end func(), err error) {
	if runtime.GOOS == "windows" {
		return func() { kill(cmd) }, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", tethered, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.ExtraFiles = []*os.File{r}
	detach(cmd)
	return func() {
		kill(cmd)
		r.Close()
		w.Close()
	}, nil
}

// Run runs a command. Nothing that it started outlives it. If ctx ends first, the error
// is ctx's cause, and the Outcome has the output so far.
func (b *Box) Run(ctx context.Context, c Command) (Outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cmd, release, err := b.command(ctx, c)
	if err != nil {
		return Outcome{}, err
	}
	defer release()
	out := &ends{keep: c.Keep, overflow: func() { cancel(ErrOutput) }}
	began, err := supervise(cmd, out)
	outcome := out.outcome()
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case ctx.Err() != nil:
		return outcome, context.Cause(ctx)
	case err != nil && !exited:
		return outcome, err
	case !began:
		return Outcome{}, fmt.Errorf("the sandbox did not start: %s", strings.TrimSpace(string(outcome.Head)))
	}
	outcome.Status = status(cmd.ProcessState)
	return outcome, nil
}

// command prepares a command, and returns what to call after it.
func (b *Box) command(ctx context.Context, c Command) (*exec.Cmd, func(), error) {
	if runtime.GOOS == "windows" {
		return nil, nil, errors.New("commands need Linux or macOS; on Windows, use WSL")
	}
	shell := "/bin/sh"
	if exists("/bin/bash") {
		shell = "/bin/bash"
	}
	words := []string{"/bin/sh", "-c", launcher, "sh", shell, "-c", c.Script}
	if b.off {
		scratch, err := os.MkdirTemp("", "purser-home-")
		if err != nil {
			return nil, nil, err
		}
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.Dir, cmd.Env = b.workspace, append([]string{"HOME=" + scratch}, c.Env...)
		return cmd, func() { _ = os.RemoveAll(scratch) }, nil
	}
	w, err := probe(ctx)
	if err != nil {
		return nil, nil, err
	} else if b.Writable(w.path) {
		return nil, nil, fmt.Errorf("%s is in the workspace, where a command could replace it", w.path)
	}
	release, err := reserve(ctx, b.workspace)
	if err != nil {
		return nil, nil, err
	}
	plan := mounts{Box: b, byFile: w.byFile}
	done := func() {
		for _, f := range plan.files {
			f.Close()
		}
		release()
	}
	args, err := plan.arguments()
	if err != nil {
		done()
		return nil, nil, fmt.Errorf("cannot protect the workspace: %w", err)
	}
	args = append(append(w.base(), args...), "--setenv", "HOME", home)
	for _, pair := range c.Env { // not in cmd.Env, where LD_PRELOAD would act outside
		name, value, _ := strings.Cut(pair, "=")
		args = append(args, "--setenv", name, value)
	}
	cmd := exec.CommandContext(ctx, w.path, append(args, words...)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{}, plan.files
	return cmd, done, nil
}

// supervise runs the launcher to its end, and reports whether it got as far as the command.
func supervise(cmd *exec.Cmd, out io.Writer) (began bool, err error) {
	var pipes [3]struct{ r, w *os.File }
	for i := range pipes {
		if pipes[i].r, pipes[i].w, err = os.Pipe(); err != nil {
			return false, err
		}
		defer pipes[i].r.Close()
		defer pipes[i].w.Close()
	}
	output, lifeline, ready := pipes[0], pipes[1], pipes[2]
	cmd.Stdout, cmd.Stderr = output.w, output.w
	cmd.ExtraFiles = append([]*os.File{lifeline.r, ready.w}, cmd.ExtraFiles...)

	// Linux sends the signal for a parent's death when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return false, err
	}
	output.w.Close()
	ready.w.Close()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(out, output.r)
	}()
	err = cmd.Wait()
	kill(cmd)
	// With no sandbox, a process that left the group can hold the pipes for ever.
	late := time.AfterFunc(2*time.Second, func() { output.r.Close(); ready.r.Close() })
	defer late.Stop()
	n, _ := ready.r.Read(make([]byte, 1))
	<-copied
	return n == 1, err
}

// ends keeps the start and the end of a stream.
type ends struct {
	keep       int
	overflow   func()
	head, tail []byte
	total      int64
}

func (e *ends) Write(p []byte) (int, error) {
	if e.total += int64(len(p)); e.total > MaxOutput {
		e.overflow()
	}
	n := min(len(p), e.keep-len(e.head))
	e.head, e.tail = append(e.head, p[:n]...), append(e.tail, p[n:]...)
	if len(e.tail) > 2*e.keep {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-e.keep:]...)
	}
	return len(p), nil
}

func (e *ends) outcome() Outcome {
	if e.total <= 2*int64(e.keep) {
		return Outcome{Head: append(e.head, e.tail...)}
	}
	return Outcome{Head: e.head, Tail: e.tail[len(e.tail)-e.keep:], Omitted: e.total - 2*int64(e.keep)}
}
