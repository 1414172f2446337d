package verify

import (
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
	report *Report
	signed *format.Checkpoint // nil if there is none to trust
	own    int                // problems of the stored head, which explain no other

	tree  format.Frontier
	next  hole // begins at the leaf that is expected next
	holes []hole
	stray *int64 // the first leaf that the checkpoint does not cover
}

// newLog opens the checkpoint, and holds the rest of the stored head to what is signed.
func newLog(report *Report, t *trust, stored format.Log, headErr error) *log {
	l := &log{report: report}
	if reason := l.open(t, stored, headErr); reason != "" {
		report.add(Problem{Reason: reason})
	}
	l.own = len(report.Problems)
	return l
}

func (l *log) open(t *trust, stored format.Log, headErr error) (reason string) {
	if headErr != nil {
		return headErr.Error()
	}
	if t.genesis == nil {
		return "" // there is no key to open it with, which is a problem of its own
	}
	signed, err := format.OpenCheckpoint(stored.Checkpoint, format.LogOrigin(t.genesis.LedgerID), fromHex(t.genesis.LogKey))
	if err != nil {
		return err.Error()
	}
	l.signed, l.report.LogSize = &signed, signed.Size
	frontier, err := format.ParseFrontier(stored.Size, stored.Frontier)
	switch {
	case stored.LedgerID != t.genesis.LedgerID:
		return "the log's stored id is not the one that was signed"
	case stored.Signer != t.genesis.CapsuleKey:
		return "the log's stored key is not the one that was signed"
	case stored.Size != signed.Size:
		return fmt.Sprintf("the log's stored size is %d, but its checkpoint covers %d leaves", stored.Size, signed.Size)
	case err != nil || frontier.Root() != signed.Root:
		return "the log's stored hashes do not lead to its checkpoint"
	}
	return ""
}

func (l *log) add(e *entry) {
	l.tree.Add(e.leaf, nil)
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
	explained := len(l.report.Problems) > l.own
	missing, first := unexplained(l.holes, lost)
	switch {
	case missing > 0 && l.tree.Size < l.signed.Size:
		l.report.add(Problem{Reason: fmt.Sprintf("%d of its %d capsules are missing, the first after capsule %d of %s: a session, or the end of one, was deleted",
			missing, l.signed.Size, first.sequence, first.chain)}.atLeaf(first.from))
	case explained:
	case len(l.holes) > 0:
		l.report.add(Problem{Reason: "its row was given another number"}.atLeaf(l.holes[0].from))
	case l.stray != nil:
		l.report.add(Problem{Reason: fmt.Sprintf("the checkpoint does not cover it: it was signed for %d leaves, and there are %d", l.signed.Size, l.tree.Size)}.atLeaf(*l.stray))
	case !l.whole():
		l.report.add(Problem{Reason: "the log does not lead to its signed checkpoint: capsules were reordered or replaced"})
	}
}

// unexplained counts the missing leaves that no chain is known to lack, and returns
// the first hole that has one.
func unexplained(holes []hole, lost []loss) (missing int64, first hole) {
	for _, h := range holes {
		for i := range lost {
			if loss := &lost[i]; loss.after < h.from && h.to <= loss.before {
				n := min(loss.count, h.to-h.from)
				loss.count, h.from = loss.count-n, h.from+n
			}
		}
		if missing == 0 {
			first = h
		}
		missing += h.to - h.from
	}
	return missing, first
}
