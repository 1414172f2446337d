package ledger

import (
	"cmp"

	"github.com/purser-project/purser/capsule"
)

// addCall seals a call, its result or both, unless m says that they were told before.
func (c *chain) addCall(w *Write, d *draft, m mark, known bool) (mark, error) {
	if known && !m.has(toldCall|toldResult) { // the key is that of something else
		return m, nil
	}
	call := d.kind == capsule.KindCall && !m.has(toldCall)
	result := d.status != capsule.StatusPending && !m.has(toldResult)
	if !call && !result {
		return m, nil
	}
	parent := c.parent(w, d)
	if known {
		parent = m.id.String()
	}
	spec, changed := *d.spec, false
	if !call && d.kind == capsule.KindCall {
		spec.Kind, spec.Status, spec.Arguments, spec.Usage, changed = capsule.KindResult, d.status, nil, nil, true
	}
	if call {
		m.flags |= toldCall
		m.print = d.shortPrint()
	}
	if result {
		m.flags |= outcome(d.status)
	}
	c.countCall(m, call)

	decision, decided := c.decisionOn(d, m)
	if decided && (!known || decision.sequence > m.sequence) {
		parent = decision.id.String()
	}
	// Where the gate had the agent ask, only the transcript knows that a person said yes.
	answered := spec.AuthorityType == capsule.HumanApproved && !decision.has(approved)
	if decided && !answered && d.status != capsule.StatusBlocked && decision.has(approved|asks) && decision.covers(m) {
		spec.AuthorityType, changed = capsule.Escalated, true
		if decision.has(approved) {
			sealed, err := c.a.capsule(decision)
			if err != nil {
				return m, err
			}
			spec.AuthorityType, spec.Approver = capsule.HumanApproved, sealed.Authority.Approver
		}
	}
	var err error
	if changed {
		if d, err = c.a.draft(w, &spec); err != nil {
			return m, err
		}
	}
	if m, err = c.seal(w, d, parent, m); err != nil {
		return m, err
	}
	if err := c.stateOutcome(w, d, m, decision); err != nil {
		return m, err
	}
	return m, c.crossCheck(d, m, decision, decided)
}

func outcome(status capsule.Status) flags {
	switch status {
	case capsule.StatusFailure:
		return toldResult | failed
	case capsule.StatusBlocked:
		return toldResult | failed | refused
	}
	return toldResult
}

// countCall keeps the totals the same in whatever order a call and its result come.
// A result alone counts nowhere.
func (c *chain) countCall(m mark, isNew bool) {
	if !m.has(toldCall) || m.has(copied) {
		return
	}
	switch {
	case isNew && !m.has(toldResult):
		c.added.ToolCalls++
		c.added.NoResult++
	case isNew:
		c.added.ToolCalls++
	default:
		c.added.NoResult--
	}
	if m.has(failed) {
		c.added.Failed++
	}
}

func (d *draft) shortPrint() string { return d.print[:min(len(d.print), 16)] }

// covers reports whether a decision was on the arguments that the call has.
func (m mark) covers(call mark) bool {
	return cmp.Or(m.print, call.print) == cmp.Or(call.print, m.print)
}
