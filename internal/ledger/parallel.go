package ledger

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// parallel calls do for each of 0 to n-1, starting them in order.
func parallel(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), n/2) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}

// Shared jobs are taken in order, by other cores and by whoever waits for one.
type shared struct {
	do   func(i int)
	next atomic.Int64
	done []chan struct{}
}

func share(n int, do func(i int)) *shared {
	s := &shared{do: do, done: make([]chan struct{}, n)}
	for i := range s.done {
		s.done[i] = make(chan struct{})
	}
	if n > 1 {
		// One more than there are other cores, which are slow to take the newest goroutine.
		for range min(runtime.GOMAXPROCS(0), n) {
			go func() {
				for s.doNext() {
				}
			}()
		}
	}
	return s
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

func (s *shared) await(i int) {
	for {
		select {
		case <-s.done[i]:
			return
		default:
		}
		if !s.doNext() {
			<-s.done[i]
		}
	}
}
