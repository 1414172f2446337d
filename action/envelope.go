package action

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
)

const contentType = "application/agent-action-capsule-id"

// Envelope signs a capsule's id, and returns the producer envelope: a tagged COSE_Sign1.
func Envelope(id string, key ed25519.PrivateKey) ([]byte, error) {
	if !isDigest(id) {
		return nil, fmt.Errorf("a capsule's id is 64 lower-case hex digits, not %s", quote(id))
	} else if len(key) != ed25519.PrivateKeySize {
		return nil, errors.New("the key is not an Ed25519 private key")
	}
	payload, _ := hex.DecodeString(id)
	// {3: content type, 4: key, 1: -8}, in capsule-emit's order, so that both make the same bytes.
	protected := append(make([]byte, 0, 76), "\xa3\x03\x78\x23"+contentType+"\x04"...)
	protected = append(appendBytes(protected, key[ed25519.SeedSize:]), 0x01, 0x27)
	envelope := appendBytes(append(make([]byte, 0, 181), 0xd2, 0x84), protected)
	envelope = appendBytes(append(envelope, 0xa0), payload)
	return appendBytes(envelope, ed25519.Sign(key, toBeSigned(protected, payload))), nil
}

// Sign returns the capsule with its envelope in "signature" and the public key in
// "key_id", both in hex, as capsule-emit keeps them. The id covers neither.
func Sign(capsule []byte, key ed25519.PrivateKey) ([]byte, error) {
	v, err := new(parser).parse(capsule)
	if err != nil {
		return nil, err
	}
	id, err := idOf(v)
	if err != nil {
		return nil, err
	} else if id != v.str("capsule_id") {
		return nil, errors.New("capsule_id is not the id of this capsule")
	}
	envelope, err := Envelope(id, key)
	if err != nil {
		return nil, err
	}
	v.set("key_id", hex.EncodeToString(key[ed25519.SeedSize:]))
	v.set("signature", hex.EncodeToString(envelope))
	return v.appendTo(make([]byte, 0, len(capsule)+512)), nil
}

// toBeSigned is the Sig_structure of RFC 9052, with no external data.
func toBeSigned(protected, payload []byte) []byte {
	message := appendBytes(append(make([]byte, 0, 128), "\x84\x6aSignature1"...), protected)
	return appendBytes(append(message, 0x40), payload)
}

// appendBytes appends a CBOR byte string of 24 to 255 bytes.
func appendBytes(dst, b []byte) []byte { return append(append(dst, 0x58, byte(len(b))), b...) }
