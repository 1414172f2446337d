package postgres

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"time"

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

func TestAMissingSocketOrFileIsNoMissingLedger(t *testing.T) {
	for address, want := range map[string]string{
		"postgres:///db?host=" + t.TempDir(): db.ErrAway.Error(),
		"postgres://127.0.0.1:1/db?sslmode=verify-full&sslrootcert=" + t.TempDir() + "/absent.pem": "absent.pem",
	} {
		if _, err := OpenReadOnly(t.Context(), address); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestASilentWriterLosesItsLocks(t *testing.T) {
	s, err := Open(t.Context(), testenv.Postgres(t).NewDatabase(t))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	silent := *s
	silent.patience = time.Second
	err = silent.Update(t.Context(), func(tx db.Tx) error {
		if _, err := tx.(db.Locker).TryLock("log"); err != nil {
			t.Error(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		if err := s.Update(ctx, func(tx db.Tx) error { return tx.(db.Locker).Lock(false, "log") }); err != nil {
			t.Errorf("another writer gets %v", err)
		}
		return nil
	})
	if !errors.Is(err, db.ErrAway) {
		t.Errorf("the silent one gets %v", err)
	}
}
