package verify

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/purser-project/purser/internal/ledger/format"
)

const (
	batchRows  = 64
	batchBytes = 256 << 10
	// window bounds the text that was read and not yet checked, whatever the number of cores.
	window = 24 << 20
)

type batch struct {
	entries []entry
	bytes   int64
	checked chan struct{}
}

func (b *batch) weight() int64 { return min(b.bytes, window) }

// stream runs check on every row, on all cores, and then fold on each in the order
// of the rows. fold gets no text. Rows are read on the calling goroutine.
func stream(ctx context.Context, rows func(func(format.Row) error) error, check func(*entry), fold func(*entry) error) error {
	return streamEntries(ctx, func(fn func(entry) error) error {
		return rows(func(row format.Row) error { return fn(entry{Row: row}) })
	}, check, fold)
}

// streamEntries is stream for a source that knows more of a row.
func streamEntries(ctx context.Context, entries func(func(entry) error) error, check func(*entry), fold func(*entry) error) error {
	cores := runtime.GOMAXPROCS(0)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	room := semaphore.NewWeighted(window)
	work, ordered := make(chan *batch, 4*cores), make(chan *batch, 4*cores)

	var group errgroup.Group
	for range cores {
		group.Go(func() error {
			for b := range work {
				for i := range b.entries {
					check(&b.entries[i])
					b.entries[i].Canonical = nil
				}
				room.Release(b.weight())
				close(b.checked)
			}
			return nil
		})
	}
	group.Go(func() (err error) {
		for b := range ordered { // to the end, so that the reader is never left waiting
			<-b.checked
			for i := 0; i < len(b.entries) && err == nil; i++ {
				if err = fold(&b.entries[i]); err != nil {
					cancel(err)
				}
			}
		}
		return err
	})

	var next *batch
	send := func() error {
		if err := room.Acquire(ctx, next.weight()); err != nil {
			return err
		}
		ordered <- next
		work <- next
		next = nil
		return nil
	}
	err := entries(func(e entry) error {
		if next == nil {
			next = &batch{entries: make([]entry, 0, batchRows), checked: make(chan struct{})}
		}
		next.entries = append(next.entries, e)
		if next.bytes += int64(len(e.Canonical)); len(next.entries) < batchRows && next.bytes < batchBytes {
			return nil
		}
		return send()
	})
	if err == nil && next != nil {
		err = send()
	}
	close(work)
	close(ordered)
	if foldErr := group.Wait(); foldErr != nil {
		return foldErr
	}
	return err
}
