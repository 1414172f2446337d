package ledger_test

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/export"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/verify"
)

func minted(n int, at time.Duration) ledger.Write {
	w := write("s", capsule.Spec{Key: fmt.Sprint("random ", n), Summary: "a thought", Timestamp: noon.Add(at)})
	w.Minted = true
	return w
}

// burst returns a SQLite ledger whose session has 10 capsules, and a row that was written for the first.
func burst(t *testing.T) *ledgertest.Ledger {
	l := ledgertest.Open(t, t.TempDir(), filepath.Join(t.TempDir(), "ledger.db"))
	for n := range 10 {
		l.MustAppend(minted(n, time.Duration(n)*time.Millisecond))
	}
	if got := l.Chain("bot", "s").EndedAt; !got.Equal(noon) {
		t.Fatalf("the row was written at %v", got)
	}
	return l
}

func TestAnOpenRowIsNeverBehindInLengthHeadOrTotals(t *testing.T) {
	l := burst(t)
	reader := ledgertest.Open(t, l.Home, l.Location)
	spent := minted(11, 1002*time.Millisecond)
	spent.Specs[0].Usage = capsule.Tokens{Output: 7}.Usage()
	for i, step := range []struct {
		w      ledger.Write
		ended  time.Duration
		tokens int64
	}{
		{minted(10, time.Second), time.Second, 0},
		{minted(20, 1001*time.Millisecond), time.Second, 0},
		{spent, 1002 * time.Millisecond, 7},
		{minted(12, 1003*time.Millisecond), 1002 * time.Millisecond, 7},
		{write("s", capsule.Spec{Key: "last", Summary: "idle", Timestamp: noon.Add(1004 * time.Millisecond)}), 1004 * time.Millisecond, 7},
		{minted(13, 1005*time.Millisecond), 1005 * time.Millisecond, 7},
	} {
		l.MustAppend(step.w)
		got, rows := reader.Chain("bot", "s"), reader.Rows("bot", "s")
		if got.Length != int64(11+i) || got.Head != rows[10+i].Hash || got.EndedAt.Sub(noon) != step.ended || got.Tokens.Output != step.tokens {
			t.Errorf("step %d: %+v", i, got)
		}
		verifies(t, reader.Ledger)
	}
}

func TestOtherWritersGoOnFromAnOpenRow(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		l, location := burst(t), ledgertest.Location(t)
		l.MustView(func(r *ledger.Reader) error { return r.CopyTo(t.Context(), location, nil) })
		for _, other := range []*ledgertest.Ledger{ledgertest.Open(t, l.Home, l.Location), ledgertest.Open(t, l.Home, location)} {
			verifies(t, other.Ledger)
			other.MustAppend(write("s", note("a")))
			other.MustAppend(write("s", note("b")))
			if got := len(other.Capsules("bot", "s")); got != 12 || verifies(t, other.Ledger) != 12 {
				t.Errorf("%s has %d capsules", other.Location, got)
			}
		}
		if got := l.MustAppend(minted(10, 0))[0].Receipts[0].Sequence; got != 12 || verifies(t, l.Ledger) != 13 {
			t.Errorf("the first writer went on at %d", got)
		}
	})
}

func TestAnOpenRowThatHasLostCapsulesIsNeitherExtendedNorExported(t *testing.T) {
	for sql, damaged := range map[string]bool{
		"UPDATE capsules SET sequence = sequence WHERE chain = $1":             false,
		"DELETE FROM capsules WHERE chain = $1 AND sequence >= 5":              true,
		"DELETE FROM capsules WHERE chain = $1":                                true,
		"UPDATE capsules SET sequence = 'x' WHERE chain = $1 AND sequence = 9": true,
	} {
		l := burst(t)
		l.MustAppend(write("later", note("a")))
		l.Tamper(sql, l.Chain("bot", "s").ID)
		chain := l.Chain("bot", "s")
		unexported := l.View(t.Context(), func(r *ledger.Reader) error {
			e, err := export.New(t.Context(), r, export.Options{Format: export.CSV, Sessions: []format.Chain{chain}})
			if err != nil {
				return err
			}
			return e.Stream(t.Context(), io.Discard)
		})
		_, unsealed := ledgertest.Open(t, l.Home, l.Location).Append(t.Context(), minted(10, 0))
		for _, err := range []error{unexported, unsealed} {
			if damaged != (err != nil) || damaged && !strings.Contains(err.Error(), "may be the last of bot/s") {
				t.Errorf("%s: %v", sql, err)
			}
		}
	}
}

func TestADamagedSessionFailsNoOtherWrite(t *testing.T) {
	l := burst(t)
	l.MustAppend(write("later", note("a")))
	l.Tamper("DELETE FROM capsules WHERE chain = $1 AND sequence >= 5", l.Chain("bot", "s").ID)
	shared := ledgertest.Open(t, l.Home, l.Location)
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			for i := range 20 {
				w := write(fmt.Sprint("sound", writer), note(fmt.Sprint(i)))
				if writer == 0 {
					w = minted(10, 0)
				}
				if _, err := shared.Append(t.Context(), w); (err != nil) != (writer == 0) {
					t.Errorf("writer %d: %v", writer, err)
					return
				}
			}
		})
	}
	writers.Wait()
}

func TestATailThatIsCutFromAnOpenRowShows(t *testing.T) {
	for _, from := range []int{0, 1, 9} {
		for _, only := range []verify.Name{{}, {Agent: "bot", Session: "s"}} {
			l := burst(t)
			l.Tamper("DELETE FROM capsules WHERE chain = $1 AND sequence >= $2", l.Chain("bot", "s").ID, from)
			l.MustView(func(r *ledger.Reader) error {
				report, err := verify.Ledger(t.Context(), r, verify.Options{Only: only})
				if err == nil && report.Valid {
					t.Errorf("cut at %d, it verifies for %v", from, only)
				}
				return err
			})
		}
	}
}
