package api

import (
	"encoding/json"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Spec is a [capsule.Spec] in JSON. The server reads each by itself, to name a bad one.
type Spec json.RawMessage

// MarshalJSON returns s.
func (s Spec) MarshalJSON() ([]byte, error) { return json.RawMessage(s).MarshalJSON() }

// UnmarshalJSON keeps a copy of text.
func (s *Spec) UnmarshalJSON(text []byte) error { return (*json.RawMessage)(s).UnmarshalJSON(text) }

// EncodeSpecs encodes clean specs. A time, a duration or a count of tokens that a
// transcript got wrong is dropped, as the server would refuse it.
func EncodeSpecs(specs []capsule.Spec) ([]Spec, error) {
	encoded := make([]Spec, len(specs))
	for i, spec := range specs {
		if spec.Timestamp = spec.Timestamp.UTC(); spec.Timestamp.Year() < 1970 || spec.Timestamp.Year() > 9999 {
			spec.Timestamp = time.Time{}
		}
		if spec.DurationMS < 0 || spec.DurationMS > 1e12 {
			spec.DurationMS = 0
		}
		if t := capsule.TokensOf(spec.Usage); max(t.Input, t.Output, t.CacheRead, t.CacheWrite) > 1e12 ||
			min(t.Input, t.Output, t.CacheRead, t.CacheWrite) < -1e12 {
			spec.Usage = nil
		}
		var err error
		if encoded[i], err = Marshal(&spec); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

// SealRequest is the body of POST /v1/specs, which does what `purser seal` does.
type SealRequest struct {
	Agent   string `json:"agent"`
	Session string `json:"session"`
	Dir     string `json:"cwd,omitzero"`
	Specs   []Spec `json:"specs"`
}

// Sealed answers a [SealRequest] or a [Completion].
type Sealed struct {
	Receipts []Receipt `json:"receipts" doc:"One for each spec"`
	Sealed   int64     `json:"sealed" doc:"How many capsules are new"`
	Redacted int       `json:"redacted" doc:"How many secrets the server replaced"`
	Mismatch bool      `json:"mismatch,omitzero" doc:"A call ran otherwise than the gate had decided"`
}

// A Receipt names the capsule that holds a spec. It converts to a ledger.Receipt.
type Receipt struct {
	New      bool   `json:"new"`
	ID       string `json:"id"`
	Sequence int64  `json:"sequence"`
	Copied   bool   `json:"copied,omitzero" doc:"The capsule is in the session from which this one was forked"`
	Excluded bool   `json:"excluded,omitzero" doc:"The server's settings keep the spec out"`
}

// A Batch is the body of POST /v1/writes: the ledger's one write, for a recorder.
type Batch struct {
	Machine string  `json:"machine,omitzero" doc:"With the token's person, it says whose positions these are"`
	Writes  []Write `json:"writes"`
}

// A Write appends specs to one chain, and moves positions with them.
type Write struct {
	Agent     string        `json:"agent,omitzero"`
	Session   string        `json:"session,omitzero"`
	Origin    format.Origin `json:"origin,omitzero" enum:"transcript,hook,sdk" doc:"sdk unless given"`
	Dir       string        `json:"cwd,omitzero"`
	Specs     []Spec        `json:"specs,omitzero"`
	Positions []Position    `json:"positions,omitzero"`
	Fresh     bool          `json:"fresh,omitzero" doc:"Store nothing if the chain has one of the keys"`
}

// A Position is a small value that a recorder keeps with the ledger, under any name.
type Position struct {
	Name    string `json:"name"`
	Version *int64 `json:"version,omitzero" doc:"If given, the position must be at this version; 0 means absent"`
	Value   []byte `json:"value,omitzero" doc:"Left out to delete the position"`
}

// BatchResult answers a [Batch].
type BatchResult struct {
	Results []WriteResult `json:"results" doc:"One for each write"`
}

// A WriteResult is what came of one [Write].
type WriteResult struct {
	Conflict bool          `json:"conflict,omitzero" doc:"A condition did not hold, so none of this write was stored"`
	Receipts []Receipt     `json:"receipts"`
	Sealed   int64         `json:"sealed"`
	Added    format.Totals `json:"added"`
	Redacted int           `json:"redacted" doc:"How many secrets the server replaced"`
}

// PositionQuery is the body of POST /v1/positions.
type PositionQuery struct {
	Machine string   `json:"machine,omitzero"`
	Names   []string `json:"names"`
}

// Positions answers a [PositionQuery].
type Positions struct {
	Values [][]byte `json:"values" doc:"One for each name; empty if there is no such position"`
}
