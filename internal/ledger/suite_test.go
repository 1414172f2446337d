package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/export"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/testenv"
	"github.com/purser-project/purser/internal/verify"
)

func TestEachStore(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"ChainsVerifyAndTheCheckpointCoversThem": testChainsVerifyAndTheCheckpointCoversThem,
		"AKeyIsSealedOnceWithinItsOrigin":        testAKeyIsSealedOnceWithinItsOrigin,
		"TotalsDoNotDependOnOrderOrBatches":      testTotalsDoNotDependOnOrderOrBatches,
		"LaterCapsulesNameTheirCallAndPrompt":    testLaterCapsulesNameTheirCallAndPrompt,
		"CopiedHistoryCountsOnce":                testCopiedHistoryCountsOnce,
		"Conditions":                             testConditions,
		"ARefusedAppendStoresNothing":            testARefusedAppendStoresNothing,
		"OutsidersCannotSetOurFields":            testOutsidersCannotSetOurFields,
		"WritersAtOnceShareOneLedgerAndOneKey":   testWritersAtOnceShareOneLedgerAndOneKey,
		"OnlyItsOwnKeysExtendALedger":            testOnlyItsOwnKeysExtendALedger,
		"AnEditedHeadIsNotSignedOver":            testAnEditedHeadIsNotSignedOver,
		"FindAndFilter":                          testFindAndFilter,
		"PagesListTheLastActiveFirst":            testPagesListTheLastActiveFirst,
		"CrossCheck":                             testCrossCheck,
		"EveryWriterFollowsARotation":            testEveryWriterFollowsARotation,
		"EveryLeafAndOlderTreeCanBeProved":       testEveryLeafAndOlderTreeCanBeProved,
		"AppendsAtOnceSucceedOrFailEachByItself": testAppendsAtOnceSucceedOrFailEachByItself,
		"AWriteMayHaveManyConditions":            testAWriteMayHaveManyConditions,
		"ManyValues":                             testManyValues,
		"OddTextRoundTrips":                      testOddTextRoundTrips,
		"AChainKeepsItsOwner":                    testAChainKeepsItsOwner,
		"WhatAWriterRemembersChangesNothing":     testWhatAWriterRemembersChangesNothing,
		"MintedKeysAreIndexedOnlyForARetry":      testMintedKeysAreIndexedOnlyForARetry,
		"ACopyIsTheSameLedger":                   testACopyIsTheSameLedger,
	} {
		t.Run(name, func(t *testing.T) { ledgertest.OnEachStore(t, test) })
	}
}

func verifies(t *testing.T, l *ledger.Ledger) int64 {
	t.Helper()
	var report *verify.Report
	err := l.View(t.Context(), func(r *ledger.Reader) (err error) {
		report, err = verify.Ledger(t.Context(), r, verify.Options{})
		return err
	})
	if err != nil || !report.Valid {
		t.Fatalf("%v: %+v", err, report)
	}
	return report.Capsules
}

func testAppendsAtOnceSucceedOrFailEachByItself(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(write("first", note("a")))
	l.Chain("bot", "first")
	huge := capsule.Spec{Key: "huge", Response: strings.Repeat("x", 8<<20)}
	var clients sync.WaitGroup
	for i := range 32 {
		clients.Go(func() {
			for n := range 10 {
				w := write(fmt.Sprint(i%12), note(fmt.Sprint(i, "/", n)))
				bad := i == 0 && n%5 == 0
				if bad {
					w.Specs = append(w.Specs, huge)
				}
				if results, err := l.Append(t.Context(), w); (err != nil) != bad || !bad && !results[0].Receipts[0].New {
					t.Errorf("client %d, append %d: %v, %v", i, n, results, err)
				}
			}
		})
	}
	verifies(t, l.Ledger) // in the midst of them too
	clients.Wait()
	if err := l.Sequence(t.Context()); err != nil || verifies(t, l.Ledger) != 319 {
		t.Errorf("the ledger lacks capsules (%v)", err)
	}
}

// PostgreSQL's answer to a commit can be lost, and the same write then comes again.
func testMintedKeysAreIndexedOnlyForARetry(t *testing.T) {
	l := ledgertest.New(t)
	remote := postgres.Is(l.Location)
	for n := range 40 {
		w := write("s", note(fmt.Sprint("random ", n)))
		w.Minted = true
		if got := l.MustAppend(w)[0].Receipts[0]; !got.New || got.Sequence != int64(n) {
			t.Fatalf("write %d: %+v", n, got)
		} else if remote && l.MustAppend(w)[0].Sealed > 0 {
			t.Fatalf("write %d was sealed twice", n)
		}
	}
	chain := l.Chain("bot", "s")
	l.MustView(func(r *ledger.Reader) error {
		_, found, err := r.Keyed(chain, write("s").Origin, "random 7")
		if found != remote {
			t.Errorf("the key is indexed: %v", found)
		}
		return err
	})
	if got := verifies(t, l.Ledger); got != 40 {
		t.Errorf("%d capsules", got)
	}
}

func testOddTextRoundTrips(t *testing.T) {
	l := ledgertest.New(t)
	const odd = "a\x00b \u2028 \ufffe \U0010FFFF e\u0301 \\u0000 '"
	w := write("日本 \ufffe'", capsule.Spec{Key: odd, Prompt: odd + "\xff", Env: map[string]any{"cwd": odd}})
	w.Swaps = []ledger.Swap{{Name: odd + "\xff", Value: []byte(odd)}}
	l.MustAppend(w)
	values, err := l.Values(t.Context(), "", []string{odd + "\xff"})
	if got := l.Capsules("bot", w.Session)[0].Trigger.Request; got != odd+"\ufffd" || err != nil || string(values[0]) != odd || l.Chain("bot", odd).ID != 0 {
		t.Errorf("got %q and %q (%v)", got, values, err)
	}
}

func testAChainKeepsItsOwner(t *testing.T) {
	l := ledgertest.New(t)
	by := func(owner, session string) ledger.Write {
		w := write(session, capsule.Spec{Key: owner, GlobalID: "g"})
		w.Owner = owner
		return w
	}
	l.MustAppend(by("ada", "a"))
	if _, err := l.Append(t.Context(), by("bo", "a")); !errors.Is(err, ledger.ErrNotOwner) {
		t.Errorf("a stranger's write gives %v", err)
	}
	if r := l.MustAppend(by("bo", "b"))[0].Receipts[0]; !r.New || r.Copied {
		t.Errorf("another owner's action was taken for a copy: %+v", r)
	}
}

func testACopyIsTheSameLedger(t *testing.T) {
	from, location := ledgertest.Open(t, t.TempDir(), t.TempDir()+"/ledger.db"), ledgertest.Location(t)
	for i := range 40 {
		from.MustAppend(write(fmt.Sprint(i%3), call(fmt.Sprint(i))))
	}
	from.MustView(func(r *ledger.Reader) error {
		if err := r.CopyTo(t.Context(), location, nil); err != nil {
			return err
		}
		if err := r.CopyTo(t.Context(), location, nil); err == nil || !strings.Contains(err.Error(), "already holds") {
			t.Errorf("a second copy gives %v", err)
		}
		return nil
	})
	to := ledgertest.Open(t, from.Home, location)
	if diff := cmp.Diff(from.Rows("bot", "1"), to.Rows("bot", "1")); diff != "" {
		t.Error(diff)
	}
	to.MustAppend(write("1", call("1"), result("1", true)), write("new", note("a")))
	if to.Chain("bot", "1").NoResult != 12 || verifies(t, to.Ledger) != 42 {
		t.Errorf("the copy went on to %+v", to.Chain("bot", "1"))
	}
}

func TestOnPostgresABusyChainHoldsUpNoOther(t *testing.T) {
	l := ledgertest.Open(t, t.TempDir(), testenv.Postgres(t).NewDatabase(t))
	store, err := postgres.Open(t.Context(), l.Location)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var waiting sync.WaitGroup
	err = store.Update(t.Context(), func(tx db.Tx) error {
		if held, err := tx.(db.Locker).TryLock("chain bot/busy"); !slices.Equal(held, []bool{true}) {
			t.Fatal(held, err)
		}
		for i := range 4 {
			waiting.Go(func() { l.MustAppend(write("busy", note(fmt.Sprint(i)))) })
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := l.Append(ctx, write("busy", note("late"))); !errors.Is(err, ledger.ErrBusy) {
			t.Errorf("an append to the busy chain gives %v", err)
		}
		l.MustAppend(write("free", note("a")))
		return nil
	})
	if waiting.Wait(); err != nil || len(l.Capsules("bot", "busy")) != 4 {
		t.Error(err)
	}
}

func TestAServerWithOtherKeysIsRefused(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		l := ledgertest.New(t)
		if err := l.Check(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"capsule.key", "log.key", "hmac.key"} {
			home := t.TempDir()
			if err := errors.Join(os.CopyFS(home, os.DirFS(l.Home)), os.WriteFile(filepath.Join(keys.Dir(home), name), make([]byte, 32), 0o600)); err != nil {
				t.Fatal(err)
			}
			if err := ledgertest.Open(t, home, l.Location).Check(t.Context()); err == nil {
				t.Errorf("another %s passed", name)
			}
		}
	})
}

func testManyValues(t *testing.T) {
	l := ledgertest.New(t)
	var w ledger.Write
	var names []string
	for i := range 1500 {
		if names = append(names, fmt.Sprint("p/", i*7919%1500)); i%3 != 0 {
			w.Swaps = append(w.Swaps, ledger.Swap{Name: names[i], Value: []byte(names[i])})
		}
	}
	l.MustAppend(w)
	values, err := l.Values(t.Context(), "p/", names)
	for i, value := range values {
		if err != nil || (i%3 == 0) != (value == nil) || value != nil && string(value) != names[i] {
			t.Fatalf("%s is %q (%v)", names[i], value, err)
		}
	}
}

func testAWriteMayHaveManyConditions(t *testing.T) {
	l, w := ledgertest.New(t), write("s", note("a"))
	for i := range 40_000 { // more than the tests' PostgreSQL has locks
		w.Swaps = append(w.Swaps, ledger.Swap{Name: fmt.Sprint("p/", i), Value: []byte("v")})
	}
	if got := l.MustAppend(w)[0]; got.Sealed != 1 {
		t.Errorf("%+v", got)
	}
}

func TestAMoveKeepsCopiedHistoryCountingOnce(t *testing.T) {
	from, location := ledgertest.Open(t, t.TempDir(), t.TempDir()+"/ledger.db"), testenv.Postgres(t).NewDatabase(t)
	shared := call("1")
	shared.GlobalID = "g"
	from.MustAppend(write("parent", shared))
	if err := from.MoveTo(t.Context(), location, "ada", nil); err != nil {
		t.Fatal(err)
	}
	to, fork := ledgertest.Open(t, from.Home, location), write("fork", shared)
	fork.Owner = "ada"
	if to.MustAppend(fork); to.Kinds("bot", "fork") != "link" {
		t.Errorf("the fork has %s", to.Kinds("bot", "fork"))
	}
}

func TestASessionThatWaitsForTheLogIsNotCalledBroken(t *testing.T) {
	l := ledgertest.Open(t, t.TempDir(), testenv.Postgres(t).NewDatabase(t))
	store, err := postgres.Open(t.Context(), l.Location)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	err = store.Update(t.Context(), func(tx db.Tx) error {
		if err := errors.Join(tx.(db.Locker).Lock(false, "log"), tx.Query("SELECT 1", func(int, db.Row) error { return nil })); err != nil {
			return err
		} else if _, err := l.Append(t.Context(), write("s", note("a"))); err != nil {
			return err
		}
		return l.View(t.Context(), func(r *ledger.Reader) error {
			c, err := r.Find("s")
			_, verified := verify.Ledger(t.Context(), r, verify.Options{Only: verify.Name{Agent: "bot", Session: "s"}})
			_, exported := export.New(t.Context(), r, export.Options{Format: export.Bundle, Sessions: []format.Chain{c}})
			if !errors.Is(verified, format.ErrUnlogged) || !errors.Is(exported, format.ErrUnlogged) {
				t.Errorf("verify gives %v, and export %v", verified, exported)
			}
			return err
		})
	})
	if err != nil {
		t.Error(err)
	}
}
