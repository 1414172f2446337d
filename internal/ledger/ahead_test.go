package ledger

import (
	"path/filepath"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/format"
)

// SeemBusy has each append find a transaction under way, and a lane for itself.
func (l *Ledger) SeemBusy() {
	l.line.lanes = make(chan struct{}, cap(l.line.lanes)+1)
	l.line.lanes <- struct{}{}
}

func TestASignatureMadeAheadIsKeptOnlyInItsPlace(t *testing.T) {
	home := t.TempDir()
	var ours, theirs *Ledger
	for _, l := range []**Ledger{&ours, &theirs} {
		var err error
		if *l, err = Open(t.Context(), home, filepath.Join(home, "ledger.db")); err != nil {
			t.Fatal(err)
		}
		defer (*l).Close()
	}
	ours.SeemBusy()
	for _, step := range []struct {
		by   *Ledger
		spec capsule.Spec
		want string
	}{
		{ours, capsule.Spec{Key: "first", Summary: "no tip yet"}, "late"},
		{ours, capsule.Spec{Key: "prompt", Prompt: "run the tests"}, "kept"},
		{ours, capsule.Spec{Key: "quoting", Summary: "a thought"}, "kept"},
		{ours, capsule.Spec{Key: "helper", AgentID: "helper", Summary: "it has no prompt"}, "dropped"},
		{ours, capsule.Spec{Key: "wary", Summary: "after a wrong guess"}, "late"},
		{ours, capsule.Spec{Key: "sure", Summary: "after a right one"}, "kept"},
		{theirs, capsule.Spec{Key: "between", Summary: "another writer"}, "late"},
		{ours, capsule.Spec{Key: "stale", Summary: "the tip has moved"}, "dropped"},
	} {
		r := &request{
			drafter: newDrafter(step.by.Keys()), ctx: t.Context(), done: make(chan struct{}),
			writes: []Write{{Agent: "bot", Session: "s", Origin: format.FromSDK, Specs: []capsule.Spec{step.spec}}},
		}
		var err error
		if r.drafts, err = r.all(r.writes); err != nil {
			t.Fatal(err)
		}
		stored := step.by.signAhead(r)
		ahead := r.drafts[0][0].sealed.Signature
		if err := step.by.commit(r); err != nil {
			t.Fatal(err)
		}
		stored()
		err = ours.View(t.Context(), func(view *Reader) error {
			chain, _, _ := view.Chain("bot", "s")
			row, _, _ := view.Capsule(chain, chain.Length-1)
			got := map[string]string{"": "late", row.Signature: "kept"}[ahead]
			if got == "" {
				got = "dropped"
			}
			if got != step.want {
				t.Errorf("%s: the signature was %s, want %s", step.spec.Key, got, step.want)
			}
			sealed, _, _ := row.Sealed()
			return sealed.Verify(keys.Public(ours.Keys().Capsule()))
		})
		if err != nil {
			t.Errorf("%s: %v", step.spec.Key, err)
		}
	}
}
