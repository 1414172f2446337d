package capsule_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/testenv"
)

func load(t *testing.T, path string, v any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestGoldenVectors(t *testing.T) {
	var file struct {
		Fixtures []struct {
			Name      string
			Dict      json.RawMessage `json:"capsule_dict"`
			Canonical string          `json:"canonical_json"`
			Hash      string          `json:"sha3_256_hash"`
		}
	}
	load(t, testenv.Shared(t, "data", "cps", "fixtures.json"), &file)
	if len(file.Fixtures) != 16 {
		t.Fatalf("%d vectors, want 16", len(file.Fixtures))
	}
	for _, f := range file.Fixtures {
		c, err := (&capsule.Sealed{Canonical: f.Dict}).Capsule()
		if err != nil {
			t.Fatalf("%s: %v", f.Name, err)
		}
		fromModel, _ := c.Canonical()
		fromText, _ := canon.Append(nil, f.Dict)
		if string(fromModel) != f.Canonical || string(fromText) != f.Canonical || capsule.Hash(fromModel) != f.Hash {
			t.Errorf("%s:\nmodel %s\ntext  %s\nwant  %s", f.Name, fromModel, fromText, f.Canonical)
		}
		if err := capsule.Validate(fromModel); err != nil {
			t.Errorf("%s: %v", f.Name, err)
		}
	}
}

func TestInvalidVectors(t *testing.T) {
	var file struct {
		Fixtures []struct {
			Name    string
			Dict    json.RawMessage `json:"capsule_dict"`
			Problem string          `json:"expected_error"`
			Field   string          `json:"error_field"`
			Hash    string          `json:"claimed_hash"`
		}
	}
	load(t, testenv.Shared(t, "data", "cps", "invalid-fixtures.json"), &file)
	if len(file.Fixtures) != 16 {
		t.Fatalf("%d vectors, want 16", len(file.Fixtures))
	}
	for _, f := range file.Fixtures {
		if f.Hash != "" {
			text, _ := canon.Append(nil, f.Dict)
			if err := (&capsule.Sealed{Canonical: text, Hash: f.Hash}).Verify(nil); !errors.Is(err, capsule.ErrHash) {
				t.Errorf("%s: got %v", f.Name, err)
			}
			continue
		}
		got, _ := errors.AsType[*capsule.FieldError](capsule.Validate(f.Dict))
		if got == nil || *got != (capsule.FieldError{Field: f.Field, Problem: f.Problem}) {
			t.Errorf("%s: got %v, want %s in %s", f.Name, got, f.Problem, f.Field)
		}
	}
}

func TestAddressVectors(t *testing.T) {
	var file struct {
		Valid, Invalid []struct {
			URI      string
			Expected struct {
				Chain    string
				Hash     string `json:"hash_value"`
				ID       string
				Sequence int64
				Fragment string
			}
		}
	}
	load(t, testenv.Shared(t, "data", "cps", "uri-fixtures.json"), &file)
	if len(file.Valid) != 10 || len(file.Invalid) != 11 {
		t.Fatalf("%d and %d vectors, want 10 and 11", len(file.Valid), len(file.Invalid))
	}
	for _, f := range file.Valid {
		if got, err := capsule.ParseAddress(f.URI); err != nil || got != capsule.Address(f.Expected) {
			t.Errorf("%s: got %+v, %v", f.URI, got, err)
		}
	}
	for _, f := range file.Invalid {
		if got, err := capsule.ParseAddress(f.URI); err == nil {
			t.Errorf("%s: got %+v", f.URI, got)
		}
	}
}

func TestChainWrittenByAgentCapsule(t *testing.T) {
	dir := testenv.Shared(t, "data", "agent-capsule")
	text, err := os.ReadFile(filepath.Join(dir, "public_key.hex"))
	if err != nil {
		t.Fatal(err)
	}
	key, _ := hex.DecodeString(strings.TrimSpace(string(text)))
	for name, length := range map[string]int{"claude-code-3f6c1d52-8a47-4b1e-9c30-5d2e7a90b1c4.json": 8, "meta.json": 1} {
		var file struct {
			Capsules []struct{ Hash, Signature, Canonical string }
		}
		load(t, filepath.Join(dir, "bundle", name), &file)
		var chain []capsule.Sealed
		for i, c := range file.Capsules {
			chain = append(chain, capsule.Sealed{Canonical: []byte(c.Canonical), Hash: c.Hash, Signature: c.Signature})
			if again, _ := canon.Append(nil, chain[i].Canonical); string(again) != c.Canonical {
				t.Errorf("%s, capsule %d: we would write\n%s\nfor\n%s", name, i, again, c.Canonical)
			}
		}
		if err := capsule.VerifyChain(chain, key); err != nil || len(chain) != length {
			t.Errorf("%s: %d capsules, %v", name, len(chain), err)
		}
	}
}
