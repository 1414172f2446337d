package ledger

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/google/uuid"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/memo"
)

// On PostgreSQL an append takes two round trips: one to lock and read, and one to write. A
// request that has no other to share them with guesses the reads from what this process last
// saw of the chain. One statement then stores it, if each guess was right. A wrong one stores
// nothing, and the request goes the usual way.

const (
	guessedChains = 256
	guessedMarks  = 256 // of each chain
)

type guesser struct {
	store *postgres.Store
	busy  sync.Mutex
	seen  memo.Map[[2]string, *sighting]
}

// A sighting is a chain as a transaction left it. Only the holder of guesser.busy uses one.
type sighting struct {
	format.Chain
	// own is the ledger's own chain at the time. It grows when the key changes, and when an
	// erasure takes away a quote, a title or a folder.
	own    format.Chain
	signer string
	marks  map[digest][]byte
	quotes map[uuid.UUID]string
}

// lone returns the one chain to which a request only appends, and its one lease.
func (r *request) lone() (name [2]string, lease Register, ok bool) {
	for i := range r.writes {
		w := &r.writes[i]
		if i == 0 {
			name, lease = [2]string{w.Agent, w.Session}, w.Lease
		}
		if name != [2]string{w.Agent, w.Session} || w.Lease.Name != lease.Name || w.Lease.Version != lease.Version || len(w.Swaps) > 0 {
			return name, lease, false
		}
	}
	return name, lease, r.specs() > 0 && r.specs() <= 8
}

// learn notes how a lone request, now committed, has left its chain.
func (g *guesser) learn(a *appender, r *request) {
	name, _, _ := r.lone()
	c, own := a.chains[name], a.chains[[2]string{format.OwnAgent, format.OwnSession}]
	if c != nil && own != nil && c != own && c.Length > 0 && g.busy.TryLock() {
		defer g.busy.Unlock()
		s, ok := g.seen.Get(name)
		if !ok {
			s = &sighting{}
			g.seen.Put(name, s, guessedChains)
		}
		s.own, s.signer = own.Chain, r.signer
		s.take(c)
	}
}

func (s *sighting) take(c *chain) {
	if s.Chain, s.quotes = c.Chain, c.quotes; s.marks == nil || len(s.marks) > guessedMarks {
		s.marks = map[digest][]byte{}
	}
	for key, m := range c.a.marks.known {
		if m == nil {
			delete(s.marks, key.digest)
		} else if key.scope == c.ID {
			s.marks[key.digest] = m.encode()
		}
	}
}

// try reports false, and no error, if the request must go the usual way.
func (g *guesser) try(ctx context.Context, r *request) (stored bool, err error) {
	name, lease, ok := r.lone()
	if !ok || !g.busy.TryLock() {
		return false, nil
	}
	defer g.busy.Unlock()
	s, ok := g.seen.Get(name)
	if !ok || s.signer != r.signer {
		return false, nil
	}
	t := &guess{sighting: s, lease: lease, held: map[string][]db.Args{}}
	a := &appender{Reader: Reader{tx: t}, marks: newMarks(t), chains: map[[2]string]*chain{}}
	c := a.open(s.Chain)
	if len(s.quotes) < 8 {
		maps.Copy(c.quotes, s.quotes)
	}
	if a.writeAll([]*request{r}) != nil || len(a.rows) == 0 || a.store() != nil || t.failed {
		return false, nil //nolint:nilerr // the usual way will meet it again, if it is real
	}
	sql, args := t.statement()
	if stored, err = g.store.Once(ctx, ledgerLock, r.locks(), sql, args); stored {
		s.take(c)
	} else if err != nil && ctx.Err() != nil {
		err = ErrBusy
	}
	return stored, err
}

// A guess is a transaction that answers from a sighting, and holds back what is written.
type guess struct {
	*sighting
	lease           Register
	digests, values [][]byte // of the marks that were asked for; nil for an absent one
	held            map[string][]db.Args
	failed          bool
}

func (t *guess) giveUp() error {
	t.failed = true
	return errors.New("only the database knows that")
}

func (t *guess) Scan(string, func(db.Row) error, db.Args) error { return t.giveUp() }

func (t *guess) Query(sql string, row func(int, db.Row) error, args ...db.Args) error {
	if sql == selectVersion { // a lone request asks only of its lease
		return row(0, db.Row{t.lease.Version})
	} else if sql != selectMark {
		return t.giveUp()
	}
	for i, key := range args {
		if key[0] != t.ID {
			return t.giveUp()
		}
		name := key[1].([]byte)
		value := t.marks[digest(name)]
		if t.digests, t.values = append(t.digests, name), append(t.values, value); value != nil {
			if err := row(i, db.Row{value}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *guess) Exec(sql string, args ...db.Args) error {
	for _, values := range args {
		if sql != insertCapsule && (sql != putMark && sql != deleteMark && sql != updateChain || values[0] != t.ID) {
			return t.giveUp()
		}
	}
	t.held[sql] = append(t.held[sql], args...)
	return nil
}

// statement returns all that was held back as one statement, which writes nothing if a guess was wrong.
// Each lookup is a subquery of its own, so that no plan can read more than it needs.
func (t *guess) statement() (string, db.Args) {
	puts, rows := t.held[putMark], t.held[insertCapsule]
	args := append(t.held[updateChain][0], t.Length, t.own.ID, t.own.Length, t.digests, t.values,
		column[[]byte](puts, 1), column[[]byte](puts, 2), column[int64](rows, 2), column[string](rows, 3),
		column[int64](rows, 4), column[string](rows, 5), column[string](rows, 6), column[string](rows, 7))
	var lease, deletes string
	if t.lease.Name != "" {
		args = append(args, []byte(t.lease.Name), t.lease.Version)
		lease = "AND coalesce((SELECT version FROM registers WHERE name = $35), 0) = $36"
	}
	if gone := t.held[deleteMark]; len(gone) > 0 {
		args = append(args, column[[]byte](gone, 1))
		deletes = `, gone AS (DELETE FROM marks WHERE ctid = ANY (ARRAY(
			SELECT (SELECT ctid FROM marks WHERE scope = $1 AND digest = d) FROM moved, unnest($` + idText(int64(len(args))) + `::bytea[]) AS d)))`
	}
	return `WITH moved AS (` + updateChain + ` AND length = $22 AND (SELECT length FROM chains WHERE id = $23) = $24 ` + lease + `
			AND NOT EXISTS (SELECT FROM unnest($25::bytea[], $26::bytea[]) AS guessed (d, v)
				WHERE v IS DISTINCT FROM (SELECT value FROM marks WHERE scope = $1 AND digest = d))
			RETURNING id),
		put AS (INSERT INTO marks (scope, digest, value) SELECT * FROM moved, unnest($27::bytea[], $28::bytea[])
			ON CONFLICT (scope, digest) DO UPDATE SET value = excluded.value)` + deletes + `
		INSERT INTO capsules (chain, sequence, kind, at, hash, signature, canonical)
			SELECT * FROM moved, unnest($29::bigint[], $30::text[], $31::bigint[], $32::text[], $33::text[], $34::text[])`, args
}

func column[T any](args []db.Args, i int) []T {
	values := make([]T, len(args))
	for n := range args {
		values[n] = args[n][i].(T)
	}
	return values
}
