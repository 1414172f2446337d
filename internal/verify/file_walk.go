package verify

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/verify/files"
)

// orderly reports whether runs ascend, with numbers that any language can hold.
func orderly(runs []format.Run) bool {
	const limit = 1 << 53
	var sequence, leaf int64
	for _, run := range runs {
		if run.Sequence < sequence || run.Leaf < leaf || run.Count < 1 || max(run.Sequence, run.Leaf, run.Count) >= limit {
			return false
		}
		sequence, leaf = run.Sequence+run.Count, run.Leaf+run.Count
	}
	return len(runs) > 0
}

// places hands out the sequence and leaf of each capsule in some runs.
type places struct {
	runs []format.Run
	done int64 // of the first run
	end  int64 // the sequence after the last that was handed out
}

func (p *places) next() (sequence, leaf int64, ok bool) {
	if len(p.runs) == 0 {
		return p.end, format.NoLeaf, false
	}
	sequence, leaf = p.runs[0].Sequence+p.done, p.runs[0].Leaf+p.done
	if p.done++; p.done == p.runs[0].Count {
		p.runs, p.done = p.runs[1:], 0
	}
	p.end = sequence + 1
	return sequence, leaf, true
}

// A sparseTree is a log of which a proof's hashes stand for all other leaves.
type sparseTree struct {
	format.Frontier
	hashes []tlog.Hash
	short  bool // they ran out
	last   int64
}

func (t *sparseTree) skip(size int64) {
	var ok bool
	t.hashes, ok = t.Skip(size, t.hashes)
	t.short = t.short || !ok
}

func (t *sparseTree) add(leaf int64, hash tlog.Hash) {
	t.skip(leaf)
	t.Add(hash, nil)
	t.last = leaf
}

func (t *sparseTree) leadsTo(head *format.Checkpoint) bool {
	t.skip(head.Size)
	return !t.short && len(t.hashes) == 0 && t.Size == head.Size && t.Root() == head.Root
}

// A walk follows one chain of an export, in the places that its proof claims.
type walk struct {
	*proved
	format.Proof
	name         Name
	links        capsule.Chain
	tree         sparseTree
	tally        *tally
	first, count int64
	failed       bool
}

func (w *walk) fail(p Problem) {
	if !w.failed {
		w.report.add(p)
	}
	w.failed = true
}

func (w *walk) read(ctx context.Context, c files.Chain) (err error) {
	w.tree.hashes, w.first = w.Hashes, w.Runs[0].Sequence
	places := places{runs: w.Runs}
	entries := func(fn func(entry) error) error {
		return c.Read(func(item files.Item) error {
			e := newEntry(item)
			e.Agent, e.Session = w.name.Agent, w.name.Session
			e.Sequence, e.Leaf, _ = places.next()
			return fn(e)
		})
	}
	if w.name == ownChain() { // each of its capsules may change how the next is checked
		err = entries(func(e entry) error { return errors.Join(ctx.Err(), w.own(&e)) })
	} else {
		err = streamEntries(ctx, entries, w.check, w.fold)
	}
	if err != nil {
		return err
	}
	if sequence, _, more := places.next(); more {
		w.fail(inChain(w.name, sequence, "it is missing: the file ends before the last capsule of its proof"))
	} else if w.head != nil && !w.tree.leadsTo(w.head) {
		w.fail(aboutChain(w.name, "its proof does not lead to the signed checkpoint: these are not the capsules that the log has"))
	}
	return nil
}

func (w *walk) own(e *entry) error {
	if w.trust == nil {
		if err := w.begin(e.Row); err != nil {
			return err
		}
	}
	// A handover is signed by the key before it, at whose last leaf it stands.
	if w.check(e); e.sound() && (e.signed.kind == format.KindHandover || e.signed.kind == format.KindErasure) {
		w.trust.learn(e.Row)
		e.fault = w.trust.refused[e.Hash]
	}
	return w.fold(e)
}

func (w *walk) check(e *entry) {
	if e.Canonical == nil && w.name == ownChain() {
		e.opened, e.fault = true, errors.New("its text is gone")
	} else if e.Leaf != format.NoLeaf {
		w.trust.open(e)
	}
	e.leaf = format.LeafHash(e.Agent, e.Session, e.Sequence, e.Hash)
	w.tally.read(e)
}

func (w *walk) fold(e *entry) error {
	if errors.Is(e.fault, format.ErrNewer) && !w.trust.foreign {
		return fmt.Errorf("capsule %d of %s has format %d: %w", e.Sequence, w.name, e.version, e.fault)
	}
	if w.count++; w.failed {
		return nil
	}
	if e.Sequence != w.links.Length {
		if w.name != ownChain() && (w.count > 1 || !w.Manifest.Excerpt) {
			w.fail(inChain(w.name, w.links.Length, "it is missing: the proof passes over it"))
			return nil
		}
		// The capsule before it is not in the file, so its link leads out of it.
		w.links = capsule.Chain{Length: e.Sequence, Head: e.signed.previous}
		if e.erased != nil {
			e.erased = &tombstone{previous: digestOf("")}
		}
	}
	err := e.fault
	switch {
	case e.Leaf == format.NoLeaf:
		err = errors.New("the proof has no place for it")
	case err != nil:
	case e.signed.chain != w.name:
		err = fmt.Errorf("capsule %d of %s stands in its place", e.signed.sequence, e.signed.chain)
	default:
		err = follow(&w.links, e)
	}
	if err != nil {
		w.fail(inChain(w.name, e.Sequence, err.Error()))
		return nil
	}
	if e.erased != nil {
		w.report.Erased++
	}
	w.tree.add(e.Leaf, e.leaf)
	w.tally.add(e)
	return nil
}
