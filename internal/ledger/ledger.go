// Package ledger seals specs into signed chains under one Merkle log, and reads them back.
//
// There is one write, [Ledger.Append]. It takes plain data and is atomic: capsules,
// their idempotency keys and the writer's registers commit together.
package ledger

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/sqlite"
)

// ErrBusy reports that the context ended while another writer held the ledger.
var ErrBusy = db.ErrBusy

// A Ledger is an open store with, unless it is read-only, the keys that sign it.
// It is safe for concurrent use.
type Ledger struct {
	store db.Store
	home  string
	keys  atomic.Pointer[keys.Set]
	// signed is the last head that this process signed, which it need not check again.
	signed atomic.Pointer[format.Log]
}

// Open opens the ledger at location for writing, with the keys in home. A ledger
// that is missing is created, and keys are created for a ledger that has sealed nothing.
func Open(ctx context.Context, home, location string) (*Ledger, error) {
	if err := supported(location); err != nil {
		return nil, err
	}
	set, keysErr := keys.Load(home)
	if keysErr == nil {
		go func() { set.Capsule(); set.Log() }() // while the store opens
	}
	store, err := sqlite.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	l := &Ledger{store: store, home: home}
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
	if err != nil {
		_ = store.Close()
		return nil, err
	}
	l.keys.Store(set)
	return l, nil
}

// OpenReadOnly opens a ledger without its keys, and creates nothing. If there is no
// ledger, the error is [fs.ErrNotExist].
func OpenReadOnly(ctx context.Context, location string) (*Ledger, error) {
	if err := supported(location); err != nil {
		return nil, err
	}
	store, err := sqlite.OpenReadOnly(ctx, location)
	if errors.Is(err, sqlite.ErrOlder) {
		return nil, hint.Wrap(err, "run `purser record` once to migrate it")
	} else if err != nil {
		return nil, err
	}
	return &Ledger{store: store}, nil
}

func supported(location string) error {
	if scheme, _, ok := strings.Cut(location, "://"); ok {
		return fmt.Errorf("a ledger cannot be kept at a %s:// address", scheme)
	}
	return nil
}

// Keys returns the ledger's secrets, or nil if it is read-only.
func (l *Ledger) Keys() *keys.Set { return l.keys.Load() }

// View gives fn one unchanging snapshot of the ledger.
func (l *Ledger) View(ctx context.Context, fn func(*Reader) error) error {
	return l.store.View(ctx, func(tx db.Tx) error { return fn(&Reader{tx}) })
}

// Close closes the store.
func (l *Ledger) Close() error { return l.store.Close() }

// Leave is Close for a process that is about to exit, and may skip tidying up.
func (l *Ledger) Leave() error {
	if store, ok := l.store.(interface{ Leave() error }); ok {
		return store.Leave()
	}
	return l.Close()
}

func publicHex(set *keys.Set) string { return hex.EncodeToString(keys.Public(set.Capsule())) }
