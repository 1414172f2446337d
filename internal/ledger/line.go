package ledger

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

// Appends that arrive while a transaction is being made durable share the next one, so
// many clients pay for one sync. Each still succeeds or fails by itself.

const (
	// lanes is how many shared transactions run at once on a store that allows several.
	lanes = 3
	// groupSpecs bounds the specs that join a transaction, and with them its time.
	groupSpecs = 512
	// PostgreSQL has room for some thousand locks in all. A request that needs more than
	// requestLocks takes the whole ledger in their place.
	requestLocks = 256
	groupLocks   = 1024
	// A crowd of smallCrowd or more is waited for, until regroupTime has passed.
	smallCrowd  = 12
	regroupTime = time.Millisecond
)

type request struct {
	drafter
	ctx     context.Context
	writes  []Write
	drafts  [][]*draft
	standby *standby

	done    chan struct{}
	results []Result
	err     error
}

// errAlone tells a request to try again in a transaction of its own.
var errAlone = errors.New("the request needs its own transaction")

func (r *request) specs() (n int) {
	for _, drafts := range r.drafts {
		n += len(drafts)
	}
	return n
}

// locks names what no other writer may touch meanwhile.
func (r *request) locks() (names []string) {
	for i := range r.writes {
		w := &r.writes[i]
		if len(w.Specs) > 0 {
			names = append(names, "chain "+w.Agent+"/"+w.Session)
		}
		if w.Lease.Name != "" {
			names = append(names, "register "+w.Lease.Name)
		}
		for _, swap := range w.Swaps {
			names = append(names, "register "+swap.Name)
		}
	}
	slices.Sort(names) // in one order for all, so that no two wait for each other
	return slices.Compact(names)
}

// A line is the requests that wait for a transaction.
type line struct {
	lanes   chan struct{}
	mu      sync.Mutex
	waiting []*request
	served  int // by the transactions under way
	// crowd is the most that have lately been served or waiting at once.
	crowd int
}

// gather waits a moment while those who wait are under half of those being served. Under load a
// transaction for the first few to arrive would cost nearly as much as one for all.
func (l *line) gather() {
	for range 16 {
		l.mu.Lock()
		enough := 2*len(l.waiting) >= l.served
		l.mu.Unlock()
		if enough {
			return
		}
		time.Sleep(250 * time.Microsecond)
	}
}

// regroup is the pause between two transactions of a single lane. It lets a few clients have
// their answers, or half of a crowd come back, so that a sync is not spent on the first to arrive.
func (l *line) regroup() {
	for start := time.Now(); ; time.Sleep(200 * time.Microsecond) {
		l.mu.Lock()
		few, enough, late := l.crowd < smallCrowd, 2*len(l.waiting) >= l.crowd, time.Since(start) > regroupTime
		if late && !enough { // it may have gone
			l.crowd -= l.crowd / 4
		}
		l.mu.Unlock()
		if few {
			runtime.Gosched()
		}
		if few || enough || late {
			return
		}
	}
}

func (l *line) finish(group []*request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.crowd = max(l.crowd-1, l.served+len(l.waiting))
	l.served -= len(group)
}

func (l *line) join(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, r)
}

// has reports whether r still waits, and if leave is set takes it out.
func (l *line) has(r *request, leave bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.waiting, r)
	if i >= 0 && leave {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	return i >= 0
}

func (l *line) take() []*request {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for specs, locks := 0, 0; n < len(l.waiting) && l.waiting[n].keys == l.waiting[0].keys; n++ {
		r := l.waiting[n]
		for i := range r.writes {
			locks += 2 + len(r.writes[i].Swaps)
		}
		if specs += r.specs(); n > 0 && (specs > groupSpecs || locks > groupLocks) {
			break
		}
	}
	group := slices.Clone(l.waiting[:n])
	l.waiting, l.served = slices.Delete(l.waiting, 0, n), l.served+n
	return group
}

func (l *line) first() *request {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		return nil
	}
	return l.waiting[0]
}

func (l *line) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting)+len(l.lanes) == 0
}

// commit has a request stored, by its own goroutine or by another's.
func (l *Ledger) commit(r *request) error {
	ctx := r.ctx
	if l.sequencer != nil && l.line.idle() {
		if stored, err := l.guesser.try(ctx, r); stored || err != nil {
			return err
		}
	}
	l.line.join(r)
	for lanes, cancelled := l.line.lanes, ctx.Done(); ; {
		select {
		case lanes <- struct{}{}:
			if !l.line.has(r, false) {
				<-lanes
				lanes = nil
			} else if l.sequencer != nil { // a database may never answer, and ctx must still count
				go func() {
					l.line.gather()
					l.lead(r)
					<-l.line.lanes
				}()
			} else {
				l.leadOnce(r)
			}
		case <-cancelled:
			if l.line.has(r, true) || l.sequencer != nil {
				return ErrBusy
			}
			lanes, cancelled = nil, nil
		case <-r.done:
			if errors.Is(r.err, errAlone) {
				return l.update(ctx, func(a *appender) error { return a.serve([]*request{r}, true) })
			}
			return r.err
		}
	}
}

// leadOnce runs one transaction and passes the lane on.
func (l *Ledger) leadOnce(r *request) {
	defer func() {
		if l.line.first() != nil {
			go l.drain()
		} else {
			<-l.line.lanes
		}
	}()
	l.lead(r)
}

// drain keeps the lane for as long as anyone waits. A waiter that was woken to take it would
// first queue behind all whom the last commit had answered, with the store idle meanwhile.
func (l *Ledger) drain() {
	for r := l.line.first(); r != nil; r = l.line.first() {
		l.lead(r)
		l.line.regroup()
	}
	<-l.line.lanes
}

// lead runs one transaction for those who wait once it has begun. The caller has a lane.
func (l *Ledger) lead(leader *request) {
	ctx := leader.ctx
	if l.sequencer != nil { // SQLite bounds its own waits
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
	}
	var group []*request
	var a *appender
	var unserved error // which may be the fault of one request, or of its chain
	err := l.update(ctx, func(begun *appender) (err error) {
		defer func() { // others wait for this goroutine, and often no caller is above it
			if cause := recover(); cause != nil {
				debug.PrintStack() // the error may reach a client
				err = fmt.Errorf("a bug in purser kept this from being sealed: %v", cause)
			}
		}()
		if a, group = begun, l.line.take(); len(group) == 0 {
			return nil
		} else if err := a.recall(l.memory.Swap(nil)); err != nil {
			return err
		}
		unserved = a.serve(group, false)
		return unserved
	})
	l.line.finish(group)
	if err == nil && len(group) > 0 {
		if l.memory.Store(a.remember()); l.sequencer != nil && len(group) == 1 && group[0].err == nil {
			l.guesser.learn(a, group[0])
		}
	}
	if group == nil && err != nil && l.line.has(leader, true) {
		group = []*request{leader}
	}
	if err != nil && unserved != nil && len(group) > 1 && !errors.Is(err, ErrAway) && !errors.Is(err, ErrBusy) {
		err = errAlone
	}
	for _, r := range group {
		if err != nil {
			r.err = err
		}
		close(r.done)
	}
}
