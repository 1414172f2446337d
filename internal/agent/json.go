package agent

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Unmarshal decodes JSON as agents write it: bad UTF-8 and lone surrogates become
// U+FFFD, and of repeated keys the last wins.
func Unmarshal(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// Malformed reports whether an error of [Unmarshal] means that the text is not
// JSON, as opposed to JSON of another shape.
func Malformed(err error) bool {
	_, ok := errors.AsType[*jsontext.SyntacticError](err)
	return ok
}

// Raw encodes strings, numbers, and slices, maps and structs of them, for a spec's
// Arguments, Result or Structured. It returns nil for what has no JSON form.
func Raw(v any) stdjson.RawMessage {
	raw, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
	if err != nil {
		return nil
	}
	return raw
}

// Digest returns 32 hex digits that stand for the parts, for keys and fingerprints.
func Digest(parts ...string) string {
	h := sha256.New()
	var buf [512]byte // through which a part passes without a copy on the heap
	for _, part := range parts {
		h.Write(binary.BigEndian.AppendUint32(buf[:0], uint32(len(part))))
		for part != "" {
			n := copy(buf[:], part)
			h.Write(buf[:n])
			part = part[n:]
		}
	}
	return string(hex.AppendEncode(buf[32:32], h.Sum(buf[:0])[:16]))
}
