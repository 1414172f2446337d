// Package ledgertest gives tests a throwaway ledger, and short ways to look into it.
package ledgertest

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // for Tamper

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/testenv"
)

// A Ledger fails its test on any error.
type Ledger struct {
	*ledger.Ledger
	Home, Location string
	t              testing.TB
}

// Location returns a place for a new ledger: a file, or under [OnEachStore] also a database.
func Location(t testing.TB) string {
	if strings.Contains(t.Name(), "/postgres") {
		return testenv.Postgres(t).NewDatabase(t)
	}
	return filepath.Join(t.TempDir(), "ledger.db")
}

// OnEachStore runs a test once with SQLite and once with PostgreSQL.
func OnEachStore(t *testing.T, test func(*testing.T)) {
	t.Run("sqlite", test)
	t.Run("postgres", test)
}

// New returns an empty ledger with a home of its own.
func New(t testing.TB) *Ledger { return Open(t, t.TempDir(), Location(t)) }

// Open opens a ledger until the test ends.
func Open(t testing.TB, home, location string) *Ledger {
	t.Helper()
	opened, err := ledger.Open(t.Context(), home, location)
	l := &Ledger{opened, home, location, t}
	l.must(err)
	t.Cleanup(func() { l.must(l.Close()) })
	return l
}

func (l *Ledger) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// MustAppend is Append.
func (l *Ledger) MustAppend(writes ...ledger.Write) []ledger.Result {
	l.t.Helper()
	results, err := l.Append(l.t.Context(), writes...)
	l.must(err)
	return results
}

// MustView is View, once the log covers all that was appended.
func (l *Ledger) MustView(fn func(*ledger.Reader) error) {
	l.t.Helper()
	l.must(l.Sequence(l.t.Context()))
	l.must(l.View(l.t.Context(), fn))
}

// Chain returns a chain's index entry, or the zero value.
func (l *Ledger) Chain(agent, session string) (c format.Chain) {
	l.t.Helper()
	l.MustView(func(r *ledger.Reader) (err error) { c, _, err = r.Chain(agent, session); return err })
	return c
}

// Rows returns a chain's stored capsules.
func (l *Ledger) Rows(agent, session string) (rows []format.Row) {
	l.t.Helper()
	c := l.Chain(agent, session)
	l.MustView(func(r *ledger.Reader) error {
		return r.Capsules(c, 0, func(row format.Row) error { rows = append(rows, row); return nil })
	})
	return rows
}

// Capsules verifies a chain, and returns its content.
func (l *Ledger) Capsules(agent, session string) (capsules []*capsule.Capsule) {
	l.t.Helper()
	var chain []capsule.Sealed
	for _, row := range l.Rows(agent, session) {
		sealed, _, err := row.Sealed()
		l.must(err)
		c, err := sealed.Capsule()
		l.must(err)
		chain, capsules = append(chain, sealed), append(capsules, c)
	}
	l.must(capsule.VerifyChain(chain, keys.Public(l.Keys().Capsule())))
	return capsules
}

// Kinds returns the kinds of a chain's capsules, with spaces between them.
func (l *Ledger) Kinds(agent, session string) string {
	l.t.Helper()
	var kinds []string
	for _, row := range l.Rows(agent, session) {
		kinds = append(kinds, string(row.Kind))
	}
	return strings.Join(kinds, " ")
}

// Text returns all of a chain's signed text.
func (l *Ledger) Text(agent, session string) string {
	l.t.Helper()
	var text strings.Builder
	for _, row := range l.Rows(agent, session) {
		text.Write(row.Canonical)
	}
	return text.String()
}

// Tamper runs SQL behind the ledger's back.
func (l *Ledger) Tamper(statement string, args ...any) {
	l.t.Helper()
	driver := "sqlite"
	if postgres.Is(l.Location) {
		driver = "pgx"
	}
	store, err := sql.Open(driver, l.Location)
	l.must(err)
	defer store.Close()
	_, err = store.Exec(statement, args...)
	l.must(err)
}
