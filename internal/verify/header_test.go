package verify

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
)

const smallCapsule = `{"context":{"environment":{"a":[{"purser":"\\"}],"purser":{"kind":"call","signer":"ab","v":1}},"session_id":"é"},` +
	`"domain":"bot","outcome":{"result":"\"},\"sequence\":9,\\"},"previous_hash":null,"sequence":3,"trigger":{"timestamp":"2026-03-02T09:00:00+00:00"}}`

func TestSkimmingReadsWhatTheWriterSeals(t *testing.T) {
	for _, row := range sample(t).rows {
		want, err := decodeHeader(row.Canonical)
		if got, ok := skimHeader(row.Canonical); err != nil || !ok || got != want {
			t.Fatalf("leaf %d: skimmed %+v (%v), decoded %+v (%v)", row.Leaf, got, ok, want, err)
		}
	}
}

func TestAHeaderThatReadsTwoWaysIsRefused(t *testing.T) {
	if h, ok := skimHeader([]byte(smallCapsule)); !ok || h.sequence != 3 || h.chain != (Name{"bot", "é"}) {
		t.Fatalf("skimmed %+v, %v", h, ok)
	}
	for _, edit := range [][2]string{
		{`"sequence":3`, `"sequence":3,"sequence":4`},
		{`"sequence":3`, `"sequence":3,"\u0073equence":4`},
		{`"sequence":3`, `"sequence":3.5`},
		{`"sequence":3`, `"sequence":-3`},
		{`"sequence":3,`, ``},
		{`"v":1}`, `"v":1},"purser":{"v":1}`},
		{`+00:00"}}`, `+00:00"}}{}`},
	} {
		if h, err := readHeader([]byte(strings.Replace(smallCapsule, edit[0], edit[1], 1))); err == nil {
			t.Errorf("%s was read as %+v", edit[1], h)
		}
	}
}

func FuzzSkimmingAgreesWithDecoding(f *testing.F) {
	f.Add([]byte(smallCapsule))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, ok := skimHeader(text)
		if !ok || !jsontext.Value(text).IsValid() {
			return
		}
		if want, err := decodeHeader(text); err == nil && got != want {
			t.Fatalf("skimmed %+v, decoded %+v", got, want)
		}
	})
}

func TestSignaturesAreJudgedAsTheStandardLibraryDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	identity := append([]byte{1}, make([]byte, 31)...)
	unreduced := append(append([]byte{0xee}, bytes.Repeat([]byte{0xff}, 30)...), 0x7f) // the identity again
	agree := func(public, signature []byte, hash string) bool {
		s := capsule.Sealed{Hash: hash, Signature: hex.EncodeToString(signature)}
		got := newKey(public).signed(s.Hash, s.Signature)
		if got != s.SignedWith(public) {
			t.Fatalf("key %x, signature %x: got %v", public, signature, got)
		}
		return got
	}
	for i := range 200 {
		hash := capsule.Hash([]byte{byte(i)})
		signature := ed25519.Sign(private, []byte(hash))
		if !agree(private[32:], signature, hash) {
			t.Fatal("an honest signature was refused")
		}
		signature[random.IntN(64)] ^= 1 << random.IntN(8)
		agree(private[32:], signature, hash)
		agree(private[32:], signature[:i%64], hash)
		agree(private[32:32+i%32], signature, hash)
	}
	for _, public := range [][]byte{identity, unreduced, make([]byte, 32)} {
		for _, r := range [][]byte{identity, unreduced, make([]byte, 32)} {
			agree(public, append(bytes.Clone(r), make([]byte, 32)...), "any")
		}
	}
}
