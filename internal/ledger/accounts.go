package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Several sources may tell of one action under keys of their own; see [capsule.Account].
// The actions of one likeness stand in a numbered row of seats. A seat holds the key
// that its action is sealed under, and each witness takes a seat once. So the ledger
// has as many such actions as the witness that tells of most.

type seat struct {
	name, key, globalID string
	at                  int64 // when it happened, in microseconds; 0 if unknown
}

// seatOf undoes [seat.mark], which borrows the fields of a mark.
func seatOf(m mark) seat {
	split := min(int(m.sequence), len(m.text))
	return seat{m.print, m.text[:split], m.text[split:], m.chain}
}

func (s seat) mark() mark {
	return mark{print: s.name, chain: s.at, sequence: int64(len(s.key)), text: s.key + s.globalID}
}

const longestCall = 24 * 60 * 60 * 1000 // in milliseconds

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
func (h hearing) byLikeness(at int64) seat {
	next := h.at("next", h.Account.Likeness, h.Account.Witness)
	for place, _ := h.get(next); ; {
		place.sequence++
		name := h.at("seat", h.Account.Likeness, idText(place.sequence))
		m, found := h.get(name)
		s := seatOf(m)
		if !found {
			s = seat{string(name.digest[:]), h.Key, h.GlobalID, at}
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

// date returns the spec's time, moved up to that of the witness's earlier actions. A
// source that dates only its prompts, to the minute, would else put a reply before the
// prompt and the calls that a hook told of.
func (h hearing) date(s seat) time.Time {
	name := h.at("latest", h.Account.Witness)
	latest, _ := h.get(name)
	if s.at > latest.sequence && s.at > h.Timestamp.UnixMicro() {
		h.put(name, mark{sequence: s.at})
	}
	if !h.Timestamp.IsZero() && latest.sequence > 0 && h.Timestamp.UnixMicro() < latest.sequence {
		return time.UnixMicro(latest.sequence)
	}
	return h.Timestamp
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
		switch {
		case found:
		case d.spec.Account.Likeness == "":
			s = seat{key: d.spec.Key, globalID: d.spec.GlobalID}
		case d.spec.Timestamp.IsZero() && w.Origin != format.FromHook: // only a hook is sealed as it happens
			s = hear(d).byLikeness(0)
		default:
			s = hear(d).byLikeness(max(d.capsule.Trigger.Timestamp.UnixMicro(), 0))
		}
		spec := *d.spec
		if spec.Timestamp = hear(d).date(s); spec.Timestamp.IsZero() && w.Origin == format.FromHook {
			spec.Timestamp = d.capsule.Trigger.Timestamp
			if d.kind == capsule.KindCall { // which has just ended
				spec.Timestamp = spec.Timestamp.Add(-time.Duration(min(spec.DurationMS, longestCall)) * time.Millisecond)
			}
		}
		if s.key == spec.Key && spec.Timestamp.Equal(d.spec.Timestamp) {
			continue
		}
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
