package api

import (
	"time"
	"unsafe"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Capsule is a stored capsule. Only Canonical is signed, so a reader that verifies
// takes all else from there.
type Capsule struct {
	Leaf      int64        `json:"leaf" doc:"Its place in the log, or -1 for the moment before it has one"`
	Agent     string       `json:"agent"`
	Session   string       `json:"session"`
	Sequence  int64        `json:"sequence"`
	Kind      capsule.Kind `json:"kind"`
	At        time.Time    `json:"at"`
	Hash      string       `json:"hash" doc:"SHA3-256 of canonical in UTF-8, in hex"`
	Signature string       `json:"signature" doc:"Ed25519 over the hex of hash, in hex"`
	Canonical *string      `json:"canonical" doc:"The signed text; null if it was erased, or not asked for"`
}

// CapsuleOf returns a row's wire form, which shares its text.
func CapsuleOf(r format.Row) Capsule {
	c := Capsule{r.Leaf, r.Agent, r.Session, r.Sequence, r.Kind, r.At, r.Hash, r.Signature, nil}
	if r.Canonical != nil {
		c.Canonical = new(unsafe.String(unsafe.SliceData(r.Canonical), len(r.Canonical)))
	}
	return c
}

// Row is the reverse of [CapsuleOf].
func (c *Capsule) Row() format.Row {
	r := format.Row{Leaf: c.Leaf, Agent: c.Agent, Session: c.Session, Sequence: c.Sequence, Kind: c.Kind, At: c.At, Hash: c.Hash, Signature: c.Signature}
	if c.Canonical != nil {
		r.Canonical = []byte(*c.Canonical)
	}
	return r
}

// Capsules is a page of GET /v1/capsules or GET /v1/log/leaves.
type Capsules struct {
	Capsules []Capsule `json:"capsules"`
	Next     *int64    `json:"next,omitzero" doc:"The from of the next page, if there is one"`
}

// Sessions is a page of GET /v1/sessions.
type Sessions struct {
	Sessions []format.Chain `json:"sessions" doc:"The last active first"`
	Next     string         `json:"next,omitzero" doc:"The cursor of the next page, if there is one"`
}

// Activity is the answer of GET /v1/activity.
type Activity struct {
	Slots []Slot `json:"slots" doc:"Those in which something happened, oldest first"`
}

// A Slot is a quarter of an hour, which lies within one day in every time zone.
type Slot struct {
	At       time.Time `json:"at" doc:"Its start"`
	Calls    int64     `json:"calls"`
	Failures int64     `json:"failures" doc:"Refused calls too"`
	Stops    int64     `json:"stops" doc:"Decisions that denied or held a call"`
	Tokens   int64     `json:"tokens" doc:"Input, output and cache together"`
}

// Head is the answer of GET /v1/checkpoint.
type Head struct {
	LedgerID   string `json:"ledger_id"`
	Size       int64  `json:"size"`
	Checkpoint string `json:"checkpoint" doc:"A signed C2SP note; the other members are unsigned"`
	Frontier   []byte `json:"frontier" doc:"The roots of the tree's whole subtrees, largest first"`
	Signer     string `json:"signer" doc:"The current capsule key, in hex"`
	FirstKey   string `json:"first_key" doc:"The capsule key with which the ledger began"`
	LogKey     string `json:"log_key"`
}

// Log returns the head as a ledger stores it.
func (h *Head) Log() format.Log {
	return format.Log{LedgerID: h.LedgerID, Size: h.Size, Frontier: h.Frontier, Checkpoint: h.Checkpoint, Signer: h.Signer}
}

// Snapshot is the answer of GET /v1/log: the head and the chains at one moment.
type Snapshot struct {
	Head   Head           `json:"head"`
	Chains []format.Chain `json:"chains" doc:"Every chain, the ledger's own too, as far as the log covers it"`
}

// Hashes is the answer of GET /v1/log/nodes.
type Hashes struct {
	Hashes [][]byte `json:"hashes"`
}

// A Proof is an RFC 6962 proof of inclusion or of consistency.
type Proof struct {
	Leaf       *int64   `json:"leaf,omitzero" doc:"Of a proof of inclusion"`
	Size       int64    `json:"size" doc:"Of the tree to which the proof leads"`
	Hashes     [][]byte `json:"hashes"`
	Checkpoint string   `json:"checkpoint,omitzero" doc:"Given if size is that of the log now"`
}
