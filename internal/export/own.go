package export

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// An epoch is a capsule key, and the first leaf that it signs.
type epoch struct {
	public string
	leaf   int64
	since  time.Time
}

func (k epoch) fingerprint() string { return k.public[:min(len(k.public), 16)] }

func (e *Export) signerAt(leaf int64) (fingerprint string) {
	for _, k := range e.keys {
		if k.leaf <= leaf {
			fingerprint = k.fingerprint()
		}
	}
	return fingerprint
}

// chooseOwn takes from the ledger's own chain what the sessions need: the keys, their
// erasures and the policies that judged them. The rest may speak of other sessions, so
// it goes only with all of them.
func (e *Export) chooseOwn(ctx context.Context, chains []format.Chain) error {
	at := slices.IndexFunc(chains, func(c format.Chain) bool { return c.Agent == format.OwnAgent && c.Session == format.OwnSession })
	if at < 0 {
		return ledger.Damaged(errors.New("the ledger's own chain is missing from the index"))
	}
	e.own = part{Chain: chains[at], to: chains[at].Length}
	sessions := map[[2]string]part{}
	for _, p := range e.sessions {
		sessions[[2]string{p.Agent, p.Session}] = p
	}

	needed, policies := map[int64]bool{}, map[string]int64{}
	err := e.scan(ctx, part{Chain: e.own.Chain, to: math.MaxInt64}, func(row *format.Row) (err error) {
		if row.Leaf == format.NoLeaf && row.Kind != format.KindErasure {
			return nil
		}
		switch row.Kind {
		case format.KindGenesis:
			needed[row.Sequence], e.keys = true, append(e.keys, epoch{e.Key, 0, row.At})
		case format.KindHandover:
			var handover format.Handover
			_, _, err = row.Decode(&handover)
			needed[row.Sequence], e.keys = true, append(e.keys, epoch{handover.Key, row.Leaf + 1, row.At})
		case format.KindPolicy:
			var policy format.Policy
			_, _, err = row.Decode(&policy)
			policies[policy.Digest] = row.Sequence
		case format.KindErasure:
			var erasure format.Erasure
			_, _, err = row.Decode(&erasure)
			p := sessions[[2]string{erasure.Agent, erasure.Session}]
			needed[row.Sequence] = slices.ContainsFunc(erasure.Capsules, func(c format.Erased) bool { return p.from <= c.Sequence && c.Sequence < p.to })
			if needed[row.Sequence] && row.Leaf == format.NoLeaf { // the text is gone, and nothing would prove why
				return hint.Wrap(errors.New("an erasure is not in the log yet"), "try again in a second")
			}
		}
		if err != nil {
			return ledger.Damaged(fmt.Errorf("capsule %d of the ledger's own chain: %w", row.Sequence, err))
		}
		return nil
	})
	if err == nil && len(e.keys) == 0 {
		err = ledger.Damaged(errors.New("the ledger's own chain lacks its first capsule"))
	}
	if err != nil || !e.Proved || len(e.sessions) == len(chains)-1 && !e.manifest.Excerpt {
		return err
	}
	e.own.only = needed
	return e.choosePolicies(ctx, policies)
}

// choosePolicies adds those of the policies, given by digest, that a decision names.
func (e *Export) choosePolicies(ctx context.Context, policies map[string]int64) error {
	for _, p := range e.sessions {
		if len(policies) == 0 {
			break
		}
		err := e.scan(ctx, p, func(row *format.Row) error {
			if row.Kind != format.KindDecision || row.Canonical == nil {
				return nil
			}
			var decision format.Decision
			_, _, _ = row.Decode(&decision) // one that is unreadable names none, and fails verification
			if sequence, found := policies[decision.Policy]; found {
				e.own.only[sequence] = true
				delete(policies, decision.Policy)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
