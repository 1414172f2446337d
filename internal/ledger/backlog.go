package ledger

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Each chain has its marks on pages of its own, so on SQLite a transaction for many chains would
// write a page for each new key. It adds them to the backlog instead, as one row of the table.
// They are as durable there, and are sorted into their places later, many to a page.
//
// Only keys from outside wait there, so that the gate finds its own without reading it. A writer
// either remembers the whole backlog or begins by settling it, and so never searches it.

const (
	backlogScope int64 = math.MinInt64 // its digests number the rows
	// backlogGroup is how many requests must share a transaction to begin a backlog. Hooks
	// and commands never do, but one that finds a server's must settle it.
	backlogGroup = 8
	// backlogLimit is the most marks in it, and keeps settling to some 20 ms.
	backlogLimit = 8192
)

// saveMarks stores the marks that the transaction has changed.
func (a *appender) saveMarks() (err error) {
	m, late := a.memory, len(a.marks.late)
	switch {
	case m == nil || late == 0:
	case m.backlogged+late <= backlogLimit && (m.backlogged > 0 || a.requests >= backlogGroup):
		err = a.marks.postpone(m.backlogged)
		m.backlogged += late
	case m.backlogged > 0: // first, as it may have older values of the same keys
		m.backlogged, err = 0, settle(a.tx)
	}
	if err != nil {
		return err
	}
	return a.marks.flush()
}

// postpone adds the late marks to the backlog. The number of those before them names their row.
func (s *marks) postpone(before int) error {
	row := make([]byte, 0, 64*len(s.late))
	for key := range s.late {
		row = lateMark{key, s.known[key].encode()}.appendTo(row)
		delete(s.dirty, key)
	}
	return s.tx.Exec(putMark, db.Args{backlogScope, binary.BigEndian.AppendUint32(nil, uint32(before)), row})
}

// A lateMark is an encoded mark in the backlog.
type lateMark struct {
	markKey
	value []byte
}

func (m lateMark) appendTo(row []byte) []byte {
	row = append(binary.AppendVarint(row, m.scope), m.digest[:]...)
	return append(binary.AppendUvarint(row, uint64(len(m.value))), m.value...)
}

// readBacklog returns its marks, the newest first.
func readBacklog(tx db.Tx) (late []lateMark, err error) {
	err = tx.Query("SELECT value FROM marks WHERE scope = $1 ORDER BY digest", func(_ int, r db.Row) error {
		late = parseBacklog(late, r.Bytes(0))
		return nil
	}, db.Args{backlogScope})
	slices.Reverse(late)
	return late, err
}

// parseBacklog appends a row's marks as far as they are whole. As with any damaged mark, only
// the memory of a key is lost, which is no reason to stop sealing.
func parseBacklog(late []lateMark, row []byte) []lateMark {
	for {
		scope, n := binary.Varint(row)
		if n <= 0 || scope <= 0 || len(row) < n+len(digest{}) {
			return late
		}
		key := markKey{scope, digest(row[n:])}
		row = row[n+len(digest{}):]
		size, n := binary.Uvarint(row)
		if n <= 0 || size > uint64(len(row)-n) {
			return late
		}
		late, row = append(late, lateMark{key, row[n:][:size]}), row[n:][size:]
	}
}

// settle moves the backlog's marks to their places.
func settle(tx db.Tx) error {
	late, err := readBacklog(tx)
	if err != nil || len(late) == 0 {
		return err
	}
	slices.SortStableFunc(late, func(a, b lateMark) int { return a.compare(b.markKey) })
	late = slices.CompactFunc(late, func(a, b lateMark) bool { return a.markKey == b.markKey })
	puts := make([]db.Args, len(late))
	for i := range late {
		puts[i] = db.Args{late[i].scope, late[i].digest[:], late[i].value}
	}
	if err := tx.Exec("DELETE FROM marks WHERE scope = $1", db.Args{backlogScope}); err != nil {
		return err
	}
	return tx.Exec(putMark, puts...)
}

// keyMark is how a reader finds the mark of a key.
func (r *Reader) keyMark(c format.Chain, origin format.Origin, key string) (mark, bool, error) {
	name := markKey{c.ID, keyDigest(origin, key)}
	if origin.Outside() {
		if r.backlog == nil {
			late, err := readBacklog(r.tx)
			if err != nil {
				return mark{}, false, err
			}
			r.backlog = &late
		}
		for _, m := range *r.backlog {
			if m.markKey == name {
				return decodeMark(m.value), true, nil
			}
		}
	}
	marks := newMarks(r.tx)
	m, found := marks.get(name)
	return m, found, marks.err
}
