package export

import (
	"bytes"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// An item is a capsule on its way out.
type item struct {
	*format.Row
	signedAt, signedBy string
	sound              bool // it has its hash, or is erased
}

// sealFields reads when and by whom a text was sealed. It stops at our part, which
// comes before the bulk of a capsule. A text that has none gives empty fields.
func sealFields(text []byte) (at, by string) {
	d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	for _, want := range []string{"context", "environment", "purser"} {
		if token, err := d.ReadToken(); err != nil || token.Kind() != '{' {
			return "", ""
		}
		for {
			name, err := d.ReadToken()
			if err == nil && name.Kind() == '"' && name.String() == want {
				break
			}
			if err != nil || d.SkipValue() != nil {
				return "", ""
			}
		}
	}
	var meta struct {
		SealedAt string `json:"sealed_at"`
		Signer   string `json:"signer"`
	}
	_ = json.UnmarshalDecode(d, &meta) // the fields are hints
	return meta.SealedAt, meta.Signer
}

func (it *item) appendSeal(text []byte) []byte {
	text = canon.AppendString(append(text, `"hash":`...), it.Hash)
	text = canon.AppendString(append(text, `,"signature":`...), it.Signature)
	text = canon.AppendString(append(text, `,"signature_pq":"","signed_at":`...), it.signedAt)
	return canon.AppendString(append(text, `,"signed_by":`...), it.signedBy)
}

// appendQuoted appends the form that has the text as a string. That of an erased capsule is empty.
func (it *item) appendQuoted(text []byte) []byte {
	text = append(it.appendSeal(append(text, '{')), `,"canonical":`...)
	return append(canon.AppendBytes(text, it.Canonical), '}')
}

// appendFlat appends the form that has content and seal in one object.
func (it *item) appendFlat(text []byte) ([]byte, error) {
	switch n := len(it.Canonical); {
	case it.Canonical == nil:
		text = strconv.AppendInt(append(text, `{"erased":true,"sequence":`...), it.Sequence, 10)
	case !it.sound && (n <= 2 || it.Canonical[0] != '{' || it.Canonical[n-1] != '}' || !jsontext.Value(it.Canonical).IsValid()):
		return nil, ledger.Damaged(fmt.Errorf("capsule %d of %s/%s is not JSON", it.Sequence, it.Agent, it.Session))
	default:
		text = append(text, it.Canonical[:n-1]...)
	}
	return append(it.appendSeal(append(text, ',')), '}'), nil
}

// writeJSON writes a value and a line break.
func writeJSON(w io.Writer, v any, options ...json.Options) error {
	options = append(options, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err := json.MarshalWrite(w, v, options...); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}
