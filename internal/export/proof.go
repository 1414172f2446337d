package export

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// ErrDiverged reports that the ledger does not extend a checkpoint which it once signed.
var ErrDiverged = errors.New("the ledger does not extend the checkpoint")

// runs collects the places of a chain's capsules.
type runs []format.Run

func (rs *runs) add(row *format.Row) {
	if n := len(*rs); n > 0 {
		if last := &(*rs)[n-1]; last.Sequence+last.Count == row.Sequence && last.Leaf+last.Count == row.Leaf {
			last.Count++
			return
		}
	}
	*rs = append(*rs, format.Run{Sequence: row.Sequence, Leaf: row.Leaf, Count: 1})
}

// prove returns the proof that the runs are in the log.
func (e *Export) prove(ctx context.Context, rs runs) (proof format.Proof, err error) {
	proof.Runs = rs
	next := int64(0)
	for _, run := range rs {
		if proof.Hashes, err = e.cover(proof.Hashes, next, run.Leaf); err != nil {
			return proof, err
		}
		if next = run.Leaf + run.Count; ctx.Err() != nil {
			return proof, ctx.Err()
		}
	}
	proof.Hashes, err = e.cover(proof.Hashes, next, e.LogSize)
	return proof, err
}

// cover appends the hashes that stand for the leaves in [from, to).
func (e *Export) cover(hashes []tlog.Hash, from, to int64) ([]tlog.Hash, error) {
	for level, index := range format.Subtrees(from, to) {
		hash, err := e.r.Node(level, index)
		if err != nil {
			return nil, ledger.Damaged(err)
		}
		hashes = append(hashes, hash)
	}
	return hashes, nil
}

// extend adds the proof that head extends an earlier checkpoint.
func (e *Export) extend(earlier, head format.Checkpoint) error {
	if earlier.Size > head.Size {
		return fmt.Errorf("%w: that has %d leaves, and the ledger only %d", ErrDiverged, earlier.Size, head.Size)
	}
	hashes, err := e.cover(nil, 0, earlier.Size)
	if err != nil {
		return err
	}
	var tree format.Frontier
	if tree.Skip(earlier.Size, hashes); tree.Root() != earlier.Root {
		return fmt.Errorf("%w: its first %d leaves are others now", ErrDiverged, earlier.Size)
	}
	hashes, err = e.cover(hashes, earlier.Size, head.Size)
	e.manifest.Extends = append(e.manifest.Extends, format.Extension{Size: earlier.Size, Hashes: hashes})
	return err
}
