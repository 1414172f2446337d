package server

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/erase"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/token"
)

func (s *Server) me(_ context.Context, who *caller, _ *none) (api.Me, error) {
	return api.Me{Token: who.Token, Talk: s.Voice != nil && who.Role == api.Admin}, nil
}

func (s *Server) planErasure(ctx context.Context, _ *caller, in *body[api.EraseRequest]) (api.ErasePlan, error) {
	return logged(ctx, s, func(r *ledger.Reader, _ format.Log, out *api.ErasePlan) error {
		plan, err := erase.Find(r, in.Body)
		if err == nil {
			*out = *plan
		}
		return invalid(err)
	})
}

func (s *Server) erase(ctx context.Context, who *caller, in *body[api.EraseOrder]) (out api.EraseResult, err error) {
	if strings.TrimSpace(in.Body.Reason) == "" || len(in.Body.Reason) > maxReason {
		return out, invalid(errors.New("an erasure needs a reason, of up to 2,000 bytes"))
	} else if slices.Contains(in.Body.Plan.Sessions, nil) {
		return out, invalid(errors.New("a session of the plan is null"))
	}
	defer s.watch.poke()
	out.Erased, err = erase.Carry(context.WithoutCancel(ctx), s.Ledger, &in.Body.Plan, who.Person, s.cleanText(in.Body.Reason))
	if out.Erased == 0 {
		err = invalid(err)
	}
	return out, err
}

const maxReason = 2000

func (s *Server) rotate(ctx context.Context, who *caller, in *body[api.Rotation]) (format.Handover, error) {
	if len(in.Body.Reason) > maxReason {
		return format.Handover{}, invalid(errors.New("a reason has up to 2,000 bytes"))
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	return s.Ledger.Rotate(ctx, strings.TrimSpace(s.cleanText(in.Body.Reason)+" (by "+who.Person+")"))
}

func (s *Server) listTokens(ctx context.Context, _ *caller, _ *none) (api.TokenList, error) {
	return view(ctx, s, func(r *ledger.Reader, out *api.TokenList) (err error) {
		out.Tokens, err = token.List(r)
		return err
	})
}

func (s *Server) createToken(ctx context.Context, who *caller, in *body[api.TokenRequest]) (api.NewToken, error) {
	if err := token.Check(in.Body); err != nil {
		return api.NewToken{}, invalid(err)
	} else if err := gate.CheckPolicy(s.Config, in.Body.Policy); err != nil && in.Body.Policy != "" {
		return api.NewToken{}, invalid(err)
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	return token.Create(ctx, s.Ledger, in.Body, who.Person)
}

type tokenPath struct {
	ID string `path:"id"`
}

func (s *Server) revokeToken(ctx context.Context, who *caller, in *tokenPath) (api.Token, error) {
	ctx, cancel := writing(ctx)
	defer cancel()
	return s.tokens.Revoke(ctx, in.ID, who.Person)
}
