// Package verify checks a ledger against its own signed bytes.
//
// It needs no private key, writes nothing, and knows the ledger only through a
// [Reader]. The work has four parts: the ledger's own chain says which keys to trust
// and what was erased (trust.go, erasure.go), every core checks seals (seal.go,
// stream.go), one pass in the log's order follows the chains (chains.go) and rebuilds
// the tree (log.go), and the tree is held to what others kept of it (outside.go).
package verify

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/mod/sumdb/note"

	"github.com/purser-project/purser/internal/ledger/format"
)

// A Reader gives one snapshot of a ledger. Nothing that it returns is trusted.
type Reader interface {
	// Log returns the stored head of the log, or [format.ErrNoHead].
	Log() (format.Log, error)
	// Chains returns the index of chains.
	Chains() ([]format.Chain, error)
	// Leaves calls fn for each row from a leaf on, in order, and returns fn's error.
	// fn may keep the row.
	Leaves(from int64, fn func(format.Row) error) error
	// Capsules calls fn for each row of one chain from a sequence on, in order.
	Capsules(c format.Chain, from int64, fn func(format.Row) error) error
	// Waiting counts the rows that the log does not cover yet. Chains and Leaves leave them out.
	Waiting() (int64, error)
}

// A SessionReader can leave out the text of other sessions, which makes checking one faster.
type SessionReader interface {
	Reader
	// LeavesAround is Leaves, with text only for one chain and the ledger's own.
	LeavesAround(agent, session string, from int64, fn func(format.Row) error) error
}

// A Name names a chain.
type Name struct {
	Agent   string `json:"agent"`
	Session string `json:"session"`
}

func (n Name) String() string { return n.Agent + "/" + n.Session }

func ownChain() Name { return Name{format.OwnAgent, format.OwnSession} }

// Options say what to check, and what is known from outside the ledger.
type Options struct {
	// Key, if set, is the key that the ledger must have begun with.
	Key ed25519.PublicKey
	// OtherKeys may sign too, in a file that cannot carry a key change.
	OtherKeys []ed25519.PublicKey
	// HomeKey, if set, is the key that this machine signs with. A ledger that has
	// another draws a warning: it may be somebody else's.
	HomeKey ed25519.PublicKey
	// Checkpoints are earlier heads, each of which the log must extend.
	Checkpoints []Outside
	// Witnesses must each have cosigned one of the checkpoints. See [ParseWitnessKey].
	Witnesses []note.Verifier
	// Only, if set, is the one session whose capsules are checked. The others still
	// count as leaves, since only the whole log shows where the session ends.
	Only Name
	// Progress, if set, hears now and then how many rows are done.
	Progress func(done, total int64)
}

// opens reports whether the capsules of a chain are checked.
func (o *Options) opens(chain Name) bool {
	return o.Only == Name{} || chain == o.Only || chain == ownChain()
}

// Ledger checks a ledger. What is wrong with it is in the report. An error means
// that there is no verdict, as for a ledger that needs a newer purser ([format.ErrNewer]).
func Ledger(ctx context.Context, r Reader, options Options) (*Report, error) {
	stored, headErr := r.Log()
	if headErr != nil && !errors.Is(headErr, format.ErrNoHead) {
		return nil, headErr
	}
	index, err := r.Chains()
	if err != nil {
		return nil, err
	}
	trust, err := readTrust(r, stored, index, options.Key)
	if err != nil {
		return nil, err
	}

	report := &Report{}
	if slices.ContainsFunc(trust.later, func(k *key) bool { return k.public.Equal(options.Key) }) {
		report.add(inChain(ownChain(), 0, "the key given is a later one of this ledger; pin its first, which `purser keys public` prints"))
	} else if trust.foreign {
		report.add(inChain(ownChain(), 0, fmt.Sprintf("the ledger is signed with the key %x, not with the one given", trust.key.public)))
	}
	log := newLog(report, trust, stored, headErr, &options)
	chains := newChains(report, &options)
	rows := func(fn func(format.Row) error) error { return readRows(r, options.Only, fn) }
	check := func(e *entry) {
		if options.opens(e.filed()) {
			trust.open(e)
		}
		e.hashLeaf()
	}
	err = stream(ctx, rows, check, func(e *entry) error {
		// Anybody can sign a capsule that claims a newer format, so it excuses no foreign key.
		if errors.Is(e.fault, format.ErrNewer) && !trust.foreign {
			return fmt.Errorf("leaf %d of the ledger has format %d: %w", e.Leaf, e.version, e.fault)
		}
		chains.add(e)
		log.add(e)
		if options.Progress != nil && log.tree.Size%1024 == 0 {
			options.Progress(log.tree.Size, max(stored.Size, log.tree.Size))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	if log.tree.Size == 0 && stored.Checkpoint == "" && len(index) == 0 {
		report = &Report{}
		report.add(Problem{Reason: "the ledger is empty, so there is nothing to verify"})
	} else {
		chains.finish(index, log.whole())
		if trust.genesis == nil && !chains.broken(ownChain()) {
			report.add(inChain(ownChain(), 0, "the log does not begin with the capsule that names its keys"))
		}
		log.finish(chains.lost)
		log.anchors.finish(report, log.tree.Size, &options)
	}
	if report.Waiting, err = r.Waiting(); err != nil {
		return nil, err
	}
	listed := slices.ContainsFunc(index, func(c format.Chain) bool { return Name{c.Agent, c.Session} == options.Only })
	if options.Only != (Name{}) && !listed && report.Waiting > 0 && len(report.Problems) == 1 { // which is that it has no capsule
		return nil, format.ErrUnlogged
	}
	report.conclude(trust, &options)
	return report, nil
}

func readTrust(r Reader, stored format.Log, index []format.Chain, pinned ed25519.PublicKey) (*trust, error) {
	var first format.Row
	enough := errors.New("enough")
	err := r.Leaves(0, func(row format.Row) error { first = row; return enough })
	if err != nil && !errors.Is(err, enough) {
		return nil, err
	}
	t, err := newTrust(first, stored.Signer, pinned)
	if err != nil {
		return nil, err
	}
	for _, c := range index {
		if (Name{c.Agent, c.Session}) == ownChain() {
			return t, r.Capsules(c, 0, func(row format.Row) error {
				if row.Leaf != format.NoLeaf { // only what the log covers has a say
					t.learn(row)
				}
				return nil
			})
		}
	}
	return t, nil
}

func readRows(r Reader, only Name, fn func(format.Row) error) error {
	const first = math.MinInt64 // or a row with a negative leaf would go unseen
	if r, ok := r.(SessionReader); ok && only != (Name{}) {
		return r.LeavesAround(only.Agent, only.Session, first, fn)
	}
	return r.Leaves(first, fn)
}
