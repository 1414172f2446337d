package search_test

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/erase"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/search"
	"github.com/purser-project/purser/internal/testenv"
)

// direct opens the database that has the index.
func direct(t *testing.T, l *ledgertest.Ledger) *sql.DB {
	driver, name := "sqlite", l.Location+"-search"
	if postgres.Is(l.Location) {
		driver, name = "pgx", l.Location
	}
	database, err := sql.Open(driver, name)
	must(t, err)
	t.Cleanup(func() { _ = database.Close() })
	return database
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func indexedSample(t *testing.T) (*ledgertest.Ledger, *search.Index) {
	l := sample(t)
	pad(l, "pad", 128)
	x := indexOf(t, l)
	update(t, x)
	return l, x
}

func eraseText(t *testing.T, l *ledgertest.Ledger, text string) {
	var plan *erase.Plan
	l.MustView(func(r *ledger.Reader) (err error) { plan, err = erase.Find(r, erase.Request{Text: text}); return err })
	if n, err := erase.Carry(t.Context(), l.Ledger, plan, "ada", "a leak"); n == 0 || err != nil {
		t.Fatal(n, err)
	}
}

func TestTheIndexIsUsedAndNotBelieved(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		l, x := indexedSample(t)
		l.Tamper("UPDATE capsules SET canonical = replace(canonical, 'rounding', 'zyzzyvas')")
		if got := find(t, l, x, search.Query{Text: "rounding"}) + find(t, l, x, search.Query{Text: "zyzzyvas"}); got != "" {
			t.Errorf("found %s", got)
		}
		must(t, search.Clear(t.Context(), l.Location))
		if got := find(t, l, x, search.Query{Text: "zyzzyvas"}); got != "a1" {
			t.Errorf("once cleared, found %q", got)
		}
	})
}

// The index holds no text, but a text's grams would give it away. So what must be gone
// from the files is the pages that were made from it.
func TestErasingLeavesNothingInTheIndex(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		l, secret := sample(t), rand.Text() // other tests' ledgers are in the same database
		l.MustAppend(write("c", capsule.Spec{Key: "p", Prompt: "the total is " + secret}))
		pad(l, "pad", 64)
		x := indexOf(t, l)
		update(t, x)
		traces := [][]byte{[]byte(secret)}
		for page := range 8 {
			var data []byte
			must(t, direct(t, l).QueryRow("SELECT data FROM search_index WHERE page = $1 ORDER BY block LIMIT 1", page).Scan(&data))
			if end := data[len(data)-24:]; len(data) > 4096+4 { // it lists a capsule, and ends in its checksum
				traces = append(traces, end)
			}
		}
		left := func() (found []string) {
			files, _ := filepath.Glob(l.Location + "*")
			if postgres.Is(l.Location) {
				var id string
				must(t, direct(t, l).QueryRow("SELECT oid::text FROM pg_database WHERE datname = current_database()").Scan(&id))
				l.Tamper("CHECKPOINT")
				// A checkpoint passes over unlogged tables, and a copy of the database does not.
				flush(l)
				files, _ = filepath.Glob(filepath.Join(testenv.Postgres(t).DataDir(), "base", id, "*"))
			}
			for _, file := range files {
				data, _ := os.ReadFile(file) // one that has just gone holds nothing
				for _, trace := range traces {
					if bytes.Contains(data, trace) {
						found = append(found, fmt.Sprintf("%q in %s", trace, file))
					}
				}
			}
			return found
		}
		if n := len(left()); n < 5 {
			t.Fatalf("before the erasure the files have only %d of %d traces", n, len(traces))
		}
		eraseText(t, l, secret)
		if found := left(); found != nil {
			t.Errorf("the files still have %s", found)
		}
		if update(t, x); find(t, l, x, search.Query{Text: "total"}) != "b0 a2 a1" {
			t.Error("the rest is not found as before")
		}
	})
}

func flush(l *ledgertest.Ledger) {
	l.Tamper("CREATE DATABASE search_flush STRATEGY FILE_COPY")
	l.Tamper("DROP DATABASE search_flush")
}

func TestAnIndexerUnderWayCannotBringBackWhatWasErased(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		l := sample(t)
		pad(l, "pad", 64)
		store := search.BuildFirstBlock(t, l.Ledger)
		eraseText(t, l, "wrong_sum")
		var rows int
		err := store()
		must(t, direct(t, l).QueryRow("SELECT count(*) FROM search_index").Scan(&rows))
		if err == nil || rows != 0 {
			t.Errorf("%d pages were stored (%v)", rows, err)
		}
	})
}

func TestTheIndexerLetsTheLedgersLogBeFolded(t *testing.T) {
	const megabytes = 40
	l := ledgertest.Open(t, t.TempDir(), filepath.Join(t.TempDir(), "ledger.db"))
	inFile := func() int64 {
		file, err := os.Stat(l.Location)
		must(t, err)
		return file.Size() >> 20
	}
	pad(l, "pad", 64)
	l.MustView(func(r *ledger.Reader) error {
		_, err := r.Log()
		l.Tamper(fmt.Sprintf("INSERT INTO registers VALUES (x'00', 1, zeroblob(%d))", megabytes<<20))
		return err
	})
	before := inFile()
	if update(t, indexOf(t, l)); before != 0 || inFile() < megabytes {
		t.Errorf("the file went from %d MB to %d", before, inFile())
	}
}

func TestDamageCostsOnlyTime(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		l, x := indexedSample(t)
		statement := func(sql string) func() {
			return func() {
				database := direct(t, l)
				_, err := database.Exec(sql)
				must(t, err)
				must(t, database.Close())
			}
		}
		damages := []func(){
			statement("DELETE FROM search_index WHERE page >= 0"),
			statement("UPDATE search_index SET data = substr(data, 2) WHERE page = -2"),
			statement("UPDATE search_index SET data = (SELECT data FROM search_index WHERE page = 0 ORDER BY block DESC LIMIT 1) WHERE page > 0"),
			statement("DROP TABLE search_index"),
		}
		if file := l.Location + "-search"; !postgres.Is(l.Location) {
			damages = append(damages,
				func() { must(t, os.WriteFile(file, bytes.Repeat([]byte("junk"), 5000), 0o600)) },
				func() { must(t, os.Truncate(file, 9000)) },
				func() { must(t, os.Truncate(file, 0)) },
				func() { must(t, os.Remove(file)) })
		}
		for i, damage := range damages {
			damage()
			if got := find(t, l, x, search.Query{Text: "rounding"}); got != "a1" {
				t.Errorf("damage %d: found %q", i, got)
			}
			if update(t, x) == 0 || find(t, l, x, search.Query{Text: "rounding"}) != "a1" || update(t, x) != 0 {
				t.Errorf("damage %d was not mended", i)
			}
			damage()
			must(t, search.Clear(t.Context(), l.Location))
			update(t, x)
		}
	})
}

func TestALedgerThatWasReplacedOrRolledBack(t *testing.T) {
	l := sample(t)
	pad(l, "pad", 64)
	backup := filepath.Join(t.TempDir(), "ledger.db")
	l.Tamper("VACUUM INTO $1", backup)
	eraseText(t, l, "wrong_sum")
	l.MustAppend(write("c", capsule.Spec{Key: "p", Prompt: "one future"}))
	pad(l, "more", 64)
	update(t, indexOf(t, l))
	if info, err := os.Stat(l.Location + "-search"); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Fatal(info.Mode(), err)
	}
	stale, err := os.ReadFile(l.Location + "-search")
	must(t, err)

	restored, other := ledgertest.Open(t, l.Home, backup), ledgertest.New(t)
	for _, l := range []*ledgertest.Ledger{restored, other} {
		l.MustAppend(write("c", capsule.Spec{Key: "p", Prompt: "another wrong_sum"}))
		pad(l, "more", 128)
		must(t, os.WriteFile(l.Location+"-search", stale, 0o600))
	}
	for l, want := range map[*ledgertest.Ledger]string{restored: "c0 a2", other: "c0"} {
		x := indexOf(t, l)
		for range 2 {
			if got := find(t, l, x, search.Query{Text: "wrong_sum"}); got != want {
				t.Errorf("found %q, want %q", got, want)
			}
			update(t, x)
		}
	}
}
