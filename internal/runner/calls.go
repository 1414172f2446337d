package runner

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/policy"
)

// Every call ends with a result, so that a model never meets one without.

func useEntry(use harness.Call) *entry {
	e := newEntry(harness.ToolUse, use, capsule.Spec{
		Kind: capsule.KindCall, Key: "call:" + use.ID, CallID: use.ID, Tool: use.Name, Arguments: use.Input, Fingerprint: agent.Fingerprint(use.Name, use.Input),
		Summary: capsule.Quote(Subject(use)),
	})
	e.Own = use.Func != nil
	return e
}

// Subject returns what a call is about: its command, path or address.
func Subject(use harness.Call) string {
	return policy.Subject(policy.Call{Tool: use.Name, Input: use.Input})
}

func unknownOutcome() harness.Result {
	return failure(harness.OutcomeUnknown, "Outcome unknown: this call was running when its worker stopped, so it may or may not have had its effect. "+
		"Check before you go on. The same call again will wait for a person.")
}

func (t *turn) resultEntry(use harness.Call, result harness.Result) *entry {
	result = t.clean.result(use, result)
	spec := capsule.Spec{
		Kind: capsule.KindResult, Key: "call:" + use.ID, CallID: use.ID, Tool: use.Name,
		Result: canon.AppendString(nil, harness.TextOf(result.Content)), Success: new(!result.IsError),
	}
	if result.Code == harness.OutcomeUnknown { // to the ledger, the call stays one without a result
		spec = capsule.Spec{Kind: capsule.KindNote, CallID: use.ID, Status: capsule.StatusPartial, Summary: capsule.Quote("outcome unknown: " + use.Name + " " + Subject(use))}
	}
	return newEntry(harness.ToolResult, result, spec)
}

// sealUnrun ends a call that never started. The caller holds mu.
func (t *turn) sealUnrun(c *call, use harness.Call, result harness.Result) error {
	e := t.resultEntry(use, result)
	e.spec.Status, e.spec.Success, e.ParentID = capsule.StatusBlocked, nil, c.useID
	delete(t.holds, use.ID)
	if c.useID != "" {
		return t.seal(e)
	}
	first := useEntry(use)
	e.ParentID = first.ID
	return t.seal(first, e)
}

func (t *turn) sealUnknown(c *call) error {
	e := t.resultEntry(c.Call, unknownOutcome())
	e.ParentID = c.useID
	return t.seal(e)
}

// settle deals with the calls that a dead worker had started, before the harness sees the log.
// A read-only tool runs again. So do held calls of our own tools go on, whether or not the
// harness would think of them.
func (s *step) settle() error {
	var again []harness.Call
	s.mu.Lock()
	for _, c := range slices.Clone(s.open) {
		tool := s.tools.Get(c.Name)
		if c.own {
			tool = nil
		}
		if c.started && (tool == nil || !tool.ReadOnly) {
			if err := s.sealUnknown(c); err != nil {
				s.mu.Unlock()
				return err
			}
		} else if tool != nil && (c.started || s.holds[c.ID] != "") {
			again = append(again, c.Call)
		}
	}
	s.mu.Unlock()
	errs := make([]error, len(again))
	var calls sync.WaitGroup
	for i, use := range again {
		calls.Go(func() { _, errs[i] = s.Execute(s.ctx, use) })
	}
	calls.Wait()
	return errors.Join(errs...)
}

// closeCalls ends the calls that are open at the end of a turn. After an answer it leaves
// those that only a message names: a framework may have run them under other ids.
func (t *turn) closeCalls(answered bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, hold := range t.holds {
		if err := t.persist(func() error { return t.r.gate.Withdraw(context.WithoutCancel(t.alive), hold) }); err != nil {
			return err
		}
	}
	t.holds = nil
	for _, c := range slices.Clone(t.open) {
		var err error
		if c.started {
			err = t.sealUnknown(c)
		} else if c.useID != "" || !answered {
			result := failure(harness.Cancelled, "The turn ended before this call ran.")
			err = t.sealUnrun(c, c.Call, result)
			if _, refused := errors.AsType[*ledger.RefusedError](err); refused { // its input is what ended the turn
				err = t.sealUnrun(c, harness.Call{ID: c.ID, Name: c.Name, Input: agent.OrEmpty(nil)}, result)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
