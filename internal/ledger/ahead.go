package ledger

import (
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// All who wait for a transaction wait for its signatures. So a small append that would only
// stand in line signs ahead, on the guess that its chain ends where this process last left it.
// The transaction links each capsule as always, and keeps the signature only if the links are
// the same. Any other is never stored or shown.

const (
	aheadSpecs = 16
	maxTips    = 4096
)

// links are all of a drafted capsule that may still change.
type links struct {
	parent, previous string
	sequence         int64
	trigger          capsule.Trigger
}

func (d *draft) links() links {
	return links{d.capsule.ParentID, d.capsule.PreviousHash, d.capsule.Sequence, d.capsule.Trigger}
}

func (d *draft) link(l links) {
	d.capsule.ParentID, d.capsule.PreviousHash, d.capsule.Sequence, d.capsule.Trigger = l.parent, l.previous, l.sequence, l.trigger
}

// A tip is the end of a chain.
type tip struct {
	capsule.Chain
	id, callID      string // of its last capsule
	promptID, quote string
	// foreseen says that the last guess was right. Where none is, no signature is wasted.
	foreseen bool
}

// next guesses the links that d will get.
func (t tip) next(w *Write, d *draft) links {
	l := links{previous: t.Head, sequence: t.Length, trigger: d.trigger}
	if t.callID != "" && t.callID == d.callID() {
		l.parent = t.id
	}
	if t.promptID != "" && d.takesQuote(w) {
		l.trigger.Request, l.trigger.CorrelationID = t.quote, t.promptID
	}
	return l
}

// after returns the tip that follows a finished draft. Its strings may be kept long.
func (t tip) after(d *draft) tip {
	c := d.capsule
	t.Length, t.Head, t.id, t.callID = c.Sequence+1, d.sealed.Hash, c.ID, strings.Clone(d.callID())
	if d.kind == capsule.KindPrompt {
		t.promptID, t.quote = c.ID, strings.Clone(capsule.Quote(d.spec.Prompt))
	} else if c.Trigger != d.trigger {
		t.promptID, t.quote = c.Trigger.CorrelationID, c.Trigger.Request
	}
	return t
}

// takesQuote reports whether the capsule quotes the latest prompt, if there is one.
func (d *draft) takesQuote(w *Write) bool {
	return quotes(w.Origin) && d.kind != capsule.KindPrompt && d.kind != format.KindEvent && d.trigger.Request == ""
}

// signAhead returns a function to call once the request is stored.
func (l *Ledger) signAhead(r *request) (stored func()) {
	if r.specs() > aheadSpecs || l.line.idle() {
		return func() {}
	}
	tips := make([]tip, len(r.writes))
	for i := range r.writes {
		w := &r.writes[i]
		tips[i], _ = l.tips.Get([2]string{w.Agent, w.Session})
		for t, drafts := tips[i], r.drafts[i]; t.foreseen && len(drafts) > 0; drafts = drafts[1:] {
			d := drafts[0]
			if d.finishAt(t.next(w, d)) != nil {
				break
			}
			d.sealed.Sign(r.keys.Capsule(), r.now)
			t = t.after(d)
		}
	}
	return func() {
		for i, t := range tips {
			l.noteTip(t, &r.writes[i], r.drafts[i], r.results[i].Receipts)
		}
	}
}

func (l *Ledger) noteTip(t tip, w *Write, drafts []*draft, receipts []Receipt) {
	if len(receipts) == 0 {
		return
	}
	t.foreseen = true
	for i, d := range drafts {
		if receipts[i].New && receipts[i].ID == d.capsule.ID {
			t.foreseen = t.foreseen && t.next(w, d) == d.links()
			t = t.after(d)
		} else {
			t.foreseen = false
		}
	}
	l.tips.Put([2]string{strings.Clone(w.Agent), strings.Clone(w.Session)}, t, maxTips)
}
