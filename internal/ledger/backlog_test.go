package ledger_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func backlogged(l *ledgertest.Ledger) (n int) {
	l.MustView(func(r *ledger.Reader) (err error) { n, err = r.Backlogged(); return err })
	return n
}

// together has eight sessions append the same specs in one transaction, and returns how many were sealed.
func together(t *testing.T, l *ledgertest.Ledger, specs ...capsule.Spec) (sealed int64) {
	t.Helper()
	var writes []ledger.Write
	for i := range 8 {
		writes = append(writes, write(fmt.Sprint("s", i), specs...))
	}
	results, errs := l.AppendTogether(t.Context(), writes...)
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	for _, r := range results {
		sealed += r.Sealed
	}
	return sealed
}

// Two busy writers must seal, and their readers find, what one does that takes each append alone.
func TestABacklogChangesNothing(t *testing.T) {
	first, plain := ledgertest.New(t), ledgertest.New(t)
	writers := []*ledgertest.Ledger{first, ledgertest.Open(t, first.Home, first.Location)}
	random, turn, stepsWithOne := rand.New(rand.NewPCG(3, 4)), 0, 0
	tell := func(l *ledgertest.Ledger, writes []ledger.Write, results []ledger.Result) (told []string) {
		for i, w := range writes {
			results[i].Receipts[0].ID = ""
			chain := l.Chain("bot", w.Session)
			l.MustView(func(r *ledger.Reader) error {
				row, found, err := r.Keyed(chain, w.Origin, w.Specs[0].Key)
				ran, other := r.Ran(chain, w.Specs[0].Key)
				told = append(told, fmt.Sprint(results[i], chain.Length, chain.Totals, row.Sequence, found, ran))
				return errors.Join(err, other)
			})
		}
		return told
	}
	for n := range 80 {
		if random.IntN(6) == 0 {
			turn = 1 - turn
		}
		writes := make([]ledger.Write, 1+random.IntN(14))
		var alone []ledger.Result
		for i := range writes {
			key := fmt.Sprint(n/8, "/", random.IntN(6))
			w := write(fmt.Sprint("s", random.IntN(4)), call(key))
			switch random.IntN(8) {
			case 0, 1, 2:
				w.Specs[0] = result(key, random.IntN(2) == 0)
			case 3: // which other sessions then copy
				w.Specs[0].GlobalID = key
			case 4:
				w.Origin = format.FromSDK
			case 5:
				w.Origin, w.Specs[0] = format.FromGate, capsule.Spec{Key: "on " + key, Kind: format.KindDecision, CallID: key, Fingerprint: "print", Timestamp: noon}
			}
			writes[i], alone = w, append(alone, plain.MustAppend(w)...)
		}
		shared, errs := writers[turn].AppendTogether(t.Context(), writes...)
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		} else if diff := cmp.Diff(tell(plain, writes, alone), tell(writers[1-turn], writes, shared)); diff != "" {
			t.Fatalf("step %d:\n%s", n, diff)
		}
		stepsWithOne += min(backlogged(first), 1)
	}
	if stepsWithOne < 40 || backlogged(plain) > 0 {
		t.Errorf("%d steps left a backlog, and lone appends one of %d", stepsWithOne, backlogged(plain))
	}
	verifies(t, first.Ledger)
}

func TestAFullBacklogIsSettledBeforeNewerMarks(t *testing.T) {
	l := ledgertest.New(t)
	const each = 32
	specs := func(round int, spec func(key string) capsule.Spec) (specs []capsule.Spec) {
		for i := range each {
			specs = append(specs, spec(fmt.Sprint(round, "/", i)))
		}
		return specs
	}
	for round := range ledger.BacklogLimit / (8 * each) {
		together(t, l, specs(round, call)...)
	}
	full, results := backlogged(l), specs(0, func(key string) capsule.Spec { return result(key, true) })
	if sealed := together(t, l, results...); full != ledger.BacklogLimit || sealed != 8*each || backlogged(l) != 0 {
		t.Errorf("%d results took the backlog from %d to %d", sealed, full, backlogged(l))
	}
	if sealed := together(t, ledgertest.Open(t, l.Home, l.Location), append(results, specs(1, call)...)...); sealed != 0 {
		t.Errorf("%d were sealed twice", sealed)
	}
}

func TestKeysInTheBacklogOutlastTheirWriter(t *testing.T) {
	for name, next := range map[string]func(*testing.T, *ledgertest.Ledger) *ledgertest.Ledger{
		"a failed transaction": func(t *testing.T, l *ledgertest.Ledger) *ledgertest.Ledger {
			if _, err := l.Append(t.Context(), write("s0", note("c"), capsule.Spec{Key: "huge", Response: strings.Repeat("x", 8<<20)})); err == nil {
				t.Error("a capsule over the limit was sealed")
			}
			return l
		},
		"a rotation": func(t *testing.T, l *ledgertest.Ledger) *ledgertest.Ledger {
			if _, err := l.Rotate(t.Context(), ""); err != nil {
				t.Fatal(err)
			}
			return l
		},
		"a move to/postgres": func(t *testing.T, l *ledgertest.Ledger) *ledgertest.Ledger {
			location := ledgertest.Location(t)
			if err := l.MoveTo(t.Context(), location, "", nil); err != nil {
				t.Fatal(err)
			}
			return ledgertest.Open(t, l.Home, location)
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledgertest.Open(t, t.TempDir(), filepath.Join(t.TempDir(), "ledger.db"))
			together(t, l, call("a"), call("b"))
			if together(t, l, result("a", true)); backlogged(l) != 24 {
				t.Fatalf("the backlog has %d marks", backlogged(l))
			}
			l = next(t, l)
			got := l.MustAppend(write("s0", call("a"), result("a", true), call("b"), result("b", true), note("c")))[0]
			if got.Sealed != 2 || l.Chain("bot", "s0").NoResult != 0 || backlogged(l) != 0 {
				t.Errorf("got %+v, and a backlog of %d", got, backlogged(l))
			}
		})
	}
}

func TestADamagedBacklogLosesOnlyWhatIsCutOff(t *testing.T) {
	l := ledgertest.New(t)
	together(t, l, note("a"))
	l.Tamper("UPDATE marks SET value = substr(value, 1, length(value) - 1) WHERE scope < 0")
	if sealed := together(t, l, note("a")); sealed != 1 {
		t.Errorf("%d were sealed again", sealed)
	}
}
