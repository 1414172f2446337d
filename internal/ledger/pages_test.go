package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

// Sessions end within, on and across the index's tenths of a second, and several move in one commit.
func testPagesListTheLastActiveFirst(t *testing.T) {
	l, random := ledgertest.New(t), rand.New(rand.NewPCG(3, 4))
	var begun []string
	ended := map[string]time.Time{}
	for round := range 30 {
		var writes []ledger.Write
		for n := range 1 + random.IntN(6) {
			session := fmt.Sprint("s", random.IntN(12))
			at := noon.Add(time.Duration(round+random.IntN(8)) * 20 * time.Millisecond)
			if ended[session].IsZero() {
				begun = append(begun, session)
			}
			if at.After(ended[session]) {
				ended[session] = at
			}
			writes = append(writes, write(session, capsule.Spec{Key: fmt.Sprint(round, "/", n), Timestamp: at}))
		}
		l.MustAppend(writes...)

		since := noon.Add(time.Duration(random.IntN(round+1)) * 20 * time.Millisecond)
		want := slices.DeleteFunc(slices.Clone(begun), func(session string) bool { return ended[session].Before(since) })
		slices.SortStableFunc(want, func(a, b string) int { return ended[a].Compare(ended[b]) })
		slices.Reverse(want)
		var got []string
		l.MustView(func(r *ledger.Reader) error {
			for at := (ledger.Cursor{}); ; {
				page, next, err := r.SessionPage(ledger.Filter{Since: since}, "", at, 1+round%4)
				for _, c := range page {
					got = append(got, c.Session)
				}
				if at = next; err != nil || at == (ledger.Cursor{}) {
					return err
				}
			}
		})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("round %d:\n%s", round, diff)
		}
	}
}
