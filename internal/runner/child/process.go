// Package child runs a harness that is another program, and finds such programs.
// docs/harness-protocol.md is the contract.
package child

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/internal/rpc"
	"github.com/purser-project/purser/internal/sandbox"
)

// A Command says how to start a harness.
type Command struct {
	Name string // for errors
	Args []string
	Dir  string
	Env  []string
	// Stderr, if set, gets a copy of what the harness prints.
	Stderr io.Writer
}

// A process is a program and all that it starts. It ends with purser at the latest.
type process struct {
	name          string
	cmd           *exec.Cmd
	stdin, stdout *os.File
	stderr        tail
	kill          func()
	exited        chan struct{} // closed when its last stderr has been read

	// alive ends, with the reason, once the program can no longer be spoken to.
	alive context.Context
	die   context.CancelCauseFunc
	// killed is why purser ended it.
	killed atomic.Pointer[error]
}

// exitTime is how long a program gets to exit, and what it left behind to let go of its pipes.
const exitTime = time.Second

func spawn(c Command) (*process, error) {
	p := &process{name: c.Name, cmd: exec.Command(c.Args[0], c.Args[1:]...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.stderr.copy = c.Dir, append([]string{}, c.Env...), c.Stderr
	var ours, theirs [3]*os.File
	var err error
	for i := 0; i < len(ours) && err == nil; i++ {
		ours[i], theirs[i], err = os.Pipe()
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	defer closeAll(theirs[:])
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = theirs[0], theirs[1], theirs[2]
	end := func() {}
	if err == nil {
		end, err = sandbox.Tether(p.cmd)
	}
	if err == nil {
		if err = p.cmd.Start(); err != nil {
			end()
		}
	}
	if err != nil {
		closeAll(ours[:])
		return nil, fmt.Errorf("the harness %s did not start: %w", c.Name, err)
	}
	p.stdin, p.stdout, p.kill = ours[0], ours[1], sync.OnceFunc(end)
	p.alive, p.die = context.WithCancelCause(context.Background())
	go p.watch(ours[2])
	return p, nil
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

func (p *process) watch(stderr *os.File) {
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(&p.stderr, stderr) // it ends when the pipe is closed
	}()
	_ = p.cmd.Wait() // ProcessState has it
	p.kill()
	p.stdin.Close()
	select {
	case <-copied:
	case <-time.After(exitTime): // something has left the process group, and holds the pipes
		p.stdout.Close()
	}
	stderr.Close()
	close(p.exited)
}

// fail kills the program for what it did, and returns when it is gone.
func (p *process) fail(format string, args ...any) error {
	p.killed.CompareAndSwap(nil, new(fmt.Errorf(format, args...)))
	p.kill()
	<-p.exited
	p.die(&tracedError{fmt.Errorf("the harness %s %w", p.name, *p.killed.Load()), p.Trace()})
	return context.Cause(p.alive)
}

// hungUp is fail for a program whose pipe has closed.
func (p *process) hungUp() error {
	select {
	case <-p.exited:
		return p.fail("exited (%s)", p.cmd.ProcessState)
	case <-time.After(3 * exitTime):
		return p.fail("closed its stdin or stdout")
	}
}

// stop asks the program to exit, and then makes it.
func (p *process) stop() {
	p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(exitTime):
	}
	_ = p.fail("was closed") // that is no failure here
}

// Trace returns the end of what the harness has printed.
func (p *process) Trace() string { return p.stderr.String() }

// A tracedError comes with a harness's last words.
type tracedError struct {
	error
	trace string
}

func (e *tracedError) Unwrap() error { return e.error }
func (e *tracedError) Trace() string { return e.trace }

// refusal words the error with which a harness has answered.
func (p *process) refusal(err error) error {
	if e, ok := errors.AsType[*rpc.Error](err); ok {
		e.Message = cmp.Or(e.Message, fmt.Sprintf("the harness %s failed with the code %d", p.name, e.Code))
		return &tracedError{e, cmp.Or(e.Trace(), p.Trace())}
	} else if err != nil {
		return p.fail("sent %w", err)
	}
	return nil
}

const tailSize = 8 << 10

// A tail keeps the end of a stream.
type tail struct {
	copy io.Writer
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	if t.copy != nil {
		_, _ = t.copy.Write(p) // only for a person who is watching
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > 4*tailSize {
		t.text = append(t.text[:0], t.text[len(t.text)-2*tailSize:]...)
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.text
	if len(text) > tailSize { // half a secret would get past redaction, so the cut is between lines or words
		text = bytes.TrimSpace(text[len(text)-tailSize:])
		_, rest, found := bytes.Cut(text, []byte("\n"))
		if !found {
			_, rest, _ = bytes.Cut(text, []byte(" "))
		}
		text = rest
	}
	return strings.ToValidUTF8(strings.TrimSpace(string(text)), "\uFFFD")
}
