package search

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Searcher searches one ledger, here or on a server. [Index] documents the methods.
type Searcher interface {
	Search(ctx context.Context, q Query) (*Hits, error)
	Each(ctx context.Context, q Query, fn func(*Capsule) error) error
}

// In returns a searcher of a snapshot of the index's ledger.
func (x *Index) In(r *ledger.Reader) Searcher { return local{x, r} }

type local struct {
	x *Index
	r *ledger.Reader
}

func (l local) Search(ctx context.Context, q Query) (*Hits, error) { return l.x.Search(ctx, l.r, q) }

func (l local) Each(ctx context.Context, q Query, fn func(*Capsule) error) error {
	return l.x.Each(ctx, l.r, q, fn)
}

// On returns a searcher that uses a server's index, and reads capsules from r.
func On(server *client.Client, r ledger.Source) Searcher { return remote{server, r} }

type remote struct {
	server *client.Client
	r      ledger.Source
}

// The server's limits on a page of hits.
const (
	maxPage   = 200
	maxOffset = 10_000
)

// pages calls fn for each hit up to the query's limit, and reports whether more follow.
func (s remote) pages(ctx context.Context, q Query, fn func(Hit) error) (more bool, err error) {
	values := url.Values{
		"q": {q.Text}, "exact": {strconv.FormatBool(q.Exact)}, "agent": {q.Agent}, "project": {q.Project}, "session": {q.Session}, "tool": {q.Tool},
	}
	for name, at := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !at.IsZero() {
			values.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	for _, kind := range q.Kinds {
		values.Set("kind", strings.TrimPrefix(values.Get("kind")+","+string(kind), ","))
	}
	given := map[[3]any]bool{} // new capsules push older hits on to the next page
	for offset := q.Offset; offset <= maxOffset; offset += maxPage {
		size := maxPage
		if q.Limit > 0 {
			size = min(size, q.Offset+q.Limit-offset)
		}
		values.Set("offset", strconv.Itoa(offset))
		values.Set("limit", strconv.Itoa(size))
		var page Hits
		if err := s.server.Get(ctx, "/v1/search", values, &page); err != nil {
			return false, err
		}
		for _, hit := range page.Hits {
			if name := [3]any{hit.Agent, hit.Session, hit.Sequence}; !given[name] {
				given[name] = true
				if err := fn(hit); err != nil {
					return false, err
				}
			}
		}
		if !page.More || offset+size == q.Offset+q.Limit {
			return page.More, nil
		}
	}
	return true, nil
}

func (s remote) Search(ctx context.Context, q Query) (result *Hits, err error) {
	result = &Hits{Hits: []Hit{}}
	result.More, err = s.pages(ctx, q, func(hit Hit) error {
		result.Hits = append(result.Hits, hit)
		return nil
	})
	return result, err
}

// Each passes over a decision whose call fits too, as a hit stands for both.
func (s remote) Each(ctx context.Context, q Query, fn func(*Capsule) error) error {
	q.Offset, q.Limit = 0, 0
	more, err := s.pages(ctx, q, func(hit Hit) error {
		row, _, err := s.r.Capsule(format.Chain{Agent: hit.Agent, Session: hit.Session}, hit.Sequence)
		if c := read(row); c != nil {
			return fn(c)
		}
		return err
	})
	if errors.Is(err, ledger.Stop) {
		return nil
	} else if more {
		return hint.Wrap(fmt.Errorf("over %d capsules hold %q, which is more than a server lists", maxOffset, q.Text), "ask for fewer with --limit")
	}
	return err
}
