package ledger

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Shared jobs are taken in order, by other cores and by whoever waits for one.
type shared struct {
	do   func(i int)
	next atomic.Int64
	done []chan struct{}
	// brief says that a standby has the jobs, and will be done sooner than a sleeper would wake.
	brief bool
}

// share starts the jobs 0 to n-1. ready may be nil.
func share(n int, ready *standby, do func(i int)) *shared {
	s := &shared{do: do, done: make([]chan struct{}, n)}
	for i := range s.done {
		s.done[i] = make(chan struct{})
	}
	if s.brief = ready.give(s); n > 1 && !s.brief {
		// One more than there are other cores, which are slow to take the newest goroutine.
		for range min(runtime.GOMAXPROCS(0), n) {
			go s.work()
		}
	}
	return s
}

// parallel calls do for each of 0 to n-1. A few are not worth waking a core for.
func parallel(n int, do func(i int)) {
	if n > fewSpecs {
		do = share(n, nil, do).await
	}
	for i := range n {
		do(i)
	}
}

func (s *shared) work() {
	for s.doNext() {
	}
}

func (s *shared) doNext() bool {
	i := int(s.next.Add(1)) - 1
	if i >= len(s.done) {
		return false
	}
	s.do(i)
	close(s.done[i])
	return true
}

func (s *shared) isDone(i int) bool {
	select {
	case <-s.done[i]:
		return true
	default:
		return false
	}
}

func (s *shared) await(i int) {
	for !s.isDone(i) {
		if s.doNext() {
			continue
		}
		if s.brief {
			spin(func() bool { return s.isDone(i) })
		}
		<-s.done[i]
	}
}

// A sleeping core takes as long to wake as a signature takes to make. So a small append wakes
// one as it begins, which stands by to sign the checkpoint while the caller signs the capsule.

const (
	fewSpecs = 3
	// spinTime is the most CPU time that one wait may waste.
	spinTime = 150 * time.Microsecond
)

// A standby is a goroutine that waits a moment for one set of jobs.
type standby struct{ jobs atomic.Pointer[shared] }

// standBy returns nil if there is no other core.
func standBy() *standby {
	if runtime.GOMAXPROCS(0) == 1 {
		return nil
	}
	b := &standby{}
	go func() {
		spin(func() bool { return b.jobs.Load() != nil })
		if gaveUp := b.jobs.CompareAndSwap(nil, &shared{}); !gaveUp {
			b.jobs.Load().work()
		}
	}()
	go func() {}() // so that the other is not the newest
	return b
}

// give reports false if the standby has given up, or has had its jobs.
func (b *standby) give(s *shared) bool { return b != nil && b.jobs.CompareAndSwap(nil, s) }

func spin(over func() bool) {
	for start := time.Now(); !over() && time.Since(start) < spinTime; {
	}
}
