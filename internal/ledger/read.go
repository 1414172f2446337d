package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Reader reads one snapshot of a ledger, as it is stored: it verifies nothing.
// A function that it calls back must not use it.
type Reader struct {
	tx      db.Tx
	backlog *[]lateMark // once it has been read
}

const (
	selectLog    = "SELECT ledger_id, size, frontier, checkpoint, signer FROM log"
	selectChains = "SELECT " + chainColumns + " FROM chains "
	byName       = "WHERE session = $1 AND agent = $2"
)

// Log returns the head of the log.
func (r *Reader) Log() (log format.Log, err error) {
	rows := 0
	err = r.tx.Query(selectLog, func(_ int, row db.Row) error {
		log = format.Log{LedgerID: row.Text(0), Size: row.Int(1), Frontier: row.Bytes(2), Checkpoint: row.Text(3), Signer: row.Text(4)}
		rows++
		return nil
	})
	if err == nil && rows != 1 {
		err = fmt.Errorf("%w: it has %d heads", format.ErrNoHead, rows)
	}
	return log, err
}

const chainColumns = `id, agent, session, length, head, owner, title, cwd, started_at, ended_at, gated_at, tool_calls,
	failed, no_result, gaps, denied, held, mismatches, input, output, cache_read, cache_write`

func (r *Reader) chains(where string, args ...db.Args) (chains []format.Chain, err error) {
	err = r.tx.Query(selectChains+where,
		func(_ int, row db.Row) error {
			chains = append(chains, format.Chain{
				ID: row.Int(0), Agent: row.Text(1), Session: row.Text(2), Length: row.Int(3), Head: row.Text(4),
				Owner: row.Text(5), Title: row.Text(6), Dir: row.Text(7),
				StartedAt: fromMicros(row, 8), EndedAt: fromMicros(row, 9), GatedAt: fromMicros(row, 10),
				Totals: format.Totals{
					ToolCalls: row.Int(11), Failed: row.Int(12), NoResult: row.Int(13), Gaps: row.Int(14),
					Denied: row.Int(15), Held: row.Int(16), Mismatches: row.Int(17),
					Tokens: capsule.Tokens{Input: row.Int(18), Output: row.Int(19), CacheRead: row.Int(20), CacheWrite: row.Int(21)},
				},
			})
			return nil
		}, args...)
	for i := 0; i < len(chains) && err == nil; i++ {
		err = r.catchUp(&chains[i])
	}
	return chains, err
}

// Chains returns every chain, the ledger's own too, in the order in which they began.
// Their lengths and heads are those that the log covers; see [Reader.Waiting].
func (r *Reader) Chains() ([]format.Chain, error) {
	chains, err := r.chains("ORDER BY id")
	if err != nil {
		return nil, err
	}
	return r.logged(chains)
}

// Chain returns one chain, if it exists.
func (r *Reader) Chain(agent, session string) (format.Chain, bool, error) {
	found, err := r.chains(byName, db.Args{plainText(session), plainText(agent)})
	if len(found) == 0 {
		return format.Chain{}, false, err
	}
	return found[0], true, err
}

// A Filter selects sessions. Its zero value selects all.
type Filter struct {
	Agent string
	// Project is a folder that holds the session's, or else one element of its path.
	Project string
	// Since and Until bound the times at which the session was active.
	Since, Until time.Time
}

// Selects reports whether the filter lets a chain through. The ledger's own is no session.
func (f Filter) Selects(c format.Chain) bool {
	dir, project := strings.ReplaceAll(c.Dir, `\`, "/")+"/", strings.TrimSuffix(strings.ReplaceAll(f.Project, `\`, "/"), "/")+"/"
	return c.Agent != format.OwnAgent && cmp.Or(f.Agent, c.Agent) == c.Agent &&
		(f.Project == "" || strings.HasPrefix(dir, project) || strings.Contains(dir, "/"+project)) &&
		!c.EndedAt.Before(f.Since) && (f.Until.IsZero() || !c.StartedAt.After(f.Until))
}

// Sessions returns the sessions that a filter selects, the last active first.
func (r *Reader) Sessions(f Filter) ([]format.Chain, error) {
	chains, err := r.chains("ORDER BY ended_at DESC, id DESC", nil)
	return slices.DeleteFunc(chains, func(c format.Chain) bool { return !f.Selects(c) }), err
}

// ErrNoSession reports that a name fits no session.
var ErrNoSession = errors.New("no session")

// Find returns the session that a user named: by its id, a unique prefix of it,
// agent/id, or "last". "purser/ledger" is the ledger's own chain.
func (r *Reader) Find(name string) (format.Chain, error) { return r.FindOwned(name, "") }

// FindOwned is Find among the sessions that owner began, or with "" among all chains.
func (r *Reader) FindOwned(name, owner string) (format.Chain, error) {
	var found []format.Chain
	var err error
	starting := func(agent, prefix string) {
		if len(found) > 0 || err != nil || plainText(prefix) != prefix {
			return
		}
		found, err = r.chains("WHERE session >= $1 AND session < $2", db.Args{prefix, prefix + "\U0010FFFF"})
		found = slices.DeleteFunc(found, func(c format.Chain) bool {
			return (agent == "" || owner != "") && c.Agent == format.OwnAgent || cmp.Or(agent, c.Agent) != c.Agent || cmp.Or(owner, c.Owner) != c.Owner
		})
		if slices.ContainsFunc(found, func(c format.Chain) bool { return c.Session == prefix }) {
			found = slices.DeleteFunc(found, func(c format.Chain) bool { return c.Session != prefix })
		}
	}
	if name == "last" {
		found, _, err = r.SessionPage(Filter{}, owner, Cursor{}, 1)
	} else if name != "" {
		if agent, prefix, ok := strings.Cut(name, "/"); ok && agent != "" {
			starting(agent, prefix)
		}
		starting("", name)
	}
	switch {
	case err != nil:
		return format.Chain{}, err
	case len(found) == 0:
		return format.Chain{}, hint.Wrap(fmt.Errorf("%w is named %q", ErrNoSession, name), "`purser sessions` lists them")
	case len(found) > 1:
		return format.Chain{}, hint.Wrap(fmt.Errorf("%q fits %d sessions", name, len(found)), "name one, such as %s/%s or %s/%s",
			found[0].Agent, found[0].Session, found[1].Agent, found[1].Session)
	}
	return found[0], nil
}

// Stop may be returned by a callback to end a scan without an error.
var Stop = errors.New("stop") //nolint:staticcheck // a signal, as fs.SkipAll is

func scanned(err error) error {
	if errors.Is(err, Stop) {
		return nil
	}
	return err
}

const rowColumns = "leaf, sequence, kind, at, hash, signature, canonical, chain"

func readRow(c *format.Chain, r db.Row) format.Row {
	sequence, whole := r[1].(int64)
	if !whole {
		sequence = -1 // read as 0, a tampered column would pass for a chain's first
	}
	if r[0] == nil {
		r[0] = int64(format.NoLeaf)
	}
	return format.Row{
		Leaf: r.Int(0), Agent: c.Agent, Session: c.Session, Sequence: sequence, Kind: capsule.Kind(r.Text(2)),
		At: fromMicros(r, 3), Hash: r.Text(4), Signature: r.Text(5), Canonical: r.Take(6),
	}
}

// Capsules calls fn for each capsule of a chain, in order, from a sequence on.
func (r *Reader) Capsules(c format.Chain, from int64, fn func(format.Row) error) error {
	return scanned(r.tx.Scan("SELECT "+rowColumns+" FROM capsules WHERE chain = $1 AND sequence >= $2 ORDER BY sequence",
		func(row db.Row) error { return fn(readRow(&c, row)) }, db.Args{c.ID, from}))
}

// Capsule returns one capsule of a chain, if it exists.
func (r *Reader) Capsule(c format.Chain, sequence int64) (row format.Row, found bool, err error) {
	err = r.tx.Query("SELECT "+rowColumns+" FROM capsules WHERE chain = $1 AND sequence = $2", func(_ int, stored db.Row) error {
		row, found = readRow(&c, stored), true
		return nil
	}, db.Args{c.ID, sequence})
	return row, found, err
}

// Keyed returns the capsule that was last sealed under a key, if there is one.
func (r *Reader) Keyed(c format.Chain, origin format.Origin, key string) (format.Row, bool, error) {
	m, found, err := r.keyMark(c, origin, key)
	if !found || m.chain != c.ID {
		return format.Row{}, false, err
	}
	return r.Capsule(c, m.sequence)
}

// Leaves calls fn for every capsule in the order of the log, from a leaf on. A row
// whose chain is not listed has no agent and no session.
func (r *Reader) Leaves(from int64, fn func(format.Row) error) error {
	return scanned(r.tx.Scan("SELECT "+rowColumns+`, agent, session FROM capsules LEFT JOIN chains ON chains.id = chain
		WHERE leaf >= $1 ORDER BY leaf`, func(row db.Row) error {
		return fn(readRow(&format.Chain{Agent: row.Text(8), Session: row.Text(9)}, row))
	}, db.Args{from}))
}

// LeavesAround is Leaves, but gives the text only of one chain and of the ledger's
// own. The rest of the log then costs little to read.
func (r *Reader) LeavesAround(agent, session string, from int64, fn func(format.Row) error) error {
	return scanned(r.tx.Scan(`SELECT leaf, sequence, kind, at, hash, signature,
		CASE WHEN agent = $2 AND session = $3 OR agent = $4 THEN canonical END, chain, agent, session
		FROM capsules LEFT JOIN chains ON chains.id = chain WHERE leaf >= $1 ORDER BY leaf`, func(row db.Row) error {
		return fn(readRow(&format.Chain{Agent: row.Text(8), Session: row.Text(9)}, row))
	}, db.Args{from, agent, session, format.OwnAgent}))
}

func (r *Reader) canonical(chain, sequence int64) ([]byte, error) {
	row, found, err := r.Capsule(format.Chain{ID: chain}, sequence)
	if !found {
		return nil, err
	}
	return row.Canonical, err
}

func (r *Reader) sessionOf(chain int64) (session string, err error) {
	err = r.tx.Query("SELECT session FROM chains WHERE id = $1", func(_ int, row db.Row) error {
		session = row.Text(0)
		return nil
	}, db.Args{chain})
	return session, err
}

func micros(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}

func fromMicros(r db.Row, i int) time.Time {
	if r[i] == nil {
		return time.Time{}
	}
	return time.UnixMicro(r.Int(i)).UTC()
}

func idText(n int64) string { return strconv.FormatInt(n, 10) }

// plainText makes text fit for a column of any store.
func plainText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}
