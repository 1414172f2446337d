package filter

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A node is a JSON value that keeps the order of its keys.
type node struct {
	kind jsontext.Kind
	key  string // in its parent, if that is an object
	text string // a string's content, or a literal as it was written
	kids []*node
	keep int // if not 0, how many characters are to remain
}

func parse(data []byte) (*node, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	n, err := read(d)
	if err != nil {
		return nil, err
	} else if _, err := d.ReadToken(); n.kind != '{' || !errors.Is(err, io.EOF) {
		return nil, errors.New("it is not one JSON object")
	}
	return n, nil
}

// read is as deep as the decoder allows.
func read(d *jsontext.Decoder) (*node, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{kind: token.Kind()}
	if n.kind != '{' && n.kind != '[' {
		n.text = token.String()
		return n, nil
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		var key string
		if n.kind == '{' {
			if token, err = d.ReadToken(); err != nil {
				return nil, err
			}
			key = token.String()
		}
		kid, err := read(d)
		if err != nil {
			return nil, err
		}
		kid.key, n.kids = key, append(n.kids, kid)
	}
	_, err = d.ReadToken()
	return n, err
}

func quote(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // it mends the bad UTF-8 that it reports
	return out
}

func (n *node) write(out []byte) []byte {
	switch n.kind {
	case '"':
		return quote(out, n.text)
	case '{', '[':
		out = append(out, byte(n.kind))
		for i, kid := range n.kids {
			if i > 0 {
				out = append(out, ',')
			}
			if n.kind == '{' {
				out = append(quote(out, kid.key), ':')
			}
			out = kid.write(out)
		}
		return append(out, map[jsontext.Kind]byte{'{': '}', '[': ']'}[n.kind])
	}
	return append(out, n.text...)
}

// plain returns a string's content, and any other value as JSON.
func (n *node) plain() string {
	if n.kind == '"' {
		return n.text
	}
	return string(n.write(nil))
}

// visit calls fn with each value at a path, and removes those for which it returns true.
func (n *node) visit(path string, fn func(*node) (remove bool)) {
	key, rest, deeper := strings.Cut(path, ".")
	n.kids = slices.DeleteFunc(n.kids, func(kid *node) bool {
		switch {
		case n.kind == '[':
			kid.visit(path, fn)
		case kid.key == key && deeper:
			kid.visit(rest, fn)
		case kid.key == key:
			return fn(kid)
		}
		return false
	})
}

// has reports whether any value at a path is the wanted one. No value at all counts as "".
func (n *node) has(path, want string) bool {
	found, same := false, false
	n.visit(path, func(at *node) bool {
		found, same = true, same || at.plain() == want
		return false
	})
	return same || !found && want == ""
}

// each calls fn for every node, the innermost first.
func (n *node) each(fn func(*node)) {
	for _, kid := range n.kids {
		kid.each(fn)
	}
	fn(n)
}
