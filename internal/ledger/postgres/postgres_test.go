package postgres

import (
	"errors"
	"io/fs"
	"strings"
	"sync"
	"testing"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
)

func TestMigrationsRunOnceAndANewerLedgerIsRefused(t *testing.T) {
	address := testenv.Postgres(t).NewDatabase(t)
	if _, err := OpenReadOnly(t.Context(), address); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty database gives %v", err)
	}
	for _, steps := range [][]string{migrations(), append(migrations(), "INSERT INTO nodes VALUES (1, '')")} {
		var servers sync.WaitGroup
		for range 6 {
			servers.Go(func() {
				if s, err := open(t.Context(), address, steps, true); err != nil || s.Close() != nil {
					t.Error(err)
				}
			})
		}
		servers.Wait()
	}
	if _, err := Open(t.Context(), address); !errors.Is(err, format.ErrNewer) {
		t.Errorf("a newer ledger gives %v", err)
	}
}

func TestAStoreOutlivesARestart(t *testing.T) {
	cluster := testenv.OwnPostgres(t)
	s, err := Open(t.Context(), cluster.NewDatabase(t))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	insert := func(tx db.Tx) error { return tx.Exec("INSERT INTO nodes SELECT count(*), '' FROM nodes") }
	if err := errors.Join(s.Update(t.Context(), insert), cluster.Crash(0)); err != nil {
		t.Fatal(err)
	}
	if err = s.Update(t.Context(), insert); errors.Is(err, db.ErrAway) {
		err = s.Update(t.Context(), insert)
	}
	if err != nil {
		t.Fatal(err)
	}
	rows := 0
	err = s.View(t.Context(), func(tx db.Tx) error {
		return tx.Scan("SELECT id FROM nodes", func(db.Row) error { rows++; return nil }, nil)
	})
	if err != nil || rows != 2 {
		t.Errorf("%d rows (%v)", rows, err)
	}
}

func TestErrorsKeepThePasswordToThemselves(t *testing.T) {
	for _, address := range []string{"postgres://ada:plum@/db?host=" + t.TempDir(), "postgres://ada:plum%zz@[/db", "postgres:///db?password=plum&sslmode=odd"} {
		if _, err := Open(t.Context(), address); err == nil || strings.Contains(err.Error(), "plum") {
			t.Errorf("got %v", err)
		}
	}
}
