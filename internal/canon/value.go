// Package canon writes the canonical JSON that capsules are hashed in: that of
// Python's json.dumps with sorted keys, no spaces and non-ASCII text left as it
// is. It is not RFC 8785.
//
// What Python cannot write, or cannot read back, is given one fixed form: bytes
// that are not UTF-8 and lone surrogates become U+FFFD, and a number that
// overflows a float or has over 4,300 digits becomes a string of its digits.
package canon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// AppendValue appends any value that encoding/json can encode. A nil map or
// slice is written as an empty one.
func AppendValue(dst []byte, v any) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case string:
		return AppendString(dst, v), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case int:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return dst, fmt.Errorf("%v has no JSON form", v)
		}
		return appendFloat(dst, v), nil
	case json.RawMessage:
		if len(v) == 0 {
			return append(dst, "null"...), nil
		}
		return Append(dst, v)
	case map[string]any:
		return appendMap(dst, v)
	case []any:
		return appendList(dst, v)
	case []string:
		return appendList(dst, v)
	}
	raw, err := json.Marshal(v)
	if err != nil {
		return dst, err
	}
	return Append(dst, raw)
}

func appendList[T any](dst []byte, list []T) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, item := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = AppendValue(dst, item); err != nil {
			return dst, err
		}
	}
	return append(dst, ']'), nil
}

func appendMap(dst []byte, m map[string]any) (_ []byte, err error) {
	keys := make([]string, 0, 16)
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	dst = append(dst, '{')
	for i, key := range keys {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(AppendString(dst, key), ':')
		if dst, err = AppendValue(dst, m[key]); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

// appendFloat writes a finite float as Python's repr does.
func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'f', -1, 64); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// Time writes t in UTC as Python's isoformat does: with six digits of fraction
// or none, and never with Z.
func Time(t time.Time) string {
	text := t.UTC().AppendFormat(make([]byte, 0, 40), time.RFC3339) // the one layout that is quick
	text = text[:len(text)-len("Z")]
	if micros := t.Nanosecond() / 1000; micros > 0 {
		point := len(text)
		text = strconv.AppendInt(text, int64(1e6+micros), 10)
		text[point] = '.'
	}
	return string(append(text, "+00:00"...))
}
