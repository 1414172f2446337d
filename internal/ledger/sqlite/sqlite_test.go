package sqlite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func exec(t *testing.T, s *Store, sql string) {
	t.Helper()
	if err := s.Update(t.Context(), func(tx db.Tx) error { return tx.Exec(sql) }); err != nil {
		t.Fatal(err)
	}
}

func count(t *testing.T, s *Store, sql string) (n int64) {
	t.Helper()
	if err := s.View(t.Context(), func(tx db.Tx) error {
		return tx.Query(sql, func(_ int, r db.Row) error { n = r.Int(0); return nil })
	}); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestMigrationKeepsRowsAndANewerFileIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b?#%", "ledger.db")
	s := must(Open(t.Context(), path))
	exec(t, s, "INSERT INTO nodes VALUES (7, x'01')")
	_ = s.Close()

	if _, err := open(t.Context(), path, append(migrations(), "ALTER TABLE nodes ADD extra DEFAULT 1", "nonsense")); err == nil {
		t.Fatal("a broken step passed")
	}
	s = must(open(t.Context(), path, append(migrations(), "ALTER TABLE nodes ADD extra DEFAULT 5")))
	if got := count(t, s, "SELECT id + extra FROM nodes"); got != 12 {
		t.Errorf("after a failed migration and a good one, the row gives %d", got)
	}
	_ = s.Close()

	before := must(os.ReadFile(path))
	for _, open := range []func(context.Context, string) (*Store, error){Open, OpenReadOnly} {
		if _, err := open(t.Context(), path); !errors.Is(err, format.ErrNewer) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v", err)
		}
	}
	if !bytes.Equal(before, must(os.ReadFile(path))) {
		t.Error("the newer ledger was changed")
	}
}

func TestAnotherFileIsLeftAlone(t *testing.T) {
	text, database := filepath.Join(t.TempDir(), "notes.txt"), filepath.Join(t.TempDir(), "app.db")
	_ = os.WriteFile(text, bytes.Repeat([]byte("notes\n"), 200), 0o600)
	c := must(connect(database))
	_ = c.script("CREATE TABLE users (name)")
	_ = c.Close()
	for _, path := range []string{text, database} {
		before := must(os.ReadFile(path))
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "not a ledger") {
			t.Errorf("%s: %v", path, err)
		}
		if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 || !bytes.Equal(before, must(os.ReadFile(path))) {
			t.Errorf("%s was changed, or has neighbours: %v", path, entries)
		}
	}
}

func TestAWaitingWriterGivesUpAndReadersDoNotWait(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	first, second := must(Open(t.Context(), path)), must(Open(t.Context(), path))
	defer first.Close()
	defer second.Close()
	_ = first.Update(t.Context(), func(tx db.Tx) error {
		_ = tx.Exec("INSERT INTO nodes VALUES (1, x'01')")
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if err := second.Update(ctx, func(db.Tx) error { return nil }); !errors.Is(err, db.ErrBusy) {
			t.Errorf("the second writer got %v", err)
		}
		if count(t, second, "SELECT count(*) FROM nodes") != 0 {
			t.Error("a reader saw what was not committed")
		}
		return nil
	})
	exec(t, second, "INSERT INTO nodes VALUES (2, x'02')") // the wait that was given up holds nothing
	exec(t, first, "INSERT INTO nodes VALUES (3, x'03')")
}

func TestAFullDiskIsNamedAndLosesNothing(t *testing.T) {
	s := must(Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db")))
	defer s.Close()
	exec(t, s, "INSERT INTO nodes VALUES (1, x'01')")
	exec(t, s, "PRAGMA max_page_count = 1")
	large := func(tx db.Tx) error { return tx.Exec("INSERT INTO nodes VALUES (2, zeroblob(1000000))") }
	if err := s.Update(t.Context(), large); err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Fatalf("got %v", err)
	}
	exec(t, s, "PRAGMA max_page_count = 1000000")
	if err := s.Update(t.Context(), large); err != nil || count(t, s, "SELECT count(*) FROM nodes") != 2 {
		t.Errorf("with room again: %v", err)
	}
}

func TestTheLogIsFoldedOnceItIsLongAndNoSooner(t *testing.T) {
	const megabyte = 1 << 20
	for _, c := range []struct{ commitsPerMB, notBefore, longest int64 }{{32, 10, 14}, {0, 28, 32}} {
		path := filepath.Join(t.TempDir(), "ledger.db")
		s := must(Open(t.Context(), path))
		defer s.Close()
		for n := int64(1); n <= 2*c.longest; n++ {
			s.folder.commits.Store(n * c.commitsPerMB) // and each commit looks, however quick it was
			exec(t, s, "INSERT INTO nodes (hash) VALUES (zeroblob(1048576))")
			s.folder.busy.Lock()
			s.folder.busy.Unlock() //nolint:staticcheck // it waits for the fold
			file, log := must(os.Stat(path)).Size(), must(os.Stat(path+"-wal")).Size()
			if n <= c.notBefore && file > megabyte || log > c.longest*megabyte {
				t.Fatalf("%+v: after %d MB the file has %d bytes and its log %d", c, n, file, log)
			}
		}
	}
}

func TestTheLogStartsOverBetweenSnapshotsThatRest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	s := must(Open(t.Context(), path))
	defer s.Close()
	reader := must(OpenReadOnly(t.Context(), path))
	defer reader.Close()
	for range 3 {
		must(0, s.View(t.Context(), func(tx db.Tx) error {
			must(0, tx.Query("SELECT count(*) FROM nodes", func(int, db.Row) error { return nil }))
			exec(t, s, fmt.Sprintf("INSERT INTO nodes (hash) VALUES (zeroblob(%d))", foldPages*count(t, s, "PRAGMA page_size")))
			s.folder.busy.Lock()
			s.folder.busy.Unlock() //nolint:staticcheck // the writer's own fold ends within the snapshot
			return nil
		}))
		if pages, folded := s.logPages(); pages > foldPages*3/2 || pages < foldPages || folded == pages {
			t.Fatalf("after one write the log has %d pages, of which %d are folded", pages, folded)
		}
		reader.folder.commits.Store(1) // which a fold resets
		if reader.Rest(); reader.folder.commits.Load() != 1 {
			t.Error("a read-only store began a fold")
		}
		s.Rest()
	}
}

func TestReadersOfABusyStoreLeaveTheWriterItsTurn(t *testing.T) {
	s := must(Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db")))
	defer s.Close()
	turn := func() (n int64) {
		must(0, s.Update(t.Context(), func(tx db.Tx) (err error) { n, err = tx.(db.Sole).Turn(); return err }))
		return n
	}
	reading := func(meanwhile func()) { must(0, s.View(t.Context(), func(db.Tx) error { meanwhile(); return nil })) }
	if reading(func() {}); turn() == 0 || len(s.idle) != 1 {
		t.Errorf("one thing at a time took %d connections", len(s.idle))
	}
	reading(func() { turn() })
	before, after := turn(), int64(0)
	if reading(func() { reading(func() { after = turn() }) }); after != before+1 {
		t.Errorf("the turn went from %d to %d", before, after)
	}
}

func TestWritesEndOnceASyncHasFailed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	s := must(Open(t.Context(), path))
	defer s.Close()
	exec(t, s, "INSERT INTO nodes (hash) VALUES (x'00')")
	must(0, s.View(t.Context(), func(db.Tx) error { exec(t, s, "SELECT 1"); return nil })) // the fold then opens no connection
	s.path = os.DevNull                                                                    // which opens, and cannot be synced
	if s.syncAhead() == nil {
		t.Skip("this system leaves the sync to SQLite")
	}
	s.folder.commits.Store(0)
	exec(t, s, fmt.Sprintf("INSERT INTO nodes (hash) VALUES (zeroblob(%d))", foldPages*4096))
	s.folder.busy.Lock()
	s.folder.busy.Unlock() //nolint:staticcheck // it waits for the fold
	err := s.Update(t.Context(), func(tx db.Tx) error { return tx.Exec("INSERT INTO nodes (hash) VALUES (x'01')") })
	if n := count(t, s, "SELECT count(*) FROM nodes"); !strings.Contains(hint.Of(err), "see to the disk") || n != 2 {
		t.Errorf("got %v, and %d rows", err, n)
	}
}

func TestAFoldLetsGoOfNoLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	s := must(Open(t.Context(), path))
	defer s.Close()
	exec(t, s, "INSERT INTO nodes (hash) VALUES (x'00')")
	must(0, s.syncAhead())
	locks, err := os.ReadFile("/proc/locks")
	if err != nil {
		t.Skip("this system does not list its locks")
	}
	inode := fmt.Sprintf(":%d ", reflect.ValueOf(must(os.Stat(path)).Sys()).Elem().FieldByName("Ino").Uint())
	if !strings.Contains(string(locks), inode) {
		t.Errorf("another process would take the open ledger for unused:\n%s", locks)
	}
}
