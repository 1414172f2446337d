package runner

import (
	"cmp"
	"errors"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
)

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
		s.Waits = slices.Compact(slices.Sorted(slices.Values(t.waits)))
		return s.moveTo(Rescheduling, Change{Reason: "held", Holds: s.Waits})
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
		p := harness.Problem(*faultOf("harness_error", end))
		if child, ok := t.harness.(interface{ Trace() string }); ok { // as when it has fallen silent
			p.Trace = cmp.Or(p.Trace, child.Trace())
		}
		reason, last = "error", append(last, t.problem(p))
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
