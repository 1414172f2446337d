package tracer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxDepth = 100
	// Past this many values a reference is followed only once: the paths through a dense
	// graph are beyond counting.
	manyValues = 100_000
)

// encode returns any value as JSON, in the forms that docs/go.md states. It is not
// encoding/json's work, which fails on some values, and whose base64 and capitalized
// names would hide a command from the policy and a secret from redaction.
func encode(value any) json.RawMessage {
	text, err := json.Marshal((&encoder{open: map[reference]bool{}}).plain(reflect.ValueOf(value), 0))
	if err != nil {
		text, _ = json.Marshal(fmt.Sprintf("<%T>", value))
	}
	return text
}

// encodeArguments returns an object, as a call's arguments are one.
func encodeArguments(value any) json.RawMessage {
	switch text := encode(value); text[0] {
	case '{':
		return text
	case 'n':
		return json.RawMessage("{}")
	default:
		return slices.Concat([]byte(`{"input":`), text, []byte("}"))
	}
}

type reference struct {
	reflect.Type
	address uintptr
	length  int
}

type encoder struct {
	open   map[reference]bool // true while it is being encoded, and false after
	values int
}

func (e *encoder) plain(v reflect.Value, depth int) any {
	e.values++
	switch kind := v.Kind(); {
	case !v.IsValid():
		return nil
	case kind == reflect.Interface:
		return e.plain(v.Elem(), depth)
	case depth > maxDepth:
		return "[too deep]"
	case kind == reflect.Pointer, kind == reflect.Map, kind == reflect.Slice:
		if v.IsNil() {
			return nil
		}
		ref := reference{Type: v.Type(), address: v.Pointer()}
		if kind == reflect.Slice {
			ref.length = v.Len()
		}
		if open, seen := e.open[ref]; open {
			return "[cycle]"
		} else if seen && e.values > manyValues && (kind != reflect.Slice || ref.length > 0) {
			return "[repeated]"
		}
		e.open[ref] = true
		defer func() { e.open[ref] = false }()
	}
	if own := ownForm(v); own != nil {
		return own
	}
	return e.byKind(v, depth+1)
}

// ownForm returns what a value's methods make of it, or nil.
func ownForm(v reflect.Value) (form any) {
	defer func() { _ = recover() }() // then its fields must do
	if v.CanAddr() {
		v = v.Addr()
	}
	if !v.CanInterface() {
		return nil
	}
	switch value := v.Interface().(type) {
	case json.Marshaler:
		if text, err := value.MarshalJSON(); err == nil && json.Valid(text) {
			return json.RawMessage(text)
		}
	case encoding.TextMarshaler:
		if text, err := value.MarshalText(); err == nil {
			return string(text)
		}
	case error:
		return value.Error()
	}
	return nil
}

func (e *encoder) byKind(v reflect.Value, depth int) any {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return v.Bool()
	case v.Type() == reflect.TypeFor[json.Number]() && json.Valid([]byte(v.String())):
		return json.RawMessage(v.String())
	case kind == reflect.String:
		return v.String()
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return number(v)
	case v.CanComplex():
		return fmt.Sprint(v.Complex())
	case kind == reflect.Pointer:
		return e.plain(v.Elem(), depth)
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		if utf8.Valid(v.Bytes()) && bytes.IndexByte(v.Bytes(), 0) < 0 {
			return string(v.Bytes())
		}
		sum := sha256.Sum256(v.Bytes())
		return map[string]any{"bytes": v.Len(), "sha256": hex.EncodeToString(sum[:])}
	case kind == reflect.Slice, kind == reflect.Array:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = e.plain(v.Index(i), depth)
		}
		return list
	case kind == reflect.Map:
		members := make(map[string]any, v.Len())
		for entry := v.MapRange(); entry.Next(); {
			key := e.plain(entry.Key(), depth)
			name, isText := key.(string)
			if !isText {
				text, _ := json.Marshal(key) // it is plain
				name = strings.Trim(string(text), `"`)
			}
			if _, taken := members[name]; taken { // 1 and "1" stay apart
				name = fmt.Sprintf("%s #%d", name, len(members))
			}
			members[name] = e.plain(entry.Value(), depth)
		}
		return members
	case kind == reflect.Struct:
		return e.fields(v, depth)
	}
	return "<" + v.Type().String() + ">"
}

func number(v reflect.Value) any {
	switch f := v.Float(); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case v.Kind() == reflect.Float32:
		return float32(f)
	default:
		return f
	}
}

func (e *encoder) fields(v reflect.Value, depth int) map[string]any {
	members, own := map[string]any{}, map[string]any{}
	for field, value := range v.Fields() {
		tag := field.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		optional := strings.Contains(options, "omitempty") || strings.Contains(options, "omitzero")
		if tag == "-" || !field.IsExported() && !field.Anonymous || (optional || field.Anonymous && value.Kind() == reflect.Pointer) && value.IsZero() {
			continue
		}
		plain := e.plain(value, depth)
		if inner, isObject := plain.(map[string]any); isObject && field.Anonymous && name == "" {
			maps.Copy(members, inner)
		} else if field.IsExported() {
			own[cmp.Or(name, snakeCase(field.Name))] = plain
		}
	}
	maps.Copy(members, own)
	return members
}

// snakeCase turns FilePath into file_path, and URLs into urls: the names that rules know.
func snakeCase(name string) string {
	var out []rune
	runes := []rune(name)
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' &&
			(!unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1]) && string(runes[i+1:]) != "s") {
			out = append(out, '_')
		}
		out = append(out, unicode.ToLower(r))
	}
	return string(out)
}

func isZero(value any) bool { return value == nil || reflect.ValueOf(value).IsZero() }
