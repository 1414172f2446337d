package attest

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

const (
	maxLabel      = 1024 // bytes
	maxReferences = 64
)

// Unconfirmed is the warning for a confirmation that has no output. It ends any other.
const Unconfirmed = "nothing observed was given as the output, so the statement is sealed as unconfirmed"

// unregistered warns of words that the format allows but does not know. Most are slips,
// and a misspelt "denied" would otherwise pass unnoticed as an acceptance.
func unregistered(in *api.Action) (warnings []string) {
	for _, field := range [...][3]string{
		{"verdict", in.Verdict, "executed confirmed errored timeout denied blocked hitl_dispatched needs_decision deferred escalated expired resolved engine_failure epoch_boundary"},
		{"decision", in.Decision, "accept reject needs_input deferred"},
		{"relation", in.Relation, "confirms supersedes follows duplicates epoch_opens"},
	} {
		if field[1] != "" && !slices.Contains(strings.Fields(field[2]), field[1]) {
			warnings = append(warnings, fmt.Sprintf("the %s %.40q is sealed as given, but is not one of %s", field[0], field[1], strings.ReplaceAll(field[2], " ", ", ")))
		}
	}
	return warnings
}

// Digested returns a request with digests in place of its payload and output, which then
// need not leave the machine.
func Digested(in api.Action) (_ api.Action, err error) {
	digest := func(what string, text []byte, given string) string {
		if len(text) == 0 || err != nil {
			return given
		} else if given != "" {
			err = fmt.Errorf("give the %s or its digest, not both", what)
		} else if given, err = action.Digest(text); err != nil {
			err = fmt.Errorf("the %s has no digest: %w", what, err)
		}
		return given
	}
	if strings.TrimSpace(string(in.Output)) == "null" { // which is how programs say that they have none
		in.Output = nil
	}
	in.PayloadDigest, in.OutputDigest = digest("payload", in.Payload, in.PayloadDigest), digest("output", in.Output, in.OutputDigest)
	in.Payload, in.Output = nil, nil
	return in, err
}

// statement fills in what a request leaves out, from its parent if it has one.
func (s *Sealer) statement(in api.Action, parent *ledger.Statement) (_ action.Statement, warning string, err error) {
	if in, err = Digested(in); err == nil {
		err = s.admit(&in)
	}
	if err != nil {
		return action.Statement{}, "", err
	}
	warnings := unregistered(&in)
	out := action.Statement{Time: time.Now(), Relation: in.Relation, InputDigest: in.PayloadDigest, OutputDigest: in.OutputDigest}
	var above format.Action
	if parent != nil {
		out.Parent, out.Relation, above = parent.ID, cmp.Or(in.Relation, "confirms"), parent.Action
	}
	if out.Relation != "confirms" && out.Relation != "supersedes" && out.Relation != "duplicates" { // it is another action
		above = format.Action{Operator: above.Operator, Developer: above.Developer}
	}
	out.ActionID = cmp.Or(in.ActionID, above.ActionID, strings.ToLower(rand.Text()))
	out.Operator, out.Developer = cmp.Or(in.Operator, above.Operator, s.operator), cmp.Or(in.Developer, above.Developer, s.Agent)
	if out.Developer == "" {
		return out, "", hint.Wrap(errors.New("the statement names no developer"), "name the agent and its version, such as po-agent@v1")
	}
	for _, r := range in.References {
		if r.Digest == out.Parent {
			return out, "", errors.New("a reference may not repeat the parent")
		}
		out.References = append(out.References, action.Reference(r))
	}
	if in.Received != nil {
		out.Received = &action.Reference{Type: cmp.Or(in.Received.Type, "bytes"), Digest: in.Received.Digest, Purpose: in.Received.Purpose}
		if in.Verdict == "" && in.Effect == "" && !in.Human { // carrying bytes decides nothing and does nothing
			return out, strings.Join(warnings, "; "), bind(&out, parent)
		}
	}

	verdict, status := cmp.Or(in.Verdict, "executed"), in.Effect
	switch {
	case verdict == "confirmed": // the format says that of the effect
		verdict, status = "executed", cmp.Or(status, "confirmed")
	case status != "":
	case !slices.Contains([]string{"executed", "errored", "timeout"}, verdict):
		status = "planned"
	case verdict == "executed" && (in.OutputDigest != "" || out.Relation == "confirms"):
		status = "confirmed"
	default:
		status = "dispatched"
	}
	if in.Verdict == "" && status == "planned" {
		verdict = ""
	}
	if status == "confirmed" && in.OutputDigest == "" {
		status, warnings = "dispatched", append(warnings, Unconfirmed)
	}
	out.Disposition = &action.Disposition{
		Verdict: verdict, Decision: cmp.Or(in.Decision, decisionOf(verdict)), Approver: cmp.Or(in.Approver, "policy"), HumanDisposed: in.Human,
	}
	if status != "none" {
		out.Effect = &action.Effect{
			Type: cmp.Or(in.Action, above.Effect.Type), Status: status, ExternalRef: in.ExternalRef,
			RequestDigest: cmp.Or(in.PayloadDigest, above.Effect.Request),
		}
		if out.Effect.Type == "" {
			return out, "", hint.Wrap(errors.New("the statement names no action"), "say what was done, as in --action write_po")
		} else if status != "planned" && status != "dispatched" {
			out.Effect.ResponseDigest = in.OutputDigest
		}
	}
	return out, strings.Join(warnings, "; "), bind(&out, parent)
}

func decisionOf(verdict string) string {
	switch verdict {
	case "denied", "blocked", "expired", "resolved", "engine_failure":
		return "reject"
	case "hitl_dispatched", "needs_decision", "escalated":
		return "needs_input"
	case "deferred":
		return "deferred"
	}
	return "accept"
}

// admit holds a request to the limits, and redacts the few words that a statement keeps.
func (s *Sealer) admit(in *api.Action) error {
	if in.Human && !s.Person {
		return ErrNoPerson
	} else if in.Human {
		in.Approver = cmp.Or(in.Approver, "human")
	}
	if len(in.References) > maxReferences {
		return fmt.Errorf("the statement has %d references; the limit is %d", len(in.References), maxReferences)
	}
	labels := []*string{&in.Action, &in.ActionID, &in.Operator, &in.Developer, &in.Verdict, &in.ExternalRef, &in.Decision, &in.Relation}
	if in.Received != nil {
		in.Received = new(*in.Received)
		labels = append(labels, &in.Received.Type, &in.Received.Purpose)
	}
	in.References = slices.Clone(in.References)
	for i := range in.References {
		labels = append(labels, &in.References[i].Type, &in.References[i].Purpose)
	}
	for _, label := range labels {
		if len(*label) > maxLabel {
			return fmt.Errorf("%.40q… has %d bytes; the limit is 1,024", *label, len(*label))
		}
		*label = s.Cleaner.Text(*label)
	}
	return nil
}

// bind refuses a child that would close, or confirm, another request than its parent's.
func bind(s *action.Statement, parent *ledger.Statement) error {
	if s.Relation != "supersedes" && s.Relation != "confirms" || parent == nil {
		return nil
	} else if parent.Text == nil {
		return fmt.Errorf("the parent %s was erased, so nothing can be held to it", parent.ID)
	}
	verdict := ""
	if s.Disposition != nil {
		verdict = s.Disposition.Verdict
	}
	// Or a caller could say that a held call was approved, or ran.
	harmless := parent.Disposition.Decision == "accept"
	if s.Relation == "supersedes" {
		harmless = verdict == "resolved" || verdict == "expired"
	}
	if parent.Origin != format.FromAttest && !parent.Dispatched() && !harmless {
		return hint.Wrap(fmt.Errorf("the gate's statement says %q, and only the gate can say more of that call", parent.State()),
			"confirm the statement that says it was executed, or supersede this one with the verdict expired or resolved")
	}
	if s.Relation == "confirms" || !parent.Waits() && parent.Disposition.Verdict != "expired" {
		return nil
	}
	switch above, effect := parent.Effect, s.Effect; {
	case s.ActionID != parent.ActionID:
		return errors.New("a statement that closes another must keep its action_id")
	case above.Type == "" && parent.Chain.Relation != "supersedes":
	case effect == nil: // or the next child would be bound to something that its parent does not show
		return errors.New("a statement that closes another must keep its effect")
	case above.Type != "" && effect.Type != above.Type:
		return fmt.Errorf("the parent holds the action %q, not %q", above.Type, effect.Type)
	case above.Request != "" && effect.RequestDigest != above.Request:
		return errors.New("the payload is not the one that the parent holds")
	}
	return nil
}
