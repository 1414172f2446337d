package verify

import (
	"encoding/hex"
	"fmt"
	"time"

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
	// Key is the public key that the ledger began with, in hex.
	Key string `json:"key"`
	// Pinned says that Key was given from outside the ledger.
	Pinned bool `json:"pinned"`
	// LogSize is the number of leaves that the signed checkpoint covers.
	LogSize int64 `json:"log_size"`
	// Waiting counts the capsules that the log does not cover yet. They were not checked.
	Waiting int64 `json:"waiting"`
	// Vouched is the number of leaves that an outside checkpoint covers.
	Vouched int64 `json:"vouched"`
	// Cosignatures has the latest of each pinned witness.
	Cosignatures []Cosignature `json:"cosignatures"`
	Rotations    []Rotation    `json:"rotations"`
	// Erased counts the capsules, among those checked, whose text was erased.
	Erased int64 `json:"erased"`
	// Erasures lists at most [MaxProblems].
	Erasures []Erasure `json:"erasures"`
	// File is set if an export was checked.
	File *Contents `json:"file,omitzero"`
}

// A Cosignature says that a witness saw the log's first Size leaves, and no other history.
type Cosignature struct {
	Witness string    `json:"witness"`
	Size    int64     `json:"size"`
	At      time.Time `json:"at"`
}

// A Rotation is a handover: Key, in hex, signs the leaves after Leaf.
type Rotation struct {
	Leaf   int64     `json:"leaf"`
	At     time.Time `json:"at"`
	Key    string    `json:"key"`
	Reason string    `json:"reason"`
}

// An Erasure says who erased capsules of a session, when and why.
type Erasure struct {
	Name
	Capsules int64     `json:"capsules"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason"`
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
	r.Rotations = t.rotations
	for _, erasure := range t.listed {
		if o.opens(erasure.Name) {
			r.Erasures = append(r.Erasures, erasure)
		}
	}
	if key := t.current().public; t.genesis != nil && o.HomeKey != nil && !key.Equal(o.HomeKey) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the ledger's key is %s and this home's is %s: it is another home's ledger, or it was signed anew",
			capsule.Fingerprint(key), capsule.Fingerprint(o.HomeKey)))
	}
	if o.Key == nil {
		r.Unproven = append(r.Unproven, "whose key this is: none was pinned with --key, so a ledger signed anew would pass too")
	}
	rewrite, end := "the ledger", "no outside checkpoint vouches for the end, so an older copy would pass too"
	if r.Vouched > 0 {
		rewrite = "what came after the checkpoint, and erase what came before"
		end = fmt.Sprintf("a checkpoint vouches for the first %d of %d leaves, and any later ones could have been cut off", r.Vouched, r.LogSize)
	}
	r.Unproven = append(r.Unproven,
		"that the agent could not reach the key: whoever can read it can rewrite "+rewrite,
		"that this is the latest state: "+end,
		"that what was sealed is true and complete: a capsule holds what a transcript or a sender said")
	if r.Waiting > 0 {
		r.Unproven = append(r.Unproven, fmt.Sprintf("the capsules that still wait for a place in the log (%d): they were not checked", r.Waiting))
	}
	if r.Erased > 0 {
		r.Unproven = append(r.Unproven, "what the erased capsules said, and their times: only their hashes, kinds and places were checked")
	}
	if o.Only != (Name{}) {
		r.Unproven = append(r.Unproven, "the other sessions' content: only their places in the log were checked")
	}
}
