package jsonl

import (
	"bytes"
	"errors"
	"iter"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// A Cursor picks values out of a JSON object in one pass. It accepts what [Decode]
// accepts, and is for the rows that make up the bulk of a transcript: most of such
// a row is skipped, which a Cursor does several times as fast.
//
// Each method takes the value at the cursor, and returns the zero value if that is
// of another type. After a syntax error all do.
type Cursor struct {
	text   []byte
	at     int
	depth  int
	failed bool
}

// Walk calls read with a cursor at the start of text. It fails if text is not one
// JSON object, however little of it read has taken.
func Walk(text []byte, read func(*Cursor)) error {
	c := &Cursor{text: text}
	kind, start := c.Kind(), c.at
	if read(c); c.at == start {
		c.skip()
	}
	switch c.Kind(); {
	case c.failed || c.at < len(text):
		return &jsontext.SyntacticError{Err: errors.New("not valid JSON")}
	case kind != '{':
		return errors.New("not a JSON object")
	}
	return nil
}

// Kind returns the first byte of the value without taking it, or 0 at the end.
func (c *Cursor) Kind() byte {
	for ; c.at < len(c.text); c.at++ {
		if b := c.text[c.at]; b > ' ' || b != ' ' && b != '\t' && b != '\r' && b != '\n' {
			return b
		}
	}
	return 0
}

// Members yields the names in an object, with the cursor at the value of each. A
// value that the loop does not take is skipped. The loop must not break.
func (c *Cursor) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := c.enter('{', '}'); more; more = c.again('}') {
			name := c.name()
			start := c.at
			if !yield(name) {
				return
			}
			if c.at == start {
				c.skip()
			}
		}
	}
}

// Elements is [Cursor.Members] for an array.
func (c *Cursor) Elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, more := 0, c.enter('[', ']'); more; i, more = i+1, c.again(']') {
			c.Kind()
			start := c.at
			if !yield(i) {
				return
			}
			if c.at == start {
				c.skip()
			}
		}
	}
}

// Member returns the string under one name in an object.
func (c *Cursor) Member(name string) (value string) {
	for member := range c.Members() {
		if string(member) == name {
			value = c.Str()
		}
	}
	return value
}

// Value returns any value as it is written. It shares the text's memory.
func (c *Cursor) Value() jsontext.Value {
	c.Kind()
	start := c.at
	if c.skip(); c.failed {
		return nil
	}
	return c.text[start:c.at:c.at]
}

// Str returns a string. Bad UTF-8 and lone surrogates become U+FFFD.
func (c *Cursor) Str() string { return String(c.Value()) }

// Text returns a string or a number.
func (c *Cursor) Text() Text { return textOf(c.Value()) }

// Count returns a whole number.
func (c *Cursor) Count() Count { return countOf(c.Value()) }

// Bool reports whether the value is true.
func (c *Cursor) Bool() bool { return string(c.Value()) == "true" }

// name takes a member's name and its colon.
func (c *Cursor) name() []byte {
	if c.Kind() != '"' {
		c.fail()
		return nil
	}
	start := c.at
	escapes := c.skipString()
	quoted := c.text[start:c.at]
	if !c.take(':') {
		c.fail()
		return nil
	}
	if c.Kind(); escapes {
		return []byte(String(quoted))
	}
	return quoted[1 : len(quoted)-1]
}

// String returns the text of a JSON string, and "" for any other value.
func String(v jsontext.Value) string {
	if v.Kind() != '"' {
		return ""
	}
	if n := len(v); n > 1 && v[0] == '"' && v[n-1] == '"' && bytes.IndexByte(v, '\\') < 0 && utf8.Valid(v) {
		return string(v[1 : n-1])
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v) // bad UTF-8 is replaced as well as reported
	return unsafe.String(unsafe.SliceData(text), len(text))       // nothing else refers to text
}
