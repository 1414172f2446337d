package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/attest"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
)

func (s *Server) sealActions(ctx context.Context, who *caller, in *body[api.ActionRequest]) (out api.ActionReceipts, err error) {
	if err := tooMany(len(in.Body.Actions), api.MaxActions, "actions"); err != nil {
		return out, err
	}
	cleaner, done := s.cleaner()
	defer done()
	ctx, cancel := writing(ctx)
	defer cancel()
	sealer := attest.Sealer{
		Config: s.Config, Ledger: s.Ledger, Cleaner: cleaner, Agent: in.Body.Agent, Session: in.Body.Session,
		Sender: who.Person, Owner: who.only(), Person: who.Role != api.Agent,
	}
	if who.Role == api.Approver && in.Body.Agent+in.Body.Session != "" {
		return out, problem(http.StatusForbidden, "an approver's statements go in their own session")
	}
	out.Receipts, err = sealer.Seal(ctx, in.Body.Actions)
	if refused, ok := errors.AsType[*attest.InvalidError](err); ok {
		p := problem(http.StatusUnprocessableEntity, "%s", err)
		if p.Spec, p.Code, p.Hint = &refused.Index, api.CodeRefused, hint.Of(err); errors.Is(err, attest.ErrNoPerson) {
			p.Status, p.Title = http.StatusForbidden, http.StatusText(http.StatusForbidden)
		}
		return out, p
	}
	for _, receipt := range out.Receipts {
		if receipt.New {
			s.metrics.capsules.Add(1)
		}
	}
	s.watch.poke()
	return out, err
}

// statements answers with the first of a list.
func statements(ctx context.Context, s *Server, limit int, list func(*ledger.Reader) ([]api.Statement, error)) (api.Statements, error) {
	return view(ctx, s, func(r *ledger.Reader, out *api.Statements) error {
		all, err := list(r)
		if _, ok := errors.AsType[*attest.InvalidError](err); ok {
			return invalid(err)
		}
		out.Statements, out.More = all[:min(len(all), limit)], max(len(all)-limit, 0)
		return err
	})
}

type trailQuery struct {
	ID    string `query:"id" required:"true" doc:"Any statement of the trail"`
	Limit int    `query:"limit" minimum:"1" maximum:"10000" default:"1000"`
}

func (s *Server) trail(ctx context.Context, who *caller, in *trailQuery) (api.Statements, error) {
	return statements(ctx, s, in.Limit, func(r *ledger.Reader) ([]api.Statement, error) { return attest.Trail(r, in.ID, who.only()) })
}

type openQuery struct {
	Only  string `query:"only" doc:"held or dispatched"`
	Limit int    `query:"limit" minimum:"1" maximum:"10000" default:"1000"`
}

func (s *Server) openActions(ctx context.Context, who *caller, in *openQuery) (api.Statements, error) {
	return statements(ctx, s, in.Limit, func(r *ledger.Reader) ([]api.Statement, error) { return attest.Open(r, in.Only, who.only()) })
}
