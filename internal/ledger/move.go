package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// MoveTo copies a SQLite ledger as [Reader.CopyTo] does, while its writers wait, and then
// closes it to them for good: two copies that both grew would be a fork. It can still be
// read. If owner is set, the sessions that have no owner become theirs.
func (l *Ledger) MoveTo(ctx context.Context, location, owner string, progress func(capsules int64)) error {
	if l.sequencer != nil {
		return hint.Wrap(errors.New("the ledger is on PostgreSQL already"), "move it with pg_dump and pg_restore")
	}
	return l.store.Update(ctx, func(tx db.Tx) error {
		err := tx.Query("SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND name = 'moved'", func(int, db.Row) error {
			return hint.Wrap(errors.New("this ledger has been moved before"), "docs/deploy.md says how to go back to it")
		})
		if err == nil && owner != "" {
			err = giveTo(tx, plainText(owner))
		}
		if err == nil {
			err = (&Reader{tx: tx}).CopyTo(ctx, location, progress)
		}
		if err != nil {
			return err
		}
		// A trigger costs other ledgers' writes nothing, and binds older versions of purser too.
		why := "this ledger was moved to " + Describe(location) + " and takes no more capsules, so point db in config.yaml there"
		return tx.Exec(fmt.Sprintf("CREATE TRIGGER moved BEFORE INSERT ON capsules BEGIN SELECT RAISE(ABORT, '%s'); END", strings.ReplaceAll(why, "'", "''")))
	})
}

// giveTo makes owner's the sessions that are nobody's, and with them the marks by which a
// later fork's copied history counts once.
func giveTo(tx db.Tx, owner string) error {
	var copies []db.Args
	err := tx.Scan(`SELECT agent, json_extract(canonical, '$.context.environment.purser.global_id') AS global
		FROM capsules JOIN chains ON chains.id = chain WHERE owner = '' AND global <> ''`, func(row db.Row) error {
		for _, isResult := range []bool{false, true} {
			to, from := globalDigest(isResult, owner, row.Text(0), row.Text(1)), globalDigest(isResult, "", row.Text(0), row.Text(1))
			copies = append(copies, db.Args{to[:], from[:]})
		}
		return nil
	}, nil)
	if err == nil && len(copies) > 0 {
		err = tx.Exec("INSERT OR IGNORE INTO marks (scope, digest, value) SELECT 0, $1, value FROM marks WHERE scope = 0 AND digest = $2", copies...)
	}
	if err != nil {
		return err
	}
	return tx.Exec("UPDATE chains SET owner = $1 WHERE owner = '' AND agent <> $2", db.Args{owner, format.OwnAgent})
}
