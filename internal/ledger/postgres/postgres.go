// Package postgres keeps a ledger in a PostgreSQL database, which many servers may share.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/db"
)

// Is reports whether a ledger's location is a PostgreSQL address.
func Is(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// A Store is a pool of connections to one ledger.
type Store struct {
	pool *pgxpool.Pool
	name string // for errors, without the password
	// patience is how long the database lets a writer keep its locks in silence. Without
	// it, one whose machine has died or sleeps would stop the log for hours, and no
	// other worker could take over its sessions.
	patience time.Duration
}

// Open connects to a ledger, and creates or migrates its tables.
func Open(ctx context.Context, address string) (*Store, error) {
	return open(ctx, address, migrations(), true)
}

// OpenReadOnly connects to a ledger and changes nothing. If the database has none, the
// error is [fs.ErrNotExist].
func OpenReadOnly(ctx context.Context, address string) (*Store, error) {
	return open(ctx, address, migrations(), false)
}

// parse never repeats the driver's error, whose text could quote the password.
func parse(address string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(address)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the PostgreSQL address needs the file %s: %s", file.Path, file.Err.Error())
	} else if err != nil {
		return nil, hint.Wrap(errors.New("the PostgreSQL address is malformed"), "write it as postgres://USER@HOST/DATABASE")
	}
	return config, nil
}

func open(ctx context.Context, address string, steps []string, write bool) (*Store, error) {
	config, err := parse(address)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(address, "pool_max_conns") {
		config.MaxConns = 16
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// What was acknowledged is on disk, whatever the database's default. A stricter setting stays.
		// Every query has its index, and a plan that was made while the tables were empty must keep to it.
		// The database should soon notice a machine that has gone.
		_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
			SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET default_transaction_isolation = 'read committed';
			SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3`)
		return err
	}
	s := &Store{name: fmt.Sprintf("PostgreSQL database %s on %s", config.ConnConfig.Database, config.ConnConfig.Host), patience: 6 * time.Second}
	if s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	stored := 0
	err = s.transact(ctx, "BEGIN READ ONLY", func(t *tx) (err error) { stored, err = version(t, len(steps)); return err })
	switch {
	case err != nil, stored == len(steps):
	case write:
		err = s.transact(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED", func(t *tx) error { return migrate(t, steps) })
	case stored == 0:
		err = fmt.Errorf("it has no ledger: %w", fs.ErrNotExist)
	default:
		err = db.ErrOlder
	}
	if err != nil {
		s.pool.Close()
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return s, nil
}

// Update implements [db.Store]. Its Tx is a [db.Locker].
func (s *Store) Update(ctx context.Context, fn func(db.Tx) error) error {
	return s.transact(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED", func(t *tx) error {
		t.queue(fmt.Sprint("SET LOCAL idle_in_transaction_session_timeout = ", s.patience.Milliseconds()), nil, nil)
		return fn(t)
	})
}

// Once takes a shared lock and then others, runs one statement and commits, all in one round
// trip. It reports whether the statement wrote a row. The statement is planned once for all args.
func (s *Store) Once(ctx context.Context, shared string, names []string, sql string, args db.Args) (found bool, err error) {
	err = s.use(ctx, func(t *tx) error {
		locks, keys := "SELECT set_config('plan_cache_mode', 'force_generic_plan', true), pg_advisory_xact_lock_shared("+lockKey+")", db.Args{}
		for i, key := range lockArgs(append([]string{shared}, names...)) {
			if keys = append(keys, key[0]); i > 0 {
				locks += ", pg_advisory_xact_lock(" + strings.Replace(lockKey, "1", strconv.Itoa(i+1), 1) + ")"
			}
		}
		t.queue(locks, []db.Args{keys}, nil)
		t.queue(sql, []db.Args{args}, func(_ int, q *pgx.QueuedQuery) {
			q.Exec(func(tag pgconn.CommandTag) error { found = tag.RowsAffected() > 0; return nil })
		})
		return t.flush() // a batch is a transaction
	})
	return found && err == nil, err
}

// View implements [db.Store].
func (s *Store) View(ctx context.Context, fn func(db.Tx) error) error {
	return s.transact(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", func(t *tx) error { return fn(t) })
}

func (s *Store) transact(ctx context.Context, begin string, fn func(*tx) error) error {
	return s.use(ctx, func(t *tx) error {
		t.queue(begin, nil, nil)
		if err := fn(t); err != nil {
			return err
		}
		t.queue("COMMIT", nil, func(_ int, q *pgx.QueuedQuery) {
			q.Exec(func(tag pgconn.CommandTag) error {
				if tag.String() != "COMMIT" { // fn passed over a statement's error
					return errors.New("the transaction was rolled back")
				}
				return nil
			})
		})
		return t.flush()
	})
}

func (s *Store) use(ctx context.Context, fn func(*tx) error) error {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return s.explain(err)
	}
	defer conn.Release() // which closes it if it is still in a transaction
	t := &tx{ctx: ctx, conn: conn.Conn()}
	err = fn(t)
	if err != nil && !t.conn.IsClosed() && t.conn.PgConn().TxStatus() != 'I' {
		_, _ = t.conn.Exec(ctx, "ROLLBACK")
	}
	if err != nil && t.conn.IsClosed() && ctx.Err() == nil {
		s.pool.Reset() // the others are most likely dead too
		return fmt.Errorf("%w: %w", db.ErrAway, err)
	}
	return s.explain(err)
}

func (s *Store) explain(err error) error {
	failed, answered := errors.AsType[*pgconn.PgError](err)
	_, unconnected := errors.AsType[*pgconn.ConnectError](err)
	switch {
	case unconnected && errors.Is(err, fs.ErrNotExist): // a stopped server's socket, which must not pass for a missing ledger
		return fmt.Errorf("%w: %s", db.ErrAway, err.Error())
	case answered && (strings.HasPrefix(failed.Code, "57P") || failed.Code == "53300"), unconnected && !answered:
		return fmt.Errorf("%w: %w", db.ErrAway, err)
	case answered && failed.Code == "40P01", pgconn.Timeout(err):
		return db.ErrBusy
	case answered && failed.Code == "42P07":
		return hint.Wrap(err, "give the ledger a database or a schema of its own")
	}
	return err
}

// Scrub implements [db.Store]. The write-ahead log, its archives and replicas are out of its reach.
func (s *Store) Scrub(ctx context.Context) error {
	// A rewrite keeps the rows that an older snapshot can still see.
	var horizon int64
	if err := s.pool.QueryRow(ctx, "SELECT txid_current() % 4294967296").Scan(&horizon); err != nil {
		return s.explain(err)
	}
	for try := 0; ; try++ {
		var older bool
		err := s.pool.QueryRow(ctx, `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
			AND backend_type = 'client backend' AND age(backend_xmin) > age($1::text::xid)`, fmt.Sprint(horizon)).Scan(&older)
		if err != nil {
			return s.explain(err)
		} else if !older {
			break
		} else if try == 100 {
			return errors.New("another program is still reading the ledger's old rows")
		}
		time.Sleep(100 * time.Millisecond)
	}
	// The planner's statistics hold samples of the columns, so they are taken anew.
	_, err := s.pool.Exec(ctx, "VACUUM (FULL, ANALYZE) capsules, chains")
	return s.explain(err)
}

// Close waits for the transactions that are under way.
func (s *Store) Close() error {
	s.pool.Close()
	return nil
}
