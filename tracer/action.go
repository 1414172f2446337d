package tracer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/purser-project/purser/action"
)

// An Action asks for an action capsule: a statement that something was done, which holds
// only digests and can be handed to others. The fields are those of `purser action seal`,
// and so are their defaults.
type Action struct {
	// Action is what was done, such as "write_po". A child takes its parent's.
	Action string `json:"action,omitzero"`
	// Payload is the request, and Output what was observed. Each is encoded by
	// encoding/json, and only its digest leaves the process.
	Payload any `json:"-"`
	Output  any `json:"-"`
	// Received is someone else's exact bytes, of a type such as "invoice".
	Received     []byte `json:"-"`
	ReceivedType string `json:"-"`

	// Confirms is the parent's id. Relation is confirms, supersedes or follows.
	Confirms string `json:"confirms,omitzero"`
	Relation string `json:"relation,omitzero"`

	Operator    string `json:"operator,omitzero"`
	Developer   string `json:"developer,omitzero"` // the parent's, or else the tracer's agent
	Verdict     string `json:"verdict,omitzero"`
	Effect      string `json:"effect,omitzero"`
	ActionID    string `json:"action_id,omitzero"`
	ExternalRef string `json:"external_ref,omitzero"`
	// Key makes sealing again in the same session return the first statement.
	Key string `json:"key,omitzero"`
}

// A Statement is a sealed action capsule.
type Statement struct {
	ID string `json:"capsule_id"`
	// Capsule is its text, which package action verifies.
	Capsule json.RawMessage `json:"capsule"`
	// Warning is set if it claims less than was asked, or has a word that the format does not list.
	Warning string `json:"warning"`
}

// Seal seals an action capsule in the tracer's session. After [ErrUnavailable] it may or may
// not be sealed: give the action a key, and try again.
func (t *Tracer) Seal(ctx context.Context, a Action) (Statement, error) {
	in := struct {
		Action
		PayloadDigest string            `json:"payload_digest,omitzero"`
		OutputDigest  string            `json:"output_digest,omitzero"`
		Carried       map[string]string `json:"received,omitzero"`
	}{Action: a}
	in.Key = cmp.Or(a.Key, newID()) // a busy server is asked again
	var err error
	if in.PayloadDigest, err = digest(a.Payload); err != nil {
		return Statement{}, fmt.Errorf("purser: the payload has no digest: %w", err)
	}
	if in.OutputDigest, err = digest(a.Output); err != nil {
		return Statement{}, fmt.Errorf("purser: the output has no digest: %w", err)
	}
	if a.Received != nil {
		sum := sha256.Sum256(a.Received)
		in.Carried = map[string]string{"type": a.ReceivedType, "digest": hex.EncodeToString(sum[:])}
	}
	var out struct{ Receipts []Statement }
	s := t.session
	err = s.server.post(ctx, "/v1/actions", map[string]any{"agent": s.Agent, "session": s.Session, "actions": []any{in}}, &out)
	if err == nil && len(out.Receipts) != 1 {
		err = errors.New("the server gave no receipt")
	}
	if err != nil {
		return Statement{}, fmt.Errorf("purser: %w", err)
	}
	return out.Receipts[0], nil
}

// digest has no fallback for what is not JSON, as a counterparty must get the same one.
func digest(value any) (string, error) {
	text, err := json.Marshal(value)
	if err != nil || string(text) == "null" {
		return "", err
	}
	return action.Digest(text)
}
