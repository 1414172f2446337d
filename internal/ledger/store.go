package ledger

import (
	"slices"
	"unsafe"

	"github.com/purser-project/purser/internal/ledger/db"
)

const insertCapsule = "INSERT INTO capsules (leaf, chain, sequence, kind, at, hash, signature, canonical) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"

// store writes what the transaction has sealed. The other cores sign meanwhile.
func (a *appender) store() error {
	size := 32
	if a.sole { // where a statement costs little, inserting can begin sooner
		size = min(len(a.rows)/4+1, size)
	}
	parts := slices.Collect(slices.Chunk(a.rows, size))
	leaf, logged := a.log.Size, a.log.LedgerID != "" && len(a.rows) > 0
	first, key := 0, a.keys.Capsule() // the job of the first part; the log's comes before, as it takes longest
	if logged {
		first++
	}
	var nodes []db.Args
	signing := share(first+len(parts), a.standby, func(i int) {
		if i -= first; i < 0 {
			nodes = a.log.extend(a.rows, a.keys)
			return
		}
		for j := range parts[i] {
			if r := &parts[i][j]; r.Signature == "" {
				r.Sign(key, a.now)
			}
		}
	})
	if err := a.saveMarks(); err != nil {
		return err
	}
	if err := a.saveChains(); err != nil {
		return err
	}
	var args []db.Args
	for i, rows := range parts {
		signing.await(first + i)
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
	signing.await(0)
	return a.log.save(a.tx, nodes)
}
