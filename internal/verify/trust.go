package verify

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// trust is what the ledger's own chain says: which key signs at each leaf, and which
// capsules may lack their text. It is settled before the pass begins, so that seals
// can be checked in any order. It serves any source of rows: call [newTrust] with
// the first, learn with the own chain's others in order, and then open on every row.
type trust struct {
	// genesis is nil if the log does not begin with a sound one. The ledger then
	// fails, and key is a guess that serves to find what else is wrong.
	genesis *format.Genesis
	key     *key // the first
	// foreign says that key is not the pinned one. Checking the rest with the
	// ledger's own key makes that one problem, not one for each capsule.
	foreign bool

	later     []*key // later[i] signs the leaves after rotations[i]
	rotations []Rotation
	erasures
	// refused has, by hash, the capsules that are well sealed but say what cannot be.
	refused map[string]error
}

// newTrust reads the first row of a log. guess is the key, in hex, to go on with if
// that is no sound genesis and none is pinned.
func newTrust(row format.Row, guess string, pinned ed25519.PublicKey) (*trust, error) {
	first := entry{Row: row}
	var genesis format.Genesis
	_, _, err := first.Decode(&genesis)
	if errors.Is(err, format.ErrNewer) {
		// Its body may have another shape. The pass says "newer" if the seal holds.
		genesis.CapsuleKey = guess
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
	return &trust{key: newKey(fromHex(guess))}, nil
}

// learn takes in a handover or an erasure, if the row is a sound one. It reports
// nothing: what is wrong with the row shows when it is opened.
func (t *trust) learn(row format.Row) {
	e := entry{Row: row}
	if e.open(t.current()); !e.sound() || e.signed.chain != ownChain() {
		return
	}
	var err error
	switch e.signed.kind {
	case format.KindHandover:
		err = t.handOver(&e)
	case format.KindErasure:
		err = t.erase(&e)
	}
	if err != nil {
		if t.refused == nil {
			t.refused = map[string]error{}
		}
		t.refused[e.Hash] = err
	}
}

func (t *trust) handOver(e *entry) error {
	var h format.Handover
	_, _, err := e.Decode(&h)
	next := newKey(fromHex(h.Key))
	proof, _ := hex.DecodeString(h.Proof)
	switch {
	case err != nil || next.ready == nil:
		return errors.New("the handover names no key")
	case !t.current().public.Equal(fromHex(h.Previous)):
		return errors.New("the handover is from another key than the one that signed it")
	case t.genesis != nil && !ed25519.Verify(next.public, h.Statement(t.genesis.LedgerID), proof):
		return errors.New("the new key did not sign the handover")
	case slices.ContainsFunc(t.keys(), func(k *key) bool { return k.public.Equal(next.public) }):
		return errors.New("the handover is to a key that the ledger has had before")
	case len(t.rotations) > 0 && e.Leaf <= t.rotations[len(t.rotations)-1].Leaf:
		return errors.New("the handover stands before the one that it follows")
	}
	t.later = append(t.later, next)
	t.rotations = append(t.rotations, Rotation{Leaf: e.Leaf, At: e.signed.at, Key: hex.EncodeToString(next.public), Reason: h.Reason})
	return nil
}

func (t *trust) keys() []*key { return append([]*key{t.key}, t.later...) }

// after returns the key that signs once there have been n handovers.
func (t *trust) after(n int) *key {
	if n == 0 {
		return t.key
	}
	return t.later[n-1]
}

func (t *trust) current() *key { return t.after(len(t.later)) }

// open checks a row's seal with the key that signs at its leaf. A row with no text
// is sound if an erasure names it. open may be called from many goroutines.
func (t *trust) open(e *entry) {
	n := sort.Search(len(t.rotations), func(i int) bool { return t.rotations[i].Leaf >= e.Leaf })
	if e.Canonical == nil {
		t.openErased(e, t.after(n))
	} else if e.open(t.after(n)); e.fault == nil {
		e.fault = t.refused[e.Hash]
	}
	if !errors.Is(e.fault, capsule.ErrSignature) {
		return
	}
	for i, k := range t.keys() {
		switch {
		case i == n || !k.signed(e.Hash, e.Signature):
		case i < n:
			e.fault = fmt.Errorf("it is signed by the key %s, which was retired at leaf %d", k.fingerprint, t.rotations[i].Leaf)
		default:
			e.fault = fmt.Errorf("it is signed by the key %s, which took over only after leaf %d", k.fingerprint, t.rotations[i-1].Leaf)
		}
	}
}

// fromHex returns nil unless text is a public key.
func fromHex(text string) ed25519.PublicKey {
	key, err := hex.DecodeString(text)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil
	}
	return key
}
