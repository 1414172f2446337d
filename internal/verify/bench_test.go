package verify

import (
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
)

// BenchmarkCapsule shows what the parts of checking one capsule cost.
func BenchmarkCapsule(b *testing.B) {
	s := sample(b)
	row, key := s.rows[1], newKey(keys.Public(s.keys.Capsule()))
	sealed := capsule.Sealed{Hash: row.Hash, Signature: row.Signature}
	run := func(name string, part func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(row.Canonical)))
			for b.Loop() {
				part()
			}
		})
	}
	run("hash", func() { capsule.Hash(row.Canonical) })
	run("signature", func() { key.signed(row.Hash, row.Signature) })
	run("signature/stdlib", func() { sealed.SignedWith(key.public) })
	run("header", func() { _, _ = readHeader(row.Canonical) })
	run("header/decoded", func() { _, _ = decodeHeader(row.Canonical) })
}

func BenchmarkLedger(b *testing.B) {
	l := fill(b, 10, 10, 100, 40)
	for name, options := range map[string]Options{"whole": {}, "session": {Only: Name{"bot", "a"}}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				err := l.View(b.Context(), func(r *ledger.Reader) error {
					if report := check(b, r, options); !report.Valid {
						b.Fatal(report.Problems)
					}
					return nil
				})
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
