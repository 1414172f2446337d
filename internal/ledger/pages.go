package ledger

import (
	"math"
	"strings"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Cursor is a place in the list of sessions. Its zero value is the start.
type Cursor struct{ Ended, ID int64 }

// SessionPage returns up to limit of [Reader.Sessions] from a cursor on, and the cursor
// after them, which is zero at the end. If owner is set, only theirs count.
func (r *Reader) SessionPage(f Filter, owner string, at Cursor, limit int) (page []format.Chain, next Cursor, err error) {
	if at == (Cursor{}) {
		at.Ended = math.MaxInt64
	}
	where, narrow := "WHERE tick BETWEEN $1 AND $2 AND (ended_at, id) < ($3, $4)", db.Args{}
	for _, column := range [][2]string{{"agent", f.Agent}, {"owner", owner}} {
		if column[1] != "" {
			narrow = append(narrow, plainText(column[1]))
			where += " AND " + column[0] + " = $" + idText(int64(5+len(narrow)))
		}
	}
	for size := int64(limit) + 2; ; size = max(size, 1000) {
		args := db.Args{tickOf(f.Since.UnixMicro()), tickOf(at.Ended), at.Ended, at.ID, size}
		chains, err := r.chains(where+" ORDER BY tick DESC, ended_at DESC, id DESC LIMIT $5", append(args, narrow...))
		for _, c := range chains {
			if f.Selects(c) && len(page) == limit {
				return page, at, err
			} else if f.Selects(c) {
				page = append(page, c)
			}
			at = Cursor{c.EndedAt.UnixMicro(), c.ID}
		}
		if err != nil || int64(len(chains)) < size {
			return page, Cursor{}, err
		}
	}
}

// A Span selects leaves of the log.
type Span struct {
	From, To int64 // To is not included
	// Each of these that is set must be the chain's.
	Agent, Session, Owner string
	// Bare leaves the capsules' text out.
	Bare bool
}

// Span calls fn for each capsule of a span, in the order of the log.
func (r *Reader) Span(s Span, fn func(format.Row) error) error {
	columns, where, args := rowColumns, "leaf >= $1 AND leaf < $2", db.Args{s.From, s.To}
	if s.Bare {
		columns = strings.Replace(columns, "canonical", "NULL", 1)
	}
	for _, column := range [][2]string{{"agent", s.Agent}, {"session", s.Session}, {"owner", s.Owner}} {
		if column[1] != "" {
			args = append(args, plainText(column[1]))
			where += " AND " + column[0] + " = $" + idText(int64(len(args)))
		}
	}
	return scanned(r.tx.Scan("SELECT "+columns+", agent, session FROM capsules LEFT JOIN chains ON chains.id = chain WHERE "+where+" ORDER BY leaf",
		func(row db.Row) error {
			return fn(readRow(&format.Chain{Agent: row.Text(8), Session: row.Text(9)}, row))
		}, args))
}
