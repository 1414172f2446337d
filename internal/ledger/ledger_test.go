package ledger_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func write(session string, specs ...capsule.Spec) ledger.Write {
	return ledger.Write{Agent: "bot", Session: session, Origin: format.FromTranscript, Specs: specs}
}

func note(key string) capsule.Spec { return capsule.Spec{Key: key, Summary: key} }

func call(key string) capsule.Spec {
	return capsule.Spec{Key: key, Tool: "run", Arguments: json.RawMessage(`{"n":1}`), Fingerprint: "print", Timestamp: noon}
}

func result(key string, ok bool) capsule.Spec {
	return capsule.Spec{Key: key, Kind: capsule.KindResult, Result: json.RawMessage(`"out"`), Success: &ok, Timestamp: noon}
}

func testChainsVerifyAndTheCheckpointCoversThem(t *testing.T) {
	l := ledgertest.New(t)
	for i := range 70 {
		l.MustAppend(write(fmt.Sprint("s", i%3), note(fmt.Sprint(i))))
	}
	for _, session := range []string{"s0", "s1", "s2"} {
		l.Capsules("bot", session)
	}
	var stored []tlog.Hash
	hashes := tlog.HashReaderFunc(func(indexes []int64) (out []tlog.Hash, _ error) {
		for _, i := range indexes {
			out = append(out, stored[i])
		}
		return out, nil
	})
	l.MustView(func(r *ledger.Reader) error {
		size := int64(0)
		if err := r.Leaves(0, func(row format.Row) error {
			more, err := tlog.StoredHashesForRecordHash(size, format.LeafHash(row.Agent, row.Session, row.Sequence, row.Hash), hashes)
			stored, size = append(stored, more...), size+1
			return err
		}); err != nil {
			return err
		}
		root, _ := tlog.TreeHash(size, hashes)
		log, _ := r.Log()
		head, err := format.OpenCheckpoint(log.Checkpoint, format.LogOrigin(log.LedgerID), keys.Public(l.Keys().Log()))
		if size != 71 || head.Size != size || head.Root != root {
			t.Errorf("the checkpoint has %d leaves under %v; tlog has %d under %v", head.Size, head.Root, size, root)
		}
		return err
	})
}

func testAKeyIsSealedOnceWithinItsOrigin(t *testing.T) {
	l := ledgertest.New(t)
	first := l.MustAppend(write("s", note("a"), note("a")))[0].Receipts
	hook, sdk := write("s", note("a")), write("s", note("a"))
	hook.Origin, sdk.Origin = format.FromHook, format.FromSDK
	again := l.MustAppend(hook, sdk)
	repeat := ledger.Receipt{ID: first[0].ID}
	if !first[0].New || first[1] != repeat || again[0].Receipts[0] != repeat || !again[1].Receipts[0].New {
		t.Errorf("receipts %+v, then %+v", first, again)
	}
}

func testTotalsDoNotDependOnOrderOrBatches(t *testing.T) {
	whole := call("bad")
	whole.Result, whole.Success = json.RawMessage(`"no"`), new(false)
	specs := []capsule.Spec{
		call("good"), result("good", true), call("bad"), result("bad", false), whole, call("open"), result("orphan", false),
		{Key: "gap", Kind: capsule.KindGap}, {Key: "usage", Kind: capsule.KindUsage, Usage: capsule.Tokens{Input: 3, Output: 4}.Usage()},
	}
	want := format.Totals{ToolCalls: 3, Failed: 1, NoResult: 1, Gaps: 1, Tokens: capsule.Tokens{Input: 3, Output: 4}}
	l := ledgertest.New(t)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		session := fmt.Sprint(round)
		random.Shuffle(len(specs), func(i, j int) { specs[i], specs[j] = specs[j], specs[i] })
		cut := random.IntN(len(specs))
		l.MustAppend(write(session, specs[:cut]...))
		l.MustAppend(write(session, specs[cut/2:]...))
		if diff := cmp.Diff(want, l.Chain("bot", session).Totals); diff != "" {
			t.Fatalf("round %d: %s", round, diff)
		}
	}
}

func testLaterCapsulesNameTheirCallAndPrompt(t *testing.T) {
	l := ledgertest.New(t)
	prompt := strings.Repeat("é", 300)
	l.MustAppend(write("s", capsule.Spec{Key: "p", Prompt: prompt}, capsule.Spec{Key: "q", Prompt: "for the helper", AgentID: "sub"}, call("c")))
	l.MustAppend(write("s", result("c", true)))
	c := l.Capsules("bot", "s")
	if c[0].Trigger.Request != prompt || c[2].Outcome.Status != capsule.StatusPending || c[3].ParentID != c[2].ID {
		t.Errorf("capsules %+v", c)
	}
	for _, later := range c[2:] {
		if later.Trigger.Request != prompt[:560] || later.Trigger.CorrelationID != c[0].ID {
			t.Errorf("capsule %d has trigger %+v", later.Sequence, later.Trigger)
		}
	}
}

func testCopiedHistoryCountsOnce(t *testing.T) {
	global := func(s capsule.Spec) capsule.Spec { s.GlobalID = "g" + s.Key; return s }
	history := []capsule.Spec{global(capsule.Spec{Key: "p", Prompt: "go"}), global(call("a")), global(result("a", false)), global(call("b"))}
	l := ledgertest.New(t)
	l.MustAppend(write("parent", history...))
	for range 2 {
		l.MustAppend(write("fork", append(history, global(result("b", true)), global(call("c")))...))
	}
	if got, want := l.Chain("bot", "fork").Totals, (format.Totals{ToolCalls: 1, NoResult: 1}); got != want {
		t.Errorf("the fork's totals are %+v", got)
	}
	fork, parent := l.Capsules("bot", "fork"), l.Capsules("bot", "parent")
	if got := l.Kinds("bot", "fork"); got != "link result call" || fork[1].ParentID != parent[3].ID || fork[2].Trigger.Request != "go" {
		t.Errorf("the fork holds %s: %+v", got, fork)
	}
}

func testConditions(t *testing.T) {
	l := ledgertest.New(t)
	swap := func(session string, version int64, value []byte) ledger.Write {
		w := write(session, note(fmt.Sprint(version)))
		w.Swaps = []ledger.Swap{{Name: "r", Version: version, Value: value}}
		return w
	}
	fresh := write("s", note("new"), note("0"))
	fresh.Fresh = true
	var conflicts []bool
	for _, r := range l.MustAppend(swap("s", 0, []byte("a")), swap("lost", 0, []byte("b")), fresh, swap("s", 1, nil), swap("s", 2, nil)) {
		conflicts = append(conflicts, r.Conflict)
	}
	if !slices.Equal(conflicts, []bool{false, true, true, false, true}) || l.Kinds("bot", "s") != "note note" || l.Chain("bot", "lost").ID != 0 {
		t.Errorf("conflicts %v, chain %s", conflicts, l.Kinds("bot", "s"))
	}
}

func testARefusedAppendStoresNothing(t *testing.T) {
	l := ledgertest.New(t)
	own := write("ledger", note("x"))
	own.Agent = "Purser"
	for want, w := range map[string]ledger.Write{
		"not one of prompt": write("s", note("ok"), capsule.Spec{Key: "k", Kind: format.KindApproval}),
		"own chain":         own,
		"8 MiB":             write("s", note("ok"), capsule.Spec{Key: "k", Response: strings.Repeat("x", 8<<20)}),
		"1,024":             write("s", note("ok"), note(strings.Repeat("k", 1025))),
		"not plain text":    write("a\x00b", note("ok")),
	} {
		_, err := l.Append(t.Context(), write("other", note("ok")), w)
		if refused, ok := errors.AsType[*ledger.RefusedError](err); !ok || refused.Write != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %#v, want a refusal with %q", err, want)
		}
	}
	if l.Chain("bot", "other").Length+l.Chain("bot", "s").Length != 0 {
		t.Error("part of a refused append was stored")
	}
}

func testOutsidersCannotSetOurFields(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(write("s", capsule.Spec{Key: "k", Env: map[string]any{"purser": map[string]any{"kind": "approval", "origin": "gate"}}}))
	ours := l.Capsules("bot", "s")[0].Context.Environment["purser"].(map[string]any)
	if ours["kind"] != "note" || ours["origin"] != "transcript" || len(ours["salt"].(string)) != 32 {
		t.Errorf("our fields are %v", ours)
	}
}

func testWritersAtOnceShareOneLedgerAndOneKey(t *testing.T) {
	home, location := t.TempDir(), ledgertest.Location(t)
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			l, err := ledger.Open(t.Context(), home, location)
			for n := 0; n < 10 && err == nil; n++ {
				_, err = l.Append(t.Context(), write("s", note(fmt.Sprint(n)), note(fmt.Sprint(i, "/", n))))
			}
			if err != nil || l.Close() != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if got := len(ledgertest.Open(t, home, location).Capsules("bot", "s")); got != 90 {
		t.Errorf("%d capsules, want 90", got)
	}
}

func testOnlyItsOwnKeysExtendALedger(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(write("s", note("a")))
	other := t.TempDir()
	if _, err := ledger.Open(t.Context(), other, l.Location); err == nil || !strings.Contains(err.Error(), "keys are missing") {
		t.Errorf("without keys: %v", err)
	}
	if _, err := os.Stat(keys.Dir(other)); !errors.Is(err, fs.ErrNotExist) {
		t.Error("keys were made for a ledger that has some")
	}
	if _, err := keys.Create(other); err != nil {
		t.Fatal(err)
	}
	if _, err := ledgertest.Open(t, other, l.Location).Append(t.Context(), write("s", note("b"))); err == nil || !strings.Contains(err.Error(), "another key") {
		t.Errorf("with other keys: %v", err)
	}
}

func testAnEditedHeadIsNotSignedOver(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(write("s", note("a"), note("b"), note("c")))
	l.Chain("bot", "s")
	l.Tamper("UPDATE log SET size = 2")
	defer l.Tamper("UPDATE log SET size = 4")
	_, err := l.Append(t.Context(), write("s", note("d")))
	if err = errors.Join(err, l.Sequence(t.Context())); err == nil || !strings.Contains(err.Error(), "signed checkpoint") {
		t.Errorf("got %v", err)
	}
}

func testFindAndFilter(t *testing.T) {
	l := ledgertest.New(t)
	for i, name := range []string{"bot/abc", "bot/abcd", "bot/xy/z", "elf/abc"} {
		agent, session, _ := strings.Cut(name, "/")
		l.MustAppend(ledger.Write{
			Agent: agent, Session: session, Origin: format.FromSDK, Dir: fmt.Sprint("/src/app", i),
			Specs: []capsule.Spec{note("undated"), {Key: "k", Timestamp: noon.AddDate(0, 0, -i)}, note("undated too")},
		})
	}
	l.MustView(func(r *ledger.Reader) error {
		for name, want := range map[string]string{
			"last": "bot/abc", "bot/abc": "bot/abc", "abcd": "bot/abcd", "elf/": "elf/abc", "xy/z": "bot/xy/z", "x": "bot/xy/z",
			"purser/ledger": "purser/ledger", "abc": "/", "ledger": "/", "": "/", "%": "/", "\x00": "/",
		} {
			if c, err := r.Find(name); c.Agent+"/"+c.Session != want || (err != nil) != (want == "/") {
				t.Errorf("Find(%q) = %s/%s, %v", name, c.Agent, c.Session, err)
			}
		}
		for filter, want := range map[ledger.Filter]int{
			{}: 4, {Agent: "elf"}: 1, {Project: "app1"}: 1, {Project: "/src/"}: 4, {Project: "/src/app"}: 0,
			{Since: noon.AddDate(0, 0, -1)}: 2, {Until: noon.AddDate(0, 0, -3)}: 1,
		} {
			if got, err := r.Sessions(filter); len(got) != want || err != nil {
				t.Errorf("%+v selects %d sessions (%v), want %d", filter, len(got), err, want)
			}
		}
		return nil
	})
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	_, err := ledger.OpenReadOnly(t.Context(), filepath.Join(dir, "home", "ledger.db"))
	if entries, _ := os.ReadDir(dir); !errors.Is(err, fs.ErrNotExist) || len(entries) > 0 {
		t.Errorf("got %v and %v", err, entries)
	}
}
