// Package ledger seals specs into signed chains under one Merkle log, and reads them back.
//
// There is one write, [Ledger.Append]. It takes plain data and is atomic: capsules,
// their idempotency keys and the writer's registers commit together.
package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/ledger/sqlite"
	"github.com/purser-project/purser/internal/memo"
)

// ErrBusy reports that the context ended while another writer held the ledger.
var ErrBusy = db.ErrBusy

// ErrAway reports that the database cannot be reached just now.
var ErrAway = db.ErrAway

// A DamagedError says that the ledger is not as it was written.
type DamagedError struct{ error }

func (e DamagedError) Unwrap() error { return e.error }

// Damaged marks err as a [DamagedError], and points to the command that tells more.
func Damaged(err error) error { return hint.Wrap(DamagedError{err}, "run `purser verify`") }

// A Ledger is an open store with, unless it is read-only, the keys that sign it.
// It is safe for concurrent use.
type Ledger struct {
	store    db.Store
	home     string
	location string
	keys     atomic.Pointer[keys.Set]
	// signed is the last head that this process signed, which it need not check again.
	signed atomic.Pointer[format.Log]
	line   line
	memory atomic.Pointer[memory]
	// ids lets a chain's marks be asked for in the first round trip. A wrong one costs only another.
	ids       memo.Map[[2]string, int64]
	tips      memo.Map[[2]string, tip]
	guesser   guesser
	sequencer *sequencer // nil where a write extends the log itself
	logErr    atomic.Pointer[error]
}

// Open opens the ledger at location for writing, with the keys in home. A ledger
// that is missing is created, and keys are created for a ledger that has sealed nothing.
func Open(ctx context.Context, home, location string) (*Ledger, error) {
	set, keysErr := keys.Load(home)
	if keysErr == nil {
		go func() { set.Capsule(); set.Log() }() // while the store opens
	}
	store, err := openStore(ctx, location, true)
	if err != nil {
		return nil, err
	}
	l := &Ledger{store: store, home: home, location: location}
	var log format.Log
	err = l.View(ctx, func(r *Reader) (err error) { log, err = r.Log(); return err })
	switch {
	case err != nil:
	case !errors.Is(keysErr, fs.ErrNotExist):
		err = keysErr
	case log.LedgerID == "":
		set, err = keys.Create(home)
	default:
		// Another process may have made both keys and first capsule since we looked.
		if set, err = keys.Load(home); err != nil {
			err = hint.Wrap(fmt.Errorf("the ledger's keys are missing: %s", err.Error()),
				"restore %s from a backup; the ledger can still be read and verified", keys.Dir(home))
		}
	}
	l.keys.Store(set)
	l.line.lanes = make(chan struct{}, 1)
	if err == nil && postgres.Is(location) && log.LedgerID == "" {
		err = l.Check(ctx)
	}
	if err != nil {
		_ = store.Close()
		return nil, err
	}
	if postgres.Is(location) {
		l.line.lanes, l.guesser.store = make(chan struct{}, lanes), store.(*postgres.Store)
		l.sequencer = l.startSequencer()
	}
	return l, nil
}

// OpenReadOnly opens a ledger without its keys, and creates nothing. If there is no
// ledger, the error is [fs.ErrNotExist].
func OpenReadOnly(ctx context.Context, location string) (*Ledger, error) {
	store, err := openStore(ctx, location, false)
	if errors.Is(err, db.ErrOlder) {
		return nil, hint.Wrap(err, "run `purser record` once to migrate it")
	} else if err != nil {
		return nil, err
	}
	l := &Ledger{store: store, location: location}
	if postgres.Is(location) {
		l.settle(ctx)
	}
	return l, nil
}

func openStore(ctx context.Context, location string, write bool) (db.Store, error) {
	switch scheme, _, isURL := strings.Cut(location, "://"); {
	case postgres.Is(location) && write:
		return postgres.Open(ctx, location)
	case postgres.Is(location):
		return postgres.OpenReadOnly(ctx, location)
	case isURL:
		return nil, fmt.Errorf("a ledger is a SQLite file or has a postgres:// address, not a %s:// one", scheme)
	case write:
		return sqlite.Open(ctx, location)
	}
	return sqlite.OpenReadOnly(ctx, location)
}

// Describe returns a location as it may be shown: an address without its password.
func Describe(location string) string {
	if !strings.Contains(location, "://") {
		return location
	}
	address, err := url.Parse(location)
	if err != nil {
		return "the database"
	}
	return address.Scheme + "://" + address.Host + address.Path
}

// Check makes sure that all of the keys are the ledger's own, and opens a ledger that is
// still empty with them. A server does so before it takes requests.
func (l *Ledger) Check(ctx context.Context) error {
	return l.withKeys(func(drafter drafter) error {
		return l.transact(ctx, drafter, func(a *appender) error {
			own := []byte(a.keys.MAC("key check"))
			stored, err := a.Register("keys/hmac")
			if err != nil || stored.Version == 0 {
				return cmp.Or(err, a.applySwaps([]Swap{{Name: stored.Name, Value: own}}))
			} else if !bytes.Equal(stored.Value, own) {
				return hint.Wrap(fmt.Errorf("hmac.key in %s is not the ledger's", keys.Dir(l.home)), "restore the ledger's own keys there")
			}
			return nil
		})
	})
}

// Keys returns the ledger's secrets, or nil if it is read-only.
func (l *Ledger) Keys() *keys.Set { return l.keys.Load() }

// FollowKey takes up the key to which another process has handed over, if the home has it.
// An append does so by itself; this is for one who checks signatures against [Ledger.Keys].
func (l *Ledger) FollowKey(r *Reader) error {
	if err := l.CheckKey(r); !errors.Is(err, ErrOtherKey) {
		return err
	}
	return nil
}

// CheckKey is [Ledger.FollowKey] that reports [ErrOtherKey] if an append would.
func (l *Ledger) CheckKey(r *Reader) error {
	log, err := r.Log()
	set := l.Keys()
	if err != nil || set == nil || log.Signer == publicHex(set) {
		return err
	}
	fresh, _ := keys.LoadFor(l.home, log.Signer)
	if fresh == nil || publicHex(fresh) != log.Signer {
		return l.lacksKey()
	}
	l.keys.CompareAndSwap(set, fresh)
	return nil
}

// View gives fn one unchanging snapshot of the ledger.
func (l *Ledger) View(ctx context.Context, fn func(*Reader) error) error {
	return l.store.View(ctx, func(tx db.Tx) error { return fn(&Reader{tx: tx}) })
}

// Rest lets the store catch up on work that snapshots hold back. Call it between two, when
// taking them back to back for a long time.
func (l *Ledger) Rest() {
	if store, ok := l.store.(interface{ Rest() }); ok {
		store.Rest()
	}
}

// Close closes the store.
func (l *Ledger) Close() error {
	if l.sequencer != nil {
		return errors.Join(l.sequencer.stop(), l.store.Close())
	}
	return l.store.Close()
}

// Leave is Close for a process that is about to exit, and may skip tidying up.
func (l *Ledger) Leave() error {
	if store, ok := l.store.(interface{ Leave() error }); ok {
		return store.Leave()
	}
	return l.Close()
}

func publicHex(set *keys.Set) string { return hex.EncodeToString(keys.Public(set.Capsule())) }
