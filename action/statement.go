// Package action builds and verifies Agent Action Capsules, format 4.
//
// An action capsule says that an action was allowed, refused or carried out. It holds
// digests in place of content, is named by its own digest, and links to its parent by
// that name. [Digest] the payloads, [Build] a [Statement] about them, and [Sign] the
// capsule; whoever gets it calls [Verify] or [VerifyStore], and [Result.Signer].
//
// Capsules and payloads are JSON texts, because decoding into a struct would lose
// members that the id covers. Verifying uses no clock, file or network.
package action

import "time"

// A Statement is what a capsule says. Digests are 64 lower-case hex digits, and empty
// fields are left out. The capsule's assurance block is derived, never given.
type Statement struct {
	ActionID  string    // required; shared by all capsules about one action
	Operator  string    // required: who is accountable
	Developer string    // required: the agent, and its version
	Time      time.Time // required

	Disposition *Disposition // with one the action_type is "decide", without it "fyi"
	Effect      *Effect

	Parent     string // the id of an earlier capsule in the same ledger
	Relation   string // to Parent: "follows" (the default), "confirms", "supersedes", ...
	References []Reference

	InputDigest  string // of what the agent was given or asked for
	OutputDigest string // of what came back
	Runtime      string
	Received     *Reference // someone else's bytes, by their plain SHA-256
	Backfill     *Backfill  // for a statement made later, from a record
}

// A Disposition is a decision about an action.
type Disposition struct {
	Decision      string // required: "accept", "reject", "needs_input", "deferred"
	Approver      string // required: "human", "policy" or "counterparty"
	HumanDisposed bool   // a person acted; needs the approver "human"
	Verdict       string // the verdict_class: "executed", "denied", "hitl_dispatched", ...
	Authority     string
	ReasonDigest  string
}

// An Effect is what an action does to the world.
type Effect struct {
	Type            string // required
	Status          string // required: "planned", "dispatched", "confirmed", "failed" or "reverted"
	RequestDigest   string
	ResponseDigest  string // of what was observed; "confirmed" needs it
	ExternalRef     string
	Irreversibility string
	// GateExecuted says that the producer itself ran or relayed the action. Without
	// it, an effect that is more than planned is "runtime_claimed".
	GateExecuted bool
}

// A Reference cites something outside the ledger by its SHA-256.
type Reference struct {
	Type    string // "agent-action-capsule" if empty
	Digest  string
	Purpose string // the citation_purpose: "acted_on", "responds_to", ...
}

// A Backfill names the record that a statement was made from. All fields are required.
type Backfill struct {
	Source     Reference
	AssertedAt time.Time // when the source says that it happened
	ImportedAt time.Time
	Batch      string
}
