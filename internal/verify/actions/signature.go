package actions

import (
	"crypto/ed25519"

	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// signed gives the verdicts of [ed25519.Verify] in little over half the time.
func signed(key ed25519.PublicKey, message, signature []byte) bool {
	return voi.VerifyWithOptions(voi.PublicKey(key), message, signature, &voi.Options{Verify: voi.VerifyOptionsStdLib})
}
