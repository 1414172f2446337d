package capsule

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha3"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/canon"
)

// Sealed is a capsule's canonical text with its seal. Only Canonical is signed:
// SignedAt and SignedBy are hints.
type Sealed struct {
	Canonical []byte
	Hash      string // SHA3-256 of Canonical, in hex
	Signature string // Ed25519 over the 64 characters of Hash, in hex
	SignedAt  time.Time
	SignedBy  string // the key's [Fingerprint]
}

// Fingerprint returns the short name of a key: its first 16 hex digits.
func Fingerprint(key ed25519.PublicKey) string { return hex.EncodeToString(key[:8]) }

// Hash returns the hash of a capsule's canonical text.
func Hash(canonical []byte) string {
	sum := sha3.Sum256(canonical)
	return hex.EncodeToString(sum[:])
}

// Seal links the capsule after previous, which is nil for the first of a chain,
// and signs it.
func (c *Capsule) Seal(previous *Sealed, key ed25519.PrivateKey, at time.Time) (Sealed, error) {
	c.Sequence, c.PreviousHash = 0, ""
	if previous != nil {
		header, err := previous.Header()
		if err != nil {
			return Sealed{}, err
		}
		c.Sequence, c.PreviousHash = header.Sequence+1, previous.Hash
	}
	draft, err := c.Draft()
	if err != nil {
		return Sealed{}, err
	}
	sealed, err := draft.Finish()
	sealed.Sign(key, at)
	return sealed, err
}

// Sign fills in the signature over Hash.
func (s *Sealed) Sign(key ed25519.PrivateKey, at time.Time) {
	s.Signature = hex.EncodeToString(ed25519.Sign(key, []byte(s.Hash)))
	s.SignedAt, s.SignedBy = at, Fingerprint(ed25519.PublicKey(key[ed25519.SeedSize:]))
}

// A Draft is a capsule that is encoded and hashed as far as its place in a chain
// does not matter. That is nearly all of the work, so a writer can do it on many
// cores and before it takes a lock.
type Draft struct {
	capsule *Capsule
	text    []byte
	hash    sha3.SHA3
}

// Draft begins to seal the capsule. Until [Draft.Finish], only ParentID,
// PreviousHash, Sequence and Trigger may change.
func (c *Capsule) Draft() (*Draft, error) {
	size := 2200 + len(c.Outcome.Result) + len(c.Trigger.Request) + len(c.Reasoning.Reasoning)
	for _, call := range c.Execution.ToolCalls {
		size += len(call.Arguments) + len(call.Result)
	}
	e := encoder{text: make([]byte, 0, size)}
	if e.body(c); e.err != nil {
		return nil, e.err
	}
	d := &Draft{capsule: c, text: e.text, hash: *sha3.New256()}
	_, _ = d.hash.Write(d.text) // a hash never fails
	return d, nil
}

// Finish returns the capsule's text and hash, not yet signed. It may be called
// again after the links have changed, which spoils the text that it gave before.
func (d *Draft) Finish() (Sealed, error) {
	e, hash := encoder{text: d.text}, d.hash
	e.links(d.capsule)
	_, _ = hash.Write(e.text[len(d.text):])
	return Sealed{Canonical: e.text, Hash: hex.EncodeToString(hash.Sum(nil))}, e.err
}

// Capsule decodes the text. It does not verify it.
func (s *Sealed) Capsule() (*Capsule, error) {
	c := new(Capsule)
	// Numbers keep their spelling, so that sealing the capsule again gives the same text.
	decoder := stdjson.NewDecoder(bytes.NewReader(s.Canonical))
	decoder.UseNumber()
	return c, decoder.Decode(c)
}

// MarshalJSON returns the flat form that CPS tools exchange: the content keys and
// the five seal fields in one object.
func (s Sealed) MarshalJSON() ([]byte, error) {
	n := len(s.Canonical)
	if n <= 2 || s.Canonical[0] != '{' || !jsontext.Value(s.Canonical).IsValid() {
		return nil, errors.New("the capsule's text is not a JSON object")
	}
	e := encoder{text: append(make([]byte, 0, n+400), s.Canonical[:n-1]...)}
	e.string(`,"hash":`, s.Hash)
	e.string(`,"signature":`, s.Signature)
	e.string(`,"signature_pq":"","signed_at":`, canon.Time(s.SignedAt))
	e.string(`,"signed_by":`, s.SignedBy)
	return append(e.text, '}'), nil
}

// UnmarshalJSON reads the flat form. Every key but the five seal fields counts as
// content, so one that was added after sealing breaks the hash.
func (s *Sealed) UnmarshalJSON(data []byte) error {
	var flat struct {
		Hash        string         `json:"hash"`
		Signature   string         `json:"signature"`
		SignaturePQ string         `json:"signature_pq"`
		SignedAt    string         `json:"signed_at"`
		SignedBy    string         `json:"signed_by"`
		Content     jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only the options of encoding/json
	}
	if err := json.Unmarshal(data, &flat); err != nil {
		return err
	}
	canonical, err := canon.Append(nil, flat.Content)
	if err != nil {
		return errors.New("a capsule has a seal and no content")
	}
	at, _ := time.Parse(time.RFC3339Nano, flat.SignedAt) // a hint, which may be absent
	*s = Sealed{Canonical: canonical, Hash: flat.Hash, Signature: flat.Signature, SignedAt: at, SignedBy: flat.SignedBy}
	return nil
}
