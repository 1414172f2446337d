package runner

import (
	"context"
	"errors"
	"strings"

	"github.com/purser-project/purser/internal/ledger"
)

// work runs a job, unless the session has moved on to another, or this process has no room.
func (r *Runner) work(job string) {
	t := &turn{journal: &journal{r: r}}
	t.alive, t.lose = context.WithCancelCause(context.Background())
	t.wanted, t.interrupt = context.WithCancelCause(t.alive)
	defer t.lose(errClosing)
	r.mu.Lock()
	if r.closing.Err() != nil || r.turns[job] != nil || len(r.turns) >= MaxTurns {
		r.mu.Unlock()
		return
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
	if errors.Is(err, ledger.ErrFenced) && s != nil {
		r.Log.Warn("lost a turn to another worker", "session", sessionOf(job))
	} else if err != nil && !errors.Is(err, ledger.ErrFenced) && r.closing.Err() == nil {
		r.Log.Error("gave up a turn, which will be tried again", "session", sessionOf(job), "error", err)
		_ = sleep(r.closing, r.Takeover) // the watch will try again, and may well fail again
	}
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
		s.Worker, s.Solo = t.r.id, t.r.Role == Solo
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
		s.Job, s.Worker, s.Holds, s.Waits = "", "", nil, nil
		_, err = r.append(r.closing, s.write("", s.moveTo(Terminated, Change{Reason: "erased"})...))
	}
	return err
}
