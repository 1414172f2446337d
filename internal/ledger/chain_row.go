package ledger

import (
	"fmt"
	"time"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A chain's row in the table chains is its entry in the index of sessions.
//
// Most events of a running session change only its length, head and end, and writing the row for
// each would add a page to each sync. So they leave the row open, which a NULL head says: the
// chain may go on past the stored length, and readers look for its last capsule.

// openTime is how far an open row's end may fall behind.
const openTime = time.Second

const (
	// setProgress has the columns that a call changes.
	setProgress = "UPDATE chains SET length = $2, head = $3, ended_at = $4, tool_calls = $5, failed = $6, no_result = $7"
	setChain    = setProgress + `, owner = $8, title = $9, cwd = $10, started_at = $11, gated_at = $12, gaps = $13, denied = $14,
	held = $15, mismatches = $16, input = $17, output = $18, cache_read = $19, cache_write = $20`
	updateChain = setChain + ", tick = $21 WHERE id = $1"
	deleteChain = "DELETE FROM chains WHERE id = $1"
)

// tickOf returns the tenth of a second that a time falls in. Chains are indexed by that of their
// end, so that most appends of a burst leave the index alone.
func tickOf(micros int64) int64 { return micros / 100_000 }

func (a *appender) saveChains() error {
	runs := map[string][]db.Args{}
	for _, c := range a.chains {
		if c.Length == 0 { // its only write met a conflict
			runs[deleteChain] = append(runs[deleteChain], db.Args{c.ID})
		} else if c.Length != c.saved.Length && !c.staysOpen() {
			sql, args := c.save()
			runs[sql] = append(runs[sql], args)
		}
	}
	for sql, args := range runs {
		if err := a.tx.Exec(sql, args...); err != nil {
			return err
		}
	}
	return nil
}

// staysOpen reports whether the stored row is open, and still tells all else of the chain.
func (c *chain) staysOpen() bool {
	rest := c.Chain
	rest.Length, rest.Head, rest.EndedAt = c.saved.Length, "", c.saved.EndedAt
	return c.minted && rest == c.saved && c.EndedAt.Sub(c.saved.EndedAt).Abs() < openTime
}

// save returns the statement that brings the stored row up to date.
func (c *chain) save() (string, db.Args) {
	stored := c.saved
	args := db.Args{c.ID, c.Length, c.Head, micros(c.EndedAt), c.ToolCalls, c.Failed, c.NoResult}
	if c.saved = c.Chain; c.minted {
		args[2], c.saved.Head = nil, ""
	}
	// SQLite would rewrite even an equal entry of the index, and each column costs it time.
	tick := tickOf(c.EndedAt.UnixMicro())
	sameTick := c.a.sole && tick == tickOf(stored.EndedAt.UnixMicro())
	stored.Length, stored.Head, stored.EndedAt = c.Length, c.Head, c.EndedAt
	stored.ToolCalls, stored.Failed, stored.NoResult = c.ToolCalls, c.Failed, c.NoResult
	if sameTick && stored == c.Chain {
		return setProgress + " WHERE id = $1", args
	}
	args = append(args, c.Owner, c.Title, c.Dir, micros(c.StartedAt), micros(c.GatedAt), c.Gaps, c.Denied,
		c.Held, c.Mismatches, c.Tokens.Input, c.Tokens.Output, c.Tokens.CacheRead, c.Tokens.CacheWrite)
	if sameTick {
		return setChain + " WHERE id = $1", args
	}
	return updateChain, append(args, tick)
}

// catchUp gives a chain whose row is open its length and head. It never makes one shorter, so
// a tail that was cut from under the row shows as it does elsewhere.
func (r *Reader) catchUp(c *format.Chain) error {
	if c.Head != "" || c.Length <= 0 {
		return nil
	}
	c.Open = true
	return r.tx.Query("SELECT sequence, hash FROM capsules WHERE chain = $1 AND sequence >= $2 ORDER BY sequence DESC LIMIT 1",
		func(_ int, row db.Row) error {
			if sequence, whole := row[0].(int64); whole {
				c.Length, c.Head = sequence+1, row.Text(1)
			}
			return nil
		}, db.Args{c.ID, c.Length - 1})
}

// CheckEnd fails if an open chain may have lost its last capsules, which only a hole in the
// log after them can show. To go on from there would sign a second capsule for one place.
func (r *Reader) CheckEnd(c format.Chain) error {
	if !c.Open {
		return nil
	}
	log, err := r.Log()
	if err != nil {
		return err
	}
	whole := false
	err = r.tx.Query(`SELECT leaf + (SELECT count(*) FROM capsules WHERE leaf >= last.leaf) FROM capsules AS last
		WHERE chain = $1 AND sequence = $2 AND hash = $3`, func(_ int, row db.Row) error {
		whole = row.Int(0) >= log.Size
		return nil
	}, db.Args{c.ID, c.Length - 1, c.Head})
	if err == nil && !whole {
		return Damaged(fmt.Errorf("the ledger lacks capsules, which may be the last of %s/%s", c.Agent, c.Session))
	}
	return err
}
