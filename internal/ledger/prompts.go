package ledger

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
		c.quotes[m.id] = strings.Clone(capsule.Quote(d.spec.Prompt)) // it may be kept long
	}
}

func (c *chain) quotePrompt(w *Write, d *draft, into *capsule.Trigger) error {
	m, found := c.a.marks.get(c.promptMark(w, d))
	if !found {
		return nil
	}
	quote, found := c.quotes[m.id]
	if !found {
		text, err := c.a.text(m)
		if err != nil {
			return err
		}
		quote = strings.Clone(capsule.Quote(requestOf(text)))
		c.quotes[m.id] = quote
	}
	into.Request, into.CorrelationID = quote, m.id.String()
	return nil
}

// requestOf reads a capsule's request alone, as each event of a running session asks for it.
// The trigger is the last object in canonical text, and no string has a bare quote.
func requestOf(canonical []byte) string {
	const member = `,"trigger":`
	var trigger struct {
		Request string `json:"request"`
	}
	if at := bytes.LastIndex(canonical, []byte(member)); at >= 0 {
		_ = json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewBuffer(canonical[at+len(member):])), &trigger) // a damaged one is not quoted
	}
	return trigger.Request
}

// text returns the capsule that a mark points at, which this transaction may not
// have stored yet. One that was erased is empty.
func (a *appender) text(m mark) ([]byte, error) {
	if i := slices.IndexFunc(a.rows, func(r row) bool { return r.chain.ID == m.chain && r.sequence == m.sequence }); i >= 0 {
		return a.rows[i].Canonical, nil
	}
	return a.canonical(m.chain, m.sequence)
}

// capsule is text, decoded.
func (a *appender) capsule(m mark) (*capsule.Capsule, error) {
	text, err := a.text(m)
	sealed := capsule.Sealed{Canonical: text}
	if c, undecodable := sealed.Capsule(); undecodable == nil {
		return c, err
	}
	return new(capsule.Capsule), err
}
