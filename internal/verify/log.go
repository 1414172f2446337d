package verify

import (
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/purser-project/purser/internal/ledger/format"
)

// maxHoles bounds what is kept to tell one loss from another. The verdict does not
// depend on it: a log that lacks any leaf has another root.
const maxHoles = 4096

// A hole is a run of leaves that have no row.
type hole struct {
	from, to int64 // to is the first leaf after it
	// The row before it, which may be the last that is left of a cut chain.
	chain    Name
	sequence int64
}

// log rebuilds the Merkle tree, and holds it to the signed checkpoint.
type log struct {
	report  *Report
	signed  *format.Checkpoint // nil if there is none to trust
	trust   *trust
	anchors anchors
	stored  format.Log
	before  int // problems found before the pass, which explain no other

	tree  format.Frontier
	next  hole // begins at the leaf that is expected next
	holes []hole
	stray *int64 // the first leaf that the checkpoint does not cover
}

// newLog opens the checkpoint.
func newLog(report *Report, t *trust, stored format.Log, err error, options *Options) *log {
	genesis := t.genesis
	l := &log{report: report, trust: t, stored: stored, anchors: openAnchors(report, genesis, options)}
	l.anchors.reached(0, l.tree.Root)
	if err == nil && genesis != nil { // without one there is no key, which is a problem of its own
		var signed format.Checkpoint
		if signed, err = format.OpenCheckpoint(stored.Checkpoint, format.LogOrigin(genesis.LedgerID), fromHex(genesis.LogKey)); err == nil {
			l.signed, report.LogSize = &signed, signed.Size
		}
	}
	if err != nil {
		report.add(Problem{Reason: err.Error()})
	}
	l.before = len(report.Problems)
	return l
}

// columns holds the stored head to what is signed. The writer goes on from it.
func (l *log) columns() error {
	frontier, err := format.ParseFrontier(l.stored.Size, l.stored.Frontier)
	switch {
	case l.stored.LedgerID != l.trust.genesis.LedgerID:
		return errors.New("the log's stored id is not the one that was signed")
	case l.stored.Signer != hex.EncodeToString(l.trust.current().public):
		return errors.New("the log's stored key is not the one that was signed")
	case l.stored.Size != l.signed.Size:
		return fmt.Errorf("the log's stored size is %d, but its checkpoint covers %d leaves", l.stored.Size, l.signed.Size)
	case err != nil || frontier.Root() != l.signed.Root:
		return errors.New("the log's stored hashes do not lead to its checkpoint")
	}
	return nil
}

func (l *log) add(e *entry) {
	l.tree.Add(e.leaf, nil)
	l.anchors.reached(l.tree.Size, l.tree.Root)
	if e.Leaf < l.next.from || l.signed != nil && e.Leaf >= l.signed.Size {
		if l.stray == nil {
			l.stray = new(e.Leaf)
		}
		return
	}
	l.skipTo(e.Leaf)
	l.next = hole{from: e.Leaf + 1, chain: e.filed(), sequence: e.Sequence}
}

func (l *log) skipTo(leaf int64) {
	if leaf > l.next.from && len(l.holes) < maxHoles {
		l.next.to = leaf
		l.holes = append(l.holes, l.next)
	}
}

// whole reports whether the rows are, in order, the very leaves that were signed.
func (l *log) whole() bool {
	return l.signed != nil && l.tree.Size == l.signed.Size && l.tree.Root() == l.signed.Root
}

// finish reports what is wrong with the log, unless the chains' problems explain it.
func (l *log) finish(lost []loss) {
	if l.signed == nil {
		return
	}
	l.skipTo(l.signed.Size)
	explained := len(l.report.Problems) > l.before
	missing, first := unexplained(l.holes, lost)
	switch {
	case missing > 0 && l.tree.Size < l.signed.Size:
		where := fmt.Sprintf("the first after capsule %d of %s", first.sequence, first.chain)
		if first.to == l.signed.Size {
			where += " unless rows were renumbered"
		}
		l.report.add(Problem{Reason: fmt.Sprintf("it lacks %d of its %d capsules, %s: a session, or the end of one, was deleted",
			missing, l.signed.Size, where)}.atLeaf(first.from))
	case explained:
	case len(l.holes) > 0:
		l.report.add(Problem{Reason: "its row was given another number"}.atLeaf(l.holes[0].from))
	case l.stray != nil:
		l.report.add(Problem{Reason: fmt.Sprintf("the checkpoint does not cover it: it was signed for %d leaves, and there are %d", l.signed.Size, l.tree.Size)}.atLeaf(*l.stray))
	case !l.whole():
		l.report.add(Problem{Reason: "the log does not lead to its signed checkpoint: capsules were reordered or replaced"})
	default:
		if err := l.columns(); err != nil {
			l.report.add(Problem{Reason: err.Error()})
		}
	}
}

// unexplained counts the missing leaves that no chain is known to lack, and returns
// the first hole that has one.
func unexplained(holes []hole, lost []loss) (missing int64, first hole) {
	for _, h := range holes {
		count := h.to - h.from
		for i := range lost {
			if loss := &lost[i]; loss.after < h.from && h.to <= loss.before {
				n := min(loss.count, count)
				loss.count, count = loss.count-n, count-n
			}
		}
		if missing == 0 {
			first = h
		}
		missing += count
	}
	return missing, first
}
