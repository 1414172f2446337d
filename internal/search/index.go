// Package search finds text in a ledger.
//
// An index only says which capsules are worth reading: each hit is confirmed against its
// capsule, and what the index does not cover is read through. So results are the same
// with an index that is behind, damaged or missing. Only the time differs.
//
// Nothing here changes the ledger, and no search takes its lock.
package search

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/postgres"
)

// An Index searches one ledger. It is safe for concurrent use.
type Index struct {
	// Busy, if set, is asked at each turn of [Index.Follow], and may have it pass.
	Busy func() bool

	ledger *ledger.Ledger

	mu sync.Mutex
	// The store is opened for each use if it is a file, which its owner may delete at any time.
	database *store
	spoilt   []*block // have a bad page
	broken   bool     // the file is no longer a database
}

// New returns the index of a ledger, which may be read-only. It opens nothing yet.
func New(l *ledger.Ledger) *Index { return &Index{ledger: l} }

// Close leaves the ledger open.
func (x *Index) Close() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.database == nil {
		return nil
	}
	return x.database.Close()
}

func (x *Index) open(ctx context.Context, create bool) (s *store, done func(), err error) {
	location := x.ledger.Location()
	if !postgres.Is(location) {
		if s, err = openStore(ctx, location, create); err != nil {
			return nil, func() {}, err
		}
		return s, func() { _ = s.Close() }, nil // what was committed is on disk
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.database == nil {
		x.database, err = openStore(ctx, location, create)
	} else if create {
		err = x.database.create(ctx)
	}
	return x.database, func() {}, err
}

// survey marks the blocks that are indexed, and returns the store that has them.
func (x *Index) survey(ctx context.Context, blocks []*block) (s *store, done func()) {
	if len(blocks) == 0 {
		return nil, func() {}
	}
	s, done, err := x.open(ctx, false)
	if err == nil {
		err = s.heads(ctx, blocks)
	}
	x.note(nil, err)
	return s, done
}

// note remembers a fault for the next update to mend.
func (x *Index) note(b *block, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if damaged(err) {
		x.broken = true
	} else if errors.Is(err, errBadPage) && !slices.ContainsFunc(x.spoilt, func(other *block) bool { return other.id() == b.id() }) {
		x.spoilt = append(x.spoilt, b)
	}
}

// Mend drops what searches have found damaged, so that the next update builds it again.
func (x *Index) Mend(ctx context.Context) error {
	x.mu.Lock()
	spoilt, broken := x.spoilt, x.broken
	x.spoilt, x.broken = nil, false
	x.mu.Unlock()
	if broken {
		return remove(x.ledger.Location())
	} else if len(spoilt) == 0 {
		return nil
	}
	s, done, err := x.open(ctx, true)
	defer done()
	for i := 0; err == nil && i < len(spoilt); i++ {
		err = s.forget(ctx, spoilt[i])
	}
	return err
}

// Update indexes what the log has gained, but for its last few capsules. progress, if
// set, hears how many capsules of how many are done. What it has done stays if it fails.
func (x *Index) Update(ctx context.Context, progress func(done, total int64)) error {
	return x.catchUp(ctx, min(runtime.GOMAXPROCS(0), maxWorkers), progress)
}

// maxWorkers bounds memory: each takes about 200 MB.
const maxWorkers = 2

func (x *Index) catchUp(ctx context.Context, workers int, progress func(done, total int64)) error {
	err := x.update(ctx, workers, progress)
	if x.note(nil, err); damaged(err) || errors.Is(err, errCleared) {
		return x.update(ctx, workers, progress)
	}
	return err
}

func (x *Index) update(ctx context.Context, workers int, progress func(done, total int64)) error {
	if err := x.Mend(ctx); err != nil {
		return err
	}
	var blocks []*block
	if err := x.ledger.View(ctx, func(r *ledger.Reader) (err error) { blocks, _, _, err = cover(r); return err }); err != nil {
		return err
	}
	_, done := x.survey(ctx, blocks)
	done()
	if blocks = slices.DeleteFunc(blocks, func(b *block) bool { return b.indexed }); len(blocks) == 0 {
		return nil
	}
	s, done, err := x.open(ctx, true)
	defer done()
	if err != nil {
		return err
	}
	epoch, err := s.epoch(ctx)
	if err != nil {
		return err
	}
	var built, total int64
	queue := make(chan *block, len(blocks))
	for _, b := range slices.Backward(blocks) { // the newest are the likeliest to be asked for
		queue <- b
		total += int64(b.size())
	}
	close(queue)
	var counting sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			var u builder
			for b := range queue {
				// A snapshot for each block: a long one would keep the ledger's write-ahead log growing.
				var pages map[int64][]byte
				if err := x.ledger.View(ctx, func(r *ledger.Reader) (err error) { pages, err = u.build(ctx, r, b); return err }); err != nil {
					return err
				}
				if err := s.put(ctx, epoch, b, pages); err != nil {
					return err
				}
				x.ledger.Rest()
				counting.Lock()
				if built += int64(b.size()); progress != nil {
					progress(built, total)
				}
				counting.Unlock()
			}
			return nil
		})
	}
	return group.Wait()
}

// Follow updates the index at intervals, on one core, until the context ends. report hears
// of a failure once, until an update succeeds again.
func (x *Index) Follow(ctx context.Context, interval time.Duration, report func(error)) {
	for failing := false; ; {
		if x.Busy == nil || !x.Busy() {
			err := x.catchUp(ctx, 1, nil)
			if err != nil && !failing && ctx.Err() == nil {
				report(err)
			}
			failing = err != nil
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}
