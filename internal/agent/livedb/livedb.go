// Package livedb reads a SQLite database that another program owns and may be
// writing: in place, read-only and briefly, with what is still in its write-ahead log.
package livedb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"
)

// ErrBusy reports a database that its owner has locked. It says nothing of the content.
var ErrBusy = errors.New("the database is busy; try again later")

// Closing any descriptor of a file drops the whole process's POSIX locks on it, so no
// header may be read while a connection is open.
var files sync.Mutex

// Read calls fn with one consistent view of the database. An open view keeps the owner
// from emptying its log, so fn should fetch a bounded amount and return: never yield a
// batch from it. It must not call this package's functions, and what it fetched counts
// only if Read returns nil. A missing file is [io/fs.ErrNotExist].
func Read(path string, fn func(*View) error) error {
	files.Lock()
	defer files.Unlock()
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	before := stamp(path)
	// A reader would create the side files of a database that nobody has open, and
	// could not remove them. So that one is read without locks, and checked afterwards.
	if _, err := os.Stat(path + "-wal"); err == nil || !usesLog(path) {
		return explain(read(path, "mode=ro", fn))
	}
	err = read(path, "mode=ro&immutable=1", fn)
	if stamp(path) != before {
		return ErrBusy
	}
	return explain(err)
}

func read(path, query string, fn func(*View) error) error {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query}
	conn, err := new(sqlite.Driver).Open(uri.String())
	if err != nil {
		return err
	}
	v := &View{conn: conn, prepared: map[string]driver.Stmt{}}
	defer v.close()
	const begin = "PRAGMA busy_timeout = 500; PRAGMA trusted_schema = OFF; BEGIN"
	if _, err := conn.(driver.ExecerContext).ExecContext(context.Background(), begin, nil); err != nil {
		return err
	}
	return fn(v)
}

func explain(err error) error {
	if failed, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failed.Code() & 0xff {
		case lib.SQLITE_BUSY, lib.SQLITE_LOCKED, lib.SQLITE_PROTOCOL:
			return ErrBusy
		case lib.SQLITE_CORRUPT, lib.SQLITE_NOTADB:
			return fmt.Errorf("the database is damaged: %w", err)
		}
	}
	return err
}

// A View is a database as it was at the first query.
type View struct {
	conn     driver.Conn
	prepared map[string]driver.Stmt
}

func (v *View) close() {
	for _, s := range v.prepared {
		_ = s.Close() // repeats the statement's last error, which was reported
	}
	_ = v.conn.Close() // nothing was written
}

// Stop, returned by the function that takes a row, ends a query early without an error.
var Stop = errors.New("no more rows are wanted") //nolint:staticcheck // a signal, like fs.SkipAll

// Query calls each for every row, and may itself be called from each with another query.
// Arguments are strings, []byte, int or int64. The Row is reused; its values may be kept.
func (v *View) Query(query string, each func(Row) error, args ...any) error {
	s, ok := v.prepared[query]
	if !ok {
		var err error
		if s, err = v.conn.Prepare(query); err != nil {
			return err
		}
		v.prepared[query] = s
	}
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		if n, ok := arg.(int); ok {
			arg = int64(n)
		}
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	rows, err := s.(driver.StmtQueryContext).QueryContext(context.Background(), named)
	if err != nil {
		return err
	}
	defer rows.Close()
	row := make(Row, len(rows.Columns()))
	for {
		if err := rows.Next(row); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := each(row); errors.Is(err, Stop) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Has reports whether the database has all of these tables.
func (v *View) Has(tables ...string) (bool, error) {
	found := 0
	for _, table := range tables {
		err := v.Query("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?", func(Row) error { found++; return Stop }, table)
		if err != nil {
			return false, err
		}
	}
	return found == len(tables), nil
}

// A Row holds one result's columns. SQLite lets any column hold any type, so each
// method gives its zero value for NULL and for what it cannot convert.
type Row []driver.Value

// Bytes returns a column of text or bytes.
func (r Row) Bytes(column int) []byte {
	if text, ok := r[column].(string); ok {
		return []byte(text)
	}
	data, _ := r[column].([]byte)
	return data
}

// Text returns a column of text or bytes.
func (r Row) Text(column int) string {
	if data, ok := r[column].([]byte); ok {
		return string(data)
	}
	text, _ := r[column].(string)
	return text
}

// Int returns a numeric column.
func (r Row) Int(column int) int64 {
	if f, ok := r[column].(float64); ok {
		return int64(f)
	}
	n, _ := r[column].(int64)
	return n
}
