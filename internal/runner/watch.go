package runner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
)

const (
	watchEvery = 200 * time.Millisecond
	sweepEvery = 10 * time.Minute
)

// A watcher keeps sessions moving: it stops turns that were interrupted or taken from this
// process, and finds a worker for each turn that has none. Any number may do so at once.
type watcher struct {
	*Runner
	workers   map[string]*sighting
	unclaimed map[string]time.Time // when each job was first seen without a worker
	logSize   int64                // at which the holds were last looked at
	holdsAt   time.Time
	sweptAt   time.Time
}

func (r *Runner) poke() {
	select {
	case r.poked <- struct{}{}:
	default:
	}
}

func (r *Runner) watch() {
	w := &watcher{Runner: r, workers: map[string]*sighting{}, unclaimed: map[string]time.Time{}}
	for failing := false; r.closing.Err() == nil; {
		ctx, cancel := context.WithTimeout(r.closing, writeTime)
		err := w.look(ctx)
		if cancel(); err != nil && !failing && r.closing.Err() == nil {
			r.Log.Warn("could not look after the sessions", "error", err)
		}
		if failing = err != nil; failing {
			clear(w.workers)
		}
		select {
		case <-r.closing.Done():
		case <-r.poked:
		case <-time.After(watchEvery):
		}
	}
}

func (w *watcher) look(ctx context.Context) error {
	w.mu.Lock()
	turns, mine := maps.Clone(w.turns), maps.Clone(w.mine) // before the ledger is read, so that it knows their jobs
	w.mu.Unlock()
	var states []*state
	var size int64
	err := w.Ledger.View(ctx, func(view *ledger.Reader) error {
		registers, err := view.Registers(activePrefix, "")
		if err != nil || len(registers) == 0 {
			return err
		}
		for _, register := range registers {
			if s, err := stateOf(register.Name[len(activePrefix):], register); err == nil {
				states = append(states, s)
			}
		}
		log, err := view.Log()
		size = log.Size
		return err
	})
	if err != nil {
		return err
	}
	jobs := map[string]bool{}
	var orphans []*state
	for _, s := range states {
		jobs[s.Job] = true
		if t := turns[s.Job]; t != nil && s.Stop {
			t.interrupt(errInterrupted)
		} else if t == nil && (mine[s.session] || w.Role == Worker && (!s.Solo || s.Stop)) {
			orphans = append(orphans, s)
		}
	}
	for job, t := range turns {
		if !jobs[job] {
			t.lose(ledger.ErrFenced)
		}
	}
	maps.DeleteFunc(w.unclaimed, func(job string, _ time.Time) bool { return !jobs[job] })
	if len(orphans)+len(turns) == 0 {
		clear(w.workers)
		return nil
	} else if _, err := w.engine(); err != nil { // from now on it takes jobs from the queue
		return err
	}
	if time.Since(w.sweptAt) > sweepEvery {
		w.sweptAt = time.Now()
		go w.sweep(jobs) // DBOS would keep the watch waiting while its database is away
	}
	w.mendUnclaimed(orphans, MaxTurns-len(turns))
	return errors.Join(w.mendHeld(ctx, orphans, size), w.mendDead(ctx, orphans))
}

// mendHeld wakes the turns for which a person has answered, or a hold has expired.
func (w *watcher) mendHeld(ctx context.Context, states []*state, size int64) error {
	if since := time.Since(w.holdsAt); size == w.logSize && since < time.Second || since < watchEvery/2 {
		return nil
	}
	w.logSize, w.holdsAt = size, time.Now()
	var errs []error
	for _, s := range states {
		for _, id := range s.Waits {
			if h, err := w.gate.Hold(ctx, id); err != nil && !errors.Is(err, gate.ErrNoHold) {
				errs = append(errs, err)
			} else if err != nil || h.State != gate.Waiting {
				errs = append(errs, w.reassign(ctx, s))
				break
			}
		}
	}
	return errors.Join(errs...)
}

// mendUnclaimed takes up the jobs that the queue has not delivered, the oldest first. They may
// never have reached it, or left it with a worker that died; and after trouble with its
// database, DBOS waits for up to two minutes. Of several who come for a job, one gets the lease.
func (w *watcher) mendUnclaimed(states []*state, room int) {
	var late []string
	for _, s := range states {
		if s.Job == "" || s.Worker != "" || w.Role == Solo && !s.Solo {
			delete(w.unclaimed, s.Job)
		} else if since, ok := w.unclaimed[s.Job]; !ok {
			w.unclaimed[s.Job] = time.Now()
		} else if time.Since(since) > w.Takeover/4 {
			late = append(late, s.Job)
		}
	}
	slices.SortFunc(late, func(a, b string) int { return w.unclaimed[a].Compare(w.unclaimed[b]) })
	for _, job := range late[:min(len(late), room)] {
		go w.work(job)
	}
}

// mendDead takes turns from workers that have fallen silent.
func (w *watcher) mendDead(ctx context.Context, states []*state) (err error) {
	dead := map[string]bool{}
	for _, s := range states {
		if _, known := dead[s.Worker]; s.Worker == w.id {
			dead[s.Worker] = true // of this job: the turn gave up, or it would be among ours
		} else if !known && s.Worker != "" {
			if w.workers[s.Worker] == nil {
				w.workers[s.Worker] = &sighting{}
			}
			if dead[s.Worker], err = w.isDead(ctx, s.Worker, w.workers[s.Worker]); err != nil {
				return err
			}
		}
		if dead[s.Worker] && !w.has(s.Job) {
			if err := w.reassign(ctx, s); err != nil {
				return err
			}
		}
	}
	for worker := range w.workers {
		if isDead, named := dead[worker]; isDead {
			w.Log.Info("took over from a worker", "worker", worker)
			w.bury(worker)
			delete(w.workers, worker)
		} else if !named {
			delete(w.workers, worker)
		}
	}
	return nil
}

func (r *Runner) has(job string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.turns[job] != nil
}

// reassign gives a turn a new job and ends its lease, unless it has moved on since it was seen.
func (w *watcher) reassign(ctx context.Context, seen *state) error {
	s, err := w.state(ctx, seen.session)
	if err != nil || !s.active() || s.Job != seen.Job || s.Worker != seen.Worker {
		return err
	}
	s.Solo = s.Solo && w.Role == Solo
	_, err = w.commit(ctx, s, s.takeOver(), true)
	return err
}
