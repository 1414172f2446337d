package postgres

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/purser-project/purser/internal/ledger/db"
)

// A tx holds statements back until it needs an answer, and then sends them together.
type tx struct {
	ctx   context.Context
	conn  *pgx.Conn
	batch pgx.Batch
	held  int // about how many bytes the batch has
	// expected has the queries that go with the next TryLock, and then their answers.
	expected map[string]*answer
}

func values(args db.Args) []any {
	out := make([]any, len(args))
	for i, arg := range args {
		out[i] = arg
	}
	return out
}

func (t *tx) queue(sql string, args []db.Args, queued func(i int, q *pgx.QueuedQuery)) {
	if len(args) == 0 {
		args = []db.Args{nil}
	}
	for i := range args {
		if q := t.batch.Queue(sql, values(args[i])...); queued != nil {
			queued(i, q)
		}
	}
}

func (t *tx) flush() error {
	if t.batch.Len() == 0 {
		return nil
	}
	batch := t.batch
	t.batch, t.held = pgx.Batch{}, 0
	return t.conn.SendBatch(t.ctx, &batch).Close()
}

func (t *tx) Exec(sql string, args ...db.Args) error {
	for _, values := range args {
		for _, value := range values {
			text, _ := value.(string)
			t.held += len(text) + 16
		}
	}
	if joined, columns := insertAsOne(sql, args); joined != "" {
		sql, args = joined, []db.Args{columns}
	} else if joined, columns := updateAsOne(sql, args); joined != "" {
		sql, args = joined, []db.Args{columns}
	}
	if t.queue(sql, args, nil); t.held > 4<<20 {
		return t.flush()
	}
	return nil
}

func (t *tx) Query(sql string, row func(int, db.Row) error, args ...db.Args) error {
	early := t.expected[sql]
	if delete(t.expected, sql); early != nil && early.sent && slices.EqualFunc(early.args, args, sameArgs) {
		for n, r := range early.rows {
			if err := row(early.asked[n], r); err != nil {
				return err
			}
		}
		return nil
	}
	var stopped error // pgx would take it for a fault of the statement, and prepare that anew
	t.ask(sql, args, func(i int, r db.Row) {
		if stopped == nil {
			stopped = row(i, r)
		}
	})
	if err := t.flush(); err != nil {
		return err
	}
	return stopped
}

func sameArgs(a, b db.Args) bool {
	return slices.EqualFunc(a, b, func(x, y driver.Value) bool {
		if data, ok := x.([]byte); ok {
			other, ok := y.([]byte)
			return ok && bytes.Equal(data, other)
		}
		return x == y
	})
}

// ask queues a query whose rows go to row when the batch is sent.
func (t *tx) ask(sql string, args []db.Args, row func(int, db.Row)) {
	joined, columns := asOne(sql, args)
	if joined != "" {
		sql, args = joined, []db.Args{columns}
	}
	t.queue(sql, args, func(i int, q *pgx.QueuedQuery) {
		q.Query(func(rows pgx.Rows) error {
			return each(rows, func(r db.Row) error {
				if joined != "" {
					i, r = int(r.Int(0))-1, r[1:]
				}
				row(i, r)
				return nil
			})
		})
	})
}

type answer struct {
	args  []db.Args
	sent  bool
	rows  []db.Row
	asked []int // which of args gave each row
}

func (t *tx) Expect(sql string, args ...db.Args) {
	if t.expected == nil {
		t.expected = map[string]*answer{}
	}
	t.expected[sql] = &answer{args: args}
}

func each(rows pgx.Rows, fn func(db.Row) error) error {
	defer rows.Close()
	var row db.Row
	for rows.Next() {
		columns, err := rows.Values()
		if err != nil {
			return err
		}
		row = row[:0]
		for _, column := range columns {
			row = append(row, column)
		}
		if err := fn(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Scan reads through a cursor, since a plain result must be received to its end.
func (t *tx) Scan(sql string, row func(db.Row) error, args db.Args) (err error) {
	t.queue("DECLARE scan NO SCROLL CURSOR FOR "+sql, []db.Args{args}, nil)
	if err := t.flush(); err != nil {
		return err
	}
	defer t.queue("CLOSE scan", nil, nil)
	for size := 4; ; size = min(4*size, 1024) {
		n := 0
		// Not prepared: the columns differ from one cursor to the next.
		rows, _ := t.conn.Query(t.ctx, fmt.Sprint("FETCH ", size, " FROM scan"), pgx.QueryExecModeExec) // rows carries the error
		if err := each(rows, func(r db.Row) error { n++; return row(r) }); err != nil || n < size {
			return err
		}
	}
}

// Advisory locks are shared by a whole database, so the schema is part of each key.
const lockKey = "$1::bigint # hashtextextended(current_schema(), 0)"

func lockArgs(names []string) []db.Args {
	args := make([]db.Args, len(names))
	for i, name := range names {
		sum := sha256.Sum256([]byte("purser " + name))
		args[i] = db.Args{int64(binary.BigEndian.Uint64(sum[:]))}
	}
	return args
}

// Lock takes effect before any later statement, and waits along with the first of them.
func (t *tx) Lock(shared bool, names ...string) error {
	switch {
	case len(names) == 0:
		return nil
	case shared:
		return t.Exec("SELECT pg_advisory_xact_lock_shared("+lockKey+")", lockArgs(names)...)
	}
	return t.Exec("SELECT pg_advisory_xact_lock("+lockKey+")", lockArgs(names)...)
}

func (t *tx) TryLock(names ...string) ([]bool, error) {
	held := make([]bool, len(names))
	if len(names) > 0 {
		t.ask("SELECT pg_try_advisory_xact_lock("+lockKey+")", lockArgs(names), func(i int, r db.Row) { held[i] = r[0] == true })
	}
	for sql, early := range t.expected {
		if !early.sent {
			early.sent = true
			t.ask(sql, early.args, func(i int, r db.Row) {
				early.rows, early.asked = append(early.rows, slices.Clone(r)), append(early.asked, i)
			})
		}
	}
	return held, t.flush()
}
