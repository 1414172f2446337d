package search

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Hits is one page of hits, the newest first. Its text is as it was sealed, so a
// view must make it safe for its own medium.
type Hits struct {
	Hits []Hit `json:"hits"`
	// More says that further hits follow.
	More bool `json:"more"`
}

// A Hit is a capsule that fits a query.
type Hit struct {
	Agent    string         `json:"agent"`
	Session  string         `json:"session"`
	Title    string         `json:"title"`
	Dir      string         `json:"cwd"`
	Sequence int64          `json:"sequence"`
	At       time.Time      `json:"at"`
	Kind     capsule.Kind   `json:"kind"`
	Status   capsule.Status `json:"status"`
	Tool     string         `json:"tool,omitzero"`
	Summary  string         `json:"summary,omitzero"`
	Excerpts []Excerpt      `json:"excerpts"`
}

// Search returns the hits in a snapshot of the index's ledger. It writes nothing.
func (x *Index) Search(ctx context.Context, r *ledger.Reader, q Query) (*Hits, error) {
	m, err := newMatcher(r, q)
	if err != nil {
		return nil, err
	}
	result, twins, seen := &Hits{Hits: []Hit{}}, twins{}, 0
	err = x.each(ctx, r, m, func(c *Capsule) error {
		n, isTwin := twins.place(c, seen)
		if n -= q.Offset; isTwin {
			if n >= 0 && c.Kind == capsule.KindCall {
				result.Hits[n] = m.hit(c)
			}
			return nil
		}
		if result.More = q.Limit > 0 && n >= q.Limit; result.More {
			return ledger.Stop
		}
		if seen++; n >= 0 {
			result.Hits = append(result.Hits, m.hit(c))
		}
		return nil
	})
	chains := map[[2]string]format.Chain{}
	for i := 0; err == nil && i < len(result.Hits); i++ {
		h := &result.Hits[i]
		name := [2]string{h.Agent, h.Session}
		if _, known := chains[name]; !known {
			chains[name], _, err = r.Chain(h.Agent, h.Session)
		}
		h.Title, h.Dir = chains[name].Title, chains[name].Dir
	}
	return result, err
}

func (m *matcher) hit(c *Capsule) Hit {
	return Hit{
		Agent: c.Agent, Session: c.Session, Sequence: c.Sequence, At: c.At, Kind: c.Kind, Status: c.Status,
		Tool: c.Tool, Summary: capsule.Quote(c.Summary), Excerpts: m.excerpts(c),
	}
}

// twins makes one hit of a call and the gate's decision on it, which repeats its arguments.
// It holds the places of hits that are still single.
type twins map[twin]int

type twin struct {
	agent, session, name string
	kind                 capsule.Kind
}

// place returns the place of a capsule's twin, or else gives it the next.
func (t twins) place(c *Capsule, next int) (n int, isTwin bool) {
	name, other := cmp.Or(c.fingerprint, c.callID), capsule.KindCall
	if name == "" || c.Kind != capsule.KindCall && c.Kind != format.KindDecision {
		return next, false
	} else if c.Kind == other {
		other = format.KindDecision
	}
	if n, isTwin = t[twin{c.Agent, c.Session, name, other}]; isTwin {
		delete(t, twin{c.Agent, c.Session, name, other})
		return n, true
	}
	t[twin{c.Agent, c.Session, name, c.Kind}] = next
	return next, false
}

// Each calls fn for every capsule that fits, the newest first, until it returns
// [ledger.Stop]. fn may use the reader. The query's offset and limit do not apply.
func (x *Index) Each(ctx context.Context, r *ledger.Reader, q Query, fn func(*Capsule) error) error {
	m, err := newMatcher(r, q)
	if err != nil {
		return err
	}
	return x.each(ctx, r, m, fn)
}

// A candidate is a capsule that is worth reading.
type candidate struct {
	at, leaf int64
	unlogged *Capsule // one that cannot be read by its leaf yet
}

// A walk visits candidates in order of time, and opens a block only once its turn has come.
type walk struct {
	ctx   context.Context
	r     *ledger.Reader
	m     *matcher
	queue []candidate // the newest last
}

func (x *Index) each(ctx context.Context, r *ledger.Reader, m *matcher, fn func(*Capsule) error) error {
	blocks, tail, size, err := cover(r)
	if err != nil {
		return err
	}
	s, done := x.survey(ctx, blocks)
	defer done()
	w := &walk{ctx: ctx, r: r, m: m}
	err = cmp.Or(w.scan(tail, size), r.Unlogged(func(row format.Row) error {
		if c := m.confirm(row); c != nil {
			w.queue = append(w.queue, candidate{row.At.UnixMicro(), size + int64(len(w.queue)), c})
		}
		return nil
	}))
	for _, b := range blocks {
		if !b.indexed && err == nil {
			err = w.scan(b.from, b.to())
		}
	}
	blocks = slices.DeleteFunc(blocks, func(b *block) bool { return !b.indexed || b.newest < m.since || b.oldest > m.until })
	slices.SortFunc(blocks, func(a, b *block) int { return cmp.Compare(b.newest, a.newest) })
	probes := probes(m.terms)
	// Times overlap between blocks, so they are opened in rounds that double, with one sort for each.
	for n := 1; err == nil && len(blocks) > 0; n *= 2 {
		if err = w.drain(blocks[0].newest, fn); err != nil {
			break
		}
		round := blocks[:min(n, len(blocks))]
		blocks = blocks[len(round):]
		found, failures := s.candidates(ctx, round, probes, m)
		for i, b := range round {
			if w.queue = append(w.queue, found[i]...); failures[i] != nil && err == nil {
				x.note(b, failures[i])
				err = w.scan(b.from, b.to())
			}
		}
	}
	if err == nil {
		err = w.drain(-1<<63, fn)
	}
	if errors.Is(err, ledger.Stop) {
		return nil
	}
	return err
}

// candidates looks the probes up in each of the blocks, on two cores.
func (s *store) candidates(ctx context.Context, blocks []*block, probes []uint32, m *matcher) (found [][]candidate, failures []error) {
	found, failures = make([][]candidate, len(blocks)), make([]error, len(blocks))
	look := func(from, to int) {
		for i := from; i < to; i++ {
			failures[i] = s.lookUp(ctx, blocks[i], probes, func(leaf int64, e entry) {
				if m.admits(e) {
					found[i] = append(found[i], candidate{at: e.at, leaf: leaf})
				}
			})
		}
	}
	var other sync.WaitGroup
	half := 0
	if len(blocks) >= 8 { // fewer are not worth a second connection
		half = len(blocks) / 2
		other.Go(func() { look(0, half) })
	}
	look(half, len(blocks))
	other.Wait()
	return found, failures
}

// scan queues the hits among leaves that the index does not cover.
func (w *walk) scan(from, to int64) error {
	return w.r.LeafRange(from, to, func(row format.Row) error {
		if w.m.confirm(row) != nil {
			w.queue = append(w.queue, candidate{at: row.At.UnixMicro(), leaf: row.Leaf})
		}
		return w.ctx.Err()
	})
}

// drain visits the hits among the candidates that are newer than a time.
func (w *walk) drain(after int64, fn func(*Capsule) error) error {
	slices.SortFunc(w.queue, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.leaf, b.leaf)) })
	for len(w.queue) > 0 && w.queue[len(w.queue)-1].at > after {
		next := w.queue[len(w.queue)-1]
		w.queue = w.queue[:len(w.queue)-1]
		c, err := next.unlogged, w.ctx.Err()
		if c == nil && err == nil {
			err = w.r.LeafRange(next.leaf, next.leaf+1, func(row format.Row) error { c = w.m.confirm(row); return nil })
		}
		if c != nil && err == nil {
			err = fn(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
