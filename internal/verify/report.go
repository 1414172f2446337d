package verify

import (
	"encoding/hex"
	"fmt"

	"github.com/purser-project/purser/capsule"
)

// MaxProblems is the most problems that a report lists.
const MaxProblems = 1000

// A Report is a verdict, with its grounds and its limits.
type Report struct {
	Valid bool `json:"valid"`
	// Chains and Capsules count what was checked. The ledger's own chain is always
	// checked, and counts only if it was asked for.
	Chains   int       `json:"chains"`
	Capsules int64     `json:"capsules"`
	Problems []Problem `json:"problems"`
	// Unlisted counts the problems past [MaxProblems].
	Unlisted int `json:"unlisted,omitzero"`
	// Warnings are odd, but can be honest.
	Warnings []string `json:"warnings"`
	// Unproven is what even a valid ledger does not show.
	Unproven []string `json:"unproven"`
	// Key is the public key that signatures were checked with, in hex.
	Key string `json:"key"`
	// Pinned says that Key was given from outside the ledger.
	Pinned bool `json:"pinned"`
	// LogSize is the number of leaves that the signed checkpoint covers.
	LogSize int64 `json:"log_size"`
}

// A Problem is one fault. One of the log as a whole has no name and no BrokenAt.
type Problem struct {
	Name
	// BrokenAt is the first sequence of the chain at which the fault shows.
	BrokenAt *int64 `json:"broken_at"`
	// Leaf is the place in the log, where one is known.
	Leaf   *int64 `json:"leaf,omitzero"`
	Reason string `json:"reason"`
}

func inChain(chain Name, sequence int64, reason string) Problem {
	return Problem{Name: chain, BrokenAt: &sequence, Reason: reason}
}

func (p Problem) atLeaf(leaf int64) Problem {
	p.Leaf = &leaf
	return p
}

func (p Problem) String() string {
	switch {
	case p.BrokenAt != nil:
		return fmt.Sprintf("%s, capsule %d: %s", p.Name, *p.BrokenAt, p.Reason)
	case p.Leaf != nil:
		return fmt.Sprintf("the log, leaf %d: %s", *p.Leaf, p.Reason)
	}
	return p.Reason
}

func (r *Report) add(p Problem) {
	if len(r.Problems) < MaxProblems {
		r.Problems = append(r.Problems, p)
	} else {
		r.Unlisted++
	}
}

func (r *Report) conclude(t *trust, o *Options) {
	r.Valid = len(r.Problems) == 0
	key := t.key.public
	r.Key, r.Pinned = hex.EncodeToString(key), o.Key != nil && key.Equal(o.Key)
	if t.genesis != nil && o.HomeKey != nil && !key.Equal(o.HomeKey) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the ledger's key is %s and this home's is %s: it is another home's ledger, or it was signed anew",
			capsule.Fingerprint(key), capsule.Fingerprint(o.HomeKey)))
	}
	if o.Key == nil {
		r.Unproven = append(r.Unproven, "whose key this is: none was pinned with --key, so a ledger signed anew would pass too")
	}
	r.Unproven = append(r.Unproven,
		"that the agent could not reach the key: whoever can read it can rewrite the ledger",
		"that this is the latest state: no outside checkpoint vouches for the end, so an older copy would pass too",
		"that what was sealed is true and complete: a capsule holds what a transcript or a sender said")
	if o.Only != (Name{}) {
		r.Unproven = append(r.Unproven, "the other sessions' content: only their places in the log were checked")
	}
}
