package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

// Two writers that live on must seal what one does that is opened anew for each step.
func testWhatAWriterRemembersChangesNothing(t *testing.T) {
	first := ledgertest.New(t)
	first.SeemBusy() // and so signs ahead
	writers := []*ledgertest.Ledger{first, ledgertest.Open(t, first.Home, first.Location)}
	home := t.TempDir()
	location := filepath.Join(home, "ledger.db")
	random, turn, lease := rand.New(rand.NewPCG(1, 2)), 0, int64(0)
	for n := range 260 {
		if random.IntN(4) == 0 {
			turn = 1 - turn
		}
		step := randomStep(t, random, n, &lease)
		anew, err := ledger.Open(t.Context(), home, location)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(step(anew), step(writers[turn].Ledger)); diff != "" || anew.Close() != nil {
			t.Fatalf("step %d:\n%s", n, diff)
		}
	}
	if err := first.Sequence(t.Context()); err != nil {
		t.Fatal(err)
	}
	verifies(t, first.Ledger)
}

// randomStep returns a change, which tells what came of it in terms that two ledgers share.
func randomStep(t *testing.T, random *rand.Rand, n int, lease *int64) func(*ledger.Ledger) []string {
	key := fmt.Sprint(n/6, "/", random.IntN(3))
	w := write(fmt.Sprint("s", n/100+random.IntN(2)))
	var erase, rotate bool
	switch random.IntN(16) {
	case 0, 1: // an old one too, which moves a mark and seals nothing
		key = fmt.Sprint("prompt ", n/30, "/", random.IntN(3))
		w.Specs = []capsule.Spec{{Key: key, Prompt: key}}
	case 2, 3:
		w.Specs = []capsule.Spec{call(key)}
	case 4, 5:
		w.Specs = []capsule.Spec{result(key, random.IntN(2) == 0)}
	case 6, 7:
		w.Origin, w.Specs = format.FromGate, []capsule.Spec{{Key: "on " + key, Kind: format.KindDecision, CallID: key, Fingerprint: "print", Timestamp: noon}}
	case 8:
		w.Swaps = []ledger.Swap{{Name: "lease", Version: ledger.AnyVersion, Value: []byte("held")}}
		*lease++
	case 12, 13, 14, 15:
		w.Minted, w.Specs = true, []capsule.Spec{note(fmt.Sprint("random ", n))}
	case 9:
		erase, rotate = random.IntN(2) == 0, random.IntN(4) == 0
		fallthrough
	default:
		w.Specs = []capsule.Spec{note("note " + key)}
	}
	if random.IntN(3) == 0 {
		w.Lease = ledger.Register{Name: "lease", Version: *lease - int64(len(w.Swaps)+random.IntN(2))}
	}
	if len(w.Swaps) > 0 {
		w.Lease = ledger.Register{}
	}
	return func(l *ledger.Ledger) []string {
		results, err := l.Append(t.Context(), w)
		if err != nil {
			t.Fatal(err)
		}
		told, prompts := outline(t, l, w.Session)
		if erase && len(prompts) > 0 {
			_, err = l.Erase(t.Context(), ledger.Erasure{Agent: w.Agent, Session: w.Session, Sequences: prompts})
		} else if rotate {
			_, err = l.Rotate(t.Context(), "")
		}
		for i := range results[0].Receipts {
			results[0].Receipts[i].ID = ""
		}
		return append(told, fmt.Sprint(results, err))
	}
}

// outline describes a chain and its last capsules, and returns where its prompts are.
func outline(t *testing.T, l *ledger.Ledger, session string) (told []string, prompts []int64) {
	err := l.View(t.Context(), func(r *ledger.Reader) error {
		chain, _, err := r.Chain("bot", session)
		if err != nil {
			return err
		}
		told = append(told, fmt.Sprint(chain.Length, chain.Title, chain.Totals))
		places := map[string]int64{"": -1}
		return r.Capsules(chain, 0, func(row format.Row) error {
			if row.Kind == capsule.KindPrompt {
				prompts = append(prompts, row.Sequence)
			}
			if row.Canonical == nil || row.Sequence < chain.Length-12 {
				return nil
			}
			c, err := (&capsule.Sealed{Canonical: row.Canonical}).Capsule()
			places[c.ID] = row.Sequence
			told = append(told, fmt.Sprint(row.Sequence, row.Kind, places[c.ParentID], places[c.Trigger.CorrelationID], c.Trigger.Request))
			return err
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	return told, prompts
}
