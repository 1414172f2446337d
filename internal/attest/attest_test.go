package attest_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/attest"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/record"
)

type fixture struct {
	*ledgertest.Ledger
	t *testing.T
}

func (f fixture) try(session string, actions ...api.Action) ([]api.ActionReceipt, error) {
	cfg := &config.Config{Home: f.Home}
	cleaner, err := record.NewCleaner(cfg)
	if err != nil {
		return nil, err
	}
	return (&attest.Sealer{Config: cfg, Ledger: f.Ledger.Ledger, Cleaner: cleaner, Session: session}).Seal(f.t.Context(), actions)
}

func (f fixture) seal(session string, in api.Action) string {
	f.t.Helper()
	receipts, err := f.try(session, in)
	if err != nil {
		f.t.Fatal(err)
	}
	return receipts[0].ID
}

func (f fixture) expect(id, wantTrail string, wantOpen int) {
	f.t.Helper()
	f.MustView(func(r *ledger.Reader) error {
		trail, err := attest.Trail(r, id, "")
		var lines []string
		var texts [][]byte
		for _, s := range trail {
			lines, texts = append(lines, fmt.Sprint(s.Depth, " ", s.State)), append(texts, s.Capsule)
		}
		open, _ := attest.Open(r, "", "")
		if got := strings.Join(lines, "; "); got != wantTrail || len(open) != wantOpen {
			f.t.Errorf("got %q with %d open, want %q with %d", got, len(open), wantTrail, wantOpen)
		}
		for _, result := range action.VerifyStore(texts) {
			if !result.OK && !strings.Contains(wantTrail, "erased") {
				f.t.Errorf("%+v", result)
			}
		}
		return err
	})
}

func order(verdict string) api.Action {
	return api.Action{Action: "write_po", Developer: "po-agent@v1", Verdict: verdict, Payload: []byte(`{"po_id":"PO-7781","total":12.5}`)}
}

func TestATrailCrossesSessionsAndIsOpenUntilConfirmed(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		f := fixture{ledgertest.New(t), t}
		held := f.seal("a", order("needs_decision"))
		f.expect(held, "0 needs_decision", 1)
		ran := f.seal("b", api.Action{Confirms: held, Relation: "supersedes"})
		bare := f.seal("a", api.Action{Confirms: ran, Verdict: "confirmed", Output: []byte("null")})
		f.expect(ran, "0 needs_decision; 1 executed, unconfirmed; 2 executed, unconfirmed", 1)
		f.seal("c", api.Action{Confirms: bare, Output: []byte(`{"ok":true}`)})
		f.seal("c", api.Action{Confirms: ran, Effect: "reverted"})
		f.expect(bare, "0 needs_decision; 1 executed, unconfirmed; 2 executed, unconfirmed; 3 confirmed; 2 reverted", 0)
		if strings.Contains(f.Text("actions", "a"), "PO-7781") {
			t.Error("the payload was kept")
		}
		if _, err := f.Erase(t.Context(), ledger.Erasure{Agent: "actions", Session: "a", Sequences: []int64{1}, By: "ada"}); err != nil {
			t.Fatal(err)
		}
		f.expect(held, "0 needs_decision; 1 executed, unconfirmed; 2 erased; 3 confirmed; 2 reverted", 0)
	})
}

func TestWhatCannotBeStatedIsRefusedWithItsBatch(t *testing.T) {
	f := fixture{ledgertest.New(t), t}
	held := f.seal("s", order("needs_decision"))
	closing := func(in api.Action) api.Action { in.Confirms, in.Relation = held, "supersedes"; return in }
	for want, in := range map[string]api.Action{
		"has no action capsule": {Confirms: strings.Repeat("0", 64)},
		"not an action capsule": {Confirms: held[:12]},
		"needs a person":        closing(api.Action{Human: true}),
		"not the one":           closing(api.Action{Payload: []byte(`{"po_id":"PO-1"}`)}),
		"holds the action":      closing(api.Action{Action: "send_payment"}),
		"keep its action_id":    closing(api.Action{ActionID: "other"}),
		"repeat the parent":     closing(api.Action{References: []api.Reference{{Digest: held}}}),
		"not an observed":       {Confirms: held, OutputDigest: held},
		"has no digest":         closing(api.Action{Output: []byte(`{"a":1,"a":2}`)}),
		"the limit":             closing(api.Action{Operator: strings.Repeat("x", 2000)}),
		"denied":                closing(api.Action{Verdict: "denied", Effect: "dispatched"}),
		"names no action":       {Developer: "d"},
		"names no developer":    {Action: "a"},
	} {
		_, err := f.try("s", order(""), in)
		if invalid, ok := errors.AsType[*attest.InvalidError](err); !ok || invalid.Index != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	_, err := f.Append(t.Context(), ledger.Write{Agent: "actions", Session: "s", Origin: format.FromSDK, Specs: []capsule.Spec{{Key: "k", Kind: format.KindAction}}})
	if got := f.Kinds("actions", "s"); got != "action" || err == nil {
		t.Errorf("sealed %s; from outside: %v", got, err)
	}
}

func TestTheLedgerItselfRefusesAMissingParent(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		l := ledgertest.New(t)
		spec, err := ledger.ActionSpec(action.Statement{
			ActionID: "a", Operator: "o", Developer: "d", Time: time.Now(), Parent: strings.Repeat("a", 64),
		}, l.Keys().Capsule())
		if err == nil {
			_, err = l.Append(t.Context(), ledger.Write{Agent: "a", Session: "s", Origin: format.FromAttest, Specs: []capsule.Spec{spec}})
		}
		if !errors.Is(err, ledger.ErrNoAction) {
			t.Error(err)
		}
	})
}

func TestWritersAtOnceLoseNoChildAndDoubleNoKey(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		f := fixture{ledgertest.New(t), t}
		parent := f.seal("s", order(""))
		var writers sync.WaitGroup
		ids := make([]string, 12)
		for i := range ids {
			writers.Go(func() {
				child := api.Action{Key: "k", Confirms: parent, Output: []byte("1")}
				if receipts, err := f.try(fmt.Sprint(i%4), child, child); err != nil || receipts[1].ID != receipts[0].ID || receipts[1].New {
					t.Errorf("%+v, %v", receipts, err)
				} else {
					ids[i] = receipts[0].ID
				}
			})
		}
		writers.Wait()
		for i, id := range ids {
			if id != ids[i%4] {
				t.Errorf("one key gave %s and %s", id, ids[i%4])
			}
		}
		f.expect(parent, "0 executed, unconfirmed"+strings.Repeat("; 1 confirmed", 4), 0)
	})
}
