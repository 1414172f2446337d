package capsule_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
)

func testKey() ed25519.PrivateKey {
	seed := make([]byte, ed25519.SeedSize)
	for i := range seed {
		seed[i] = byte(i)
	}
	return ed25519.NewKeyFromSeed(seed)
}

func public(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

func sealChain(t testing.TB, n int) []capsule.Sealed {
	var chain []capsule.Sealed
	var previous *capsule.Sealed
	for i := range n {
		spec := capsule.Spec{Key: fmt.Sprint(i), Tool: "shell", Arguments: []byte(`{"b": 1.50, "a": "é"}`), Result: []byte(`"ok"`), Timestamp: time.Unix(1e9, 5e8)}
		sealed, err := spec.Capsule("acme", "s").Seal(previous, testKey(), time.Unix(2e9, 0))
		if err != nil {
			t.Fatal(err)
		}
		chain, previous = append(chain, sealed), &sealed
	}
	return chain
}

func Example() {
	public, private, _ := ed25519.GenerateKey(nil)
	spec := capsule.Spec{Key: "call-1", Tool: "shell", Arguments: []byte(`{"command":"ls"}`), Result: []byte(`"README.md"`), Timestamp: time.Now()}
	sealed, _ := spec.Capsule("acme", "session-1").Seal(nil, private, time.Now())
	fmt.Println(capsule.VerifyChain([]capsule.Sealed{sealed}, public))

	sealed.Canonical = bytes.Replace(sealed.Canonical, []byte(`"ls"`), []byte(`"id"`), 1)
	fmt.Println(capsule.VerifyChain([]capsule.Sealed{sealed}, public))
	// Output:
	// <nil>
	// broken at 0: the content does not match its hash
}

func TestKnownSignature(t *testing.T) {
	s := capsule.Sealed{Hash: capsule.Hash([]byte(`{"a":1.0,"b":"é\n<"}`))}
	s.Sign(testKey(), time.Time{})
	const want = "bdf0f2cd24b024cb2167eb474204d06931976f30bb5b0cd494d11d7f5affe93a5177953b8d51e1ce9432db82ab8c29fe03c7f96e8c15e567580544861ef32500"
	if s.Hash != "13843b7019e4826037a615fbbb71cc264ab6548463fb65355ad9ae0c9ca50786" || s.Signature != want || s.SignedBy != "03a107bff3ce10be" {
		t.Errorf("got %+v", s)
	}
}

func TestVerifyChainNamesThePlace(t *testing.T) {
	other := sealChain(t, 4)
	for name, tc := range map[string]struct {
		change func([]capsule.Sealed) []capsule.Sealed
		at     int64
	}{
		"empty":     {func([]capsule.Sealed) []capsule.Sealed { return nil }, 0},
		"headless":  {func(c []capsule.Sealed) []capsule.Sealed { return c[1:] }, 0},
		"deleted":   {func(c []capsule.Sealed) []capsule.Sealed { return slices.Delete(c, 2, 3) }, 2},
		"repeated":  {func(c []capsule.Sealed) []capsule.Sealed { return slices.Insert(c, 2, c[1]) }, 2},
		"swapped":   {func(c []capsule.Sealed) []capsule.Sealed { c[1], c[2] = c[2], c[1]; return c }, 1},
		"grafted":   {func(c []capsule.Sealed) []capsule.Sealed { c[3] = other[3]; return c }, 3},
		"signature": {func(c []capsule.Sealed) []capsule.Sealed { c[2].Signature = c[1].Signature; return c }, 2},
	} {
		broken, _ := errors.AsType[*capsule.BrokenError](capsule.VerifyChain(tc.change(sealChain(t, 4)), public(testKey())))
		if broken == nil || broken.At != tc.at {
			t.Errorf("%s: got %v, want a break at %d", name, broken, tc.at)
		}
	}
}

func TestFlatFormRoundTrips(t *testing.T) {
	flat, err := json.MarshalIndent(sealChain(t, 3), "", " ")
	if err != nil {
		t.Fatal(err)
	}
	var chain []capsule.Sealed
	if err := json.Unmarshal(flat, &chain); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(capsule.VerifyChain(chain, public(testKey())), capsule.Validate(chain[2].Canonical)); err != nil {
		t.Error(err)
	}
	if err := json.Unmarshal(bytes.Replace(flat, []byte(`"hash"`), []byte(`"added": 1, "hash"`), 1), &chain); err != nil {
		t.Fatal(err)
	}
	if err := capsule.VerifyChain(chain, public(testKey())); !errors.Is(err, capsule.ErrHash) {
		t.Errorf("a key added after sealing: got %v", err)
	}
}

func TestSpecRules(t *testing.T) {
	for text, want := range map[string]string{
		`{"tool":"x"}`:                                                                "tool pending autonomous",
		`{"tool":"x","result":null}`:                                                  "tool pending autonomous",
		`{"tool":"x","result":""}`:                                                    "tool success autonomous",
		`{"tool":"x","success":true}`:                                                 "tool success autonomous",
		`{"tool":"x","success":false,"status":"success"}`:                             "tool failure autonomous",
		`{"tool":"x","success":false,"status":"blocked"}`:                             "tool blocked autonomous",
		`{"response":"hi","permission_mode":"yolo"}`:                                  "chat success autonomous",
		`{"response":"hi","permission_mode":"default"}`:                               "chat success policy",
		`{"type":"agent","permission_mode":"yolo","authority_type":"human_approved"}`: "agent success human_approved",
	} {
		var spec capsule.Spec
		if err := json.Unmarshal([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		c := spec.Capsule("acme", "s")
		if got := fmt.Sprint(c.Type, " ", c.Outcome.Status, " ", c.Authority.Type); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
		for _, call := range c.Execution.ToolCalls {
			if call.Success != (c.Outcome.Status == capsule.StatusSuccess) {
				t.Errorf("%s: the call's success is %v", text, call.Success)
			}
		}
	}
}

func FuzzSealed(f *testing.F) {
	flat, _ := sealChain(f, 1)[0].MarshalJSON()
	f.Add(flat)
	f.Add([]byte("capsule://a/1#outcome"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = capsule.ParseAddress(string(data))
		var s, again capsule.Sealed
		if s.UnmarshalJSON(data) != nil {
			return
		}
		_ = capsule.Validate(s.Canonical)
		if out, err := s.MarshalJSON(); err == nil && (again.UnmarshalJSON(out) != nil || !bytes.Equal(again.Canonical, s.Canonical)) {
			t.Errorf("%s came back as %s", s.Canonical, again.Canonical)
		}
	})
}
