package signature

import (
	"crypto/ed25519"
	"slices"
	"testing"
)

func TestSignaturesGetTheStandardVerdicts(t *testing.T) {
	private, message := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), []byte("an id")
	honest := slices.Concat([]byte(private[ed25519.SeedSize:]), ed25519.Sign(private, message))
	neutral := make([]byte, len(honest)) // a key of small order, which the standard rules accept
	neutral[0], neutral[32] = 1, 1
	for _, base := range [][]byte{honest, neutral} {
		cases := [][]byte{base, base[:95], base[:32], append(slices.Clone(base), 0)}
		for bit := range 8 * len(base) {
			flipped := slices.Clone(base)
			flipped[bit/8] ^= 1 << (bit % 8)
			cases = append(cases, flipped)
		}
		for i, c := range cases {
			once, often := Holds(c[:32], message, c[32:]), NewKey(c[:32]).Holds(message, c[32:])
			if want := ed25519.Verify(c[:32], message, c[32:]); once != want || often != want || i == 0 && !want {
				t.Errorf("%x: got %t, and %t from a Key; want %t", c, once, often, want)
			}
		}
	}
}
