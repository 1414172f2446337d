package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/purser-project/purser/harness"
)

const (
	// leaveTime is how long a harness or a tool gets to return once it is told to.
	leaveTime = 5 * time.Second
	// closingTime is how long running tools may go on when their worker stops.
	closingTime = 20 * time.Second
	maxEvents   = 100_000 // in one turn
)

// A limitError ends a turn that has used up one of its limits.
type limitError struct {
	reason, noun string
	limit        int64
}

func (e limitError) Error() string {
	return fmt.Sprintf("the turn reached its limit of %d %s", e.limit, e.noun)
}

func (t *turn) overLimit(used tally) error {
	switch limits := t.opening.Agent.Limits; {
	case used.events >= maxEvents:
		return limitError{"max_events", "events", maxEvents}
	case used.answered:
	case used.steps >= limits.steps():
		return limitError{"max_steps", "steps", int64(limits.steps())}
	case used.tokens >= limits.tokens():
		return limitError{"max_tokens", "tokens", limits.tokens()}
	}
	return nil
}

// A step is one call of [harness.Harness.Step]. Once it is over, the harness can neither
// seal an event nor start a tool, even if it has not returned.
type step struct {
	*turn
	ctx context.Context
	end context.CancelCauseFunc
	// effects is the context of the tools, which outlive a harness that stops for a held call.
	effects     context.Context
	stopEffects context.CancelCauseFunc
	silence     *time.Timer

	// These are guarded by the journal's mu.
	busy  int // calls being executed
	quiet *sync.Cond
	pause harness.Pause
}

var errOver = errors.New("the step is over")

func (t *turn) newStep() (s *step, done func()) {
	s = &step{turn: t, quiet: sync.NewCond(&t.mu)}
	s.ctx, s.end = context.WithCancelCause(t.wanted)
	s.effects, s.stopEffects = context.WithCancelCause(t.wanted)
	forget := context.AfterFunc(t.r.closing, func() {
		s.end(errClosing)
		time.AfterFunc(closingTime, func() { s.stopEffects(errClosing) })
	})
	limit := t.opening.Agent.Limits.silence()
	s.silence = time.AfterFunc(limit, func() {
		s.end(&fault{Type: "harness_timeout", Message: fmt.Sprintf("the harness yielded nothing for %s", limit)})
	})
	return s, func() { forget(); s.silence.Stop(); s.stopEffects(errOver) }
}

// step reports whether the harness has paused, and wants to go on.
func (t *turn) step() (again bool, err error) {
	t.waits = nil
	s, done := t.newStep()
	defer done()
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		s.end(cmp.Or(guarded(s.drive), errOver))
	}()
	<-s.ctx.Done()
	if err = context.Cause(s.ctx); !errors.Is(err, harness.ErrHeld) && !errors.Is(err, errClosing) && !errors.Is(err, errOver) {
		s.stopEffects(err)
	}
	t.mu.Lock()
	for s.busy > 0 {
		s.quiet.Wait()
	}
	again, held, sealErr := s.pause.CanContinue, len(t.waits) > 0, t.seal()
	t.mu.Unlock()
	select {
	case <-returned:
	case <-time.After(leaveTime):
	}
	if _, broken := errors.AsType[*fault](err); held && !broken { // whatever the harness made of that
		return false, cmp.Or(sealErr, harness.ErrHeld)
	} else if errors.Is(err, errOver) {
		return again, sealErr
	} else if errors.Is(err, harness.ErrHeld) { // no answer would ever wake it
		return false, broke("stopped for a held call, and none is held")
	}
	return false, err
}

// guarded turns a panic in code that is not ours into a fault.
func guarded(fn func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &fault{Type: "harness_panic", Message: fmt.Sprint(cause), Trace: string(debug.Stack())}
		}
	}()
	return fn()
}

func (s *step) drive() error {
	if err := s.settle(); err != nil {
		return err
	}
	switch used := s.tally(); {
	case used.interrupted:
		return errInterrupted
	case used.answered: // and the worker died before it could say so
		return nil
	case s.overLimit(used) != nil:
		return s.overLimit(used)
	}
	if err := s.greet(); err != nil {
		return err
	}
	for event, err := range s.harness.Step(s.ctx, s.told, s.all, s) {
		if err == nil {
			err = s.emit(event)
		}
		if err != nil {
			s.end(err) // before the harness sees yield return false
			return err
		}
	}
	return nil
}

// greet tells the harness of the session, and before the first step seals where tools run.
func (s *step) greet() error {
	s.mu.Lock()
	provisioned := s.provisioned
	s.mu.Unlock()
	if provisioned {
		return s.tell(s.ctx, harness.Resumed)
	} else if err := s.tell(s.ctx, harness.Created); err != nil {
		return err
	}
	backend := "bubblewrap"
	if s.r.NoSandbox || !s.opening.Agent.NeedsSandbox() {
		backend = "none"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return s.seal(quiet(harness.Provision, map[string]any{"backend": backend, "workspace_path": s.opening.Workspace, "harness": s.harness.Info()}))
}

func (t *turn) tell(ctx context.Context, change harness.Lifecycle) error {
	if t.harness == nil {
		return nil
	}
	if change == harness.Interrupted || change == harness.Terminated {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, leaveTime)
		defer cancel()
	}
	done := make(chan error, 1)
	go func() { done <- guarded(func() error { return t.harness.Lifecycle(ctx, t.told, change) }) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// heard gives the harness its time anew. The caller holds mu.
func (s *step) heard() {
	if s.silence.Stop(); s.busy == 0 {
		s.silence.Reset(s.opening.Agent.Limits.silence())
	}
}
