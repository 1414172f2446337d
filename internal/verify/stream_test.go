package verify

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/purser-project/purser/internal/ledger/format"
)

func countedRows(n int64, text []byte, read func()) func(func(format.Row) error) error {
	return func(fn func(format.Row) error) error {
		for leaf := range n {
			read()
			if err := fn(format.Row{Leaf: leaf, Canonical: text}); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestStreamKeepsOrderAndBoundsWhatItHolds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(32))
	for _, size := range []int64{0, 5000, format.MaxCapsule, 2 * window} {
		var held atomic.Int64
		var most, next int64
		rows := countedRows(1000, make([]byte, size), func() { most = max(most, held.Add(size)) })
		err := stream(t.Context(), rows, func(*entry) { runtime.Gosched(); held.Add(-size) }, func(e *entry) error {
			if next++; e.Leaf != next-1 {
				return errors.New("out of order")
			}
			return nil
		})
		if err != nil || next != 1000 || most > max(window, size)+batchBytes+size {
			t.Errorf("rows of %d bytes: folded %d, held %d bytes, error %v", size, next, most, err)
		}
	}
}

func TestStreamStopsReadingAtAnError(t *testing.T) {
	failure, read := errors.New("no"), 0
	err := stream(t.Context(), countedRows(1<<20, nil, func() { read++ }), func(*entry) {}, func(*entry) error { return failure })
	if !errors.Is(err, failure) || read == 1<<20 {
		t.Errorf("read %d rows, and got %v", read, err)
	}
}
