package runner

import (
	"cmp"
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

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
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

// work runs a job, unless the session has moved on to another.
func (r *Runner) work(job string) error {
	t := &turn{journal: &journal{r: r}}
	t.alive, t.lose = context.WithCancelCause(context.Background())
	t.wanted, t.interrupt = context.WithCancelCause(t.alive)
	defer t.lose(errClosing)
	r.mu.Lock()
	if r.closing.Err() != nil || r.turns[job] != nil {
		r.mu.Unlock()
		return nil
	}
	r.running.Add(1)
	r.turns[job] = t
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		delete(r.turns, job)
		r.mu.Unlock()
		r.running.Done()
	}()
	s, err := t.claim(job)
	if s != nil && err == nil {
		err = t.run(s)
	}
	if errors.Is(err, ErrErased) {
		err = r.abandon(s)
	}
	if err != nil && !errors.Is(err, ledger.ErrFenced) {
		_ = sleep(r.closing, r.Takeover) // the watch will try again, and may well fail again
	}
	return err
}

func sessionOf(job string) string {
	session, _, _ := strings.Cut(job, ":")
	return session
}

// claim takes the lease. It returns no state if the job is not to be done.
func (t *turn) claim(job string) (s *state, err error) {
	if err := t.persist(func() error { return t.r.pulse.begin(t.r) }); err != nil {
		return nil, err
	}
	for {
		err := t.view(func(view *ledger.Reader) (err error) {
			if s, err = readState(view, sessionOf(job)); err == nil {
				t.lease, err = view.Register(leasePrefix + s.session)
			}
			return err
		})
		switch {
		case err != nil || s.Job != job:
			return nil, err
		case s.Worker == t.r.id:
			t.log, t.owner, t.holds = newLog(s.Agent, s.session), s.Owner, s.Holds
			return s, t.view(t.catchUp)
		case s.Worker != "":
			return nil, nil
		}
		s.Worker = t.r.id
		w := s.write("")
		w.Swaps = append(w.Swaps, s.revoke())
		if err := t.persist(func() error { _, err := t.r.append(t.alive, w); return err }); err != nil {
			return nil, err
		}
	}
}

// abandon ends a session whose log can no longer be read whole.
func (r *Runner) abandon(s *state) error {
	s, err := r.state(r.closing, s.session)
	if err == nil {
		s.Job, s.Worker, s.Holds = "", "", nil
		_, err = r.append(r.closing, s.write("", s.moveTo(Terminated, Change{Reason: "erased"})...))
	}
	return err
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
	if t.harness, err = t.r.harnessOf(t.alive, &o.Agent); err != nil {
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
			if variable, ok := strings.CutPrefix(value, "${"); ok && strings.HasSuffix(variable, "}") {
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

// hand gives the session up, as fn leaves it.
func (t *turn) hand(fn func(*state) []*entry) error {
	var before int64
	s, err := t.change(func(s *state) []*entry {
		if before != 0 && s.Worker != t.r.id { // our own write went through, and its answer was lost
			return nil
		}
		before, s.Job, s.Worker, s.Holds = s.version, "", "", t.holds
		return fn(s)
	})
	if err == nil && s.Job != "" {
		t.r.dispatch(s)
	}
	return err
}

// park leaves the turn to wait for a person, in no worker's hands.
func (t *turn) park() error {
	return t.hand(func(s *state) []*entry {
		if s.Stop {
			s.newJob()
			return nil
		}
		return s.moveTo(Rescheduling, Change{Reason: "held", Holds: s.holdIDs()})
	})
}

// finish ends the turn, and begins the next if a message waits.
func (t *turn) finish(end error) error {
	reason, last := "end_turn", []*entry(nil)
	if limit, ok := errors.AsType[limitError](end); ok {
		reason = limit.reason
		last = append(last, note(harness.Interrupt, map[string]any{"reason": reason, "metadata": map[string]any{"limit": limit.limit}}, "%s", limit))
	} else if errors.Is(end, errInterrupted) {
		reason = "interrupted"
	} else if end != nil {
		reason, last = "error", append(last, t.problem(harness.Problem(*faultOf("harness_error", end))))
	}
	if err := t.closeCalls(end == nil); err != nil {
		return err
	}
	var s *state
	if err := t.view(func(view *ledger.Reader) (err error) { s, err = readState(view, t.session); return err }); err != nil {
		return err
	}
	told := s.Status == Terminated
	if t.provisioned && told {
		_ = t.tell(t.alive, harness.Terminated) // there is no turn left to fail
	} else if t.provisioned && reason == "interrupted" {
		_ = t.tell(t.alive, harness.Interrupted)
	}
	return t.hand(func(s *state) []*entry {
		s.Stop = s.Status == Terminated && !told
		entries := slices.Concat(last, s.moveTo(Idle, Change{Reason: reason}))
		if s.Stop {
			s.newJob()
		} else if len(t.queued) > 0 && s.Status == Idle {
			var m harness.Message
			waiting := t.queued[0]
			_ = agent.Unmarshal(waiting.Payload, &m) // we wrote it
			next := prompt(harness.TextOf(m.Content))
			next.ID, next.ParentID, next.Metadata = waiting.ID, waiting.ParentID, waiting.Metadata
			s.newJob()
			entries = slices.Concat(entries, []*entry{next}, s.moveTo(Running, Change{Reason: "start"}))
		}
		return entries
	})
}

func (t *turn) problem(p harness.Problem) *entry {
	p.Type, p.Message, p.Trace = t.clean.text(cmp.Or(p.Type, "harness_error"), 200), t.clean.text(p.Message, 20_000), t.clean.text(p.Trace, 20_000)
	e := note(harness.Error, p, "%s: %s", p.Type, p.Message)
	e.spec.Status = capsule.StatusFailure
	return e
}
