package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/redact"
)

// allowedLimit is how many characters of an allowed call's arguments its decision
// keeps. The call's own capsule has them whole.
const allowedLimit = 2_000

// A sealing is one attempt to put a ruling into the ledger.
type sealing struct {
	*ruling
	write   ledger.Write
	spec    capsule.Spec
	body    format.Decision
	outcome Outcome
	newHold bool
}

// seal returns record.ErrConflict if it should be tried again.
func (g *Gate) seal(ctx context.Context, r *ruling) (Outcome, error) {
	s := g.draft(r)
	holds := r.Verdict == policy.Ask && r.enforced()
	if r.excluded && (!holds || r.Call.CanAsk) { // nothing is sealed
		if holds {
			s.outcome.Ask, s.outcome.Message = true, r.asking("")
		}
		if r.project.Version == 0 && g.Ledger != nil { // without it the next call fixes the project
			_, _ = g.Ledger.Append(ctx, ledger.Write{Swaps: []ledger.Swap{ledger.Swap(r.project)}})
		}
		return s.outcome, nil
	}
	if g.Ledger == nil {
		return Outcome{}, g.Unavailable
	}
	cleaner, done, err := g.cleaner(r.Remote)
	if err != nil {
		return Outcome{}, err
	}
	defer done()
	own := record.Cleaner{Redactor: cleaner.Redactor} // a caller has no say in how the policy is sealed
	if remote := r.Remote; remote != nil && remote.Place != nil && len(remote.Place.Redact) > 0 && !holds {
		if cleaner.Redactor, err = redact.New(slices.Concat(g.Config.Redact, remote.Place.Redact)); err != nil {
			return Outcome{}, err
		}
	}
	s.body.Binding = g.binding(&r.Request)
	s.spec.Key = format.DecisionKey(cmp.Or(r.Call.ID, uuid.NewString()), string(r.Verdict), s.body.Binding[:16])
	if holds {
		if err := g.Ledger.View(ctx, func(view *ledger.Reader) error { return g.hold(view, s) }); err != nil {
			return Outcome{}, err
		}
	}
	s.body.ActionID = g.actionID(s)
	s.clean(cleaner, holds)
	statement, err := g.firstStatement(s)
	if err != nil {
		return Outcome{}, err
	}
	if r.project.Version == 0 {
		s.write.Swaps = append(s.write.Swaps, ledger.Swap(r.project))
	}
	s.write.Specs = append([]capsule.Spec{s.spec}, statement...)
	writes := []ledger.Write{s.write}
	if _, sealed := g.kept.sealed.Get(s.body.Policy); !sealed && r.policy != nil && !r.excluded {
		writes = []ledger.Write{policyWrite(r.policy, &own), s.write}
		writes[0].Lease = r.Lease
		writes[0].Sender = r.Sender // a project's rules are the caller's text
	}
	var with []ledger.Write
	if r.With != nil && len(s.write.Swaps) == 0 && !r.excluded {
		if with, err = r.With(s.outcome); err != nil {
			return Outcome{}, err
		}
		s.outcome.Joined = true
	}
	results, err := g.Ledger.Append(ctx, slices.Concat(writes, with)...)
	if err != nil {
		return Outcome{}, err
	}
	if results[0].Fenced {
		return Outcome{}, ledger.ErrFenced
	} else if len(writes) > 1 {
		g.kept.sealed.Put(s.body.Policy, true, maxPolicies)
	}
	if results[len(writes)-1].Conflict {
		return Outcome{}, record.ErrConflict
	}
	if s.newHold && r.policy.Notify() != "" {
		s.outcome.NotifyErr = g.notify(r.policy.Notify(), s)
	}
	return s.outcome, nil
}

// draft lays out the decision as it stands if no person is involved.
func (g *Gate) draft(r *ruling) *sealing {
	s := &sealing{
		ruling: r,
		write:  ledger.Write{Agent: r.Agent, Session: r.Session, Origin: format.FromGate, Sender: r.Sender, Owner: r.owner(), Lease: r.Lease},
		spec: capsule.Spec{
			Kind: format.KindDecision, Type: capsule.TypeAuth, Timestamp: g.now(), AgentID: r.Call.AgentID,
			Env: map[string]any{"cwd": r.Dir}, AuthorityType: capsule.ByPolicy, Status: capsule.StatusSuccess,
			Tool: r.Call.Tool, CallID: r.Call.ID, Arguments: r.Call.Input, Fingerprint: r.Call.Fingerprint,
		},
		body: format.Decision{
			Verdict: string(r.Verdict), Rules: r.Rules, Reason: r.Reason, Safer: r.Safer,
			Dir: r.Dir, Project: r.projectDir(), Observed: !r.enforced(),
		},
		outcome: Outcome{Decision: r.Decision, Run: !r.Verdict.Stops() || !r.enforced()},
	}
	if r.Call.Mode != "" {
		s.spec.Env["permission_mode"] = r.Call.Mode
	}
	if r.policy != nil {
		s.body.Policy, s.body.Class = r.policy.Digest(), string(r.policy.ClassOf(r.call()))
		s.spec.PolicyReference = s.body.Policy
	}
	if r.Verdict == policy.Deny && r.enforced() {
		s.spec.Status, s.outcome.Message = capsule.StatusBlocked, r.denied()
	}
	return s
}

// binding stands for all that an approval is bound to.
func (g *Gate) binding(r *Request) string {
	input := []byte(r.Call.Input)
	var members map[string]json.RawMessage
	if len(r.Call.Cosmetic) > 0 && agent.Unmarshal(input, &members) == nil {
		for _, name := range r.Call.Cosmetic {
			delete(members, name)
		}
		input = agent.Raw(members)
	}
	if canonical, err := canon.Append(nil, input); err == nil {
		input = canonical
	}
	return g.Ledger.Keys().MAC("binding", r.Agent, r.Session, r.Call.Tool, r.Dir, string(input))
}

// policyWrite seals a policy's text in the ledger's own chain, once.
func policyWrite(p *policy.Policy, cleaner *record.Cleaner) ledger.Write {
	return ledger.Write{Agent: format.OwnAgent, Session: format.OwnSession, Origin: format.FromGate, Specs: []capsule.Spec{{
		Key: "policy:" + p.Digest(), Kind: format.KindPolicy, Type: capsule.TypeAuth, Summary: "policy " + p.Digest(),
		Structured: agent.Raw(format.Policy{Digest: p.Digest(), Text: cleaner.Text(p.Text())}),
	}}}
}
