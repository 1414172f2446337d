// Package sqlite keeps a ledger in one SQLite file, which many processes may share.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/db"
)

// The ways in which a file can be past reading.
var (
	ErrDamaged   = errors.New("the file is damaged")
	ErrNotSQLite = errors.New("it is not a ledger, nor any SQLite database")
)

// A Store is an open ledger file.
type Store struct {
	path   string
	query  string // of the URI that connections open
	lock   *lock  // nil if read-only
	folder folder

	mu     sync.Mutex
	idle   []*conn
	opened int
	// writer wrote last, and so has the pages that the next write needs. Under mu.
	writer *conn

	// Under lock: the writer's data_version at the last turn.
	turn, version int64
}

// Open opens a ledger for writing. It creates the file and its folder if they are
// missing, and migrates an older format.
func Open(ctx context.Context, path string) (*Store, error) { return open(ctx, path, migrations()) }

func open(ctx context.Context, path string, steps []string) (*Store, error) {
	path, err := resolve(path)
	if errors.Is(err, fs.ErrNotExist) {
		path, err = create(path)
	}
	if err != nil {
		return nil, err
	}
	_, _ = sqlite.Fdatasync(true) // as durable as fsync and cheaper, where the system has it
	s := &Store{path: path, query: "mode=rw", lock: newLock(path)}
	var stored int
	err = s.use(func(c *conn) (err error) {
		// One transaction, so that another process's first write is seen whole or not at all.
		return c.transact("BEGIN", func(db.Tx) error { stored, err = version(c, len(steps)); return err })
	})
	if err == nil && stored < len(steps) {
		err = s.locked(ctx, func(c *conn) error { return migrate(c, steps) })
	}
	if err != nil {
		_ = s.Close()
		return nil, s.explain(err)
	}
	return s, nil
}

// OpenReadOnly opens a ledger without creating or changing any file. If there is
// none, the error is [fs.ErrNotExist].
func OpenReadOnly(ctx context.Context, path string) (*Store, error) {
	return openReadOnly(ctx, path, len(migrations()))
}

// OpenIndex opens a file with another schema, for data that follows from a ledger. It
// has locks of its own, so that no writer of the ledger waits for it.
func OpenIndex(ctx context.Context, path, schema string, write bool) (*Store, error) {
	if write {
		return open(ctx, path, []string{schema})
	}
	return openReadOnly(ctx, path, 1)
}

func openReadOnly(ctx context.Context, path string, newest int) (*Store, error) {
	path, err := resolve(path)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, query: "mode=ro"}
	// Writers leave both side files in place, so without one this is a copy that nobody has open.
	if _, err := os.Stat(path + "-wal"); err != nil {
		s.query += "&immutable=1"
	} else if _, err := os.Stat(path + "-shm"); err != nil {
		// Only a connection that believes itself alone reads the log without making that file.
		vfs := "unix-none"
		if runtime.GOOS == "windows" {
			vfs = "win32-none"
		}
		s.query += "&vfs=" + vfs + "&_pragma=locking_mode(exclusive)"
	}
	err = s.use(func(c *conn) error {
		stored, err := version(c, newest)
		switch {
		case err != nil:
			return err
		case stored == 0:
			return fmt.Errorf("it is empty: %w", fs.ErrNotExist)
		case stored < newest:
			return db.ErrOlder
		}
		return nil
	})
	if err != nil {
		_ = s.Close()
		return nil, s.explain(err)
	}
	return s, ctx.Err()
}

// resolve gives every spelling of a path the same lock files.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path, err
	}
	return target, nil
}

// create makes an empty file that only its owner can read. SQLite's side files
// take their mode from it.
func create(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = f.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return resolve(path)
}

func (s *Store) connect() (*conn, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/"), RawQuery: s.query}
	c, err := connect(uri.String())
	if err != nil {
		return nil, err
	}
	setup := "PRAGMA busy_timeout = 1000;"
	if s.lock != nil {
		setup += "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864;"
		// A commit that has split a page walks the whole cache, so that is small. A large
		// transaction may outgrow it, or its pages would be written twice.
		setup += "PRAGMA cache_size = -4000; PRAGMA cache_spill = 6000;"
		setup += "PRAGMA wal_autocheckpoint = " + strconv.Itoa(2*foldPages)
	}
	// With its side files always there, a reader never has to create them.
	_, err = c.Conn.(sqlite.FileControl).FileControlPersistWAL("main", 1)
	if err = errors.Join(err, c.script(setup)); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// take returns an idle connection, if there is one: the writer for a write, and else another.
// Only a process that does one thing at a time reads through the writer, since a write that
// finds it taken loses its cache and its turn.
func (s *Store) take(write bool) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.idle, func(c *conn) bool { return (c == s.writer) == write })
	if len(s.idle) == 0 || i < 0 && !write && s.opened > 1 {
		s.opened++
		return nil
	}
	i = max(i, 0)
	c := s.idle[i]
	s.idle = slices.Delete(s.idle, i, i+1)
	return c
}

func (s *Store) use(fn func(*conn) error) error { return s.with(s.take(false), fn) }

func (s *Store) with(c *conn, fn func(*conn) error) (err error) {
	if c == nil {
		if c, err = s.connect(); err != nil {
			return err
		}
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.idle = slices.Insert(s.idle, 0, c)
	}()
	return fn(c)
}

func (s *Store) locked(ctx context.Context, fn func(*conn) error) error {
	if s.lock == nil {
		return errors.New("the ledger is open for reading only")
	}
	if err := s.lock.acquire(ctx); err != nil {
		return err
	}
	defer s.lock.release()
	return s.with(s.take(true), fn)
}

// A sole is the transaction of an Update.
type sole struct {
	*conn
	store *Store
}

// Turn implements [db.Sole]. A connection's data_version changes when another has committed.
func (t sole) Turn() (int64, error) {
	s := t.store
	err := t.Query("PRAGMA data_version", func(_ int, r db.Row) error {
		if version := r.Int(0); version != s.version {
			s.turn, s.version = s.turn+1, version
		}
		return nil
	})
	return s.turn, err
}

// Update implements [db.Store]. It waits for a minute at most. Its Tx is a [db.Sole].
func (s *Store) Update(ctx context.Context, fn func(db.Tx) error) error {
	if err := s.folder.unsynced.Load(); err != nil {
		return *err
	}
	began := time.Now()
	err := s.locked(ctx, func(c *conn) error {
		s.mu.Lock()
		if s.turn++; s.writer != c {
			s.turn, s.writer = s.turn+1, c
		}
		s.mu.Unlock()
		return c.transact("BEGIN IMMEDIATE", func(db.Tx) error { return fn(sole{c, s}) })
	})
	if err == nil {
		s.afterCommit(time.Since(began))
	}
	return s.explainOurs(err)
}

// View implements [db.Store].
func (s *Store) View(ctx context.Context, fn func(db.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.explainOurs(s.use(func(c *conn) error { return c.transact("BEGIN", fn) }))
}

// Scrub implements [db.Store]. SQLite's secure_delete would not do: moving rows
// between pages leaves copies that only a rebuild removes.
func (s *Store) Scrub(ctx context.Context) error {
	s.folder.busy.Lock()
	defer s.folder.busy.Unlock()
	return s.explainOurs(s.locked(ctx, func(c *conn) error {
		if err := c.script("VACUUM"); err != nil {
			return err
		}
		// A try waits a second for readers. It fails at once, with no length, while another
		// process folds the log, which now has the whole ledger in it.
		for tries, end := 0, time.Now().Add(time.Minute); tries < 10 && time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			var blocked, pages int64
			err := c.Query("PRAGMA wal_checkpoint(TRUNCATE)", func(_ int, r db.Row) error { blocked, pages = r.Int(0), r.Int(1); return nil })
			if err != nil || blocked == 0 {
				return err
			} else if pages >= 0 {
				tries++
			}
		}
		return errors.New("another program is still reading the ledger's old pages")
	}))
}

// Close folds the write-ahead log into the file, if no other process has it open.
func (s *Store) Close() (err error) {
	s.folder.busy.Lock()
	defer s.folder.busy.Unlock()
	s.lock.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.idle {
		err = errors.Join(err, c.Close())
	}
	s.idle = nil
	return err
}

// Leave is Close for a process that is about to exit. What was committed is on disk
// already, and folding the log costs more syncs than the commit did, so it is left
// until the log is long enough to slow the next process down.
func (s *Store) Leave() error {
	if log, err := os.Stat(s.path + "-wal"); err == nil && log.Size() < 512<<10 {
		return nil
	}
	return s.Close()
}

// explainOurs explains SQLite's errors, and leaves the caller's alone.
func (s *Store) explainOurs(err error) error {
	if _, ok := errors.AsType[*sqlite.Error](err); ok {
		return s.explain(err)
	}
	return err
}

func (s *Store) explain(err error) error {
	if failed, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failed.Code() & 0xff {
		case lib.SQLITE_BUSY:
			err = db.ErrBusy
		case lib.SQLITE_CONSTRAINT:
			if failed.Code() == lib.SQLITE_CONSTRAINT_TRIGGER { // whose words are ours
				err = errors.New(strings.TrimSuffix(strings.TrimPrefix(failed.Error(), "constraint failed: "), fmt.Sprintf(" (%d)", failed.Code())))
			}
		case lib.SQLITE_FULL:
			err = hint.Wrap(errors.New("the disk is full"), "nothing was lost: make room and run it again")
		case lib.SQLITE_IOERR:
			err = hint.Wrap(err, "nothing was lost: see that the disk has room, and run it again")
		case lib.SQLITE_NOTADB:
			err = ErrNotSQLite
		case lib.SQLITE_CORRUPT:
			err = hint.Wrap(ErrDamaged, "restore it from a backup")
		case lib.SQLITE_READONLY, lib.SQLITE_CANTOPEN:
			err = hint.Wrap(err, "check the permissions of the file and its folder")
		}
	}
	return fmt.Errorf("%s: %w", s.path, err)
}
