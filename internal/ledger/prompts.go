package ledger

import "github.com/purser-project/purser/capsule"

// A capsule quotes and names the latest prompt of its agent or sub-agent.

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
		text, err := c.a.text(m.chain, m.sequence)
		if err != nil {
			return err
		}
		if prompt, err := (&capsule.Sealed{Canonical: text}).Capsule(); err == nil {
			quote = capsule.Quote(prompt.Trigger.Request)
		}
		c.quotes[m.id] = quote
	}
	d.capsule.Trigger.Request, d.capsule.Trigger.CorrelationID = quote, m.id.String()
	return nil
}

// text returns a capsule's text, which this transaction may not have stored yet.
func (a *appender) text(chain, sequence int64) ([]byte, error) {
	for i := len(a.rows) - 1; i >= 0; i-- {
		if r := &a.rows[i]; r.chain.ID == chain && r.sequence == sequence {
			return r.Canonical, nil
		}
	}
	return a.canonical(chain, sequence)
}
