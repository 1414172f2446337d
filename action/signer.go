package action

import (
	"crypto/ed25519"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
)

const maxEnvelope = 4096

// Signer checks the envelope that the capsule carries in "signature", and returns the
// key that made it. It returns nil and no error if the capsule is unsigned. Whether to
// trust the key is for the caller to decide.
func (r *Result) Signer() (ed25519.PublicKey, error) { return r.SignerWith(ed25519.Verify) }

// A VerifyFunc gives the verdicts of [ed25519.Verify]. Its key always has 32 bytes.
type VerifyFunc func(key ed25519.PublicKey, message, signature []byte) bool

// SignerWith is Signer for a caller who has a faster Ed25519 than the standard library's.
func (r *Result) SignerWith(verify VerifyFunc) (ed25519.PublicKey, error) {
	if !r.signature.given() {
		if r.keyID.given() {
			return nil, errors.New("the capsule names a key_id, and has no signature")
		}
		return nil, nil
	}
	envelope, err := hex.DecodeString(r.signature.text)
	if err != nil || r.signature.kind != kindString {
		return nil, errors.New("signature is not an envelope in hex")
	} else if r.ID == "" {
		return nil, errors.New("the capsule has no id to check its envelope against")
	}
	key, err := verifyEnvelope(r.ID, envelope, verify)
	if err == nil && r.keyID.given() && r.keyID.text != hex.EncodeToString(key) {
		return nil, errors.New("key_id is not the key that signed")
	}
	return key, err
}

// VerifyEnvelope checks that a producer envelope signs this id, and returns its key.
func VerifyEnvelope(id string, envelope []byte) (ed25519.PublicKey, error) {
	return verifyEnvelope(id, envelope, ed25519.Verify)
}

func verifyEnvelope(id string, envelope []byte, verify VerifyFunc) (ed25519.PublicKey, error) {
	if !isDigest(id) {
		return nil, fmt.Errorf("a capsule's id is 64 lower-case hex digits, not %s", quote(id))
	} else if len(envelope) > maxEnvelope {
		return nil, errors.New("the envelope is larger than 4,096 bytes")
	}
	r := cbor{rest: envelope}
	r.expect("\xd2\x84") // tag 18, on a list of four
	protected := r.string(cborBytes)
	r.expect("\xa0")
	payload, signature := r.string(cborBytes), r.string(cborBytes)
	if r.bad || len(r.rest) > 0 {
		return nil, errors.New("the envelope is not a tagged COSE_Sign1 in shortest form with no unprotected headers")
	}
	key, err := envelopeKey(protected)
	switch {
	case err != nil:
		return nil, err
	case hex.EncodeToString(payload) != id:
		return nil, errors.New("the envelope signs another id")
	case !verify(key, toBeSigned(protected, payload), signature):
		return nil, errors.New("the envelope's signature is wrong")
	}
	return key, nil
}

// envelopeKey reads the three protected headers, in any order.
func envelopeKey(protected []byte) (key ed25519.PublicKey, err error) {
	r := cbor{rest: protected}
	r.expect("\xa3")
	var seen [5]bool
	for i := 0; i < 3 && !r.bad; i++ {
		label := r.head(cborInteger)
		if r.bad || label != 1 && label != 3 && label != 4 || seen[label] {
			r.bad = true
			break
		}
		switch seen[label] = true; label {
		case 1:
			if r.expect("\x27"); r.bad {
				return nil, errors.New("the envelope's algorithm is not Ed25519")
			}
		case 3:
			if string(r.string(cborText)) != contentType {
				return nil, errors.New("the envelope's content type is not " + contentType)
			}
		case 4:
			if key = r.string(cborBytes); len(key) != ed25519.PublicKeySize {
				return nil, errors.New("the envelope's key id is not a public key of 32 bytes")
			}
		}
	}
	if r.bad || len(r.rest) > 0 {
		return nil, errors.New("the envelope's protected headers are not exactly algorithm, content type and key")
	}
	return append(ed25519.PublicKey(nil), key...), nil
}

const (
	cborInteger = 0
	cborBytes   = 2
	cborText    = 3
)

// A cbor reads the few forms that an envelope may have. A general decoder would accept
// more than the format does, and would add to every start of the program.
type cbor struct {
	rest []byte
	bad  bool
}

func (r *cbor) take(n int) []byte {
	if r.bad = r.bad || n > len(r.rest); r.bad {
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *cbor) expect(bytes string) { r.bad = string(r.take(len(bytes))) != bytes || r.bad }

// head reads an item's number or length, which must be in its shortest form.
func (r *cbor) head(major byte) int {
	first := r.take(1)[0]
	n, least := int(first&31), 0
	switch {
	case n == 24:
		n, least = int(r.take(1)[0]), 24
	case n == 25:
		n, least = int(binary.BigEndian.Uint16(r.take(2))), 256
	case n > 25:
		r.bad = true
	}
	r.bad = r.bad || first>>5 != major || n < least
	return n
}

func (r *cbor) string(major byte) []byte { return r.take(r.head(major)) }
