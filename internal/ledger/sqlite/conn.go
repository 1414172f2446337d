package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"modernc.org/sqlite"

	"github.com/purser-project/purser/internal/ledger/db"
)

// conn is one connection with its prepared statements. It speaks to the driver
// directly: database/sql would add a goroutine and a copy to each statement.
type conn struct {
	driver.Conn
	prepared map[string]statement
	named    []driver.NamedValue
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func connect(uri string) (*conn, error) {
	_, _ = sqlite.OFDLocking(true) // on Linux alone, and only before a process's first connection
	c, err := new(sqlite.Driver).Open(uri)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c, prepared: map[string]statement{}}, nil
}

func (c *conn) Close() error {
	for _, s := range c.prepared {
		_ = s.Close() // repeats the statement's last error, which was reported
	}
	return c.Conn.Close()
}

// script runs statements that are not worth keeping.
func (c *conn) script(sql string) error {
	_, err := c.Conn.(driver.ExecerContext).ExecContext(context.Background(), sql, nil)
	return err
}

func (c *conn) transact(begin string, fn func(db.Tx) error) error {
	if err := c.Exec(begin); err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			_ = c.Exec("ROLLBACK") // after a full disk SQLite has rolled back by itself
		}
	}()
	if err := fn(c); err != nil {
		return err
	}
	err := c.Exec("COMMIT")
	committed = err == nil
	return err
}

// each prepares sql and calls run for each of args.
func (c *conn) each(sql string, args []db.Args, run func(i int, s statement) error) error {
	s, ok := c.prepared[sql]
	if !ok {
		prepared, err := c.Prepare(sql)
		if err != nil {
			return err
		}
		s = prepared.(statement)
		c.prepared[sql] = s
	}
	if len(args) == 0 {
		args = []db.Args{nil}
	}
	for i, values := range args {
		c.named = c.named[:0]
		for n, value := range values {
			c.named = append(c.named, driver.NamedValue{Ordinal: n + 1, Value: value})
		}
		if err := run(i, s); err != nil {
			return err
		}
	}
	clear(c.named)
	return nil
}

func (c *conn) Exec(sql string, args ...db.Args) error {
	return c.each(sql, args, func(_ int, s statement) error {
		_, err := s.ExecContext(context.Background(), c.named)
		return err
	})
}

func (c *conn) Query(sql string, row func(int, db.Row) error, args ...db.Args) error {
	var values db.Row
	return c.each(sql, args, func(i int, s statement) error {
		rows, err := s.QueryContext(context.Background(), c.named)
		if err != nil {
			return err
		}
		defer rows.Close()
		if values == nil {
			values = make(db.Row, len(rows.Columns()))
		}
		for {
			if err := rows.Next(values); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := row(i, values); err != nil {
				return err
			}
		}
	})
}

func (c *conn) Scan(sql string, row func(db.Row) error, args db.Args) error {
	return c.Query(sql, func(_ int, r db.Row) error { return row(r) }, args)
}
