package ledger

import (
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A capsule quotes and names the latest prompt of its agent or sub-agent.

func quotes(origin format.Origin) bool { return origin.Outside() || origin == format.FromRuntime }

func (c *chain) promptMark(w *Write, d *draft) markKey {
	return c.mark(digestOf("prompt", string(w.Origin.Scope()), d.spec.AgentID))
}

// setPrompt makes m the latest prompt. Of one that was sealed before, only the sealed
// text may be quoted: it may have been erased since.
func (c *chain) setPrompt(w *Write, d *draft, m mark, isNew bool) {
	c.a.marks.put(c.promptMark(w, d), m)
	if isNew {
		c.quotes[m.id] = capsule.Quote(d.spec.Prompt)
	}
}

func (c *chain) quotePrompt(w *Write, d *draft) error {
	m, found := c.a.marks.get(c.promptMark(w, d))
	if !found {
		return nil
	}
	quote, found := c.quotes[m.id]
	if !found {
		prompt, err := c.a.capsule(m)
		if err != nil {
			return err
		}
		quote = capsule.Quote(prompt.Trigger.Request)
		c.quotes[m.id] = quote
	}
	d.capsule.Trigger.Request, d.capsule.Trigger.CorrelationID = quote, m.id.String()
	return nil
}

// capsule returns the capsule that a mark points at, which this transaction may not
// have stored yet. One that was erased is empty.
func (a *appender) capsule(m mark) (*capsule.Capsule, error) {
	var sealed capsule.Sealed
	var err error
	if i := slices.IndexFunc(a.rows, func(r row) bool { return r.chain.ID == m.chain && r.sequence == m.sequence }); i >= 0 {
		sealed = a.rows[i].Sealed
	} else {
		sealed.Canonical, err = a.canonical(m.chain, m.sequence)
	}
	if c, undecodable := sealed.Capsule(); undecodable == nil {
		return c, err
	}
	return new(capsule.Capsule), err
}
