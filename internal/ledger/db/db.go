// Package db is what the ledger needs of a database. The ledger writes its SQL
// once, with $1 placeholders, and each store brings its own schema and locking.
package db

import (
	"context"
	"database/sql/driver"
	"errors"
	"unsafe"
)

// ErrBusy reports that the context ended while another writer held the lock.
var ErrBusy = errors.New("the ledger is busy")

// ErrAway reports that the database cannot be reached just now. Trying again is safe.
var ErrAway = errors.New("the database cannot be reached")

// ErrOlder reports a ledger that must be opened for writing once, to be migrated.
var ErrOlder = errors.New("it has an older format")

// A Store runs transactions. It is safe for concurrent use.
type Store interface {
	// Update commits what fn did unless it fails, and returns once that is on disk.
	Update(ctx context.Context, fn func(Tx) error) error
	// View gives fn one unchanging snapshot. It never holds up a writer.
	View(ctx context.Context, fn func(Tx) error) error
	// Scrub rewrites the store's files, so that nothing which was removed is left in them.
	Scrub(ctx context.Context) error
	Close() error
}

// Args are the values of a statement's placeholders: int64, string, []byte or nil.
type Args []driver.Value

// A Tx runs each statement once for every Args given, or once if there is none. A
// store may send them all in one round trip, and hold an Exec back until the next
// Query or the commit, which then reports its error.
type Tx interface {
	Exec(sql string, args ...Args) error
	// Query calls row for each row of the result; i says which Args gave it. The Row
	// is reused, and its values are not. row must not use the Tx.
	Query(sql string, row func(i int, r Row) error, args ...Args) error
	// Scan is Query for a result that may be very long, or left after its first rows.
	Scan(sql string, row func(r Row) error, args Args) error
}

// A Locker is the Tx of a store that lets writers in side by side. Elsewhere a writer
// has the whole ledger to itself. A lock lasts until the transaction ends.
type Locker interface {
	Tx
	// Lock waits for each name in turn.
	Lock(shared bool, names ...string) error
	// TryLock reports, for each name, whether it was free and is now held.
	TryLock(names ...string) ([]bool, error)
	// Expect sends a query right after the next TryLock, in the same round trip. The next
	// Query of that text gets those rows, if it has the same args.
	Expect(sql string, args ...Args)
}

// A Sole is the Tx of a store that lets in one writer at a time.
type Sole interface {
	Tx
	// Turn is one more than in the store's last Update only if no other has written since.
	Turn() (int64, error)
}

// A Row is one row of a result. A value of another type reads as zero, since a
// column of a tampered ledger can hold anything.
type Row []driver.Value

// Int returns column i as a number.
func (r Row) Int(i int) int64 {
	n, _ := r[i].(int64)
	return n
}

// Text returns column i as text.
func (r Row) Text(i int) string {
	if b, ok := r[i].([]byte); ok {
		return string(b)
	}
	s, _ := r[i].(string)
	return s
}

// Take is Bytes with no copy, for a column that is not read again.
func (r Row) Take(i int) []byte {
	if s, ok := r[i].(string); ok && len(s) > 1 { // drivers make each anew, but shorter ones are shared
		r[i] = nil
		return unsafe.Slice(unsafe.StringData(s), len(s))
	}
	return r.Bytes(i)
}

// Bytes returns column i as bytes, and nil for NULL.
func (r Row) Bytes(i int) []byte {
	if s, ok := r[i].(string); ok {
		return []byte(s)
	}
	b, _ := r[i].([]byte)
	return b
}
