package runner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/ledger"
)

// A journal is a log that a worker writes to, for as long as it holds the lease.
type journal struct {
	r     *Runner
	owner string
	lease ledger.Register
	// alive ends when the lease is lost, or the ledger has failed for good.
	alive context.Context
	lose  context.CancelCauseFunc

	mu sync.Mutex // guards the rest, and orders the writes
	*log
	deltas []*delta // yielded, and not yet sealed
	timer  *time.Timer
}

// A delta is a run of them for one block.
type delta struct {
	index int
	kind  string
	text  strings.Builder
}

// deltaTime is how long a delta may wait for others to share its capsule.
const deltaTime = 80 * time.Millisecond

func (j *journal) all() []harness.Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.events)
}

// persist tries fn until the ledger answers. Any other failure ends the worker's part.
func (j *journal) persist(fn func() error) error {
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		if j.alive.Err() != nil {
			return context.Cause(j.alive)
		}
		err := fn()
		if _, refused := errors.AsType[*ledger.RefusedError](err); err == nil || refused {
			return err
		} else if !Passing(err) || j.r.closing.Err() != nil {
			j.lose(err)
			return err
		}
		_ = sleep(j.alive, wait)
	}
}

func (j *journal) view(fn func(*ledger.Reader) error) error {
	return j.persist(func() error {
		ctx, cancel := context.WithTimeout(j.alive, time.Minute)
		defer cancel()
		return j.r.Ledger.View(ctx, fn)
	})
}

// seal stores entries after any deltas that wait. The caller holds mu.
func (j *journal) seal(entries ...*entry) error {
	if entries = append(j.takeDeltas(), entries...); len(entries) == 0 {
		return nil
	}
	w := writeOf(j.agent, j.session, j.owner, entries)
	w.Minted = !slices.ContainsFunc(entries, func(e *entry) bool { return e.spec.Key != "" }) // the others' keys are their ids
	_, err := j.store(w, entries)
	return err
}

// store reports false if the state had changed. The caller holds mu.
func (j *journal) store(w ledger.Write, entries []*entry) (bool, error) {
	w.Lease = j.lease
	var result ledger.Result
	err := j.persist(func() (err error) {
		if result, err = j.r.append(j.alive, w); result.Fenced {
			return ledger.ErrFenced
		}
		return err
	})
	if err != nil || result.Conflict {
		return false, err
	}
	for i, e := range entries {
		if result.Receipts[i].Sequence != j.sequence { // the gate or a client has written too
			return true, j.view(j.catchUp)
		}
		j.add(e, j.seq)
		j.pass(e)
	}
	return true, nil
}

// change seals what fn makes of the latest state and log, with the state as fn leaves it.
func (j *journal) change(fn func(*state) []*entry) (s *state, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err = j.seal()
	for stored := false; err == nil; {
		err = j.view(func(view *ledger.Reader) (err error) {
			if s, err = readState(view, j.session); err != nil {
				return err
			}
			return j.catchUp(view)
		})
		if err == nil {
			entries := fn(s)
			if stored, err = j.store(s.write("", entries...), entries); stored {
				return s, nil // the lease may be gone by now, as fn meant it to
			}
		}
	}
	return s, err
}

// addDelta lets a delta wait a moment. The caller holds mu.
func (j *journal) addDelta(d harness.Delta) error {
	last := len(j.deltas) - 1
	if last < 0 || j.deltas[last].index != d.Index || j.deltas[last].kind != d.Delta.Type {
		j.deltas, last = append(j.deltas, &delta{index: d.Index, kind: d.Delta.Type}), last+1
	}
	j.deltas[last].text.WriteString(d.Delta.Text)
	if len(j.deltas) > 64 || j.deltas[last].text.Len() > 16<<10 {
		return j.seal()
	} else if j.timer == nil {
		j.timer = time.AfterFunc(deltaTime, func() {
			j.mu.Lock()
			defer j.mu.Unlock()
			_ = j.seal() // a failure has ended the turn
		})
	}
	return nil
}

func (j *journal) takeDeltas() (entries []*entry) {
	if j.timer != nil {
		j.timer.Stop()
	}
	for _, d := range j.deltas {
		entries = append(entries, quiet(harness.AssistantDelta, harness.Delta{Index: d.index, Delta: harness.Block{Type: d.kind, Text: d.text.String()}}))
	}
	j.deltas, j.timer = nil, nil
	return entries
}
