package format

import (
	"cmp"
	"time"
)

// GateRuntime is the runtime that purser's own statements name. No caller can give it.
const GateRuntime = "purser gate"

// An Action is what purser reads of an action capsule, which is the outcome.result of a
// capsule of [KindAction]. Only the text itself covers its id.
type Action struct {
	ID          string    `json:"capsule_id"`
	ActionID    string    `json:"action_id"`
	Operator    string    `json:"operator"`
	Developer   string    `json:"developer"`
	At          time.Time `json:"timestamp"`
	Disposition struct {
		Decision string `json:"decision"`
		Human    bool   `json:"human_disposed"`
		Verdict  string `json:"verdict_class"`
	} `json:"disposition"`
	Effect struct {
		Type        string `json:"type"`
		Status      string `json:"status"`
		Request     string `json:"request_digest"`
		Attestation string `json:"effect_attestation"`
	} `json:"effect"`
	Chain struct {
		Parent   string `json:"parent_capsule_id"`
		Relation string `json:"relation"`
	} `json:"chain"`
	Provenance struct {
		Mode string `json:"mode"`
	} `json:"provenance_mode"`
}

// Waits reports whether the verdict is one that only a superseding child closes.
func (a *Action) Waits() bool {
	switch a.Disposition.Verdict {
	case "deferred", "needs_decision", "hitl_dispatched", "escalated", "blocked":
		return true
	}
	return false
}

// Dispatched reports whether the effect was set going, with its outcome unknown.
func (a *Action) Dispatched() bool { return a.Effect.Status == "dispatched" }

// Settled reports whether the outcome of the effect is known.
func (a *Action) Settled() bool {
	return a.Effect.Status == "confirmed" || a.Effect.Status == "failed" || a.Effect.Status == "reverted"
}

// State says in a few words how far the action had come.
func (a *Action) State() string {
	d := a.Disposition
	state := cmp.Or(d.Verdict, d.Decision, "noted")
	switch {
	case a.Settled():
		state = a.Effect.Status
	case a.Dispatched():
		state += ", unconfirmed"
	case d.Verdict == "hitl_dispatched":
		state = "held"
	case d.Decision == "accept" && d.Human && (d.Verdict == "" || d.Verdict == "deferred"):
		return "approved by a person"
	case d.Verdict == "denied" && d.Human:
		return "rejected by a person"
	case state == "accept":
		state = "allowed"
	case d.Verdict == "resolved":
		state = "closed without running"
	}
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{d.Human, ", by a person's decision"},
		{a.Effect.Attestation == "gate_executed", ", relayed by the gate"},
		{a.Provenance.Mode == "backfilled", ", backfilled"},
	} {
		if note.applies {
			state += note.text
		}
	}
	return state
}
