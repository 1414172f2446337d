package api

import (
	"time"

	"github.com/purser-project/purser/capsule"
)

// A Role says what a token may do.
type Role string

// The roles.
const (
	Agent    Role = "agent"    // writes and reads the chains that its person began
	Viewer   Role = "viewer"   // reads everything
	Approver Role = "approver" // reads everything, and answers holds
	Admin    Role = "admin"    // does all of that, and erases, rotates keys and manages tokens
)

// A Token is what is known of a token, apart from its secret.
type Token struct {
	ID      string    `json:"id"`
	Person  string    `json:"person"`
	Role    Role      `json:"role" enum:"agent,viewer,approver,admin"`
	Policy  string    `json:"policy,omitzero" doc:"Names a file in the server's policies folder"`
	Created time.Time `json:"created_at"`
	Expires time.Time `json:"expires_at,omitzero"`
	Revoked time.Time `json:"revoked_at,omitzero"`
}

// Me is the answer of GET /v1/me.
type Me struct {
	Token
	Talk bool `json:"talk,omitzero" doc:"GET /v1/talk will answer this token"`
}

// TokenRequest is the body of POST /v1/tokens.
type TokenRequest struct {
	Person  string    `json:"person"`
	Role    Role      `json:"role" enum:"agent,viewer,approver,admin"`
	Policy  string    `json:"policy,omitzero"`
	Expires time.Time `json:"expires_at,omitzero"`
}

// NewToken answers a [TokenRequest]. The secret is never shown again.
type NewToken struct {
	Token
	Secret string `json:"token"`
}

// TokenList is the answer of GET /v1/tokens.
type TokenList struct {
	Tokens []Token `json:"tokens" doc:"Oldest first"`
}

// Rotation is the body of POST /v1/keys/rotate.
type Rotation struct {
	Reason string `json:"reason,omitzero"`
}

// An EraseRequest, the body of POST /v1/erasures/plan, selects capsules. Those that meet
// all of its conditions go.
type EraseRequest struct {
	Session  string    `json:"session,omitzero" doc:"An id, a unique prefix of one, agent/id or last"`
	Sequence *int64    `json:"sequence,omitzero"`
	Text     string    `json:"text,omitzero"`
	Before   time.Time `json:"before,omitzero"`
}

// An ErasePlan lists what will go.
type ErasePlan struct {
	Sessions []*EraseSession `json:"sessions"`
	Kept     []int64         `json:"kept" doc:"Capsules of the ledger's own chain that hold the text, and cannot go"`
}

// Size returns the number of capsules in the plan.
func (p *ErasePlan) Size() (n int) {
	for _, s := range p.Sessions {
		n += len(s.Capsules)
	}
	return n
}

// An EraseSession is one chain's part of a plan.
type EraseSession struct {
	Agent    string        `json:"agent"`
	Session  string        `json:"session"`
	Capsules []EraseTarget `json:"capsules"`
}

// An EraseTarget is one capsule that will go. It holds none of the text.
type EraseTarget struct {
	Sequence int64        `json:"sequence"`
	Kind     capsule.Kind `json:"kind"`
	At       time.Time    `json:"at"`
	Quotes   bool         `json:"quotes,omitzero" doc:"It was not selected itself, but repeats a capsule that was"`
}

// EraseOrder is the body of POST /v1/erasures.
type EraseOrder struct {
	Plan   ErasePlan `json:"plan"`
	Reason string    `json:"reason"`
}

// EraseResult answers an [EraseOrder].
type EraseResult struct {
	Erased int `json:"erased"`
}
