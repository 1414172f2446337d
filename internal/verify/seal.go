package verify

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/verify/signature"
)

type key struct {
	public      ed25519.PublicKey
	fingerprint string
	ready       *signature.Key // nil if public is no key
}

func newKey(public ed25519.PublicKey) *key {
	k := &key{public: public, ready: signature.NewKey(public)}
	if k.ready != nil {
		k.fingerprint = capsule.Fingerprint(public)
	}
	return k
}

func (k *key) signed(hash, inHex string) bool {
	raw, err := hex.DecodeString(inHex)
	return err == nil && !strings.ContainsAny(inHex, "ABCDEF") && k.ready.Holds([]byte(hash), raw)
}

// An entry is a row with what can be learnt of it alone.
type entry struct {
	format.Row
	opened bool   // the seal was checked
	fault  error  // why the row is no capsule of this ledger
	signed header // set if the entry is sound
	// version is the capsule's format, if its seal holds.
	version int
	leaf    tlog.Hash
	erased  *tombstone // set if the entry is sound and has no text
	file    *link      // set if the entry is from an export
}

// filed returns the chain that the row's columns name.
func (e *entry) filed() Name { return Name{e.Agent, e.Session} }

// sound reports whether e.signed can be believed.
func (e *entry) sound() bool { return e.opened && e.fault == nil }

// open checks the seal and, if it holds, reads the header.
func (e *entry) open(k *key) {
	e.opened = true
	switch {
	case e.Canonical == nil:
		e.fault = errors.New("its text is gone")
	case capsule.Hash(e.Canonical) != e.Hash:
		e.fault = capsule.ErrHash
	case !k.signed(e.Hash, e.Signature):
		e.fault = capsule.ErrSignature
	default:
		e.signed, e.fault = readHeader(e.Canonical)
		e.version = e.signed.version
		if e.fault == nil && e.signed.signer != k.fingerprint {
			e.fault = fmt.Errorf("it names the signer %.32q, but %s signed it", e.signed.signer, k.fingerprint)
		}
	}
}

// hashLeaf takes the leaf from the signed text where it can. Otherwise it takes it
// from the columns, which the log's root then vouches for.
func (e *entry) hashLeaf() {
	chain, sequence := e.filed(), e.Sequence
	if e.sound() {
		chain, sequence = e.signed.chain, e.signed.sequence
	}
	e.leaf = format.LeafHash(chain.Agent, chain.Session, sequence, e.Hash)
}

// columns holds the columns of a sound entry to its signed text.
func (e *entry) columns() error {
	switch h := &e.signed; {
	case e.filed() == Name{}:
		return errors.New("the session is missing from the index")
	case e.filed() != h.chain:
		return fmt.Errorf("it is filed under %.200q", e.filed())
	case e.Sequence != h.sequence:
		return fmt.Errorf("it is numbered %d, but was signed as %d", e.Sequence, h.sequence)
	case e.Kind != h.kind:
		return fmt.Errorf("it is filed as %.32q, but was signed as %.32q", e.Kind, h.kind)
	case !e.At.Equal(h.at):
		return errors.New("it is filed under another time than the one that was signed")
	}
	return nil
}
