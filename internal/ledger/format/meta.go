// Package format defines what a ledger stores and signs beyond the capsule itself.
// The writer and the verifiers share it, and it imports no storage.
package format

import (
	stdjson "encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/canon"
)

// Version is the version of [Meta], and of all else that is signed.
const Version = 1

// The ledger's own chain.
const (
	OwnAgent   = "purser"
	OwnSession = "ledger"
)

// MaxCapsule is the most bytes that a capsule's text may have.
const MaxCapsule = 8 << 20

// Origin says by which way a capsule reached the ledger. Only the writer sets it.
type Origin string

// The origins.
const (
	FromTranscript Origin = "transcript"
	FromHook       Origin = "hook"
	FromSDK        Origin = "sdk" // `purser seal` too
	FromGate       Origin = "gate"
	FromAttest     Origin = "attest"  // an action capsule that a caller asked for
	FromRuntime    Origin = "runtime" // a session that purser itself runs
	FromVoice      Origin = "voice"   // what the user said or typed to a running agent
	FromLedger     Origin = "ledger"
)

// Outside reports whether the origin passes on what others say.
func (o Origin) Outside() bool { return o == FromTranscript || o == FromHook || o == FromSDK }

// Scope returns the origin within which a key is unique. An agent's hooks and its
// transcripts tell of the same actions under the same keys.
func (o Origin) Scope() Origin {
	if o == FromHook {
		return FromTranscript
	}
	return o
}

// DecisionKey returns the key of a verdict on a call whose arguments have a binding.
func DecisionKey(callID, verdict, binding string) string {
	return "decision:" + callID + ":" + verdict + ":" + binding
}

// CallOfKey guesses the id of the call that a key is about. Stored digests depend on it.
func CallOfKey(key string) string {
	id, _, _ := strings.Cut(strings.TrimPrefix(key, "decision:"), ":")
	return id
}

// The kinds that only purser itself seals.
const (
	KindGenesis  capsule.Kind = "genesis"  // opens the ledger; see [Genesis]
	KindLink     capsule.Kind = "link"     // history was copied from another session
	KindPolicy   capsule.Kind = "policy"   // a policy's text
	KindGated    capsule.Kind = "gated"    // from here on, each call should have a decision
	KindDecision capsule.Kind = "decision" // the gate's verdict on a call; see [Decision]
	KindApproval capsule.Kind = "approval" // a person's answer to a hold; see [Approval]
	KindHandover capsule.Kind = "handover" // the capsule key changes; see [Handover]
	KindErasure  capsule.Kind = "erasure"  // capsules lost their text; see [Erasure]
	KindToken    capsule.Kind = "token"    // a server's token was made or revoked
	KindAction   capsule.Kind = "action"   // keeps an action capsule; see [Action]
	KindMismatch capsule.Kind = "mismatch" // a call ran that the gate did not let through
	KindEvent    capsule.Kind = "event"    // the runtime's bookkeeping: a status, a piece of a reply
	KindAgent    capsule.Kind = "agent"    // one version of the settings of an agent that the runtime runs
)

// Reportable reports whether an outside origin may give the kind.
func Reportable(kind capsule.Kind) bool {
	switch kind {
	case capsule.KindPrompt, capsule.KindReply, capsule.KindThinking, capsule.KindCall,
		capsule.KindResult, capsule.KindUsage, capsule.KindNote, capsule.KindGap:
		return true
	}
	return false
}

// Meta is our part of a capsule's signed text, at context.environment.purser.
type Meta struct {
	Version int          `json:"v"`
	Kind    capsule.Kind `json:"kind"`
	Key     string       `json:"key"`
	CallID  string       `json:"call_id,omitzero"`
	// GlobalID names the action across the agent's sessions.
	GlobalID string `json:"global_id,omitzero"`
	// Fingerprint is a keyed digest of a call's raw arguments.
	Fingerprint string    `json:"fingerprint,omitzero"`
	Origin      Origin    `json:"origin"`
	Sender      string    `json:"sender,omitzero"`
	Signer      string    `json:"signer"` // the capsule key's fingerprint
	SealedAt    time.Time `json:"sealed_at"`
	// Salt keeps the hash of an erased capsule from confirming a guess at its text.
	Salt string `json:"salt"`
}

// JSON returns the canonical form of m.
func (m *Meta) JSON() stdjson.RawMessage {
	text := append(make([]byte, 0, 400), '{')
	for _, member := range [...][2]string{
		{"call_id", m.CallID}, {"fingerprint", m.Fingerprint}, {"global_id", m.GlobalID}, {"key", m.Key},
		{"kind", string(m.Kind)}, {"origin", string(m.Origin)}, {"salt", m.Salt},
		{"sealed_at", canon.Time(m.SealedAt)}, {"sender", m.Sender}, {"signer", m.Signer},
	} {
		if member[1] != "" {
			text = append(canon.AppendString(text, member[0]), ':')
			text = append(canon.AppendString(text, member[1]), ',')
		}
	}
	return append(strconv.AppendInt(append(text, `"v":`...), int64(m.Version), 10), '}')
}

// ErrNewer reports data that a later version of purser wrote.
var ErrNewer = errors.New("it needs a newer purser")

// MetaOf reads our part of a capsule's header.
func MetaOf(h capsule.Header) (Meta, error) {
	var m Meta
	err := json.Unmarshal(h.Extension, &m)
	switch {
	case m.Version > Version:
		return m, ErrNewer
	case err != nil || m.Version < 1:
		return m, errors.New("the capsule was not sealed by purser")
	}
	return m, nil
}
