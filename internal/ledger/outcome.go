package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// stateOutcome ends the trail that the gate began for the call m, which has just been
// sealed. Leave to run is no proof that a call ran, so this waits for its result, and says
// nothing of a call that had other arguments than the gate was shown.
func (c *chain) stateOutcome(w *Write, d *draft, m, decision mark) error {
	if decision.text == "" || !decision.has(lets) || !decision.covers(m) || !m.has(toldCall) || !m.has(toldResult) {
		return nil
	}
	tip, found := c.a.marks.get(tipMark(c.ID, decision.text))
	if !found {
		return nil
	}
	kept, err := c.a.capsule(tip)
	var last format.Action
	if err != nil || json.Unmarshal(kept.Outcome.Result, &last) != nil { // it was erased
		return err
	}
	s := action.Statement{
		ActionID: last.ActionID, Operator: last.Operator, Developer: last.Developer, Time: time.Now(), Parent: last.ID, Runtime: format.GateRuntime,
		Disposition: &action.Disposition{Decision: "accept", Approver: "policy", Verdict: "executed"},
		Effect:      &action.Effect{Type: last.Effect.Type, Status: "dispatched", RequestDigest: last.Effect.Request, GateExecuted: w.Relayed},
	}
	if last.Waits() {
		s.Relation = "supersedes"
	} else if last.Disposition.Verdict == "" {
		s.Relation = "confirms"
	}
	switch {
	case m.has(refused) || decision.has(asks) && wasRefused(d, m):
		s.Disposition.Decision, s.Disposition.Verdict, s.Effect.Status, s.Effect.GateExecuted = "reject", "resolved", "planned", false
	case m.has(failed):
		s.Disposition.Verdict = "errored"
	}
	// The gate had the agent ask, and the agent's own record says that a person agreed.
	if decision.has(asks) && d.spec.AuthorityType == capsule.HumanApproved && w.Origin != format.FromSDK && s.Disposition.Decision == "accept" {
		s.Disposition.Approver, s.Disposition.HumanDisposed = "human", true
	}
	at := d.capsule.Trigger.Timestamp
	if w.Origin == format.FromTranscript {
		source := sha256.Sum256(c.a.rows[len(c.a.rows)-1].Canonical)
		s.Backfill = &action.Backfill{
			Source:     action.Reference{Type: "purser-capsule", Digest: hex.EncodeToString(source[:])},
			AssertedAt: at, ImportedAt: s.Time, Batch: "record-" + idText(c.a.now.UnixMicro()),
		}
		if at.Equal(s.Time) { // the format refuses equal times, which a coarse clock can give
			s.Backfill.ImportedAt = at.Add(time.Nanosecond)
		}
	}
	spec, err := ActionSpec(s, c.a.keys.Capsule())
	if err != nil {
		return err
	}
	spec.Timestamp, spec.AgentID, spec.CallID = at, d.spec.AgentID, d.callID()
	own := &Write{Agent: c.Agent, Session: c.Session, Origin: format.FromLedger}
	statement, err := c.a.draft(own, &spec)
	if err == nil {
		_, err = c.addAction(own, statement, m.id.String())
	}
	return err
}
