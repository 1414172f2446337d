package sqlite

import (
	"errors"
	"fmt"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// applicationID marks the file as a ledger: "PRSR".
const applicationID = 0x50525352

// migrations returns the steps from each stored format to the next. A file's
// user_version counts the steps that it has taken. A released step never changes.
func migrations() []string {
	return []string{`
CREATE TABLE log (
  ledger_id TEXT NOT NULL, size INTEGER NOT NULL, frontier BLOB, checkpoint TEXT NOT NULL, signer TEXT NOT NULL);
INSERT INTO log VALUES ('', 0, NULL, '', '');
CREATE TABLE nodes (id INTEGER PRIMARY KEY, hash BLOB NOT NULL);
CREATE TABLE chains (
  id INTEGER PRIMARY KEY, agent TEXT NOT NULL, session TEXT NOT NULL, length INTEGER, head TEXT,
  owner TEXT, title TEXT, cwd TEXT, started_at INTEGER, ended_at INTEGER, gated_at INTEGER,
  tool_calls INTEGER, failed INTEGER, no_result INTEGER, gaps INTEGER, denied INTEGER, held INTEGER,
  mismatches INTEGER, input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, tick INTEGER,
  UNIQUE (session, agent));
CREATE INDEX chains_by_time ON chains (tick);
CREATE TABLE capsules (
  leaf INTEGER PRIMARY KEY, chain INTEGER NOT NULL, sequence INTEGER NOT NULL, kind TEXT NOT NULL,
  at INTEGER NOT NULL, hash TEXT NOT NULL, signature TEXT NOT NULL, canonical TEXT,
  UNIQUE (chain, sequence));
CREATE TABLE marks (scope INTEGER, digest BLOB, value BLOB NOT NULL, PRIMARY KEY (scope, digest)) WITHOUT ROWID;
CREATE TABLE registers (name BLOB PRIMARY KEY, version INTEGER NOT NULL, value BLOB NOT NULL) WITHOUT ROWID;`,
	}
}

// version returns the file's stored format: 0 for an empty file, and an error for
// one that is no ledger or has a format past newest.
func version(c *conn, newest int) (int, error) {
	var id, stored, tables int64
	read := func(sql string, into *int64) error {
		return c.Query(sql, func(_ int, r db.Row) error { *into = r.Int(0); return nil })
	}
	if err := read("PRAGMA user_version", &stored); err != nil {
		return 0, err
	}
	if err := read("PRAGMA application_id", &id); err != nil {
		return 0, err
	}
	if id != applicationID {
		if err := read("SELECT count(*) FROM sqlite_schema", &tables); err != nil {
			return 0, err
		}
	}
	switch {
	case id != applicationID && (id != 0 || tables > 0 || stored != 0), stored < 0:
		return 0, errors.New("it is a SQLite database, but not a ledger")
	case stored > int64(newest):
		return 0, hint.Wrap(fmt.Errorf("%w: it has format %d, and this one reads up to %d", format.ErrNewer, stored, newest),
			"upgrade purser; the ledger was left as it is")
	}
	return int(stored), nil
}

// migrate takes the steps that the file has not, in one transaction. The caller
// holds the write lock.
func migrate(c *conn, steps []string) error {
	stored, err := version(c, len(steps))
	if err != nil || stored == len(steps) {
		return err
	}
	if err := c.script("PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return c.transact("BEGIN IMMEDIATE", func(db.Tx) error {
		for _, step := range steps[stored:] {
			if err := c.script(step); err != nil {
				return err
			}
		}
		return c.script(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(steps)))
	})
}
