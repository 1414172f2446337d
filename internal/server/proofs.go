package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// logged is view on a log that covers all that was acknowledged before.
func logged[T any](ctx context.Context, s *Server, fn func(r *ledger.Reader, log format.Log, out *T) error) (out T, err error) {
	if err := s.Ledger.Sequence(ctx); err != nil {
		s.Log.Warn("the log is behind", "error", err) // what it does cover can still be read and verified
	}
	return view(ctx, s, func(r *ledger.Reader, out *T) error {
		log, err := r.Log()
		if err != nil {
			return err
		}
		return fn(r, log, out)
	})
}

func headOf(r *ledger.Reader, log format.Log) api.Head {
	genesis, _ := r.Genesis() // if that is damaged, a verifier must get the rest to say so
	return api.Head{
		LedgerID: log.LedgerID, Size: log.Size, Checkpoint: log.Checkpoint, Frontier: log.Frontier, Signer: log.Signer,
		FirstKey: genesis.CapsuleKey, LogKey: genesis.LogKey,
	}
}

func (s *Server) checkpoint(ctx context.Context, _ *caller, _ *none) (api.Head, error) {
	return logged(ctx, s, func(r *ledger.Reader, log format.Log, out *api.Head) error {
		*out = headOf(r, log)
		return nil
	})
}

func (s *Server) snapshot(ctx context.Context, _ *caller, _ *none) (api.Snapshot, error) {
	return logged(ctx, s, func(r *ledger.Reader, log format.Log, out *api.Snapshot) (err error) {
		out.Head = headOf(r, log)
		out.Chains, err = r.Chains()
		return err
	})
}

func hashBytes(hashes []tlog.Hash) [][]byte {
	wire := make([][]byte, len(hashes))
	for i := range hashes {
		wire[i] = hashes[i][:]
	}
	return wire
}

// prove fills in a proof that leads to the log at a size, or with 0 as it is now.
func prove(out *api.Proof, log format.Log, size, least int64, path func(size int64) ([]tlog.Hash, error)) error {
	if out.Size = cmp.Or(size, log.Size); out.Size < least || out.Size > log.Size {
		return invalid(fmt.Errorf("the proof needs a tree of at least %d leaves, and the log has %d, so there is none for %d", least, log.Size, out.Size))
	} else if out.Size == log.Size {
		out.Checkpoint = log.Checkpoint
	}
	hashes, err := path(out.Size)
	out.Hashes = hashBytes(hashes)
	return err
}

type inclusionQuery struct {
	ChainQuery
	Sequence int64 `query:"sequence" minimum:"0" required:"true"`
	Size     int64 `query:"size" minimum:"0" doc:"Of the tree; the log's size now unless given"`
}

func (s *Server) inclusion(ctx context.Context, who *caller, in *inclusionQuery) (api.Proof, error) {
	return logged(ctx, s, func(r *ledger.Reader, log format.Log, out *api.Proof) error {
		chain, err := who.chain(r, in.ChainQuery)
		if err != nil {
			return err
		}
		row, found, err := r.Capsule(chain, in.Sequence)
		switch {
		case err != nil:
			return err
		case !found:
			return problem(http.StatusNotFound, "the session has capsules 0 to %d, and no %d", chain.Length-1, in.Sequence)
		case row.Leaf == format.NoLeaf:
			return ledger.ErrBusy
		}
		out.Leaf = &row.Leaf
		return prove(out, log, in.Size, row.Leaf+1, func(size int64) ([]tlog.Hash, error) { return tlog.ProveRecord(size, row.Leaf, r) })
	})
}

type consistencyQuery struct {
	From int64 `query:"from" minimum:"1" required:"true" doc:"The size of the older tree"`
	Size int64 `query:"size" minimum:"0" doc:"Of the newer tree; the log's size now unless given"`
}

func (s *Server) consistency(ctx context.Context, _ *caller, in *consistencyQuery) (api.Proof, error) {
	return logged(ctx, s, func(r *ledger.Reader, log format.Log, out *api.Proof) error {
		return prove(out, log, in.Size, in.From, func(size int64) ([]tlog.Hash, error) { return tlog.ProveTree(size, in.From, r) })
	})
}

type nodesQuery struct {
	At []int64 `query:"at" required:"true" maxItems:"1000" doc:"Pairs of level and index: each is the root over 2^level leaves from index<<level on"`
}

func (s *Server) nodes(ctx context.Context, _ *caller, in *nodesQuery) (api.Hashes, error) {
	return view(ctx, s, func(r *ledger.Reader, out *api.Hashes) error {
		log, err := r.Log()
		if err == nil && len(in.At)%2 != 0 {
			err = problem(http.StatusUnprocessableEntity, "at takes pairs of level and index")
		}
		for i := 0; err == nil && i < len(in.At); i += 2 {
			level, index := in.At[i], in.At[i+1]
			if level < 0 || level > 62 || index < 0 || index >= log.Size>>level {
				return problem(http.StatusNotFound, "a log of %d leaves has no node %d at level %d", log.Size, index, level)
			}
			var hash tlog.Hash
			hash, err = r.Node(int(level), index)
			out.Hashes = append(out.Hashes, hash[:])
		}
		return err
	})
}
