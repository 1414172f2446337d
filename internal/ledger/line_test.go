package ledger

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A faulty store panics in every third transaction, after the capsules are inserted.
type faulty struct {
	db.Store
	updates atomic.Int64
}

type faultyTx struct{ db.Sole }

func (s *faulty) Update(ctx context.Context, fn func(db.Tx) error) error {
	return s.Store.Update(ctx, func(tx db.Tx) error {
		if s.updates.Add(1)%3 == 0 {
			tx = faultyTx{tx.(db.Sole)}
		}
		return fn(tx)
	})
}

func (t faultyTx) Exec(sql string, args ...db.Args) error {
	if strings.HasPrefix(sql, "UPDATE log") {
		panic("oops")
	}
	return t.Sole.Exec(sql, args...)
}

func TestAPanicFailsOnlyTheAppendsOfItsTransaction(t *testing.T) {
	home := t.TempDir()
	l, err := Open(t.Context(), home, filepath.Join(home, "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	l.store = &faulty{Store: l.store}
	var stored, failed atomic.Int64
	var clients sync.WaitGroup
	for c := range 8 {
		clients.Go(func() {
			for n := range 12 {
				_, err := l.Append(t.Context(), Write{Agent: "bot", Session: "s", Origin: format.FromSDK, Specs: []capsule.Spec{{Key: fmt.Sprint(c, "/", n), Summary: "hello"}}})
				if err == nil {
					stored.Add(1)
				} else if failed.Add(1); !strings.Contains(err.Error(), "oops") {
					t.Error(err)
				}
			}
		})
	}
	clients.Wait()
	err = l.View(t.Context(), func(r *Reader) error {
		chain, _, err := r.Chain("bot", "s")
		if chain.Length != stored.Load() || stored.Load() == 0 || failed.Load() == 0 {
			t.Errorf("the chain has %d capsules, after %d appends were stored and %d failed", chain.Length, stored.Load(), failed.Load())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestACrowdIsWaitedForOnlyWhileItComesBack(t *testing.T) {
	var l line
	arrive := func(n int) {
		for range n {
			l.join(&request{})
		}
	}
	arrive(40)
	group := l.take()
	arrive(24)
	l.finish(group)
	arrive(8)
	if l.regroup(); l.crowd != 64 {
		t.Errorf("with half of them back, the crowd is %d", l.crowd)
	}
	var crowds []int
	for range 8 { // one client is left
		l.finish(l.take())
		l.regroup()
		crowds = append(crowds, l.crowd)
		arrive(1)
	}
	if want := []int{48, 36, 27, 20, 15, 11, 10, 9}; !slices.Equal(crowds, want) {
		t.Errorf("the crowd went %v, want %v", crowds, want)
	}
}
