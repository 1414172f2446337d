package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/runner"
)

// pageBytes ends a page early. Its last capsule may take it past that.
const pageBytes = 4 << 20

// view runs fn on a snapshot. Nothing is sent meanwhile, so a slow client holds none open.
func view[T any](ctx context.Context, s *Server, fn func(r *ledger.Reader, out *T) error) (out T, err error) {
	err = s.Ledger.View(ctx, func(r *ledger.Reader) error { return fn(r, &out) })
	return out, err
}

type sessionsQuery struct {
	Agent   string    `query:"agent"`
	Project string    `query:"project" doc:"A folder that holds the session's, or one element of its path"`
	Since   time.Time `query:"since"`
	Until   time.Time `query:"until"`
	Cursor  string    `query:"cursor" doc:"The next of the page before"`
	Limit   int       `query:"limit" minimum:"1" maximum:"10000" default:"100"`
}

type sessionPage struct {
	api.Sessions
	Data []runner.Session `json:"data" doc:"Those of the page's sessions that purser runs"`
}

func (s *Server) sessions(ctx context.Context, who *caller, in *sessionsQuery) (sessionPage, error) {
	var at ledger.Cursor
	if _, err := fmt.Sscanf(in.Cursor, "%d.%d", &at.Ended, &at.ID); err != nil && in.Cursor != "" {
		return sessionPage{}, invalid(errors.New("the cursor is not one that this server gave"))
	}
	return view(ctx, s, func(r *ledger.Reader, out *sessionPage) (err error) {
		filter := ledger.Filter{Agent: in.Agent, Project: in.Project, Since: in.Since, Until: in.Until}
		if out.Sessions.Sessions, at, err = r.SessionPage(filter, who.only(), at, in.Limit); at != (ledger.Cursor{}) {
			out.Next = fmt.Sprintf("%d.%d", at.Ended, at.ID)
		}
		return cmp.Or(err, withRuns(r, out))
	})
}

type nameQuery struct {
	Name string `query:"name" required:"true" doc:"An id, a unique prefix of one, agent/id or last"`
}

func (s *Server) session(ctx context.Context, who *caller, in *nameQuery) (format.Chain, error) {
	return view(ctx, s, func(r *ledger.Reader, out *format.Chain) (err error) {
		*out, err = r.FindOwned(in.Name, who.only())
		return invalid(err)
	})
}

// ChainQuery names a session exactly. It is exported so that huma can fill it in.
type ChainQuery struct {
	Agent   string `query:"agent" required:"true"`
	Session string `query:"session" required:"true"`
}

// chain returns a chain that the caller may read. Another's looks as if it did not exist.
func (c *caller) chain(r *ledger.Reader, q ChainQuery) (format.Chain, error) {
	chain, found, err := r.Chain(q.Agent, q.Session)
	if err == nil && (!found || c.only() != "" && (chain.Owner != c.Person || chain.Agent == format.OwnAgent)) {
		err = fmt.Errorf("%w is named %.200q", ledger.ErrNoSession, q.Agent+"/"+q.Session)
	}
	return chain, err
}

// pager returns a callback that fills a page. place gives a row's place among the pages.
func pager(page *api.Capsules, limit int, place func(*format.Row) int64) func(format.Row) error {
	size := 0
	return func(row format.Row) error {
		if len(page.Capsules) == limit || size >= pageBytes {
			page.Next = new(place(&row))
			return ledger.Stop
		}
		page.Capsules, size = append(page.Capsules, api.CapsuleOf(row)), size+len(row.Canonical)
		return nil
	}
}

func byLeaf(row *format.Row) int64     { return row.Leaf }
func bySequence(row *format.Row) int64 { return row.Sequence }

type capsulesQuery struct {
	ChainQuery
	From  int64 `query:"from" minimum:"0" doc:"A sequence"`
	Limit int   `query:"limit" minimum:"1" maximum:"10000" default:"200"`

	CheckEnd bool `query:"check_end" doc:"Refuse if the session was left mid-turn and the ledger lacks capsules that may be its last"`
}

func (s *Server) capsules(ctx context.Context, who *caller, in *capsulesQuery) (api.Capsules, error) {
	return view(ctx, s, func(r *ledger.Reader, out *api.Capsules) error {
		chain, err := who.chain(r, in.ChainQuery)
		if err == nil && in.CheckEnd {
			err = r.CheckEnd(chain)
		}
		if err != nil {
			return err
		}
		return r.Capsules(chain, in.From, pager(out, in.Limit, bySequence))
	})
}

type leavesQuery struct {
	From    int64  `query:"from" minimum:"0" doc:"A leaf"`
	To      int64  `query:"to" minimum:"0" doc:"The leaf before which to stop, such as the size of a snapshot"`
	Limit   int    `query:"limit" minimum:"1" maximum:"10000" default:"1000"`
	Agent   string `query:"agent" doc:"With session: give the text only of that chain and of the ledger's own"`
	Session string `query:"session"`
}

func (s *Server) leaves(ctx context.Context, _ *caller, in *leavesQuery) (api.Capsules, error) {
	return view(ctx, s, func(r *ledger.Reader, out *api.Capsules) error {
		page := pager(out, in.Limit, byLeaf)
		add := func(row format.Row) error {
			if in.To > 0 && row.Leaf >= in.To {
				return ledger.Stop
			}
			return page(row)
		}
		if cmp.Or(in.Agent, in.Session) == "" {
			return r.Leaves(in.From, add)
		} else if err := ledger.CheckChain(in.Agent, in.Session, format.FromLedger); err != nil {
			return invalid(err)
		}
		return r.LeavesAround(in.Agent, in.Session, in.From, add)
	})
}
