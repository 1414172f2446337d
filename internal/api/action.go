package api

import (
	"encoding/json"
	"time"
)

// CodeNoAction says that an id names no action capsule of the ledger.
const CodeNoAction = "no_action"

// MaxActions is the most statements in one request.
const MaxActions = 1000

// Previous, as a parent, names the statement before in the same batch.
const Previous = "previous"

// An Action asks for one statement. Payload and Output are digested, and never kept.
type Action struct {
	Key         string `json:"key,omitzero" doc:"Makes sending it again safe"`
	Action      string `json:"action,omitzero" doc:"The effect's type, such as write_po. Defaults to the parent's"`
	ActionID    string `json:"action_id,omitzero"`
	Operator    string `json:"operator,omitzero" doc:"Who is accountable"`
	Developer   string `json:"developer,omitzero" doc:"The agent and its version"`
	Verdict     string `json:"verdict,omitzero" doc:"executed, confirmed, denied, hitl_dispatched, ..."`
	Effect      string `json:"effect,omitzero" doc:"planned, dispatched, confirmed, failed, reverted or none"`
	ExternalRef string `json:"external_ref,omitzero"`
	Decision    string `json:"decision,omitzero"`
	Approver    string `json:"approver,omitzero" doc:"policy, human or counterparty"`
	Human       bool   `json:"human_disposed,omitzero" doc:"The caller is the person who decided"`

	Payload       json.RawMessage `json:"payload,omitzero"`
	PayloadDigest string          `json:"payload_digest,omitzero" doc:"In place of payload"`
	Output        json.RawMessage `json:"output,omitzero" doc:"What was observed"`
	OutputDigest  string          `json:"output_digest,omitzero" doc:"In place of output"`

	Confirms   string      `json:"confirms,omitzero" doc:"The parent's id, or previous"`
	Relation   string      `json:"relation,omitzero"`
	References []Reference `json:"references,omitzero"`
	Received   *Reference  `json:"received,omitzero" doc:"Someone else's bytes, by their SHA-256"`
}

// A Reference cites something outside the ledger.
type Reference struct {
	Type    string `json:"type,omitzero"`
	Digest  string `json:"digest"`
	Purpose string `json:"purpose,omitzero"`
}

// ActionRequest seals statements in one session, all or none.
type ActionRequest struct {
	Agent   string   `json:"agent,omitzero"`
	Session string   `json:"session,omitzero"`
	Actions []Action `json:"actions"`
}

// ActionReceipt tells of a sealed statement.
type ActionReceipt struct {
	ID       string          `json:"capsule_id"`
	New      bool            `json:"new"`
	Agent    string          `json:"agent"`
	Session  string          `json:"session"`
	Sequence int64           `json:"sequence"`
	Warning  string          `json:"warning,omitzero"`
	Capsule  json.RawMessage `json:"capsule"`
}

// ActionReceipts answers an [ActionRequest].
type ActionReceipts struct {
	Receipts []ActionReceipt `json:"receipts"`
}

// A Statement is an action capsule in a list. Depth is its distance from its trail's root.
type Statement struct {
	ID        string          `json:"capsule_id"`
	Parent    string          `json:"parent,omitzero"`
	Relation  string          `json:"relation,omitzero"`
	Depth     int             `json:"depth"`
	Action    string          `json:"action"`
	State     string          `json:"state"`
	At        time.Time       `json:"at,omitzero"`
	Developer string          `json:"developer"`
	Origin    string          `json:"origin" doc:"gate or ledger if purser made it, attest if a caller did"`
	Agent     string          `json:"agent"`
	Session   string          `json:"session"`
	Sequence  int64           `json:"sequence"`
	Capsule   json.RawMessage `json:"capsule,omitzero" doc:"Missing once erased"`
}

// Statements is a trail, each parent before its children, or a list of what is open.
type Statements struct {
	Statements []Statement `json:"statements"`
	// More counts those that a limit left out.
	More int `json:"more,omitzero"`
}
