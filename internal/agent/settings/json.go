package settings

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A JSON is a settings file that holds one object, with or without comments and
// trailing commas. A missing or blank file counts as an empty object.
//
// Its methods take a [Path]. Where a key is repeated the last one counts.
type JSON struct {
	text
	root *hujson.Value // nil while the file is blank
}

// A Path leads to a value through keys (strings) and indexes (ints).
type Path []any

// With returns a longer path.
func (p Path) With(steps ...any) Path { return slices.Concat(p, steps) }

// OpenJSON reads and parses a file, which need not exist.
func OpenJSON(path string) (*JSON, error) {
	content, err := Read(path)
	if err != nil {
		return nil, err
	}
	return ParseJSON(path, content)
}

// ParseJSON parses what [Read] returned for path.
func ParseJSON(path string, content []byte) (*JSON, error) {
	t, err := newText(path, content)
	if err != nil {
		return nil, err
	}
	j := &JSON{text: t}
	if err := j.parse(); err != nil {
		return nil, err
	}
	return j, nil
}

func (j *JSON) parse() error {
	// hujson wants a line break after a last comment.
	source := slices.Concat(j.data, []byte("\n"))
	if hujson.Extra(source).IsValid() {
		j.root = nil
		return nil
	}
	if at := tooDeep(j.data, "//"); at >= 0 {
		return j.fault(j.lineOf(at), fmt.Sprintf("nested more than %d levels deep", maxDepth))
	}
	root, err := hujson.Parse(source)
	if err != nil {
		line, column := 1, 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // its errors have no fields
		cause := strings.TrimPrefix(err.Error(), fmt.Sprintf("hujson: line %d, column %d: ", line, column))
		return j.fault(min(line, j.lineOf(len(j.data))), printable(cause))
	}
	if root.Value.Kind() != '{' {
		return j.fault(j.lineOf(root.StartOffset), "expected an object")
	}
	j.root = &root
	return nil
}

// find returns the value at p, or nil.
func (j *JSON) find(p Path) *hujson.Value {
	v := j.root
	for _, step := range p {
		if v == nil {
			return nil
		}
		items := itemsOf(v)
		i := indexOf(items, step)
		if i < 0 {
			return nil
		}
		v = items[i].value
	}
	return v
}

// Kind returns the first byte of the value at p ('0' for any number), or 0 if
// there is no value.
func (j *JSON) Kind(p Path) byte {
	if v := j.find(p); v != nil {
		return byte(v.Value.Kind())
	}
	return 0
}

// String returns the string at p, or "" if there is none.
func (j *JSON) String(p Path) string {
	if v := j.find(p); v != nil {
		if literal, ok := v.Value.(hujson.Literal); ok && literal.Kind() == '"' {
			return literal.String()
		}
	}
	return ""
}

// Standard returns the value at p as plain JSON, or nil.
func (j *JSON) Standard(p Path) []byte {
	v := j.find(p)
	if v == nil {
		return nil
	}
	plain := v.Clone()
	plain.Minimize()
	return plain.Pack()
}

// Len returns the number of members or elements at p.
func (j *JSON) Len(p Path) int { return len(itemsOf(j.find(p))) }

// Keys returns the keys of the object at p, each once.
func (j *JSON) Keys(p Path) []string {
	var keys []string
	seen := map[string]bool{}
	for _, it := range itemsOf(j.find(p)) {
		if it.name != nil && !seen[it.key()] {
			seen[it.key()] = true
			keys = append(keys, it.key())
		}
	}
	return keys
}

// Place returns "file:line" for the value at p.
func (j *JSON) Place(p Path) string {
	if v := j.find(p); v != nil {
		return fmt.Sprintf("%s:%d", j.path, j.lineOf(v.StartOffset))
	}
	return j.path
}

// Relaxed returns the first line that has a comment or a trailing comma, or 0 if
// the file is plain JSON.
func (j *JSON) Relaxed() int {
	if j.root == nil {
		if rest := bytes.TrimLeft(j.data, blanks); len(rest) > 0 {
			return j.lineOf(len(j.data) - len(rest))
		}
		return 0
	}
	// Standardize blanks out both, and keeps every offset.
	plain := j.root.Clone()
	plain.Standardize()
	packed := plain.Pack()
	for i, c := range j.data {
		if c != packed[i] {
			return j.lineOf(i)
		}
	}
	return 0
}

// An item is a member of an object or an element of an array.
type item struct {
	name  *hujson.Value // nil in an array
	value *hujson.Value
}

func (it item) key() string {
	literal, _ := it.name.Value.(hujson.Literal)
	return literal.String()
}

func (it item) first() *hujson.Value {
	if it.name != nil {
		return it.name
	}
	return it.value
}

// comma returns the offset of the comma after the item, if it has one.
func (it item) comma() int { return it.value.EndOffset + len(it.value.AfterExtra) }

func itemsOf(v *hujson.Value) []item {
	if v == nil {
		return nil
	}
	var items []item
	switch c := v.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			items = append(items, item{&c.Members[i].Name, &c.Members[i].Value})
		}
	case *hujson.Array:
		for i := range c.Elements {
			items = append(items, item{nil, &c.Elements[i]})
		}
	}
	return items
}

func indexOf(items []item, step any) int {
	for i, it := range slices.Backward(items) {
		if it.name == nil && step == i || it.name != nil && step == it.key() {
			return i
		}
	}
	return -1
}
