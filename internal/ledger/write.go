package ledger

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// MaxName is the most bytes in an agent's name, a session's id or a key.
const MaxName = 1024

// A Write appends specs to one chain, if its conditions hold. The specs are sealed
// as they are: redacting and cutting come before.
type Write struct {
	Agent, Session string
	Origin         format.Origin
	Sender         string
	// Owner, if set, requires that the chain is new or was begun by the same owner.
	Owner string
	// Dir is the session's folder. The first that a chain hears of stays.
	Dir   string
	Specs []capsule.Spec
	// Swaps must all find their registers as expected.
	Swaps []Swap
	// Lease, if it has a name, is a register that must still be at its version.
	Lease Register
	// Fresh requires that the chain has none of the specs' keys.
	Fresh bool
	// Minted says that the keys are new and random, and that nothing will look one up. Only
	// a retry after a lost answer can repeat them, so a store that loses none does not index them.
	// There the chain's EndedAt may also be up to a second early, until a write that is not Minted.
	Minted bool
	// Relayed says that this process itself passed the calls on, and saw their results.
	Relayed bool
}

// A Register is a small named value that changes together with a write: a reader's
// position, an unused approval. It is not signed.
type Register struct {
	Name    string
	Version int64 // 0 if the register does not exist
	Value   []byte
}

// AnyVersion in a [Swap] makes it unconditional.
const AnyVersion = -1

// A Swap gives a register a new Value, or deletes it if Value is nil, provided that
// it is still at Version. The register is then at the next version.
type Swap Register

// A Result is what came of one [Write].
type Result struct {
	// Conflict says that a condition did not hold, so none of the write was stored.
	Conflict bool
	// Fenced says that the condition was the lease, so that trying again is no use.
	Fenced bool
	// Receipts has one entry for each spec.
	Receipts []Receipt
	// Sealed counts the new capsules, those that the ledger added of its own too.
	Sealed int64
	// Added is what the write added to the chain's totals.
	Added format.Totals
}

// A Receipt names the capsule that holds a spec, whether or not it is new.
type Receipt struct {
	New      bool   `json:"new"`
	ID       string `json:"id"`
	Sequence int64  `json:"sequence"`
	// Copied says that the capsule is in the session from which this one was forked.
	Copied bool `json:"copied,omitzero"`
	// Excluded says that there is no capsule, as the user's settings keep the spec out.
	Excluded bool `json:"excluded,omitzero"`
}

// ErrFenced is for a writer whose [Result] says Fenced.
var ErrFenced = errors.New("another worker has taken over")

// ErrNotOwner refuses a write to a chain that another owner began.
var ErrNotOwner = errors.New("the session was begun by somebody else")

// A RefusedError says that a write can never be stored as it is.
type RefusedError struct {
	Write int
	Spec  int // -1 if no single spec is at fault
	Err   error
}

func (e *RefusedError) Error() string { return e.Err.Error() }

// Unwrap returns the reason.
func (e *RefusedError) Unwrap() error { return e.Err }

// CheckChain reports why the names cannot be those of a chain that is written from origin.
func CheckChain(agent, session string, origin format.Origin) error {
	if strings.EqualFold(agent, format.OwnAgent) && origin.Outside() {
		return fmt.Errorf("the agent name %q is kept for the ledger's own chain", format.OwnAgent)
	}
	if strings.Contains(agent, "/") {
		return fmt.Errorf("the agent name %q has a slash", agent)
	}
	for _, name := range [][2]string{{"agent name", agent}, {"session id", session}} {
		switch what, text := name[0], name[1]; {
		case text == "":
			return fmt.Errorf("the %s is empty", what)
		case len(text) > MaxName:
			return fmt.Errorf("the %s has %d bytes; the limit is 1,024", what, len(text))
		case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
			return fmt.Errorf("the %s %q is not plain text", what, text)
		}
	}
	return nil
}

// CheckSpec reports why a spec from origin cannot be sealed.
func CheckSpec(spec *capsule.Spec, origin format.Origin) error {
	if kind := spec.EffectiveKind(); origin.Outside() && !format.Reportable(kind) {
		return fmt.Errorf(`"kind" is %q, not one of prompt, reply, thinking, call, result, usage, note, gap`, kind)
	}
	if max(len(spec.Key), len(spec.CallID), len(spec.GlobalID), len(spec.ParentKey)) > MaxName {
		return errors.New("a key or an id has over 1,024 bytes")
	}
	return spec.Validate()
}
