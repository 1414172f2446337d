package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/runner/tools"
)

// A turn is one worker's stretch of work on a session: until the model has answered, a call
// is held, or the worker stops.
type turn struct {
	*journal
	// wanted ends when somebody interrupts. It stops the model and the tools.
	wanted    context.Context
	interrupt context.CancelCauseFunc

	harness harness.Harness
	tools   *tools.Set
	clean   cleaner
	told    harness.Session
	holds   map[string]string // by call; guarded by mu
	waits   []string          // the holds that stopped the latest step; guarded by mu
}

// Why a step was cut short.
var (
	errInterrupted = errors.New("the turn was interrupted")
	errClosing     = errors.New("the worker is stopping")
)

// A fault ends a turn with an error event.
type fault harness.Problem

func (f *fault) Error() string { return f.Message }

func faultOf(kind string, err error) *fault {
	if f, ok := errors.AsType[*fault](err); ok {
		return f
	}
	f := &fault{Type: kind, Message: err.Error()}
	if next := hint.Of(err); next != "" {
		f.Message += "; " + next
	}
	if traced, ok := errors.AsType[interface {
		error
		Trace() string
	}](err); ok {
		f.Trace = traced.Trace()
	}
	return f
}

func (t *turn) run(s *state) error {
	if s.Stop {
		t.interrupt(errInterrupted)
	}
	t.clean = cleaner{t.r, func(text string) string { return text }}
	end := t.prepare()
	if t.harness != nil {
		defer release(t.harness)
	}
	if t.tools != nil {
		defer t.tools.Close()
	}
	if end == nil {
		end = t.steps(s.Status)
	}
	switch {
	case t.alive.Err() != nil:
		return context.Cause(t.alive)
	case t.wanted.Err() != nil:
		end = errInterrupted
	case t.r.closing.Err() != nil && end != nil:
		return t.hand(func(s *state) []*entry { s.newJob(); return nil })
	case errors.Is(end, harness.ErrHeld):
		return t.park()
	}
	return t.finish(end)
}

// prepare loads the harness and the tools.
func (t *turn) prepare() (err error) {
	o := &t.opening
	t.told = harness.Session{
		ID: t.session, AgentID: o.Agent.Name, AgentVersion: o.Version, Agent: o.Agent.ForHarness(), Workspace: o.Workspace, Metadata: o.Metadata,
	}
	if t.harness, err = t.openHarness(); err != nil {
		return faultOf("harness_unavailable", err)
	} else if t.wanted.Err() != nil {
		return errInterrupted
	}
	if !t.provisioned {
		err = os.MkdirAll(o.Workspace, 0o700)
	}
	if err == nil {
		t.tools, err = tools.Open(t.wanted, t.r.toolOptions(&o.Agent, o.Workspace))
	}
	if err != nil {
		return faultOf("tools_unavailable", err)
	}
	t.clean.scrub = t.tools.Scrub
	return nil
}

// openHarness starts the harness, which may hang in its handshake. After an interrupt it is waited
// for only if it knows the session and so has to be told, and then for leaveTime.
func (t *turn) openHarness() (harness.Harness, error) {
	ctx, giveUp := context.WithCancel(t.alive)
	defer giveUp()
	var grace time.Duration
	if t.provisioned {
		grace = leaveTime
	}
	defer context.AfterFunc(t.wanted, func() { time.AfterFunc(grace, giveUp) })()
	defer context.AfterFunc(t.r.closing, giveUp)()
	return t.r.harnessOf(ctx, &t.opening.Agent)
}

func (r *Runner) toolOptions(a *Agent, workspace string) tools.Options {
	o := tools.Options{Settings: a.Settings, Workspace: workspace, Home: r.Config.Home, NoSandbox: r.NoSandbox, Getenv: r.Config.Machine.Getenv}
	if !postgres.Is(r.Config.DB) {
		path, _ := filepath.Abs(r.Config.DB)
		o.Hidden, _ = filepath.Glob(path + "*")
	}
	o.MCPServers = slices.Clone(o.MCPServers)
	for i := range o.MCPServers {
		env := maps.Clone(o.MCPServers[i].Env)
		for name, value := range env {
			if variable, ok := strings.CutPrefix(value, "${"); ok && strings.HasSuffix(variable, "}") && value != "${workspace}" {
				env[name] = o.Getenv(strings.TrimSuffix(variable, "}"))
			}
		}
		o.MCPServers[i].Env = env
	}
	return o
}

// maxRetries is how often in a row a step may fail for a passing reason.
const maxRetries = 7

// steps calls the harness until the turn is over, and returns nil if the model has answered.
func (t *turn) steps(status Status) error {
	for failures, progress := 0, 0; ; {
		if status != Running {
			if _, err := t.change(func(s *state) []*entry { return s.moveTo(Running, Change{Reason: "retry"}) }); err != nil {
				return err
			}
			status = Running
		}
		again, err := t.step()
		retry, passes := errors.AsType[*harness.RetryError](err)
		if steps := t.tally().steps; steps > progress {
			failures, progress = 0, steps
		}
		switch {
		case again && err == nil:
			continue
		case !passes || t.wanted.Err() != nil || t.r.closing.Err() != nil:
			return err
		case failures == maxRetries:
			return faultOf("model_unavailable", fmt.Errorf("after %d tries: %w", failures+1, err))
		}
		wait := min(time.Second/2<<failures, 30*time.Second)
		failures, status = failures+1, Rescheduling
		if _, err := t.change(func(s *state) []*entry {
			return s.moveTo(Rescheduling, Change{Reason: "transient_error", Message: t.clean.text(err.Error(), 2000)})
		}); err != nil {
			return err
		}
		select {
		case <-t.wanted.Done():
			return errInterrupted
		case <-t.r.closing.Done():
			return errClosing
		case <-time.After(max(wait/2+rand.N(wait/2), min(retry.After, 5*time.Minute))):
		}
	}
}

func (j *journal) tally() tally {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.turn
}
