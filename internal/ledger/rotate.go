package ledger

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/format"
)

// Rotate hands the signing of capsules to a new key, and destroys the old one.
func (l *Ledger) Rotate(ctx context.Context, reason string) (format.Handover, error) {
	var handover format.Handover
	next, discard, err := keys.Stage(l.home)
	if err != nil {
		return handover, err
	}
	named := false // a commit that reports failure may still have reached the disk
	err = l.withKeys(func(drafter drafter) error {
		return l.transact(ctx, drafter, func(a *appender) error {
			handover = format.Handover{Previous: a.log.Signer, Key: hex.EncodeToString(keys.Public(next)), Reason: reason}
			handover.Proof = hex.EncodeToString(ed25519.Sign(next, handover.Statement(a.log.LedgerID)))
			own, err := a.chain(format.OwnAgent, format.OwnSession)
			if err != nil {
				return err
			}
			a.log.Signer, named = handover.Key, true
			return own.remark("", capsule.Spec{
				Key: "handover:" + handover.Key, Kind: format.KindHandover, Type: capsule.TypeAuth,
				Summary: "key " + handover.Previous[:16] + " hands over to " + handover.Key[:16], Structured: body(handover),
			})
		})
	})
	if err != nil {
		if !named {
			discard()
		}
		return handover, err
	}
	set, err := keys.LoadFor(l.home, handover.Key)
	if err == nil {
		l.keys.Store(set)
	}
	return handover, err
}

// Genesis returns what the ledger's first capsule says, which its own key must have signed.
func (r *Reader) Genesis() (genesis format.Genesis, err error) {
	sound := false
	err = r.Leaves(0, func(row format.Row) error {
		_, meta, err := row.Decode(&genesis)
		key, _ := keys.ParseHex(genesis.CapsuleKey)
		sealed := capsule.Sealed{Canonical: row.Canonical, Hash: row.Hash, Signature: row.Signature}
		sound = err == nil && meta.Kind == format.KindGenesis && sealed.Verify(key) == nil
		return Stop
	})
	if err == nil && !sound {
		err = Damaged(errors.New("the ledger does not begin with the capsule that names its keys"))
	}
	return genesis, err
}
