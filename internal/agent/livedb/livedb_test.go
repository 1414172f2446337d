package livedb

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
)

// owner opens a database as the program that owns it does.
func owner(t *testing.T, journal string) (path string, run func(string), db *sql.DB) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "a #1 100%.db")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	run = func(script string) {
		t.Helper()
		if _, err := db.Exec(script); err != nil {
			t.Fatal(err)
		}
	}
	run("PRAGMA journal_mode = " + journal + "; PRAGMA synchronous = OFF; CREATE TABLE t (v); INSERT INTO t VALUES ('text')")
	return path, run, db
}

func values(path string) (string, error) {
	var all []string
	err := Read(path, func(v *View) error {
		return v.Query("SELECT v FROM t WHERE rowid > ?", func(r Row) error { all = append(all, r.Text(0)); return nil }, 0)
	})
	return strings.Join(all, " "), err
}

func TestSeesTheLog(t *testing.T) {
	path, run, _ := owner(t, "WAL")
	before := Source(agent.Source{Path: path})
	if got, err := values(path); got != "text" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	if Source(agent.Source{Path: path}) != before {
		t.Error("reading changed the stamp")
	}
	run("INSERT INTO t VALUES (CAST('bytes' AS BLOB)); BEGIN; INSERT INTO t VALUES ('uncommitted')")
	if got, err := values(path); got != "text bytes" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if after := Source(agent.Source{Path: path}); after.Stamp == before.Stamp || after.Size <= before.Size {
		t.Errorf("a commit to the log left %+v", after)
	}
}

func TestLockedIsNotEmpty(t *testing.T) {
	path, run, _ := owner(t, "DELETE")
	run("BEGIN EXCLUSIVE")
	if _, err := values(path); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
	if !Is(path, true, "t") {
		t.Error("a busy database was disowned")
	}
	run("COMMIT")
	if !Is(path, false, "t") || Is(path, true, "t", "other") {
		t.Error("the tables did not decide")
	}
}

func TestLeavesNoTrace(t *testing.T) {
	path, _, db := owner(t, "WAL")
	db.Close()
	if got, err := values(path); got != "text" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if err := Read(path, func(v *View) error { return v.Query("DELETE FROM t", nil) }); err == nil {
		t.Error("a write went through")
	}
	if _, err := values(path + ".missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestOwnerArrivesDuringARead(t *testing.T) {
	path, _, db := owner(t, "WAL")
	db.Close()
	err := Read(path, func(*View) error { return os.WriteFile(path+"-wal", nil, 0o600) })
	if !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
}

func TestNotADatabase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.db")
	if err := os.WriteFile(path, []byte(strings.Repeat("text\n", 200)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := values(path); err == nil || !strings.Contains(err.Error(), "damaged") || Is(path, true) {
		t.Errorf("got %v", err)
	}
}
