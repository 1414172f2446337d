package verify

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/verify/files"
)

// Contents says what a verified file holds.
type Contents struct {
	Format string `json:"format"`
	// Held counts the log's capsules in the file, the ledger's own too. It is 0 if the file has no log.
	Held int64 `json:"held"`
	// Excerpt says that the file proves single capsules, not sessions.
	Excerpt bool  `json:"excerpt"`
	Gaps    int64 `json:"gaps"`
	// Ungated counts the calls on which the file has no decision of the gate.
	Ungated    int64 `json:"ungated"`
	Mismatches int64 `json:"mismatches"`
	// Meta is the length of agent-capsule's meta-chain.
	Meta     int64     `json:"meta,omitzero"`
	Sessions []Session `json:"sessions"`
}

// A Session is as much of a chain as a file holds.
type Session struct {
	Name
	First    int64 `json:"first"`
	Capsules int64 `json:"capsules"`
	// Whole says that the file proves that the chain had no other capsule, when the
	// checkpoint or the meta-chain was signed.
	Whole bool `json:"whole"`
}

// ErrNoKey reports a file with sound hashes and links, whose signatures no key at hand can check.
var ErrNoKey = errors.New("its hashes and links hold, but it carries no key to check its signatures with")

// File checks an export. What is wrong with it is in the report. An error means that
// there is no verdict: the file cannot be read, needs a newer purser, or needs a key.
func File(ctx context.Context, f *files.File, options Options) (report *Report, err error) {
	report = &Report{File: &Contents{Format: f.Format}}
	if f.Manifest != nil {
		err = checkProved(ctx, f, report, &options)
	} else {
		err = checkBare(ctx, f, report, &options)
	}
	if err != nil {
		return nil, err
	}
	if n := len(f.Strays); n > 0 {
		report.Warnings = append(report.Warnings, fmt.Sprintf("files that the export does not list were not checked: %d, such as %.100q", n, f.Strays[0]))
	}
	if f.Page {
		report.Unproven = append(report.Unproven, "that the page shows this record truly: only the bundle in it was checked, so read it in your own explorer")
	}
	report.Chains, report.Valid = len(report.File.Sessions), len(report.Problems) == 0
	return report, nil
}

const selfVouched = "whose key this is: none was pinned with --key, so the file vouches only for itself"

// aboutChain is a fault of a chain that shows at no one capsule.
func aboutChain(chain Name, reason string) Problem {
	return Problem{Name: chain, Reason: chain.String() + ": " + reason}
}

// A link is what a fold needs of a capsule in a file, beyond its row.
type link struct {
	signedBy       string
	column         *int64  // the file's copy of the sequence
	previousColumn *string // and of the link
	// call and print stand for the call's id and fingerprint. Zero is none.
	call, print uint64
	// key signed it, and seal is its body if it is in a meta-chain. Only chains with no log have them.
	key  *key
	seal *metaSeal
}

func newEntry(item files.Item) entry {
	return entry{
		Row:  format.Row{Hash: item.Hash, Signature: item.Signature, Canonical: item.Canonical},
		file: &link{signedBy: item.SignedBy, column: item.Sequence, previousColumn: item.Previous},
	}
}

// follow moves a chain past a sound entry, and holds the file's columns to it.
func follow(chain *capsule.Chain, e *entry) error {
	h := e.link(chain.Head)
	if err := chain.Add(h, e.Hash); err != nil {
		return err
	}
	if c := e.file.column; c != nil && *c != h.Sequence {
		return fmt.Errorf("it is numbered %d, but was signed as %d", *c, h.Sequence)
	}
	if c := e.file.previousColumn; c != nil && *c != h.PreviousHash {
		return errors.New("it is filed after another capsule than the one that was signed")
	}
	return nil
}

// A tally counts what a reader of one chain should hear of.
type tally struct {
	*Contents
	seed             maphash.Seed
	calls, decisions [][2]uint64
}

func newTally(c *Contents) *tally { return &tally{Contents: c, seed: maphash.MakeSeed()} }

// read notes which call a sound entry is about. It may be called from many goroutines.
func (t *tally) read(e *entry) {
	if kind := e.signed.kind; !e.sound() || e.Canonical == nil || kind != capsule.KindCall && kind != format.KindDecision {
		return
	}
	var call, print []byte
	s := skimmer{text: e.Canonical}
	s.member("context", func() {
		s.member("environment", func() {
			s.member("purser", func() {
				s.object(func(key []byte) {
					switch string(key) {
					case "call_id":
						call = s.string()
					case "fingerprint":
						print = s.string()
					}
				})
			})
		})
	})
	if !s.done() {
		_, meta, _ := e.Sealed() // what is unreadable matches nothing
		call, print = []byte(meta.CallID), []byte(meta.Fingerprint)
	}
	if len(call) > 0 {
		e.file.call = maphash.Bytes(t.seed, call)
	}
	if len(print) > 0 {
		e.file.print = maphash.Bytes(t.seed, print)
	}
}

func (t *tally) add(e *entry) {
	switch about := [2]uint64{e.file.call, e.file.print}; e.signed.kind {
	case capsule.KindGap:
		t.Gaps++
	case format.KindMismatch:
		t.Mismatches++
	case format.KindDecision:
		t.decisions = append(t.decisions, about)
	case capsule.KindCall:
		if e.erased == nil { // of an erased one nothing is known
			t.calls = append(t.calls, about)
		}
	}
}

// finish joins calls to decisions by id, and failing that by their arguments.
func (t *tally) finish() {
	claimed := map[uint64]bool{}
	for _, d := range t.decisions {
		claimed[d[0]] = false
	}
	delete(claimed, 0)
	for _, c := range t.calls {
		if _, decided := claimed[c[0]]; decided {
			claimed[c[0]] = true
		}
	}
	spare := map[uint64]int{}
	for _, d := range t.decisions {
		if !claimed[d[0]] && d[1] != 0 {
			spare[d[1]]++
		}
	}
	for _, c := range t.calls {
		switch {
		case claimed[c[0]]:
		case spare[c[1]] > 0:
			spare[c[1]]--
		default:
			t.Ungated++
		}
	}
}
