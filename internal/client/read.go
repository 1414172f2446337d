package client

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// maxKept is the most bytes of capsules that a reader keeps for a second look.
const maxKept = 32 << 20

// A Reader is a [ledger.Source] on a server. It verifies nothing, and serves one goroutine.
// The first use of the log fixes its size, as a snapshot would.
type Reader struct {
	c     *Client
	ctx   context.Context
	log   *api.Snapshot
	nodes map[[2]int64]tlog.Hash
	rows  map[place]format.Row
	kept  int
}

type place struct {
	agent, session string
	sequence       int64
}

// Reader returns a reader whose requests end with ctx.
func (c *Client) Reader(ctx context.Context) *Reader {
	return &Reader{c: c, ctx: ctx, nodes: map[[2]int64]tlog.Hash{}, rows: map[place]format.Row{}}
}

func number(n int64) []string { return []string{strconv.FormatInt(n, 10)} }

// Sessions implements [ledger.Source]. An agent's token sees only its person's.
func (r *Reader) Sessions(f ledger.Filter) (chains []format.Chain, err error) {
	for cursor := ""; ; {
		var page api.Sessions
		if err := r.c.Get(r.ctx, "/v1/sessions", url.Values{"agent": {f.Agent}, "cursor": {cursor}, "limit": number(2000)}, &page); err != nil {
			return nil, err
		}
		chains = append(chains, slices.DeleteFunc(page.Sessions, func(c format.Chain) bool { return !f.Selects(c) })...)
		switch page.Next {
		case "":
			return chains, nil
		case cursor:
			return nil, r.c.away(errMisfit)
		}
		cursor = page.Next
	}
}

// Find implements [ledger.Source].
func (r *Reader) Find(name string) (c format.Chain, err error) {
	err = r.c.Get(r.ctx, "/v1/session", url.Values{"name": {name}}, &c)
	return c, err
}

// Chain implements [ledger.Source].
func (r *Reader) Chain(agent, session string) (format.Chain, bool, error) {
	c, err := r.Find(agent + "/" + session)
	if errors.Is(err, ledger.ErrNoSession) || err == nil && (c.Agent != agent || c.Session != session) {
		return format.Chain{}, false, nil
	}
	return c, err == nil, err
}

// scan pages through a route of capsules. With once it takes only the first page.
func (r *Reader) scan(path string, query url.Values, from int64, once bool, fn func(format.Row) error) error {
	for from = max(from, 0); ; {
		var page api.Capsules
		query["from"] = number(from)
		if err := r.c.Get(r.ctx, path, query, &page); err != nil {
			return err
		}
		for i := range page.Capsules {
			if err := fn(page.Capsules[i].Row()); errors.Is(err, ledger.Stop) {
				return nil
			} else if err != nil {
				return err
			}
		}
		if page.Next == nil || once {
			return nil
		} else if *page.Next <= from {
			return r.c.away(errMisfit)
		}
		from = *page.Next
	}
}

// chain scans a chain, and keeps its rows for [Reader.Capsule]. A limit ends it after one page.
func (r *Reader) chain(c format.Chain, from, limit int64, fn func(format.Row) error) error {
	query := url.Values{"agent": {c.Agent}, "session": {c.Session}, "limit": number(2000)}
	if limit > 0 {
		query["limit"] = number(limit)
	}
	return r.scan("/v1/capsules", query, from, limit > 0, func(row format.Row) error {
		if r.log != nil && row.Leaf >= r.log.Head.Size {
			row.Leaf = format.NoLeaf
		}
		if r.kept += len(row.Canonical) + 512; r.kept > maxKept {
			clear(r.rows)
			r.kept = len(row.Canonical)
		}
		r.rows[place{c.Agent, c.Session, row.Sequence}] = row
		return fn(row)
	})
}

// Capsules implements [ledger.Source].
func (r *Reader) Capsules(c format.Chain, from int64, fn func(format.Row) error) error {
	return r.chain(c, from, 0, fn)
}

// Capsule implements [ledger.Source]. It reads ahead, as a timeline asks for one after another.
func (r *Reader) Capsule(c format.Chain, sequence int64) (row format.Row, found bool, err error) {
	if row, found = r.rows[place{c.Agent, c.Session, sequence}]; found {
		return row, true, nil
	}
	limit := int64(1)
	if _, onward := r.rows[place{c.Agent, c.Session, sequence - 1}]; onward {
		limit = 500
	}
	err = r.chain(c, sequence, limit, func(got format.Row) error {
		if got.Sequence == sequence {
			row, found = got, true
		}
		return nil
	})
	return row, found, err
}

// CheckEnd implements [ledger.Source].
func (r *Reader) CheckEnd(c format.Chain) error {
	query := url.Values{"agent": {c.Agent}, "session": {c.Session}, "from": number(c.Length), "limit": number(1), "check_end": {"true"}}
	return r.c.Get(r.ctx, "/v1/capsules", query, &api.Capsules{})
}

// PromptErased implements [ledger.Source].
func (r *Reader) PromptErased(c format.Chain) (erased bool, err error) {
	err = r.chain(c, 0, 32, func(row format.Row) error {
		erased = erased || row.Kind == capsule.KindPrompt && row.Canonical == nil
		return nil
	})
	return erased, err
}
