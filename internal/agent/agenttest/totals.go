package agenttest

import (
	"cmp"

	"github.com/purser-project/purser/capsule"
)

// Totals are the counts of `purser sessions`, summed over the sessions.
type Totals struct {
	Calls    int
	Failed   int // refused calls too
	NoResult int
	Gaps     int
	Tokens   capsule.Tokens
}

// A Call is a call's entry, joined with its result.
type Call struct {
	Entry
	// Outcome is the spec of the result, or the call's own if there is none.
	Outcome capsule.Spec
}

// Calls returns the calls in order, without copies. A result whose call never
// came counts nowhere.
func (b *Book) Calls() []Call {
	results := map[[2]string]capsule.Spec{}
	for _, e := range b.Entries {
		if e.Kind == capsule.KindResult {
			results[[2]string{e.Session, e.Key}] = e.Spec
		}
	}
	var calls []Call
	for _, e := range b.Of(capsule.KindCall) {
		outcome, ok := results[[2]string{e.Session, e.Key}]
		if !ok {
			outcome = e.Spec
		}
		calls = append(calls, Call{e, outcome})
	}
	return calls
}

// Call returns the first call with this CallID, and ends the test if there is none.
func (b *Book) Call(id string) Call {
	b.t.Helper()
	for _, c := range b.Calls() {
		if cmp.Or(c.CallID, c.Key) == id {
			return c
		}
	}
	b.t.Fatalf("no call has the id %q", id)
	return Call{}
}

// Totals counts the book.
func (b *Book) Totals() Totals {
	totals := Totals{Gaps: len(b.Of(capsule.KindGap))}
	for _, c := range b.Calls() {
		totals.Calls++
		switch c.Outcome.EffectiveStatus() {
		case capsule.StatusFailure, capsule.StatusBlocked:
			totals.Failed++
		case capsule.StatusPending:
			totals.NoResult++
		}
	}
	for _, e := range b.Entries {
		if !e.Copy {
			totals.Tokens = totals.Tokens.Plus(capsule.TokensOf(e.Usage))
		}
	}
	return totals
}

// Want fails the test unless the book has these totals.
func (b *Book) Want(want Totals) {
	b.t.Helper()
	if got := b.Totals(); got != want {
		b.t.Errorf("totals are\n     %+v\nwant %+v", got, want)
	}
}
