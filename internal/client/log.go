package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

func (r *Reader) snapshot() (*api.Snapshot, error) {
	if r.log == nil {
		var log api.Snapshot
		if err := r.c.Get(r.ctx, "/v1/log", nil, &log); err != nil {
			return nil, err
		}
		r.log = &log
	}
	return r.log, nil
}

// head is the snapshot's, or for a token that may not read the log, the one of now.
func (r *Reader) head() (head api.Head, err error) {
	log, err := r.snapshot()
	if err == nil {
		return log.Head, nil
	} else if api.Status(err) == http.StatusForbidden {
		err = r.c.Get(r.ctx, "/v1/checkpoint", nil, &head)
	}
	return head, err
}

// Log implements [ledger.Source].
func (r *Reader) Log() (format.Log, error) {
	head, err := r.head()
	return head.Log(), err
}

// Genesis implements [ledger.Source]. It is the server's word, which a verifier does not take.
func (r *Reader) Genesis() (format.Genesis, error) {
	head, err := r.head()
	if _, malformed := keys.ParseHex(head.FirstKey); err == nil && malformed != nil {
		err = ledger.Damaged(errors.New("the server's ledger does not begin with the capsule that names its keys"))
	}
	return format.Genesis{LedgerID: head.LedgerID, CapsuleKey: head.FirstKey, LogKey: head.LogKey}, err
}

// Chains implements [ledger.Source].
func (r *Reader) Chains() ([]format.Chain, error) {
	log, err := r.snapshot()
	if err != nil {
		return nil, err
	}
	return slices.Clone(log.Chains), nil
}

// Waiting implements [ledger.Source]. A server's snapshot covers all that it had acknowledged.
func (r *Reader) Waiting() (int64, error) { return 0, nil }

// Leaves implements [ledger.Source].
func (r *Reader) Leaves(from int64, fn func(format.Row) error) error {
	return r.LeavesAround("", "", from, fn)
}

// LeavesAround is Leaves, with the text only of one chain and of the ledger's own.
func (r *Reader) LeavesAround(agent, session string, from int64, fn func(format.Row) error) error {
	log, err := r.snapshot()
	if err != nil {
		return err
	}
	query := url.Values{"agent": {agent}, "session": {session}, "to": number(log.Head.Size), "limit": number(5000)}
	return r.scan("/v1/log/leaves", query, from, false, fn)
}

// Node implements [ledger.Source]. Proofs ask for neighbours, so it fetches those too.
func (r *Reader) Node(level int, index int64) (tlog.Hash, error) {
	if hash, ok := r.nodes[[2]int64{int64(level), index}]; ok {
		return hash, nil
	}
	log, err := r.snapshot()
	if err != nil {
		return tlog.Hash{}, err
	}
	const block = 16
	first := index &^ (block - 1)
	end := max(min(first+block, log.Head.Size>>level), index+1)
	at := ""
	for i := first; i < end; i++ {
		at += fmt.Sprintf(",%d,%d", level, i)
	}
	var answer api.Hashes
	if err := r.c.Get(r.ctx, "/v1/log/nodes", url.Values{"at": {at[1:]}}, &answer); err != nil {
		return tlog.Hash{}, err
	} else if int64(len(answer.Hashes)) != end-first || slices.ContainsFunc(answer.Hashes, func(h []byte) bool { return len(h) != tlog.HashSize }) {
		return tlog.Hash{}, r.c.away(errMisfit)
	}
	if len(r.nodes) > 1<<18 {
		clear(r.nodes)
	}
	for i, hash := range answer.Hashes {
		r.nodes[[2]int64{int64(level), first + int64(i)}] = tlog.Hash(hash)
	}
	return tlog.Hash(answer.Hashes[index-first]), nil
}

// ReadHashes implements [tlog.HashReader].
func (r *Reader) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	return ledger.HashesOf(r, indexes)
}

// ErasedSince reports whether the ledger has had an erasure since the log's size was
// fixed. A scan may then have met a capsule without its text, and without the reason.
func (r *Reader) ErasedSince() (erased bool, err error) {
	if r.log == nil {
		return false, nil
	}
	err = r.Capsules(format.Chain{Agent: format.OwnAgent, Session: format.OwnSession}, 0, func(row format.Row) error {
		erased = erased || row.Kind == format.KindErasure && row.Leaf == format.NoLeaf
		return nil
	})
	return erased, err
}
