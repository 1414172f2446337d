package search

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/ledger/sqlite"
)

const sqliteSchema = `CREATE TABLE IF NOT EXISTS search_index (page INTEGER NOT NULL, block INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (page, block))`

// On PostgreSQL the index is in the database, where an erasure from any machine reaches
// it. Unlogged and without statistics, it leaves no copy in archives or the catalogue.
const postgresSchema = `DO $$ BEGIN
IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'search_index') THEN
  CREATE UNLOGGED TABLE search_index (page BIGINT, block BIGINT, data BYTEA NOT NULL, PRIMARY KEY (page, block));
  ALTER TABLE search_index ALTER data SET STATISTICS 0, ALTER data SET STORAGE EXTERNAL;
END IF; END $$`

// epochPage holds a random value that goes when the index is cleared. A block is stored
// only under the epoch that was there before its capsules were read, so an indexer that
// is under way cannot bring back what was erased.
const epochPage = -3

// A store holds pages.
type store struct{ db.Store }

// path returns the index's file: one for a ledger, by whichever link it is reached.
func path(location string) string {
	if target, err := filepath.EvalSymlinks(location); err == nil {
		location = target
	}
	return location + "-search"
}

// openStore returns [fs.ErrNotExist] if there is no index and it may not create one.
func openStore(ctx context.Context, location string, create bool) (*store, error) {
	if !postgres.Is(location) {
		file, err := sqlite.OpenIndex(ctx, path(location), sqliteSchema, create)
		if err != nil {
			return nil, err
		}
		if create { // again, for a file that has lost its table
			if err := file.Update(ctx, func(tx db.Tx) error { return tx.Exec(sqliteSchema) }); err != nil {
				return nil, errors.Join(err, file.Close())
			}
		}
		return &store{file}, nil
	}
	database, err := postgres.OpenReadOnly(ctx, location) // which only means that it migrates nothing
	if err != nil {
		return nil, err
	}
	s := &store{database}
	if create {
		err = s.create(ctx)
	} else {
		err = s.View(ctx, func(tx db.Tx) error {
			return tx.Query(`SELECT 1 WHERE NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'search_index')`,
				func(int, db.Row) error { return fs.ErrNotExist })
		})
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *store) create(ctx context.Context) error {
	return s.update(ctx, func(tx db.Tx) error { return tx.Exec(postgresSchema) })
}

func (s *store) update(ctx context.Context, fn func(db.Tx) error) error {
	return s.Update(ctx, func(tx db.Tx) error {
		if locker, ok := tx.(db.Locker); ok {
			if err := locker.Lock(false, "search index"); err != nil {
				return err
			}
		}
		return fn(tx)
	})
}

const (
	selectPage = "SELECT data FROM search_index WHERE page = $1 AND block = $2"
	insertPage = "INSERT INTO search_index (page, block, data) VALUES ($1, $2, $3)"
	deletePage = "DELETE FROM search_index WHERE page = $1 AND block = $2"
)

func epochIn(tx db.Tx) (epoch []byte, err error) {
	err = tx.Query(selectPage, func(_ int, r db.Row) error { epoch = r.Bytes(0); return nil }, db.Args{int64(epochPage), int64(0)})
	return epoch, err
}

func (s *store) epoch(ctx context.Context) (epoch []byte, err error) {
	err = s.update(ctx, func(tx db.Tx) error {
		if epoch, err = epochIn(tx); err != nil || epoch != nil {
			return err
		}
		epoch = []byte(rand.Text())
		return tx.Exec(insertPage, db.Args{int64(epochPage), int64(0), epoch})
	})
	return epoch, err
}

// heads marks the blocks that are indexed.
func (s *store) heads(ctx context.Context, blocks []*block) error {
	heads := map[int64][]byte{}
	err := s.View(ctx, func(tx db.Tx) error {
		return tx.Query("SELECT block, data FROM search_index WHERE page = $1", func(_ int, r db.Row) error {
			heads[r.Int(0)] = r.Bytes(1)
			return nil
		}, db.Args{int64(headPage)})
	})
	for _, b := range blocks {
		b.readHead(heads[b.id()])
	}
	return err
}

// errCleared says that the index was cleared while a block was being built.
var errCleared = errors.New("the index was cleared meanwhile")

// put stores a block in place of all that begin within it.
func (s *store) put(ctx context.Context, epoch []byte, b *block, pages map[int64][]byte) error {
	return s.update(ctx, func(tx db.Tx) error {
		if now, err := epochIn(tx); err != nil {
			return err
		} else if !bytes.Equal(now, epoch) {
			return errCleared
		}
		var numbers, rows []db.Args
		for number := int64(entriesPage); number < int64(len(pages)+entriesPage); number++ {
			numbers, rows = append(numbers, db.Args{number, b.from, b.to()}), append(rows, db.Args{number, b.id(), pages[number]})
		}
		// A larger block that begins here has more pages, but is of no use without its head.
		if err := tx.Exec("DELETE FROM search_index WHERE page = $1 AND block >= $2 AND block < $3", numbers...); err != nil {
			return err
		}
		return tx.Exec(insertPage, rows...)
	})
}

var errBadPage = errors.New("a page of the index is missing or damaged")

// lookUp calls fn for each capsule of a block that is in all of the buckets, and perhaps a few more.
func (s *store) lookUp(ctx context.Context, b *block, probes []uint32, fn func(leaf int64, e entry)) error {
	members := make(set, b.size()/64)
	for w := range members {
		members[w] = ^uint64(0)
	}
	var entries []byte
	err := s.View(ctx, func(tx db.Tx) error {
		// In rounds that double: most blocks are ruled out early, and each round is a round trip.
		for n := 2; len(probes) > 0; n *= 2 {
			round, good, before := probes[:min(n, len(probes))], 0, members.count()
			args := make([]db.Args, len(round))
			for i, bucket := range round {
				args[i] = db.Args{int64(int(bucket) / b.bucketsPerPage()), b.id()}
			}
			err := tx.Query(selectPage, func(i int, r db.Row) error {
				if members.intersect(b.unseal(args[i][0].(int64), r.Bytes(0)), int(round[i])%b.bucketsPerPage()) {
					good++
				}
				return nil
			}, args...)
			if probes = probes[len(round):]; err != nil || good < len(round) {
				return errors.Join(err, errBadPage)
			} else if left := members.count(); left == 0 {
				return nil
			} else if left == before && left <= 2*n { // reading these few costs less than another round is likely to save
				break
			}
		}
		err := tx.Query(selectPage, func(_ int, r db.Row) error { entries = b.unseal(entriesPage, r.Bytes(0)); return nil }, db.Args{int64(entriesPage), b.id()})
		if len(entries) != b.size()*entrySize {
			return errors.Join(err, errBadPage)
		}
		return err
	})
	if err == nil {
		members.each(func(i int) { fn(b.from+int64(i), entryAt(entries, i)) })
	}
	return err
}

// forget has a block built again.
func (s *store) forget(ctx context.Context, b *block) error {
	return s.update(ctx, func(tx db.Tx) error { return tx.Exec(deletePage, db.Args{int64(headPage), b.id()}) })
}

// Clear empties the index of the ledger at a location, if it has one, and leaves nothing
// of it in the store's files. Searches stay right, and build it again.
func Clear(ctx context.Context, location string) error {
	if postgres.Is(location) {
		s, err := openStore(ctx, location, false)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return errors.Join(s.update(ctx, func(tx db.Tx) error { return tx.Exec("TRUNCATE search_index") }), s.Close())
	}
	if _, err := os.Lstat(path(location)); errors.Is(err, fs.ErrNotExist) {
		return remove(location) // whoever deleted it may have left its log
	}
	s, err := openStore(ctx, location, true)
	if err == nil {
		if err = s.update(ctx, func(tx db.Tx) error { return tx.Exec("DELETE FROM search_index") }); err == nil {
			err = s.Scrub(ctx)
		}
		err = errors.Join(err, s.Close())
	}
	if damaged(err) {
		return remove(location)
	}
	return err
}

func damaged(err error) bool {
	return errors.Is(err, sqlite.ErrDamaged) || errors.Is(err, sqlite.ErrNotSQLite)
}

func remove(location string) error {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Remove(path(location) + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
