package ledger

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Node returns the hash of the whole subtree over the 2^level leaves from index<<level on.
func (r *Reader) Node(level int, index int64) (hash tlog.Hash, err error) {
	found := false
	if level >= storedLevel {
		err = r.tx.Query("SELECT hash FROM nodes WHERE id = $1", func(_ int, row db.Row) error {
			found = copy(hash[:], row.Bytes(0)) == tlog.HashSize
			return nil
		}, db.Args{tlog.StoredHashIndex(level, index)})
	} else {
		var subtree format.Frontier
		err = r.tx.Query(`SELECT agent, session, sequence, hash FROM capsules JOIN chains ON chains.id = chain
			WHERE leaf >= $1 AND leaf < $2 ORDER BY leaf`, func(_ int, row db.Row) error {
			subtree.Add(format.LeafHash(row.Text(0), row.Text(1), row.Int(2), row.Text(3)), nil)
			return nil
		}, db.Args{index << level, (index + 1) << level})
		hash, found = subtree.Root(), subtree.Size == 1<<level
	}
	if err == nil && !found {
		err = fmt.Errorf("the log lacks some of its leaves from %d on", index<<level)
	}
	return hash, err
}

// ReadHashes implements [tlog.HashReader], for proofs of inclusion and consistency.
func (r *Reader) ReadHashes(indexes []int64) ([]tlog.Hash, error) { return HashesOf(r, indexes) }

// HashesOf reads the hashes that tlog names by their indexes.
func HashesOf(r Source, indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		var err error
		if hashes[i], err = r.Node(tlog.SplitStoredHashIndex(index)); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}
