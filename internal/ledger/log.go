package ledger

import (
	"bytes"
	"errors"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// storedLevel is the lowest level of the tree whose nodes are kept for proofs. A
// lower node has at most eight leaves, and is computed from them.
const storedLevel = 4

// log is the Merkle log as one transaction extends it.
type log struct {
	format.Log
	frontier format.Frontier
	opened   bool // its head was checked
}

// openLog makes sure that we signed the stored head. Extending one that somebody
// edited would put our signature on their edit.
func openLog(head format.Log, trusted *format.Log, set *keys.Set) (log, error) {
	frontier, err := format.ParseFrontier(head.Size, head.Frontier)
	l := log{head, frontier, true}
	if trusted != nil && trusted.LedgerID == head.LedgerID && trusted.Size == head.Size && bytes.Equal(trusted.Frontier, head.Frontier) {
		return l, nil
	}
	if err != nil || l.sign(set) != head.Checkpoint {
		return l, hint.Wrap(errors.New("the log's head does not match its signed checkpoint, so nothing more is sealed"),
			"run `purser verify`, and restore the ledger and its keys from a backup")
	}
	return l, nil
}

func (l *log) sign(set *keys.Set) string {
	return format.Checkpoint{Origin: format.LogOrigin(l.LedgerID), Size: l.frontier.Size, Root: l.frontier.Root()}.Sign(set.Log())
}

// extend adds a leaf for each row, and signs the new head. It returns the new nodes to keep.
func (l *log) extend(rows []row, set *keys.Set) (nodes []db.Args) {
	for i := range rows {
		r := &rows[i]
		l.frontier.Add(format.LeafHash(r.chain.Agent, r.chain.Session, r.sequence, r.Hash), func(level int, index int64, hash tlog.Hash) {
			if level >= storedLevel {
				nodes = append(nodes, db.Args{tlog.StoredHashIndex(level, index), hash[:]})
			}
		})
	}
	l.Size, l.Frontier, l.Checkpoint = l.frontier.Size, l.frontier.Bytes(), l.sign(set)
	return nodes
}

func (l *log) save(tx db.Tx, nodes []db.Args) error {
	if len(nodes) > 0 {
		if err := tx.Exec("INSERT INTO nodes (id, hash) VALUES ($1, $2)", nodes...); err != nil {
			return err
		}
	}
	return tx.Exec("UPDATE log SET ledger_id = $1, size = $2, frontier = $3, checkpoint = $4, signer = $5",
		db.Args{l.LedgerID, l.Size, l.Frontier, l.Checkpoint, l.Signer})
}
