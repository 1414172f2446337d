package export

import (
	"context"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	_ "modernc.org/sqlite" // the driver
)

// The file is scratch until it is copied, so it needs no journal.
const chainSchema = `PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
CREATE TABLE capsules (
  rowid_pk INTEGER PRIMARY KEY AUTOINCREMENT, tenant_id TEXT, sequence INTEGER NOT NULL, id TEXT NOT NULL,
  previous_hash TEXT, hash TEXT NOT NULL, signature TEXT NOT NULL, signature_pq TEXT NOT NULL DEFAULT '',
  signed_at TEXT, signed_by TEXT NOT NULL DEFAULT '', canonical TEXT NOT NULL, UNIQUE (tenant_id, sequence))`

// writeDB writes one chain as a SQLite file with agent-capsule's table.
func (e *Export) writeDB(ctx context.Context, w io.Writer, p part) (runs, error) {
	scratch, err := os.CreateTemp(e.scratch, "purser-export-*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(scratch.Name())
	defer scratch.Close()
	places, err := e.fillDB(ctx, scratch.Name(), p)
	if err == nil {
		_, err = io.Copy(w, scratch)
	}
	return places, err
}

func (e *Export) fillDB(ctx context.Context, path string, p part) (places runs, err error) {
	db, err := sql.Open("sqlite", fileURI(path))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(chainSchema); err != nil {
		return nil, err
	}
	tx, err := db.Begin()
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	insert, err := tx.Prepare(`INSERT INTO capsules (sequence, id, previous_hash, hash, signature, signed_at, signed_by, canonical)
		VALUES (?, ?, ?, ?, ?, nullif(?, ''), ?, ?)`)
	if err != nil {
		return nil, err
	}
	var previous any
	err = e.each(ctx, p, func(it *item) error {
		var text struct {
			ID string `json:"id"`
		}
		_ = json.Unmarshal(it.Canonical, &text, jsontext.AllowDuplicateNames(true)) // an erased capsule has none
		places.add(it.Row)
		_, err := insert.Exec(it.Sequence, text.ID, previous, it.Hash, it.Signature, it.signedAt, it.signedBy, string(it.Canonical))
		previous = it.Hash
		return err
	})
	if err != nil {
		return nil, err
	}
	return places, tx.Commit()
}

// fileURI keeps the driver from reading part of a path as its options.
func fileURI(path string) string {
	return "file:" + strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(filepath.ToSlash(path))
}
