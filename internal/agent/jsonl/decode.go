package jsonl

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/purser-project/purser/internal/agent"
)

// Decode reads a JSON object into a struct. A member of an unexpected type is
// left empty and costs the others nothing, since agents change their formats
// without notice. It fails only if text is not a JSON object.
func Decode[T any](text []byte, v *T) error {
	err := agent.Unmarshal(text, v)
	if err == nil || agent.Malformed(err) {
		return err
	}
	// These semantics go on after a mismatch, but read the text twice.
	*v = *new(T)
	err = json.Unmarshal(text, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
		jsonv1.ReportErrorsWithLegacySemantics(true))
	if _, malformed := errors.AsType[*jsonv1.SyntaxError](err); malformed || agent.Malformed(err) {
		return &jsontext.SyntacticError{Err: err}
	}
	if jsontext.Value(text).Kind() != '{' {
		return errors.New("not a JSON object")
	}
	return nil
}

// Text is a string that may be written as a number, as some gateways write ids.
type Text string

// UnmarshalJSONFrom accepts every value.
func (t *Text) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	*t = textOf(v)
	return err
}

func textOf(v jsontext.Value) Text {
	if v.Kind() == '0' {
		return Text(v)
	}
	return Text(String(v))
}

// Count is a whole number that may be written with a fraction or in quotes.
// Anything else, and a number too large to be exact, is zero.
type Count int64

// UnmarshalJSONFrom accepts every value.
func (c *Count) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	*c = countOf(v)
	return err
}

func countOf(v jsontext.Value) Count {
	if v.Kind() == '"' {
		v = v[1 : len(v)-1]
	}
	if n, err := strconv.ParseFloat(string(v), 64); err == nil && n > -1<<53 && n < 1<<53 {
		return Count(n)
	}
	return 0
}

// Time reads RFC 3339, also with a space for its T or no colon in its offset, or
// milliseconds since 1970. It returns the zero time for anything else, and for a
// time that a capsule cannot hold.
func (t Text) Time() time.Time {
	text := strings.Replace(string(t), " ", "T", 1)
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at, err = time.Parse("2006-01-02T15:04:05Z0700", text)
	}
	if err != nil {
		ms, _ := strconv.ParseInt(string(t), 10, 48)
		at = time.UnixMilli(ms)
	}
	if at = at.UTC(); at.Year() <= 1970 || at.Year() > 9999 {
		return time.Time{}
	}
	return at
}

// Millis returns t in milliseconds since 1970, and 0 for the zero time.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// Elapsed returns the milliseconds from start, which [Millis] gave, to end. It is
// 0 if either is unknown.
func Elapsed(start int64, end time.Time) int64 {
	if start == 0 {
		return 0
	}
	return max(0, Millis(end)-start)
}
