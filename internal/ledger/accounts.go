package ledger

import (
	"slices"
	"strings"

	"github.com/purser-project/purser/capsule"
)

// Several sources may tell of one action under keys of their own; see [capsule.Account].
// The actions of one likeness stand in a numbered row of seats. A seat holds the key
// that its action is sealed under, and each witness takes a seat once. So the ledger
// has as many such actions as the witness that tells of most.

type seat struct{ name, key, globalID string }

func seatOf(m mark) seat {
	split := min(int(m.sequence), len(m.text))
	return seat{m.print, m.text[:split], m.text[split:]}
}

func (s seat) mark() mark {
	return mark{print: s.name, sequence: int64(len(s.key)), text: s.key + s.globalID}
}

// A hearing seats one spec.
type hearing struct {
	*marks
	*capsule.Spec
	thread string
}

func (h hearing) at(parts ...string) markKey {
	return markKey{0, digestOf(append([]string{"account", h.thread}, parts...)...)}
}

// take gives the witness a seat, unless it has had it for another key.
func (h hearing) take(s seat) bool {
	taken := h.at("taken", s.name, h.Account.Witness)
	if _, found := h.get(taken); found {
		return false
	}
	h.put(taken, mark{})
	h.put(h.at("told", h.Key, h.Account.Witness), s.mark())
	if _, found := h.get(h.at("key", h.Key)); !found {
		h.put(h.at("key", h.Key), s.mark())
	}
	return true
}

// byKey finds the seat that the key had before, from this witness or another.
func (h hearing) byKey() (seat, bool) {
	if m, found := h.get(h.at("told", h.Key, h.Account.Witness)); found {
		return seatOf(m), true
	}
	m, found := h.get(h.at("key", h.Key))
	return seatOf(m), found && h.take(seatOf(m))
}

// byLikeness takes the first seat that is left for the witness, or adds one.
func (h hearing) byLikeness() seat {
	next := h.at("next", h.Account.Likeness, h.Account.Witness)
	for place, _ := h.get(next); ; {
		place.sequence++
		name := h.at("seat", h.Account.Likeness, idText(place.sequence))
		m, found := h.get(name)
		s := seatOf(m)
		if !found {
			s = seat{string(name.digest[:]), h.Key, h.GlobalID}
			if other, found := h.get(h.at("key", h.Key)); found && seatOf(other).key == h.Key {
				s.key, s.globalID = s.key+"#"+idText(place.sequence), "" // an earlier twin has the seat with its key
			}
			h.put(name, s.mark())
		}
		if h.take(s) || h.err != nil {
			h.put(next, place)
			return s
		}
	}
}

// reconcile gives each draft with an account the key of its action's first account.
func (c *chain) reconcile(w *Write, drafts []*draft) ([]*draft, error) {
	if !slices.ContainsFunc(drafts, func(d *draft) bool { return d.spec.Account != nil }) {
		return drafts, nil
	}
	hear := func(d *draft) hearing {
		return hearing{c.a.marks, d.spec, strings.Join([]string{c.Agent, string(w.Origin.Scope()), d.spec.Account.Thread}, "\x00")}
	}
	for _, d := range drafts { // equal keys are certain, so they choose first
		if d.spec.Account != nil {
			hear(d).byKey()
		}
	}
	drafts = slices.Clone(drafts)
	for i, d := range drafts {
		if d.spec.Account == nil {
			continue
		}
		s, found := hear(d).byKey()
		if !found && d.spec.Account.Likeness != "" {
			s, found = hear(d).byLikeness(), true
		}
		if !found || s.key == d.spec.Key {
			continue
		}
		spec := *d.spec
		spec.Key, spec.GlobalID = s.key, s.globalID
		// A fork copies this witness's id, which must lead to the capsule too.
		if m, sealed := c.a.marks.get(c.mark(keyDigest(w.Origin, s.key))); sealed && d.spec.GlobalID != "" {
			if _, found := c.a.marks.get(c.globalMark(d)); !found {
				c.a.marks.put(c.globalMark(d), mark{chain: m.chain, sequence: m.sequence, id: m.id})
			}
		}
		var err error
		if drafts[i], err = c.a.draft(w, &spec); err != nil {
			return nil, err
		}
	}
	return drafts, nil
}
