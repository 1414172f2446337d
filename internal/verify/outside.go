package verify

import (
	"errors"
	"fmt"
	"strings"
	"time"

	cosign "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/ledger/format"
)

// An Outside checkpoint is a signed head that was kept apart from the ledger.
type Outside struct {
	// Source says where it came from, such as a file's name.
	Source string
	Note   string
	// Near says that whoever could rewrite the ledger could replace this too. The log
	// must still extend it, but it vouches for nothing without a pinned witness.
	Near bool
}

// ParseWitnessKey reads a witness's verifier key, in the form NAME+ID+KEY.
func ParseWitnessKey(text string) (note.Verifier, error) {
	verifier, err := cosign.NewVerifierForCosignatureV1(text)
	if err != nil {
		return nil, errors.New("it is not a witness's verifier key, which has the form NAME+ID+KEY")
	}
	return verifier, nil
}

// An anchor is an outside checkpoint that the log's key signed.
type anchor struct {
	Outside
	format.Checkpoint
	// held says that the log is known to extend it.
	held bool
}

// anchors holds a log to the outside checkpoints. It serves any source: call
// [openAnchors], set held on each that the log extends, and call finish.
type anchors []anchor

func openAnchors(report *Report, genesis *format.Genesis, options *Options) (as anchors) {
	if genesis == nil { // there is no key, which is a problem of its own
		return nil
	}
	origin := format.LogOrigin(genesis.LedgerID)
	for _, outside := range options.Checkpoints {
		head, err := format.OpenCheckpoint(outside.Note, origin, fromHex(genesis.LogKey))
		if named, _, _ := strings.Cut(outside.Note, "\n"); named != origin {
			err = fmt.Errorf("the checkpoint is of the log %.80q, and this is %.80q: another ledger, or one that was begun anew", named, origin)
		}
		if err != nil {
			report.add(Problem{Reason: outside.Source + ": " + err.Error()})
			continue
		}
		as = append(as, anchor{Outside: outside, Checkpoint: head})
	}
	return as
}

// reached tells the anchors that the log's first size leaves have a root.
func (as anchors) reached(size int64, root func() tlog.Hash) {
	for i := range as {
		if as[i].Size == size {
			as[i].held = as[i].Root == root()
		}
	}
}

// finish reports on each checkpoint and each pinned witness, for a log of size leaves.
func (as anchors) finish(report *Report, size int64, options *Options) {
	for _, a := range as {
		switch {
		case a.held && a.Near:
		case a.held:
			report.Vouched = max(report.Vouched, a.Size)
		case a.Size > size && report.File != nil:
			report.add(Problem{Reason: fmt.Sprintf("%s: the log had %d leaves, and the file's has only %d: the file is older than the checkpoint, or its ledger was rolled back or cut", a.Source, a.Size, size)})
		case a.Size > size:
			report.add(Problem{Reason: fmt.Sprintf("%s: the log had %d leaves, and has only %d: it was rolled back or cut", a.Source, a.Size, size)})
		default:
			report.add(Problem{Reason: fmt.Sprintf("%s: the log's first %d leaves are not those of the checkpoint: its history was rewritten", a.Source, a.Size)})
		}
	}
	for _, witness := range options.Witnesses {
		var best *Cosignature
		cosigned := false
		for _, a := range as {
			at, ok := cosignedAt(a.Note, witness)
			if cosigned = cosigned || ok; ok && a.held && (best == nil || a.Size > best.Size) {
				best = &Cosignature{Witness: witness.Name(), Size: a.Size, At: at}
			}
		}
		if best != nil {
			report.Cosignatures = append(report.Cosignatures, *best)
			report.Vouched = max(report.Vouched, best.Size)
		} else if !cosigned {
			report.add(Problem{Reason: fmt.Sprintf("no checkpoint at hand is cosigned by the witness %s with the key given", witness.Name())})
		}
	}
}

func cosignedAt(signed string, witness note.Verifier) (time.Time, bool) {
	opened, err := note.Open([]byte(signed), note.VerifierList(witness))
	if err != nil {
		return time.Time{}, false
	}
	at, err := cosign.CoSigV1Timestamp(opened.Sigs[0])
	return at.UTC(), err == nil
}
