package ledger

import (
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

const namedRows = "SELECT " + rowColumns + ", agent, session FROM capsules LEFT JOIN chains ON chains.id = chain "

func (r *Reader) named(where string, fn func(format.Row) error, args ...db.Args) error {
	return r.tx.Query(namedRows+where, func(_ int, row db.Row) error {
		return fn(readRow(&format.Chain{Agent: row.Text(8), Session: row.Text(9)}, row))
	}, args...)
}

// LeafRange calls fn for the capsules from one leaf up to, and without, another.
func (r *Reader) LeafRange(from, to int64, fn func(format.Row) error) error {
	return r.named("WHERE leaf >= $1 AND leaf < $2 ORDER BY leaf", fn, db.Args{from, to})
}

// Unlogged calls fn for the capsules that [Reader.Waiting] counts.
func (r *Reader) Unlogged(fn func(format.Row) error) error {
	if _, ok := r.tx.(db.Locker); !ok {
		return nil
	}
	return r.named("WHERE leaf IS NULL ORDER BY arrival", fn)
}

// Location returns the path or address at which the ledger was opened. It may hold a password.
func (l *Ledger) Location() string { return l.location }

// LastErasure returns the hash of the latest erasure, or "". The log's hashes alone do
// not tell a ledger from a copy that still has some text.
func (r *Reader) LastErasure() (hash string, err error) {
	err = r.tx.Query(`SELECT hash FROM capsules WHERE chain = (SELECT id FROM chains WHERE session = $1 AND agent = $2)
		AND kind = $3 ORDER BY sequence DESC LIMIT 1`, func(_ int, row db.Row) error {
		hash = row.Text(0)
		return nil
	}, db.Args{format.OwnSession, format.OwnAgent, string(format.KindErasure)})
	return hash, err
}
