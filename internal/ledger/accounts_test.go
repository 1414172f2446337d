package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func told(witness, key, likeness string, ended bool) capsule.Spec {
	s := call(key)
	s.Account, s.GlobalID = &capsule.Account{Thread: "t", Witness: witness, Likeness: likeness}, "global-"+key
	if ended {
		s.Success = new(true)
	}
	return s
}

// Whatever the order and however often each is told, a likeness has as many calls as
// its fullest witness tells of.
func TestAccountsInAnyOrder(t *testing.T) {
	l := ledgertest.New(t)
	for seed := range 40 {
		rng, session := rand.New(rand.NewPCG(uint64(seed), 0)), fmt.Sprint("s", seed)
		var specs []capsule.Spec
		var calls, ended int64
		for _, likeness := range []string{"ls", "make"} {
			hook, database, file := rng.IntN(4), rng.IntN(4), rng.IntN(4)
			calls, ended = calls+int64(max(hook, database, file)), ended+int64(max(hook, database))
			for witness, n := range []int{hook, database, file} {
				for i := range n { // the first two share ids in every other round
					key := fmt.Sprint(session, likeness, i, "-", max(witness, seed%2))
					specs = append(specs, told(fmt.Sprint(witness), key, likeness, witness < 2))
					specs[len(specs)-1].Account.Thread = session
				}
			}
		}
		specs = append(specs, specs...)
		rng.Shuffle(len(specs), func(i, j int) { specs[i], specs[j] = specs[j], specs[i] })
		for len(specs) > 0 {
			n := 1 + rng.IntN(len(specs))
			l.MustAppend(write(session, specs[:n]...))
			specs = specs[n:]
		}
		if got := l.Chain("bot", session); got.ToolCalls != calls || got.NoResult > calls-ended {
			t.Errorf("seed %d: %d calls, %d without a result; want %d and %d", seed, got.ToolCalls, got.NoResult, calls, calls-ended)
		}
	}
}

func TestEqualKeysChooseFirst(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(write("s", told("hook", "b", "ls", true)))
	receipts := l.MustAppend(write("s", told("database", "a", "ls", true), told("database", "b", "ls", true)))[0].Receipts
	if !receipts[0].New || receipts[1].New {
		t.Errorf("got %+v", receipts)
	}
}

func TestAResultFollowsItsCall(t *testing.T) {
	l := ledgertest.New(t)
	late := result("b", false)
	late.Account = &capsule.Account{Thread: "t", Witness: "database"}
	l.MustAppend(write("s", told("file", "a", "ls", false)), write("s", told("database", "b", "ls", false)), write("s", late))
	if got := l.Chain("bot", "s"); got.ToolCalls != 1 || got.Failed != 1 || l.Kinds("bot", "s") != "call result" {
		t.Errorf("got %+v", got)
	}
	copied := call("b") // as a fork has it
	copied.GlobalID = "global-b"
	if l.MustAppend(write("fork", copied)); l.Chain("bot", "fork").ToolCalls != 0 {
		t.Error("a fork counted the call again")
	}
}
