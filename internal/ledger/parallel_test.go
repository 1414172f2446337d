package ledger

import (
	"sync/atomic"
	"testing"
	"time"
)

// The jobs come before the standby runs, while it waits, and after it has given up.
func TestEachSharedJobRunsOnceWheneverTheStandbyComes(t *testing.T) {
	for round := range 600 {
		ready := standBy()
		for start := time.Now(); time.Since(start) < time.Duration(round%30)*spinTime/10; {
		}
		for range 2 { // a second try at the same append finds the standby gone
			runs := make([]atomic.Int64, 1+round%5)
			jobs := share(len(runs), ready, func(i int) { runs[i].Add(1) })
			for i := len(runs) - 1; i >= 0; i-- {
				if jobs.await(i); runs[i].Load() != 1 {
					t.Fatalf("round %d: job %d ran %d times", round, i, runs[i].Load())
				}
			}
		}
	}
}
