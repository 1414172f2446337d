package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/runner/tools"
)

// List implements [harness.Tools].
func (s *step) List() (list []harness.Tool) {
	for _, tool := range s.tools.List() {
		list = append(list, tool.Tool)
	}
	return list
}

func checkCall(id, name string) error {
	if id == "" || name == "" || len(id) > 256 || len(name) > 256 || !utf8.ValidString(id+name) {
		return broke("made a call without an id and a name of up to 256 bytes each")
	}
	return nil
}

// lookUp puts a call's input in canonical form, and returns what the log knows under its id.
// The caller holds mu.
func (s *step) lookUp(use *harness.Call) (*call, error) {
	if err := checkCall(use.ID, use.Name); err != nil {
		return nil, err
	} else if use.Input = agent.OrEmpty(use.Input); len(use.Input) > maxPayload || !json.Valid(use.Input) || !utf8.Valid(use.Input) {
		return nil, broke("made the call %q with an input that is not JSON of up to 3 MiB", use.ID)
	}
	use.Input = canonical(use.Input)
	c := s.calls[use.ID]
	if c != nil && c.useID != "" && (c.Name != use.Name || !bytes.Equal(c.Input, use.Input)) {
		return nil, broke("used the id %q for two different calls", use.ID)
	}
	return c, nil
}

// Execute implements [harness.Tools]. The harness's context is passed over: only the
// runtime may stop a tool halfway.
func (s *step) Execute(_ context.Context, use harness.Call) (harness.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := s.lookUp(&use)
	for err == nil && c != nil && c.running != nil { // the same id twice at once
		running := c.running
		s.mu.Unlock()
		<-running
		s.mu.Lock()
		c, err = s.lookUp(&use)
	}
	switch {
	case err != nil:
		s.end(err)
		return harness.Result{}, err
	case s.ctx.Err() != nil:
		return harness.Result{}, context.Cause(s.ctx)
	case c != nil && c.result != nil:
		return *c.result, nil
	}
	if err := s.overLimit(tally{events: s.log.turn.events}); err != nil {
		s.end(err)
		return harness.Result{}, err
	}
	c = s.know(use)
	c.running, s.busy = make(chan struct{}), s.busy+1
	s.heard()
	x := execution{step: s, Call: use, call: c, tool: s.toolFor(use), hold: s.holds[use.ID], again: c.started}
	if len(s.doubted) > 0 && s.doubted[(&call{Call: use}).likeness()] {
		x.doubt = "the same call was running when its worker died, and may have had its effect already"
	}
	s.mu.Unlock()
	err = guarded(x.run)
	if refused, ok := errors.AsType[*ledger.RefusedError](err); ok {
		err = broke("made the call %q, which cannot be sealed: %s", use.ID, refused)
	}
	s.mu.Lock()
	close(c.running)
	c.running, s.busy = nil, s.busy-1
	s.heard()
	s.quiet.Broadcast()
	if err != nil {
		if !errors.Is(err, harness.ErrHeld) {
			s.end(err)
		}
		return harness.Result{}, err
	}
	return *c.result, nil
}

func (s *step) toolFor(use harness.Call) *tools.Tool {
	if use.Func == nil {
		return s.tools.Get(use.Name)
	}
	return &tools.Tool{
		Check: func(json.RawMessage) error { return nil },
		Run:   func(ctx context.Context, _ tools.Call) harness.Result { return use.Func(ctx) },
	}
}

// An execution takes one call from the harness to its sealed result.
type execution struct {
	*step
	harness.Call
	call  *call // guarded by mu
	tool  *tools.Tool
	hold  string // under which it has been waiting
	doubt string
	again bool // it is read-only, and was running when a worker died
}

func failure(code harness.ErrorCode, format string, args ...any) harness.Result {
	return harness.Result{IsError: true, Code: code, Content: harness.TextBlocks(fmt.Sprintf(format, args...))}
}

func (x *execution) run() error {
	if x.tool == nil {
		return x.refuse(failure(harness.NotFound, "There is no tool named %q.", x.Name))
	} else if err := x.tool.Check(x.Input); err != nil {
		return x.refuse(failure(harness.InvalidInput, "%s", err))
	}
	if !x.again {
		if leave, err := x.ask(); !leave {
			return err
		}
	}
	if err := x.start(); err != nil {
		return err
	}
	began := time.Now()
	result := x.invoke()
	if x.alive.Err() != nil {
		return context.Cause(x.alive)
	}
	e := x.resultEntry(x.Call, result)
	e.spec.Env, e.spec.DurationMS = map[string]any{"sandboxed": x.tool.Sandboxed}, time.Since(began).Milliseconds()
	x.mu.Lock()
	defer x.mu.Unlock()
	e.ParentID = x.call.useID
	return x.seal(e)
}

func (x *execution) refuse(result harness.Result) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.sealUnrun(x.call, x.Call, result)
}

// ask reports whether the gate lets the call run. If not, its refusal or its hold is sealed.
func (x *execution) ask() (leave bool, err error) {
	if x.hold != "" {
		var h *gate.Hold
		if err := x.persist(func() (err error) { h, err = x.r.gate.Hold(x.alive, x.hold); return err }); err != nil {
			return false, err
		} else if h.State == gate.Expired {
			return false, x.refuse(failure(harness.PermissionDenied, "purser held this call for a person, and nobody answered in time. It did not run."))
		}
	}
	var outcome gate.Outcome
	dir := x.opening.Workspace
	place, err := x.r.gate.Describe(checkout.Project(dir, x.r.Config.Machine.Home))
	if err != nil {
		return false, x.refuse(failure(harness.PermissionDenied, "%s", gate.Refusal(err)))
	}
	x.mu.Lock()
	err = x.seal() // what the model said comes before the decision
	x.mu.Unlock()
	err = cmp.Or(err, x.persist(func() error {
		request := gate.Request{
			Agent: x.agent, Session: x.session, Dir: dir, Sender: x.owner, Wait: true, Lease: x.lease, Doubt: x.doubt, Patience: writeTime,
			Remote: &gate.Remote{Place: place, Policy: x.opening.Policy},
			Call:   agent.Call{ID: x.ID, Tool: x.Name, Input: x.Input, Fingerprint: agent.Fingerprint(x.Name, x.Input)},
		}
		outcome = x.r.gate.Decide(context.WithoutCancel(x.alive), request)
		if moved, ok := errors.AsType[*gate.OtherProjectError](outcome.Unsealed); ok { // a repository has appeared above it
			if request.Remote.Place, err = x.r.gate.Describe(moved.Project); err != nil {
				return err
			}
			outcome = x.r.gate.Decide(context.WithoutCancel(x.alive), request)
		}
		return outcome.Unsealed
	}))
	if outcome.NotifyErr != nil {
		x.r.Log.Warn("the policy's notify command did not start", "error", outcome.NotifyErr)
	}
	if err != nil || outcome.Run {
		return err == nil, err
	} else if !outcome.Pending {
		return false, x.refuse(failure(harness.PermissionDenied, "%s", outcome.Message))
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.holds == nil {
		x.holds = map[string]string{}
	}
	x.holds[x.ID], x.waits = outcome.Hold, append(x.waits, outcome.Hold)
	if x.call.useID == "" {
		err = x.seal(useEntry(x.Call))
	}
	return false, cmp.Or(err, harness.ErrHeld)
}

// start seals the intent. From here on, a crash leaves the outcome unknown.
func (x *execution) start() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.view(x.catchUp); err != nil {
		return err
	} else if x.log.turn.interrupted {
		return errInterrupted
	} else if x.effects.Err() != nil {
		return context.Cause(x.effects)
	}
	e := useEntry(x.Call)
	if x.call.useID != "" {
		e = quiet("", nil)
		e.spec.Summary, e.spec.CallID = "a tool starts", x.ID
	}
	e.Starts, e.Own, e.spec.Env = x.ID, x.Func != nil, map[string]any{"sandboxed": x.tool.Sandboxed}
	delete(x.holds, x.ID)
	// A process that slept since its write may have lost the session meanwhile.
	for write := func() error { return x.seal(e) }; ; write = x.confirmLease {
		began := time.Now()
		if err := write(); err != nil || time.Since(began) < x.r.Takeover/8 && time.Now().Round(0).Sub(began.Round(0)) < x.r.Takeover/8 {
			return err
		}
	}
}

func (j *journal) confirmLease() error {
	return j.view(func(view *ledger.Reader) error {
		lease, err := view.Register(j.lease.Name)
		if err == nil && lease.Version != j.lease.Version {
			return ledger.ErrFenced
		}
		return err
	})
}

// invoke runs the tool, and gives up on one that does not stop when told to.
func (x *execution) invoke() harness.Result {
	if limit := x.opening.Agent.Limits.function(); x.Func != nil { // our tools keep their own limits
		defer time.AfterFunc(limit, func() {
			late := &fault{Type: "harness_timeout", Message: fmt.Sprintf("the harness's function %s did not return within %s", x.Name, limit)}
			x.end(late)
			x.stopEffects(late) // also if the step was over already, and only waits for this call
		}).Stop()
	}
	done := make(chan harness.Result, 1)
	go func() {
		var result harness.Result
		if err := guarded(func() error { result = x.tool.Run(x.effects, tools.Call{Input: x.Input, Access: x.access}); return nil }); err != nil {
			result = failure(harness.Failed, "The tool panicked: %s", err)
		}
		done <- result
	}()
	var result harness.Result
	select {
	case result = <-done:
	case <-x.effects.Done():
		select {
		case result = <-done:
		case <-time.After(leaveTime):
			return unknownOutcome()
		}
	}
	if result.Code == harness.OutcomeUnknown || result.IsError && errors.Is(context.Cause(x.effects), errClosing) && !x.tool.ReadOnly {
		return unknownOutcome()
	}
	return result
}

func (x *execution) access(secret, host string) error {
	e := note(harness.VaultAccess, map[string]string{"vault_id": secret, "tool_use_id": x.ID, "purpose": "a request to " + host},
		"the secret %s goes to %s", secret, host)
	e.spec.Type, e.spec.CallID = capsule.TypeVault, x.ID
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.call.result != nil { // the tool was given up, and has gone on
		return errOver
	}
	return x.seal(e)
}
