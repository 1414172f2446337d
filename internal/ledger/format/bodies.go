package format

import (
	"time"

	"github.com/purser-project/purser/capsule"
)

// These are the shapes of outcome.result in the capsules that purser itself seals.

// Genesis is the first capsule of the ledger's own chain, and leaf 0 of its log.
type Genesis struct {
	LedgerID   string `json:"ledger_id"`
	CapsuleKey string `json:"capsule_key"` // public, in hex
	LogKey     string `json:"log_key"`     // public, in hex
}

// Link says that a session began with a copy of another's history, which is sealed
// only there.
type Link struct {
	Session string `json:"session"`
}

// Policy holds a policy's text.
type Policy struct {
	Digest string `json:"digest"`
	Text   string `json:"text"`
}

// Decision is the gate's verdict on a call. The capsule's status and authority say
// what came of it:
//
//	success, policy          the call may run
//	success, human_approved  it may run, by the approval that parent_id names
//	pending, escalated       a person is being asked
//	blocked, escalated       refused until a person approves the hold
//	blocked, policy          refused
type Decision struct {
	Verdict string   `json:"verdict"` // allow, flag, ask or deny
	Rules   []string `json:"rules,omitempty"`
	Reason  string   `json:"reason,omitzero"`
	Safer   string   `json:"safer,omitzero"`
	Policy  string   `json:"policy"` // its digest
	Dir     string   `json:"cwd,omitzero"`
	Project string   `json:"project,omitzero"`
	// Class is the kind of tool that the call was judged as.
	Class string `json:"class,omitzero"`
	// Observed says that the verdict was only noted.
	Observed bool `json:"observed,omitzero"`
	// Hold is the id under which the call waits, or waited.
	Hold    string    `json:"hold,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Waits says that the caller waits for the answer, and may not run the call without it.
	Waits bool `json:"waits,omitzero"`
	// OthersOnly says that the sender may not answer the hold.
	OthersOnly bool `json:"others_only,omitzero"`
	// Binding is the keyed digest of the session, tool, folder and raw arguments.
	Binding string `json:"binding,omitzero"`
	// ActionID is that of the call's action capsules. An allowed call has none.
	ActionID string `json:"action_id,omitzero"`
}

// Approval is a person's answer to a hold.
type Approval struct {
	Hold     string    `json:"hold"`
	Approved bool      `json:"approved"`
	Binding  string    `json:"binding"`
	Expires  time.Time `json:"expires"`
	Note     string    `json:"note,omitzero"`
}

// Mismatch says how a call that ran differs from what the gate decided.
type Mismatch struct {
	Problem string `json:"problem"`
}

// The problems of a [Mismatch].
const (
	NoDecision     = "no_decision"
	AfterDeny      = "after_deny"
	OtherArguments = "other_arguments"
)

// Handover passes the signing of capsules to a new key. It stands in the ledger's own
// chain, and is the last leaf that the previous key signs.
type Handover struct {
	Previous string `json:"previous"` // public, in hex
	Key      string `json:"key"`      // public, in hex
	// Proof is the new key's signature over [Handover.Statement], in hex.
	Proof  string `json:"proof"`
	Reason string `json:"reason,omitzero"`
}

// Statement returns the text by which the new key accepts the ledger.
func (h Handover) Statement(ledgerID string) []byte {
	return []byte("purser key handover\n" + ledgerID + "\n" + h.Previous + "\n" + h.Key + "\n")
}

// Erasure says that capsules of one chain lost their text, at whose word and why. It
// stands in the ledger's own chain, and its time is that of the erasure.
type Erasure struct {
	By       string   `json:"by"`
	Reason   string   `json:"reason"`
	Agent    string   `json:"agent"`
	Session  string   `json:"session"`
	Capsules []Erased `json:"capsules"`
}

// Erased is what a verifier and a writer still need of an erased capsule.
type Erased struct {
	Sequence     int64        `json:"sequence"`
	ID           string       `json:"id"`
	Kind         capsule.Kind `json:"kind"`
	Hash         string       `json:"hash"`
	PreviousHash string       `json:"previous_hash"`
	KeyDigest    string       `json:"key_digest"`
}

// A Request is the body of what the voice companion passed to an agent.
type Request struct {
	Source    string `json:"source"`    // spoken, typed or approval
	Delivered string `json:"delivered"` // the user's words, with whatever went with them
}
