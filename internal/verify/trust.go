package verify

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/purser-project/purser/internal/ledger/format"
)

// trust is the keys that a ledger is held to. It is settled before the pass begins,
// so that seals can be checked in any order.
type trust struct {
	// genesis is nil if the log does not begin with a sound one. The ledger then
	// fails, and key is a guess that serves to find what else is wrong.
	genesis *format.Genesis
	key     *key
	// foreign says that key is not the pinned one. Checking the rest with the
	// ledger's own key makes that one problem, not one for each capsule.
	foreign bool
}

func readTrust(r Reader, stored format.Log, pinned ed25519.PublicKey) (*trust, error) {
	var first entry
	enough := errors.New("enough")
	err := r.Leaves(0, func(row format.Row) error { first.Row = row; return enough })
	if err != nil && !errors.Is(err, enough) {
		return nil, err
	}
	var genesis format.Genesis
	_, _, err = first.Decode(&genesis)
	if errors.Is(err, format.ErrNewer) {
		// Its body may have another shape. The pass says "newer" if the seal holds.
		genesis.CapsuleKey = stored.Signer
	}
	claimed := newKey(fromHex(genesis.CapsuleKey))
	first.open(claimed)
	foreign := pinned != nil && !pinned.Equal(claimed.public)
	switch {
	case errors.Is(first.fault, format.ErrNewer) && !foreign:
		return nil, fmt.Errorf("the ledger has format %d: %w", first.version, first.fault)
	case err == nil && first.sound() && first.signed.kind == format.KindGenesis && first.signed.chain == ownChain() && first.signed.sequence == 0:
		return &trust{genesis: &genesis, key: claimed, foreign: foreign}, nil
	case pinned != nil:
		return &trust{key: newKey(pinned)}, nil
	}
	return &trust{key: newKey(fromHex(stored.Signer))}, nil
}

// fromHex returns nil unless text is a public key.
func fromHex(text string) ed25519.PublicKey {
	key, err := hex.DecodeString(text)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil
	}
	return key
}
