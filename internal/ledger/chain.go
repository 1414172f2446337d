package ledger

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A chain is one session as a transaction extends it.
type chain struct {
	format.Chain
	a     *appender
	saved format.Chain // as its stored row has it
	// minted says that this transaction has only added capsules with minted keys.
	minted bool
	added  format.Totals        // by the current write
	quotes map[uuid.UUID]string // of prompts, by their capsules' ids
}

func (a *appender) chain(agent, session string) (*chain, error) {
	if c := a.chains[[2]string{agent, session}]; c != nil {
		return c, nil
	}
	if a.memory != nil {
		if c := a.memory.chains[[2]string{agent, session}]; c != nil {
			c.a, c.minted, a.chains[[2]string{agent, session}] = a, true, c
			return c, nil
		}
	}
	stored, found, err := a.Chain(agent, session)
	if err == nil && !found {
		stored = format.Chain{Agent: agent, Session: session}
		err = a.tx.Query("INSERT INTO chains (agent, session) VALUES ($1, $2) RETURNING id", func(_ int, r db.Row) error {
			stored.ID = r.Int(0)
			return nil
		}, db.Args{agent, session})
		a.marks.whole[stored.ID] = true
	} else if err == nil {
		err = a.CheckEnd(stored)
	}
	if err != nil {
		return nil, err
	}
	return a.open(stored), nil
}

func (a *appender) open(stored format.Chain) *chain {
	c := &chain{Chain: stored, a: a, saved: stored, minted: true, quotes: map[uuid.UUID]string{}}
	a.chains[[2]string{c.Agent, c.Session}] = c
	return c
}

func (c *chain) mark(d digest) markKey { return markKey{c.ID, d} }

// globalMark is one owner's own, or a stranger could claim an action before it was sealed.
func (c *chain) globalMark(d *draft) markKey {
	return markKey{0, globalDigest(d.kind == capsule.KindResult, c.Owner, c.Agent, d.spec.GlobalID)}
}

func globalDigest(isResult bool, owner, agent, id string) digest {
	if isResult {
		return digestOf("result", owner, agent, id)
	}
	return digestOf("global", owner, agent, id)
}

// needs lists the marks that a write is sure to ask for.
func (c *chain) needs(w *Write, drafts []*draft) []markKey {
	keys := append(make([]markKey, 0, 2*len(drafts)+2), c.mark(digestOf("undated")))
	if quotes(w.Origin) {
		keys = append(keys, c.promptMark(w, drafts[0]))
	}
	for _, d := range drafts {
		if c.indexes(w) {
			keys = append(keys, c.mark(d.key))
		}
		if d.spec.GlobalID != "" && d.kind != capsule.KindResult {
			keys = append(keys, c.globalMark(d))
		}
		if d.kind == format.KindDecision {
			keys = append(keys, c.mark(keyDigest(format.FromTranscript, d.spec.CallID)), c.queueMark(d.shortPrint()))
		}
	}
	return keys
}

// indexes reports whether the write's keys get marks.
func (c *chain) indexes(w *Write) bool { return !w.Minted || c.a == nil || !c.a.sole }

func (c *chain) known(w *Write, d *draft) (mark, bool) {
	if !c.indexes(w) {
		return mark{}, false
	}
	return c.a.marks.get(c.mark(d.key))
}

// setKey keeps m under the draft's key.
func (c *chain) setKey(w *Write, d *draft, m mark) {
	key := c.mark(d.key)
	if c.a.marks.put(key, m); w.Origin.Outside() {
		c.a.marks.late[key] = true
	}
}

// add seals what a draft tells that the ledger has not been told.
func (c *chain) add(w *Write, d *draft) (receipt Receipt, err error) {
	length := c.Length
	m, known := c.known(w, d)
	if !known && d.spec.GlobalID != "" {
		if m, known, err = c.adopt(w, d); err != nil {
			return Receipt{}, err
		}
		length = c.Length
	}
	switch {
	case d.isCall():
		m, err = c.addCall(w, d, m, known)
	case known:
	case d.kind == format.KindDecision:
		m, err = c.addDecision(w, d)
	case d.kind == format.KindAction:
		m, err = c.addAction(w, d, c.parent(w, d))
	default:
		m, err = c.seal(w, d, c.parent(w, d), mark{})
	}
	if err != nil {
		return Receipt{}, err
	}
	if d.kind == capsule.KindPrompt {
		c.setPrompt(w, d, m, !known)
	}
	return Receipt{New: c.Length > length, ID: m.id.String(), Sequence: m.sequence, Copied: m.chain != c.ID}, nil
}

// adopt looks for the action in the agent's other sessions. A fork begins with a
// copy of its parent's history, which stays sealed there alone.
func (c *chain) adopt(w *Write, d *draft) (mark, bool, error) {
	global, found := c.a.marks.get(c.globalMark(d))
	if !found || global.chain == c.ID {
		return mark{}, false, nil
	}
	m, found := c.a.marks.get(markKey{global.chain, d.key})
	if !found || m.has(copied) {
		m = mark{flags: toldCall | toldResult, chain: global.chain, sequence: global.sequence, id: global.id}
	}
	m.flags |= copied
	c.setKey(w, d, m)
	linked := c.mark(digestOf("link", idText(global.chain)))
	if _, found := c.a.marks.get(linked); found {
		return m, true, nil
	}
	c.a.marks.put(linked, global)
	source, err := c.a.sessionOf(global.chain)
	if err != nil {
		return m, true, err
	}
	c.place(w, d)
	return m, true, c.remark(global.id.String(), capsule.Spec{
		Key: "link:" + idText(c.Length), Kind: format.KindLink, Timestamp: d.spec.Timestamp,
		Summary: "begins with history from session " + source, Structured: body(format.Link{Session: source}),
	})
}

func (c *chain) parent(w *Write, d *draft) string {
	if d.spec.ParentKey != "" {
		if m, found := c.a.marks.get(c.mark(keyDigest(w.Origin, d.spec.ParentKey))); found {
			return m.id.String()
		}
	}
	return ""
}

// seal links a draft into the chain, and returns m, now pointing at it.
func (c *chain) seal(w *Write, d *draft, parent string, m mark) (mark, error) {
	sealing := d.capsule
	place := links{parent: parent, previous: c.Head, sequence: c.Length, trigger: d.trigger}
	if d.takesQuote(w) {
		if err := c.quotePrompt(w, d, &place.trigger); err != nil {
			return m, err
		}
	}
	if err := d.finishAt(place); err != nil {
		return m, &RefusedError{Err: err}
	}
	at := sealing.Trigger.Timestamp.UTC().Truncate(time.Microsecond)
	c.a.rows = append(c.a.rows, row{c, c.Length, d.kind, at.UnixMicro(), d.sealed})
	m.chain, m.sequence, m.id = c.ID, c.Length, uuid.MustParse(sealing.ID)
	if c.indexes(w) {
		c.minted = false
		c.setKey(w, d, m)
	}
	if d.spec.GlobalID != "" && (d.kind != capsule.KindResult || !m.has(toldCall)) {
		c.a.marks.put(c.globalMark(d), mark{chain: m.chain, sequence: m.sequence, id: m.id})
	}
	c.place(w, d)
	c.Length, c.Head = c.Length+1, d.sealed.Hash
	c.count(d, at)
	return m, nil
}

// place notes where the session began.
func (c *chain) place(w *Write, d *draft) {
	if c.Dir == "" {
		dir, _ := d.spec.Env["cwd"].(string)
		c.Dir = plainText(cmp.Or(w.Dir, dir))
	}
}

func (c *chain) count(d *draft, at time.Time) {
	c.added.Tokens = c.added.Tokens.Plus(capsule.TokensOf(d.spec.Usage))
	c.date(at, d.capsule.Trigger.Timestamp.Equal(d.spec.Timestamp))
	switch d.kind {
	case capsule.KindGap:
		c.added.Gaps++
	case capsule.KindPrompt:
		if c.Title == "" && d.spec.AgentID == "" {
			c.Title = title(d.spec.Prompt)
		}
	case format.KindGated, format.KindDecision:
		if c.GatedAt.IsZero() {
			c.GatedAt = at
		}
	case format.KindMismatch:
		c.added.Mismatches++
	}
}

func title(prompt string) string {
	return plainText(strings.Join(strings.Fields(capsule.Quote(strings.TrimSpace(prompt))), " "))
}

// date widens the session's span. The time of sealing says little of when a session
// ran, so it counts only while the chain has no other.
func (c *chain) date(at time.Time, given bool) {
	key := c.mark(digestOf("undated"))
	_, undated := c.a.marks.get(key)
	switch {
	case c.StartedAt.IsZero() && !given:
		c.a.marks.put(key, mark{})
		c.StartedAt, c.EndedAt = at, at
	case undated && given:
		c.a.marks.delete(key)
		c.StartedAt, c.EndedAt = at, at
	case c.StartedAt.IsZero():
		c.StartedAt, c.EndedAt = at, at
	case !given && !undated:
	case at.Before(c.StartedAt):
		c.StartedAt = at
	case at.After(c.EndedAt):
		c.EndedAt = at
	}
}

// remark seals something that the ledger itself has to say in this chain.
func (c *chain) remark(parent string, spec capsule.Spec) error {
	w := &Write{Agent: c.Agent, Session: c.Session, Origin: format.FromLedger}
	d, err := c.a.draft(w, &spec)
	if err == nil {
		_, err = c.seal(w, d, parent, mark{})
	}
	return err
}
