package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
)

// A Post is what a client adds to a session: a message, or an interrupt.
type Post struct {
	harness.Event
	// Key makes it safe to post again. Sender is who posts.
	Key, Sender string
}

// maxQueued is how many messages may wait for their turns.
const maxQueued = 100

// Post seals an event. A message begins a turn; during another's it waits, with Seq -1.
// An interrupt ends the running turn.
func (r *Runner) Post(ctx context.Context, session string, p Post) (harness.Event, error) {
	e, err := r.clientEntry(p)
	if err != nil {
		return harness.Event{}, err
	}
	var first *harness.Event
	l, err := r.change(ctx, session, p.Sender, func(s *state, l *log) ([]*entry, error) {
		if first = l.find(e.ID); first != nil {
			return nil, nil
		} else if s.Status == Terminated {
			return nil, fmt.Errorf("session %s takes no more events: %w", session, ErrEnded)
		}
		switch e := *e; {
		case e.Type == harness.Interrupt:
			s.Stop = s.active()
			return []*entry{&e}, nil
		case !s.active():
			s.Solo = r.Role == Solo
			s.newJob()
			return append([]*entry{&e}, s.moveTo(Running, Change{Reason: "start"})...), nil
		case len(l.queued) >= maxQueued:
			return nil, ErrFull
		default:
			waiting := quiet(e.Type, nil)
			e.Queued, e.spec = true, waiting.spec
			e.spec.Key = "queued:" + e.ID
			return []*entry{&e}, nil
		}
	})
	if err != nil {
		return harness.Event{}, err
	}
	return *cmp.Or(first, l.find(e.ID)), nil
}

func (l *log) find(id string) *harness.Event {
	for i := range slices.Backward(l.events) {
		if l.events[i].ID == id {
			return &l.events[i]
		}
	}
	for _, e := range l.queued {
		if e.ID == id {
			return new(e.event(l.session, -1))
		}
	}
	return nil
}

// Terminate ends a session for good, and with it a running turn. Its chain stays.
func (r *Runner) Terminate(ctx context.Context, session, sender string) error {
	for {
		s, err := r.state(ctx, session)
		if err != nil || s.Status == Terminated {
			return err
		}
		fresh := s.Job == ""
		if s.Stop = true; fresh { // the harness is told by a worker
			s.newJob()
		}
		if done, err := r.commit(ctx, s, s.write(sender, s.moveTo(Terminated, Change{Reason: "terminated"})...), fresh); done || err != nil {
			return err
		}
	}
}

// change seals the entries that fn makes of a session, with the state as fn leaves it. It
// returns the log as it is then.
func (r *Runner) change(ctx context.Context, session, sender string, fn func(*state, *log) ([]*entry, error)) (*log, error) {
	var l *log
	for done := false; ; {
		var s *state
		err := r.Ledger.View(ctx, func(view *ledger.Reader) (err error) {
			if s, err = readState(view, session); err != nil {
				return err
			} else if l == nil {
				l = newLog(s.Agent, session)
			}
			return l.catchUp(view)
		})
		if errors.Is(err, ErrErased) {
			err = hint.Wrap(err, "the model would lack a part of its memory, so begin a new session")
		}
		if err != nil || done {
			return l, err
		}
		job := s.Job
		entries, err := fn(s, l)
		if err != nil || len(entries) == 0 {
			return l, err
		}
		if s.Stop && s.Job == "" { // it was waiting for a person
			s.newJob()
		}
		if done, err = r.commit(ctx, s, s.write(sender, entries...), s.Job != job); err != nil {
			return l, err
		}
	}
}

// commit stores a write of the state, and hands out the state's job if that is new.
func (r *Runner) commit(ctx context.Context, s *state, w ledger.Write, newJob bool) (stored bool, err error) {
	if newJob && r.Role == Solo {
		r.own(s.session)
	}
	result, err := r.append(ctx, w)
	if err != nil || result.Conflict {
		return false, err
	}
	if newJob {
		r.dispatch(s)
	} else {
		r.poke()
	}
	return true, nil
}
