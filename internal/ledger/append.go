package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/memo"
)

// ErrOtherKey reports that the home lacks the key that signs the ledger, as it does after
// a rotation elsewhere. Writes succeed again once the key is there.
var ErrOtherKey = errors.New("the ledger is signed with another key")

type otherSigner struct{ key string }

func (otherSigner) Error() string { return ErrOtherKey.Error() }
func (otherSigner) Unwrap() error { return ErrOtherKey }

// Append stores the writes in order, and returns once they are on disk. A write
// whose conditions do not hold is left out, and the others stand. After an error
// nothing was stored or, if the database's answer was lost, everything. Trying again is
// safe, as a key that its chain already has is passed over.
//
// The lock is held for as long as the writes take, so keep them to a few megabytes.
func (l *Ledger) Append(ctx context.Context, writes ...Write) ([]Result, error) {
	var results []Result
	ready := l.standBy(writes)
	err := l.withKeys(func(drafter drafter) error {
		writes := drafter.veil(writes)
		drafts, err := drafter.all(writes)
		if err != nil {
			return err
		}
		r := &request{drafter: drafter, ctx: ctx, writes: writes, drafts: drafts, standby: ready, done: make(chan struct{})}
		stored := l.signAhead(r)
		if err = l.commit(r); err == nil {
			stored()
			results = r.results
			l.sequencer.wake()
		}
		return err
	})
	return results, err
}

// standBy wakes a second core for a small append that will reach its signatures at once: one
// that has the store to itself, and the memory of an earlier one in place of reads.
func (l *Ledger) standBy(writes []Write) *standby {
	specs := 0
	for i := range writes {
		specs += len(writes[i].Specs)
	}
	if specs == 0 || specs > fewSpecs || l.memory.Load() == nil || !l.line.idle() {
		return nil
	}
	return standBy()
}

// withKeys runs fn, and runs it again if the ledger's key has changed since it was loaded.
func (l *Ledger) withKeys(fn func(drafter) error) error {
	set := l.Keys()
	if set == nil {
		return errors.New("the ledger is open for reading only")
	}
	for {
		err := fn(newDrafter(set))
		other, ok := errors.AsType[otherSigner](err)
		if !ok {
			return err
		}
		fresh, _ := keys.LoadFor(l.home, other.key)
		if fresh == nil || publicHex(fresh) == publicHex(set) {
			return l.lacksKey()
		}
		set = fresh
		l.keys.Store(set)
	}
}

func (l *Ledger) lacksKey() error {
	return hint.Wrap(fmt.Errorf("%w than the one in %s", ErrOtherKey, keys.Dir(l.home)), "restore the ledger's own keys there")
}

// transact stores what fn seals, and has the ledger to itself meanwhile.
func (l *Ledger) transact(ctx context.Context, drafter drafter, fn func(*appender) error) error {
	return l.update(ctx, func(a *appender) error {
		a.drafter = drafter
		if err := a.takeAll(); err != nil {
			return err
		}
		if err := a.begin(); err != nil {
			return err
		}
		if err := fn(a); err != nil {
			return err
		}
		return a.store()
	})
}

func (l *Ledger) update(ctx context.Context, fn func(*appender) error) error {
	a := &appender{trusted: l.signed.Load(), ids: &l.ids, chains: map[[2]string]*chain{}}
	err := l.store.Update(ctx, func(tx db.Tx) error {
		a.Reader, a.marks = Reader{tx: tx}, newMarks(tx)
		a.locker, _ = tx.(db.Locker)
		_, a.sole = tx.(db.Sole)
		return fn(a)
	})
	if err == nil && a.log.opened {
		l.signed.Store(new(a.log.Log))
	}
	return err
}

// An appender is one transaction's work.
type appender struct {
	Reader
	drafter
	// locker is set while other writers may be at work. The log is then left to the sequencer.
	locker   db.Locker
	sole     bool // the store is a file that lets in one writer at a time
	requests int  // that share it
	standby  *standby
	trusted  *format.Log
	ids      *memo.Map[[2]string, int64]
	memory   *memory // nil where others may have written since
	log      log
	marks    *marks
	chains   map[[2]string]*chain
	rows     []row // linked and hashed, and signed only if that was done ahead
}

type row struct {
	chain    *chain
	sequence int64
	kind     capsule.Kind
	at       int64
	capsule.Sealed
}

// begin reads the head of the log, and opens the ledger's own chain if it has none.
func (a *appender) begin() error {
	if a.sole && !a.remembers() {
		if err := settle(a.tx); err != nil {
			return err
		}
	}
	head, err := a.head()
	if err != nil {
		return err
	}
	if head.LedgerID != "" {
		if head.Signer != publicHex(a.keys) {
			return otherSigner{head.Signer}
		}
		if a.locker == nil {
			a.log, err = openLog(head, a.trusted, a.keys)
		}
		return err
	} else if a.locker != nil {
		return errors.New("the ledger's log has been emptied")
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	a.log.LedgerID, a.log.Signer = hex.EncodeToString(id[:]), publicHex(a.keys)
	own, err := a.chain(format.OwnAgent, format.OwnSession)
	if err != nil {
		return err
	}
	return own.remark("", capsule.Spec{
		Key: "genesis", Kind: format.KindGenesis, Summary: "the ledger begins",
		Structured: body(format.Genesis{
			LedgerID: a.log.LedgerID, CapsuleKey: a.log.Signer, LogKey: hex.EncodeToString(keys.Public(a.keys.Log())),
		}),
	})
}

func (a *appender) write(w *Write, drafts []*draft) (Result, error) {
	if w.Lease.Name != "" {
		if held, err := a.holds(w.Lease); !held {
			return Result{Conflict: true, Fenced: true}, err
		}
	}
	swaps, ok, err := a.checkSwaps(w.Swaps)
	if err != nil || !ok {
		return Result{Conflict: true}, err
	}
	if len(drafts) == 0 {
		return Result{}, a.applySwaps(swaps)
	}
	c, err := a.chain(w.Agent, w.Session)
	if err != nil {
		return Result{}, err
	}
	if c.Length == 0 {
		c.Owner = plainText(cmp.Or(w.Owner, w.Sender))
	} else if w.Owner != "" && w.Owner != c.Owner {
		err := hint.Wrap(fmt.Errorf("%s/%s: %w", w.Agent, w.Session, ErrNotOwner), "only that person's tokens, or an admin's, can add to it")
		return Result{}, &RefusedError{Spec: -1, Err: err}
	}
	a.marks.load(c.needs(w, drafts)...)
	if w.Fresh && slices.ContainsFunc(drafts, func(d *draft) bool { _, taken := c.known(w, d); return taken }) {
		return Result{Conflict: true}, nil
	}
	if drafts, err = c.reconcile(w, drafts); err != nil {
		return Result{}, err
	}
	length := c.Length
	c.added = format.Totals{}
	result := Result{Receipts: make([]Receipt, len(drafts))}
	for i, d := range drafts {
		if result.Receipts[i], err = c.add(w, d); err != nil {
			if refused, ok := errors.AsType[*RefusedError](err); ok {
				refused.Spec = i
			}
			return Result{}, err
		}
	}
	c.Add(c.added)
	result.Sealed, result.Added = c.Length-length, c.added
	return result, a.applySwaps(swaps)
}

// body encodes one of format's shapes, which cannot fail.
func body(v any) json.RawMessage {
	raw, _ := json.Marshal(v)
	return raw
}
