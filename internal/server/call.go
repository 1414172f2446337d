package server

import (
	"context"
	"errors"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/record"
)

// judge decides a call. A private server shares its client's disk, and so finds out the
// place itself.
func (s *Server) judge(ctx context.Context, request gate.Request) (o gate.Outcome) {
	if !s.Private || request.Remote.Place != nil {
		return s.gate.Decide(ctx, request)
	}
	project := checkout.Project(request.Dir, s.Config.Machine.Home)
	for range 2 {
		var err error
		if request.Remote.Place, err = s.gate.Describe(project); err != nil {
			return gate.Outcome{Decision: policy.Decision{Verdict: policy.Deny}, Message: gate.Refusal(err), Unsealed: err}
		}
		o = s.gate.Decide(ctx, request)
		other, ok := errors.AsType[*gate.OtherProjectError](o.Unsealed)
		if !ok {
			break
		}
		project = other.Project
	}
	return o
}

// callWrite returns the call that a question is about, as the outcome leaves it: pending
// if it may run or waits for a person, and otherwise blocked.
func callWrite(q *api.Question, o gate.Outcome) ledger.Write {
	spec := capsule.Spec{
		Key: record.ShortID(q.CallID), Kind: capsule.KindCall, Timestamp: time.Now(), AgentID: q.AgentID,
		Tool: q.Tool, Arguments: q.Arguments, Fingerprint: q.Fingerprint,
	}
	if q.Dir != "" {
		spec.Env = map[string]any{"cwd": q.Dir}
	}
	if !o.Run && !o.Pending {
		spec.Status, spec.Result = capsule.StatusBlocked, agent.Raw(o.Message)
	}
	return ledger.Write{Agent: q.Agent, Session: q.Session, Dir: q.Dir, Origin: format.FromSDK, Specs: []capsule.Spec{spec}}
}

// A tray is a desk that keeps what is appended, for another's commit to carry.
type tray struct {
	desk
	writes []ledger.Write
}

func (t *tray) Append(_ context.Context, writes ...ledger.Write) ([]ledger.Result, error) {
	t.sign(writes)
	t.writes = append(t.writes, writes...)
	results := make([]ledger.Result, len(writes))
	for i := range results {
		results[i].Receipts = make([]ledger.Receipt, len(writes[i].Specs))
	}
	return results, nil
}

// judgeAndSeal seals the call as well as its decision, in one commit where it can.
func (s *Server) judgeAndSeal(ctx context.Context, who *caller, request gate.Request, q *api.Question) gate.Outcome {
	request.With = func(o gate.Outcome) ([]ledger.Write, error) {
		cleaner, done := s.cleaner()
		defer done()
		t := &tray{desk: s.desk(who)}
		_, err := record.With(s.Config, t, cleaner).Seal(ctx, callWrite(q, o), &record.Summary{})
		for _, w := range t.writes {
			for i, spec := range w.Specs { // from the clean arguments, as a decision's is
				w.Specs[i].Summary = capsule.Quote(policy.Subject(policy.Call{Tool: spec.Tool, Class: policy.Class(q.Class), Input: spec.Arguments}))
			}
		}
		return t.writes, err
	}
	o := s.judge(ctx, request)
	if o.Unsealed == nil && !o.Joined {
		var writes []ledger.Write
		if writes, o.Unsealed = request.With(o); len(writes) > 0 {
			ctx, cancel := writing(ctx)
			defer cancel()
			_, o.Unsealed = s.Ledger.Append(ctx, writes...)
		}
	}
	if o.Unsealed == nil {
		s.metrics.capsules.Add(1)
	}
	return o
}
