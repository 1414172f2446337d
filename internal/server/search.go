package server

import (
	"context"
	"time"

	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/search"
)

// indexEvery is how often the search index catches up. A search reads the rest through.
const indexEvery = 5 * time.Second

func (s *Server) keepIndex() {
	// Indexing takes a fifth of the cores' time from a burst of writes, so it waits for the
	// burst to end, within bounds. A search reads what is not indexed yet from the ledger.
	const burst, maxBehind = 500, 50_000
	var seen, indexed int64
	s.index.Busy = func() bool {
		sealed := s.metrics.capsules.Load()
		busy := sealed-seen > burst && sealed-indexed < maxBehind
		if seen = sealed; !busy {
			indexed = sealed
		}
		return busy
	}
	s.index.Follow(s.closing, indexEvery, func(err error) { s.Log.Warn("the search index is falling behind", "error", err) })
}

type searchQuery struct {
	Text    string        `query:"q" doc:"Words that must all occur. Those within double quotes must occur together"`
	Exact   bool          `query:"exact" doc:"Take all of q for one phrase"`
	Agent   string        `query:"agent"`
	Project string        `query:"project" doc:"A folder that holds the session's, or one element of its path"`
	Session string        `query:"session" doc:"An id, a unique prefix of one, agent/id or last"`
	Since   time.Time     `query:"since"`
	Until   time.Time     `query:"until"`
	Kinds   []search.Kind `query:"kind" doc:"With commas between them: prompt, reply, thinking, call, output, gate, note"`
	Tool    string        `query:"tool"`
	Offset  int           `query:"offset" minimum:"0" maximum:"10000" doc:"The number of hits to pass over"`
	Limit   int           `query:"limit" minimum:"1" maximum:"200" default:"20"`
}

func (s *Server) search(ctx context.Context, _ *caller, in *searchQuery) (*search.Hits, error) {
	q := search.Query{
		Text: in.Text, Exact: in.Exact, Session: in.Session, Kinds: in.Kinds, Tool: in.Tool, Offset: in.Offset, Limit: in.Limit,
		Filter: ledger.Filter{Agent: in.Agent, Project: in.Project, Since: in.Since, Until: in.Until},
	}
	if err := q.Check(); err != nil {
		return nil, invalid(err)
	}
	// One at a time, so that searches take neither all cores nor all connections from the gate.
	select {
	case s.searching <- struct{}{}:
		defer func() { <-s.searching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return view(ctx, s, func(r *ledger.Reader, out **search.Hits) (err error) {
		if q.Session != "" {
			if _, err := r.Find(q.Session); err != nil {
				return invalid(err)
			}
		}
		*out, err = s.index.Search(ctx, r, q)
		return err
	})
}
