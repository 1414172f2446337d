package gate

import (
	"context"
	"errors"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/attest"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/policy"
)

// The gate begins a trail of action capsules for each call that it flags, holds or
// denies. The ledger ends it when the call's result comes.

// actionID names the trail of a decision, which all attempts under one hold share.
func (g *Gate) actionID(s *sealing) string {
	switch {
	case s.Verdict == policy.Allow:
		return ""
	case s.body.Hold != "":
		return g.Ledger.Keys().MAC("action", s.body.Hold)[:32]
	}
	return g.Ledger.Keys().MAC("action", s.Agent, s.Session, s.spec.Key)[:32]
}

// firstStatement returns the statement that goes with a clean decision, if it has one.
func (g *Gate) firstStatement(s *sealing) ([]capsule.Spec, error) {
	disposition := action.Disposition{Decision: "accept", Approver: "policy"}
	switch {
	case s.newHold:
		disposition.Decision, disposition.Verdict = "needs_input", "hitl_dispatched"
	case s.body.ActionID == "" || s.body.Hold != "":
		return nil, nil
	case !s.outcome.Run:
		disposition.Decision, disposition.Verdict = "reject", "denied"
	}
	request, err := action.Digest(attest.CallPayload(s.spec.Tool, s.spec.Arguments, s.body.Binding))
	if err != nil {
		return nil, err
	}
	set := g.Ledger.Keys()
	spec, err := ledger.ActionSpec(action.Statement{
		ActionID: s.body.ActionID, Operator: attest.Operator(g.Config, set), Developer: s.Agent, Time: s.spec.Timestamp, Runtime: format.GateRuntime,
		Disposition: &disposition, Effect: &action.Effect{Type: attest.CallType(s.spec.Tool), Status: "planned", RequestDigest: request},
	}, set.Capsule())
	// A decision that is sealed already passes its statement over too.
	spec.Key, spec.ParentKey, spec.AgentID, spec.CallID = "action:"+s.body.ActionID, s.spec.Key, s.spec.AgentID, s.spec.CallID
	return []capsule.Spec{spec}, err
}

// answerStatement returns the statement that goes with a person's answer. There is none
// if the hold's own was erased.
func (g *Gate) answerStatement(ctx context.Context, h *Hold, answer *capsule.Spec, approved bool) ([]capsule.Spec, error) {
	var held *ledger.Statement
	err := g.Ledger.View(ctx, func(view *ledger.Reader) error {
		chain, _, err := view.Chain(h.Agent, h.Session)
		if err == nil {
			held, err = view.Latest(chain, h.actionID)
		}
		return err
	})
	if errors.Is(err, ledger.ErrNoAction) || err == nil && held.Text == nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// An approved call stays open until it runs, so that verifiers hold the statement
	// which says so to this request.
	disposition := action.Disposition{Decision: "accept", Approver: "human", HumanDisposed: true, Verdict: "deferred"}
	if !approved {
		disposition.Decision, disposition.Verdict = "reject", "denied"
	}
	spec, err := ledger.ActionSpec(action.Statement{
		ActionID: held.ActionID, Operator: held.Operator, Developer: held.Developer, Time: answer.Timestamp, Runtime: format.GateRuntime,
		Parent: held.ID, Relation: "supersedes", Disposition: &disposition,
		Effect: &action.Effect{Type: held.Effect.Type, Status: "planned", RequestDigest: held.Effect.Request},
	}, g.Ledger.Keys().Capsule())
	spec.ParentKey, spec.CallID = h.key, h.callID
	return []capsule.Spec{spec}, err
}
