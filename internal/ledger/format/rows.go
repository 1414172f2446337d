package format

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/capsule"
)

// NoLeaf is the leaf of a capsule that is on disk, and that the log will cover in a moment.
const NoLeaf = -1

// A Row is a stored capsule. Only Canonical is signed: the rest are columns, which
// a verifier holds to it.
type Row struct {
	Leaf      int64
	Agent     string
	Session   string
	Sequence  int64
	Kind      capsule.Kind
	At        time.Time // trigger.timestamp
	Hash      string
	Signature string
	Canonical []byte // nil once erased
}

// Sealed returns the capsule with its seal fields, and our part of its text. It
// verifies nothing.
func (r *Row) Sealed() (capsule.Sealed, Meta, error) {
	sealed := capsule.Sealed{Canonical: r.Canonical, Hash: r.Hash, Signature: r.Signature}
	header, err := sealed.Header()
	if err != nil {
		return sealed, Meta{}, err
	}
	meta, err := MetaOf(header)
	sealed.SignedAt, sealed.SignedBy = meta.SealedAt, meta.Signer
	return sealed, meta, err
}

// Decode returns the capsule's content and our part of it. If body is not nil, it
// receives outcome.result. It verifies nothing.
func (r *Row) Decode(body any) (*capsule.Capsule, Meta, error) {
	sealed, meta, err := r.Sealed()
	if err != nil {
		return nil, meta, err
	}
	c, err := sealed.Capsule()
	if err == nil && body != nil {
		err = json.Unmarshal(c.Outcome.Result, body)
	}
	return c, meta, err
}

// A Chain is the index entry of one session. Nothing in it is signed, and all of it
// follows from the capsules.
type Chain struct {
	ID        int64     `json:"-"`
	Agent     string    `json:"agent"`
	Session   string    `json:"session"`
	Title     string    `json:"title"`
	Dir       string    `json:"cwd"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at"`
	Length    int64     `json:"capsules"`
	Head      string    `json:"head"`
	// Owner is the sender of the first capsule.
	Owner   string    `json:"owner,omitzero"`
	GatedAt time.Time `json:"gated_at,omitzero"`
	// Open says that Length and Head are the last capsule's, as the entry was left mid-turn.
	Open bool `json:"-"`
	Totals
}

// Totals count what a chain tells of. A call counts once, however many capsules it has.
type Totals struct {
	ToolCalls  int64          `json:"tool_calls"`
	Failed     int64          `json:"failed"` // refused calls too
	NoResult   int64          `json:"no_result"`
	Gaps       int64          `json:"gaps"`
	Denied     int64          `json:"denied"`
	Held       int64          `json:"held"`
	Mismatches int64          `json:"mismatches"`
	Tokens     capsule.Tokens `json:"tokens"`
}

// Add adds u to t.
func (t *Totals) Add(u Totals) {
	t.ToolCalls += u.ToolCalls
	t.Failed += u.Failed
	t.NoResult += u.NoResult
	t.Gaps += u.Gaps
	t.Denied += u.Denied
	t.Held += u.Held
	t.Mismatches += u.Mismatches
	t.Tokens = t.Tokens.Plus(u.Tokens)
}
