package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/purser-project/purser/internal/export"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// maxExports bounds the exports under way, as each holds a snapshot for as long as its client reads.
const maxExports = 4

type exportQuery struct {
	Format   string    `query:"format" default:"bundle" doc:"As for purser export. A folder comes as a zip archive"`
	Names    []string  `query:"name,explode" doc:"A session; may be repeated. With none, all that the filters select"`
	Sequence int64     `query:"sequence" minimum:"-1" default:"-1" doc:"Prove only this capsule of the one session"`
	Agent    string    `query:"agent"`
	Project  string    `query:"project"`
	Since    time.Time `query:"since"`
	Until    time.Time `query:"until"`
}

func (q *exportQuery) sessions(r *ledger.Reader) (chains []format.Chain, err error) {
	filter := ledger.Filter{Agent: q.Agent, Project: q.Project, Since: q.Since, Until: q.Until}
	if len(q.Names) == 0 {
		return r.Sessions(filter)
	}
	for _, name := range q.Names {
		c, err := r.Find(name)
		if err != nil {
			return nil, err
		} else if filter.Selects(c) {
			chains = append(chains, c)
		}
	}
	return chains, nil
}

func (s *Server) export(ctx context.Context, _ *caller, in *exportQuery) (_ sender, err error) {
	var options export.Options
	if options.Format, err = export.ParseFormat(in.Format); err != nil {
		return nil, invalid(err)
	}
	if in.Sequence >= 0 {
		if options.Sequence = &in.Sequence; len(in.Names) != 1 {
			return nil, problem(http.StatusUnprocessableEntity, "sequence needs one name")
		}
	}
	return func(w http.ResponseWriter) error {
		if !s.door.exports.TryAcquire(1) {
			return problem(http.StatusTooManyRequests, "%d exports are under way", maxExports)
		}
		defer s.door.exports.Release(1)
		_, err := logged(ctx, s, func(r *ledger.Reader, _ format.Log, _ *none) (err error) {
			if options.Sessions, err = in.sessions(r); err != nil {
				return invalid(err)
			}
			e, err := export.New(ctx, r, options)
			if err != nil {
				return invalid(err)
			}
			ending := string(options.Format)
			if e.IsFolder() {
				ending = "zip"
			}
			w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="purser.%s"`, ending))
			return e.Stream(ctx, w)
		})
		return err
	}, nil
}
