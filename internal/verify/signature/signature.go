// Package signature checks Ed25519 signatures about twice as fast as crypto/ed25519, with the
// same verdicts. Batches would be faster still, but accept signatures that others refuse.
package signature

import (
	"crypto/ed25519"

	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

func standard() *voi.Options { return &voi.Options{Verify: voi.VerifyOptionsStdLib} }

// Holds is [ed25519.Verify].
func Holds(public ed25519.PublicKey, message, signature []byte) bool {
	return voi.VerifyWithOptions(voi.PublicKey(public), message, signature, standard())
}

// A Key is a public key made ready for many signatures. Under a nil one, none holds.
type Key struct {
	expanded *voi.ExpandedPublicKey
	rules    *voi.Options
}

// NewKey returns nil if public is no key.
func NewKey(public ed25519.PublicKey) *Key {
	expanded, err := voi.NewExpandedPublicKey(voi.PublicKey(public))
	if err != nil {
		return nil
	}
	return &Key{expanded, standard()}
}

// Holds is [ed25519.Verify] with this key.
func (k *Key) Holds(message, signature []byte) bool {
	return k != nil && voi.VerifyExpandedWithOptions(k.expanded, message, signature, k.rules)
}
