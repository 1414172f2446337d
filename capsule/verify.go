package capsule

import (
	"crypto/ed25519"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
)

// A Header is what a capsule's signed text says of its identity and place.
type Header struct {
	ID           string
	Agent        string
	Session      string
	Sequence     int64
	PreviousHash string
	// Extension is context.environment.purser, if the capsule has that key.
	Extension stdjson.RawMessage
}

// Header reads the header from the text. It does not verify it.
func (s *Sealed) Header() (Header, error) {
	var c struct {
		ID           string `json:"id"`
		Domain       string `json:"domain"`
		Sequence     *int64 `json:"sequence"`
		PreviousHash string `json:"previous_hash"`
		Context      struct {
			SessionID   string `json:"session_id"`
			Environment struct {
				Purser stdjson.RawMessage `json:"purser"`
			} `json:"environment"`
		} `json:"context"`
	}
	if err := json.Unmarshal(s.Canonical, &c); err != nil || c.Sequence == nil {
		return Header{}, errors.New("the text is not a capsule")
	}
	return Header{c.ID, c.Domain, c.Context.SessionID, *c.Sequence, c.PreviousHash, c.Context.Environment.Purser}, nil
}

// Why a seal does not hold.
var (
	ErrHash      = errors.New("the content does not match its hash")
	ErrSignature = errors.New("the signature is not from the expected key")
)

// Verify checks that the text has its hash, and that key signed the hash.
func (s *Sealed) Verify(key ed25519.PublicKey) error {
	if Hash(s.Canonical) != s.Hash {
		return ErrHash
	}
	if !s.SignedWith(key) {
		return ErrSignature
	}
	return nil
}

// SignedWith reports whether key signed Hash. It says nothing of the text.
func (s *Sealed) SignedWith(key ed25519.PublicKey) bool {
	signature, err := hex.DecodeString(s.Signature)
	return err == nil && len(key) == ed25519.PublicKeySize && !strings.ContainsAny(s.Signature, "ABCDEF") &&
		ed25519.Verify(key, []byte(s.Hash), signature)
}

// A Chain follows the links of one chain. Its zero value expects the first capsule.
type Chain struct {
	Length int64  // the sequence that comes next
	Head   string // the last capsule's hash
}

// Add checks that a capsule with this header and hash comes next. Even if it does
// not, the chain goes on from it.
func (c *Chain) Add(h Header, hash string) (err error) {
	switch {
	case h.Sequence > c.Length:
		err = fmt.Errorf("capsule %d is missing: capsule %d stands in its place", c.Length, h.Sequence)
	case h.Sequence < c.Length:
		err = fmt.Errorf("capsule %d stands where capsule %d belongs", h.Sequence, c.Length)
	case h.PreviousHash != c.Head:
		err = errors.New("the link to the capsule before it is broken")
	}
	c.Length, c.Head = h.Sequence+1, hash
	return err
}

// A BrokenError names the first place where a chain fails.
type BrokenError struct {
	At  int64
	Err error
}

func (e *BrokenError) Error() string { return fmt.Sprintf("broken at %d: %v", e.At, e.Err) }

// Unwrap returns the reason.
func (e *BrokenError) Unwrap() error { return e.Err }

// VerifyChain checks every hash, signature and link of a whole chain, taking
// sequence and links from the signed text alone. The error is a [*BrokenError].
// An empty chain fails. That a chain was cut short cannot be seen from the chain.
func VerifyChain(chain []Sealed, key ed25519.PublicKey) error {
	if len(chain) == 0 {
		return &BrokenError{0, errors.New("the chain is empty")}
	}
	var links Chain
	for i := range chain {
		var header Header
		err := chain[i].Verify(key)
		if err == nil {
			header, err = chain[i].Header()
		}
		if err == nil {
			err = links.Add(header, chain[i].Hash)
		}
		if err != nil {
			return &BrokenError{int64(i), err}
		}
	}
	return nil
}
