package format

import (
	"iter"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// Where an export that is a folder keeps what is ours.
const (
	ManifestFile = "purser/manifest.json"
	OwnChainFile = "purser/ledger.json"
)

// A Manifest says what an export holds. Only Checkpoint is signed: the rest tells a
// verifier what to prove.
type Manifest struct {
	Version    int    `json:"version"`
	Format     string `json:"format"`
	Verify     string `json:"verify"` // how to, for a person
	Checkpoint string `json:"checkpoint"`
	// Excerpt says that the sessions need not begin at their first capsule.
	Excerpt bool `json:"excerpt"`
	// Extends proves that the log still begins as it did at earlier sizes.
	Extends []Extension `json:"extends"`
	// Chains begins with the ledger's own.
	Chains []Listed `json:"chains"`
}

// Listed is one chain of an export. In a stream it has no files.
type Listed struct {
	Agent   string `json:"agent"`
	Session string `json:"session"`
	File    string `json:"file,omitzero"`
	Proof   string `json:"proof,omitzero"`
}

// An Extension has the hashes of the [Subtrees] up to Size, and then of those after it.
type Extension struct {
	Size   int64       `json:"size"`
	Hashes []tlog.Hash `json:"hashes"`
}

// A Proof puts the exported capsules of one chain into the log. Hashes has the
// [Subtrees] before, between and after the runs.
type Proof struct {
	Runs   []Run       `json:"runs"`
	Hashes []tlog.Hash `json:"hashes"`
}

// A Run is capsules that follow each other both in their chain and in the log.
type Run struct {
	Sequence int64 `json:"sequence"`
	Leaf     int64 `json:"leaf"`
	Count    int64 `json:"count"`
}

// Subtrees covers the leaves in [from, to) with the fewest whole subtrees, and gives
// the level and index of each, from left to right.
func Subtrees(from, to int64) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		for at := from; at < to; {
			level := min(bits.TrailingZeros64(uint64(at)), bits.Len64(uint64(to-at))-1)
			if !yield(level, at>>level) {
				return
			}
			at += 1 << level
		}
	}
}

// Skip extends the tree to a size with one hash for each of the [Subtrees] on the way.
// It returns the hashes that are left, and whether there were enough.
func (f *Frontier) Skip(size int64, hashes []tlog.Hash) ([]tlog.Hash, bool) {
	for level, index := range Subtrees(f.Size, size) {
		if len(hashes) == 0 {
			return nil, false
		}
		hash := hashes[0]
		for ; index&1 == 1; index >>= 1 {
			last := len(f.roots) - 1
			hash, f.roots = tlog.NodeHash(f.roots[last], hash), f.roots[:last]
		}
		f.roots, f.Size, hashes = append(f.roots, hash), f.Size+1<<level, hashes[1:]
	}
	return hashes, true
}
