package action

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxDepth = 128

var errTooDeep = errors.New("JSON nests more than 128 levels deep")

// A textError is JSON that has no canonical form.
type textError struct {
	code, what string
	offset     int
}

func (e *textError) Error() string { return fmt.Sprintf("%s at byte %d", e.what, e.offset) }

// A parser reads JSON as RFC 8785 requires: numbers stay as written, and repeated
// keys and lone surrogates are errors. What it returns holds until its next parse.
type parser struct {
	src   string
	at    int
	open  []value // the members of the containers being read
	arena []value
}

func (p *parser) parse(text []byte) (value, error) {
	p.src, p.at, p.open, p.arena = string(text), 0, p.open[:0], p.arena[:0]
	if err := p.value("", 0); err != nil {
		return value{}, err
	}
	if p.peek(); p.at < len(p.src) {
		return value{}, p.syntax()
	}
	return p.open[0], nil
}

func (p *parser) syntax() error {
	if p.at >= len(p.src) {
		return &textError{"invalid_json", "the JSON ends too early", p.at}
	}
	r, _ := utf8.DecodeRuneInString(p.src[p.at:])
	return &textError{"invalid_json", fmt.Sprintf("not JSON: unexpected %q", r), p.at}
}

// peek skips white space, and returns 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.src); p.at++ {
		if c := p.src[p.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *parser) take(chars string) bool {
	if p.at < len(p.src) && strings.IndexByte(chars, p.src[p.at]) >= 0 {
		p.at++
		return true
	}
	return false
}

// value reads one value onto p.open.
func (p *parser) value(name string, depth int) (err error) {
	v := value{name: name}
	switch c := p.peek(); c {
	case '"':
		v.kind = kindString
		v.text, err = p.string()
	case '{':
		v.kind = kindObject
		v.items, err = p.container('}', depth+1)
	case '[':
		v.kind = kindArray
		v.items, err = p.container(']', depth+1)
	case 't':
		v.kind, v.text, err = kindBool, "true", p.word("true")
	case 'f':
		v.kind, v.text, err = kindBool, "false", p.word("false")
	case 'n':
		v.kind, v.text, err = kindNull, "null", p.word("null")
	default:
		v.kind, v.text, err = p.number()
	}
	p.open = append(p.open, v)
	return err
}

func (p *parser) word(word string) error {
	if !strings.HasPrefix(p.src[p.at:], word) {
		return p.syntax()
	}
	p.at += len(word)
	return nil
}

func (p *parser) container(end byte, depth int) ([]value, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	start, first := p.at, len(p.open)
	for p.at++; p.peek() != end; {
		if len(p.open) > first && !p.take(",") {
			return nil, p.syntax()
		}
		var name string
		var err error
		if end == '}' {
			name, err = p.name()
		}
		if err == nil {
			err = p.value(name, depth)
		}
		if err != nil {
			return nil, err
		}
	}
	p.at++
	from := len(p.arena)
	p.arena, p.open = append(p.arena, p.open[first:]...), p.open[:first]
	items := slices.Clip(p.arena[from:])
	if end == '}' {
		if name, repeated := sortMembers(items); repeated {
			return nil, &textError{"duplicate_key", "the key " + quote(name) + " is repeated in the object", start}
		}
	}
	return items, nil
}

func (p *parser) name() (string, error) {
	if p.peek() != '"' {
		return "", p.syntax()
	}
	name, err := p.string()
	if err != nil {
		return "", err
	} else if p.peek() != ':' {
		return "", p.syntax()
	}
	p.at++
	return name, nil
}

func (p *parser) string() (string, error) {
	p.at++
	var out []byte // nil until the first escape
	for {
		run := p.src[p.at : p.at+plain(p.src[p.at:])]
		if !utf8.ValidString(run) {
			return "", &textError{"invalid_unicode", "bytes that are not UTF-8 in the text", p.at}
		}
		switch p.at += len(run); {
		case p.at == len(p.src) || p.src[p.at] < ' ':
			return "", p.syntax()
		case p.src[p.at] == '"':
			if p.at++; out == nil {
				return run, nil
			}
			return string(append(out, run...)), nil
		}
		r, err := p.escape()
		if err != nil {
			return "", err
		}
		out = utf8.AppendRune(append(out, run...), r)
	}
}

func (p *parser) escape() (rune, error) {
	start := p.at
	r, ok := p.unit()
	if !ok {
		if p.at++; !p.take(`"\/bfnrt`) {
			return 0, p.syntax()
		}
		return rune("\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, p.src[p.at-1])]), nil
	}
	if utf16.IsSurrogate(r) {
		low, _ := p.unit()
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			return 0, &textError{"invalid_unicode", "the lone surrogate " + p.src[start:start+6], start}
		}
	}
	return r, nil
}

// unit reads \uXXXX, if that is next.
func (p *parser) unit() (rune, bool) {
	rest := p.src[p.at:]
	if len(rest) < 6 || rest[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(rest[2:6], 16, 16)
	if err != nil {
		return 0, false
	}
	p.at += 6
	return rune(n), true
}

func (p *parser) number() (kind, string, error) {
	start, k := p.at, kindInteger
	p.take("-")
	ok := p.take("0") || p.digits()
	if ok && p.take(".") {
		k, ok = kindFloat, p.digits()
	}
	if ok && p.take("eE") {
		p.take("+-")
		k, ok = kindFloat, p.digits()
	}
	if !ok {
		return k, "", p.syntax()
	}
	text := p.src[start:p.at]
	if k == kindInteger && !safe(strings.TrimPrefix(text, "-")) {
		k = kindUnsafe
	} else if text == "-0" {
		text = "0"
	}
	return k, text, nil
}

func (p *parser) digits() bool {
	start := p.at
	for p.at < len(p.src) && p.src[p.at]-'0' <= 9 {
		p.at++
	}
	return p.at > start
}

// safe reports whether digits, with no leading zero, are below 2^53.
func safe(digits string) bool {
	return len(digits) < 16 || len(digits) == 16 && digits <= "9007199254740991"
}
