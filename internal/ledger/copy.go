package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/db"
)

// CopyTo copies one snapshot of the ledger into a store that has none, with the same
// hashes and the same log. It arrives whole or not at all. progress, if set, hears how
// many capsules are done.
func (r *Reader) CopyTo(ctx context.Context, location string, progress func(capsules int64)) error {
	if waiting, err := r.Waiting(); err != nil || waiting > 0 {
		return errors.Join(err, errors.New("the ledger is being written to; stop its writers first"))
	}
	store, err := openStore(ctx, location, true)
	if err != nil {
		return err
	}
	defer store.Close()
	return store.Update(ctx, func(to db.Tx) error {
		locker, _ := to.(db.Locker)
		if locker != nil {
			if err := locker.Lock(false, ledgerLock, logLock); err != nil {
				return err
			}
		}
		if log, err := (&Reader{tx: to}).Log(); err != nil {
			return err
		} else if log.LedgerID != "" {
			return hint.Wrap(fmt.Errorf("%s already holds a ledger", Describe(location)), "name an empty database")
		}
		if err := errors.Join(to.Exec("DELETE FROM log"), to.Exec("DELETE FROM registers")); err != nil {
			return err
		}
		var capsules int64
		for _, table := range [][2]string{
			{"log", "ledger_id, size, frontier, checkpoint, signer"}, {"nodes", "id, hash"}, {"chains", chainColumns + ", tick"},
			{"capsules", rowColumns}, {"marks", "scope, digest, value"}, {"registers", "name, version, value"},
		} {
			var places []string
			for i := range strings.Count(table[1], ",") + 1 {
				places = append(places, fmt.Sprint("$", i+1))
			}
			insert := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table[0], table[1], strings.Join(places, ", "))
			err := r.tx.Scan("SELECT "+table[1]+" FROM "+table[0], func(row db.Row) error {
				if table[0] == "capsules" {
					if capsules++; progress != nil && capsules%1024 == 0 {
						progress(capsules)
					}
				}
				return cmp.Or(ctx.Err(), to.Exec(insert, db.Args(row)))
			}, nil)
			if err != nil {
				return err
			}
		}
		if err := settle(to); err != nil { // PostgreSQL's writers know of no backlog
			return err
		}
		if locker != nil { // its counter does not follow ids that were given
			return to.Exec("SELECT setval(pg_get_serial_sequence('chains', 'id'), (SELECT max(id) FROM chains))")
		}
		return nil
	})
}
