package action

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func statement() Statement {
	return Statement{ActionID: "a1", Operator: "acme", Developer: "bot@1", Time: time.Date(2026, 12, 1, 1, 0, 0, 0, time.FixedZone("", 3600))}
}

func hex64(digit string) string { return strings.Repeat(digit, 64) }

func testKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, 32)) }

func build(t testing.TB, s Statement) ([]byte, string) {
	t.Helper()
	text, id, err := Build(s)
	if err != nil {
		t.Fatal(err)
	}
	return text, id
}

func TestKnownIDAndEnvelope(t *testing.T) {
	text, id := build(t, statement())
	if again, _ := ID(text); id != "74a4cded58aa7d22468deeebeddfff0b9ed3def317bc34ca8453812031c090b4" || again != id {
		t.Fatalf("ids %s and %s for %s", id, again, text)
	}
	envelope, _ := Envelope(id, testKey())
	const signature = "c0cdf5f41edc96931fd6ea793c7cc41fbc440e1aa3ca6f3b7075c73bdea43a56cdb48ca7168cb5a826840d5030a2e56424866888294d0852d8c72d57012e1307"
	if len(envelope) != 181 || !strings.HasSuffix(hex.EncodeToString(envelope), signature) {
		t.Fatalf("envelope %x", envelope)
	}
	for bit := range 8 * len(envelope) {
		changed := bytes.Clone(envelope)
		changed[bit/8] ^= 1 << (bit % 8)
		if _, err := VerifyEnvelope(id, changed); err == nil {
			t.Errorf("bit %d can be changed", bit)
		}
	}
	if _, err := Sign(bytes.Replace(text, []byte("acme"), []byte("acne"), 1), testKey()); err == nil {
		t.Error("a changed capsule was signed")
	}
}

func TestEnvelopeForms(t *testing.T) {
	key, id := testKey(), hex64("a")
	payload, _ := hex.DecodeString(id)
	alg, typ, kid := "\x01\x27", "\x03\x78\x23"+contentType, "\x04\x58\x20"+string(key[32:])
	for _, c := range []struct{ protected, unprotected, after, fault string }{
		{"\xa3" + alg + typ + kid, "\xa0", "", ""},
		{"\xa3" + kid + alg + typ, "\xa0", "", ""},
		{"\xa3" + alg + typ + kid, "\xa0", "\x00", "COSE_Sign1"},
		{"\xa3" + alg + typ + kid, "\xa1\x01\x01", "", "COSE_Sign1"},
		{"\xa3" + alg + typ + kid, "\xa0", strings.Repeat("\x00", 4096), "larger"},
		{"\xa3\x01\x26" + typ + kid, "\xa0", "", "algorithm is"},
		{"\xa3" + alg + "\x03\x61x" + kid, "\xa0", "", "content type is"},
		{"\xa3" + alg + typ + "\x04\x41k", "\xa0", "", "key id"},
		{"\xa3" + alg + alg + kid, "\xa0", "", "exactly"},
		{"\xa3\x18\x01\x27" + typ + kid, "\xa0", "", "exactly"},
		{"\xa4" + alg + typ + kid + "\x05\x00", "\xa0", "", "exactly"},
	} {
		e := append(appendBytes([]byte("\xd2\x84"), []byte(c.protected)), c.unprotected...)
		e = appendBytes(appendBytes(e, payload), ed25519.Sign(key, toBeSigned([]byte(c.protected), payload)))
		got, err := VerifyEnvelope(id, append(e, c.after...))
		if c.fault == "" && !got.Equal(key.Public()) || c.fault != "" && (err == nil || !strings.Contains(err.Error(), c.fault)) {
			t.Errorf("%x: got %v, want %q", c.protected, err, c.fault)
		}
	}
}

func TestBuildRefusesOverclaims(t *testing.T) {
	now := time.Now()
	backfill := &Backfill{Source: Reference{Type: "transcript", Digest: hex64("c")}, AssertedAt: now.Add(-time.Hour), ImportedAt: now, Batch: "b"}
	for want, change := range map[string]func(*Statement){
		"response that was observed": func(s *Statement) { s.Effect.Status = "confirmed" },
		"not an observed response": func(s *Statement) {
			s.Effect.Status, s.Effect.ResponseDigest, s.Parent = "confirmed", hex64("a"), hex64("a")
		},
		"no response yet": func(s *Statement) { s.Effect.ResponseDigest = hex64("a") },
		"64 lower-case":   func(s *Statement) { s.Effect.Status, s.Effect.ResponseDigest = "confirmed", "yes" },
		"outcome unknown": func(s *Statement) {
			s.Effect.Status, s.Effect.ResponseDigest, s.Disposition.Verdict = "confirmed", hex64("a"), "errored"
		},
		"human_disposed":       func(s *Statement) { s.Disposition.HumanDisposed = true },
		"nothing ran":          func(s *Statement) { s.Disposition.Decision, s.Disposition.Verdict = "reject", "denied" },
		`decision "accept"`:    func(s *Statement) { s.Effect, s.Disposition.Verdict = nil, "denied" },
		"approver must be":     func(s *Statement) { s.Disposition.Approver = "model" },
		"planned effect was":   func(s *Statement) { s.Effect.Status, s.Effect.GateExecuted = "planned", true },
		"backfilled effect":    func(s *Statement) { s.Backfill, s.Effect.GateExecuted = backfill, true },
		"import had been live": func(s *Statement) { s.Backfill = &Backfill{backfill.Source, now, now, "b"} },
		"repeats the parent":   func(s *Statement) { s.Parent, s.References = hex64("a"), []Reference{{Digest: hex64("a")}} },
		"needs a parent":       func(s *Statement) { s.Relation = "confirms" },
		"needs operator":       func(s *Statement) { s.Operator = "" },
		"needs timestamp":      func(s *Statement) { s.Time = time.Time{} },
		"not UTF-8":            func(s *Statement) { s.Developer = "\xff" },
	} {
		s := statement()
		s.Effect, s.Disposition = &Effect{Type: "write_order", Status: "dispatched"}, &Disposition{Decision: "accept", Approver: "policy"}
		change(&s)
		if _, _, err := Build(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhatIsBuiltVerifies(t *testing.T) {
	built := 0
	rapid.Check(t, func(t *rapid.T) {
		one := func(of ...string) string { return rapid.SampledFrom(of).Draw(t, "") }
		digest := func() string { return one("", hex64("a"), hex64("b")) }
		maybe := func() bool { return rapid.Bool().Draw(t, "") }
		s := statement()
		s.Operator, s.Parent, s.InputDigest = "o"+rapid.String().Draw(t, ""), digest(), digest()
		if maybe() {
			s.Disposition = &Disposition{Decision: one("accept", "reject"), Approver: one("human", "policy"), HumanDisposed: maybe(), Verdict: one(strings.Fields(verdicts)...)}
		}
		if maybe() {
			s.Effect = &Effect{Type: "t", Status: one("planned", "dispatched", "confirmed", "failed"), ResponseDigest: digest(), GateExecuted: maybe()}
		}
		if maybe() {
			s.References = []Reference{{Type: one("", "invoice"), Digest: hex64("b"), Purpose: one("", "acted_on")}}
			s.Received = &s.References[0]
		}
		if maybe() {
			s.Backfill = &Backfill{Reference{Digest: hex64("c")}, s.Time.Add(-time.Hour), s.Time, "b"}
		}
		text, id, err := Build(s)
		if err != nil {
			return
		}
		built++
		signed, _ := Sign(text, testKey())
		r := Verify(signed)
		if key, err := r.Signer(); !r.OK || r.ID != id || !key.Equal(testKey().Public()) {
			t.Fatalf("%s: %+v, %v", signed, r, err)
		}
		for _, f := range r.Findings {
			if f.Check != 6 && f.Check != 8 {
				t.Fatalf("%s: %+v", text, f)
			}
		}
	})
	if built == 0 {
		t.Error("nothing was built")
	}
}
