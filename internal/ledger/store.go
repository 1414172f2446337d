package ledger

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/purser-project/purser/internal/ledger/db"
)

const insertCapsule = "INSERT INTO capsules (leaf, chain, sequence, kind, at, hash, signature, canonical) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"

// store writes what the transaction has sealed. The other cores sign meanwhile, and this one
// signs whatever they have not begun by the time that it is needed.
func (a *appender) store() error {
	size := 32
	if _, sole := a.tx.(db.Sole); sole { // where a statement costs little, inserting can begin sooner
		size = min(len(a.rows)/4+1, size)
	}
	parts := slices.Collect(slices.Chunk(a.rows, size))
	key := a.keys.Capsule()
	signs := make([]func(), len(parts))
	for i, rows := range parts {
		signs[i] = sync.OnceFunc(func() {
			for j := range rows {
				rows[j].Sign(key, a.now)
			}
		})
	}
	leaf, logged := a.log.Size, a.log.LedgerID != "" && len(a.rows) > 0
	var nodes []db.Args
	extend := sync.OnceFunc(func() { nodes = a.log.extend(a.rows, a.keys) })
	if logged {
		go extend()
	}
	if len(parts) > 1 || logged { // an idle core is slow to take the newest goroutine, so a lone one is no help
		go parallel(len(signs), func(i int) { signs[i]() })
	}
	if err := a.marks.flush(); err != nil {
		return err
	}
	if err := a.saveChains(); err != nil {
		return err
	}
	var args []db.Args
	for i, rows := range parts {
		signs[i]()
		args = args[:0]
		for j := range rows {
			r := &rows[j]
			text := unsafe.String(unsafe.SliceData(r.Canonical), len(r.Canonical)) // it never changes again
			args = append(args, db.Args{nil, r.chain.ID, r.sequence, string(r.kind), r.at, r.Hash, r.Signature, text})
			if logged {
				args[j][0], leaf = leaf, leaf+1
			}
		}
		if err := a.tx.Exec(insertCapsule, args...); err != nil {
			return err
		}
	}
	if !logged {
		return nil
	}
	extend()
	return a.log.save(a.tx, nodes)
}
