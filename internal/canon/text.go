package canon

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
)

// MaxDepth is how deep lists and objects may nest.
const MaxDepth = 1000

// ErrTooDeep reports nesting past MaxDepth.
var ErrTooDeep = errors.New("JSON nests more than 1,000 levels deep")

// Append appends the canonical form of one JSON text.
func Append(dst, text []byte) ([]byte, error) {
	r := rewriters.Get().(*Rewriter)
	dst, err := r.Append(dst, text)
	if len(text) <= 64<<10 { // its buffers grow with the text
		rewriters.Put(r)
	}
	return dst, err
}

var rewriters = sync.Pool{New: func() any { return new(Rewriter) }}

// A Rewriter writes canonical JSON and may change its strings on the way. It
// reuses its buffers, so it serves one goroutine.
type Rewriter struct {
	// Edit, if set, replaces each string. key is the name of the nearest member
	// around it, and nil for a name itself. Neither slice outlives the call.
	Edit func(key, text []byte) []byte
	// Depth is how deep the last text nested.
	Depth int

	in      []byte
	at      int
	out     []byte
	names   []byte   // decoded names of the open objects' members
	members []member // of the open objects
	scratch []byte
}

// member places one member's name in names, and its whole text in out.
type member struct{ name, nameEnd, start, end int }

// Append appends the canonical form of one JSON text.
func (r *Rewriter) Append(dst, text []byte) ([]byte, error) {
	r.in, r.at, r.out, r.Depth = text, 0, slices.Grow(dst, len(text)), 0
	r.names, r.members = r.names[:0], r.members[:0]
	err := r.value([]byte{}, 0)
	if r.peek(); err == nil && r.at < len(text) {
		err = r.invalid()
	}
	out := r.out
	if r.in, r.out = nil, nil; err != nil {
		return dst, err
	}
	return out, nil
}

func (r *Rewriter) invalid() error { return fmt.Errorf("invalid JSON at byte %d", r.at) }

// peek skips white space and returns the next byte, or 0 at the end.
func (r *Rewriter) peek() byte {
	for ; r.at < len(r.in); r.at++ {
		if c := r.in[r.at]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// take copies the next byte if it is c.
func (r *Rewriter) take(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.out = append(r.out, c)
	r.at++
	return true
}

func (r *Rewriter) value(key []byte, depth int) error {
	switch c := r.peek(); c {
	case '"':
		return r.string(key)
	case '{', '[':
		if r.Depth = max(r.Depth, depth+1); depth >= MaxDepth {
			return ErrTooDeep
		}
		if r.take(c); c == '{' {
			return r.object(depth + 1)
		}
		return r.list(key, depth+1)
	}
	for _, word := range [...]string{"null", "true", "false"} {
		if bytes.HasPrefix(r.in[r.at:], []byte(word)) {
			r.out, r.at = append(r.out, word...), r.at+len(word)
			return nil
		}
	}
	return r.number()
}

func (r *Rewriter) string(key []byte) error {
	rest := r.in[r.at:]
	if r.Edit == nil {
		if n := canonicalEnd(rest); n > 0 {
			r.out, r.at = append(r.out, rest[:n]...), r.at+n
			return nil
		}
	}
	text, n := unquote(r.scratch[:0], rest)
	if r.scratch = text; n == 0 {
		return r.invalid()
	}
	if r.Edit != nil {
		text = r.Edit(key, text)
	}
	r.out, r.at = AppendBytes(r.out, text), r.at+n
	return nil
}

func (r *Rewriter) list(key []byte, depth int) error {
	for first := true; !first || !r.take(']'); first = false {
		if err := r.value(key, depth); err != nil {
			return err
		}
		if r.take(']') {
			break
		}
		if !r.take(',') {
			return r.invalid()
		}
	}
	return nil
}

func (r *Rewriter) object(depth int) error {
	if r.take('}') {
		return nil
	}
	base, names := len(r.members), len(r.names)
	for more := true; more; more = r.take(',') {
		if r.peek() != '"' {
			return r.invalid()
		}
		name, n := unquote(r.scratch[:0], r.in[r.at:])
		if r.scratch = name; n == 0 {
			return r.invalid()
		}
		if r.Edit != nil {
			name = r.Edit(nil, name)
		}
		m := member{name: len(r.names), nameEnd: len(r.names) + len(name), start: len(r.out)}
		r.names, r.out, r.at = append(r.names, name...), AppendBytes(r.out, name), r.at+n
		if !r.take(':') {
			return r.invalid()
		}
		key := r.name(m)
		if key == nil {
			key = []byte{}
		}
		if err := r.value(key, depth); err != nil {
			return err
		}
		m.end = len(r.out)
		r.members = append(r.members, m)
	}
	r.sort(r.members[base:])
	if r.members, r.names = r.members[:base], r.names[:names]; !r.take('}') {
		return r.invalid()
	}
	return nil
}

func (r *Rewriter) name(m member) []byte { return r.names[m.name:m.nameEnd] }

// sort puts the members at the end of out in order, and keeps the last of each name.
func (r *Rewriter) sort(members []member) {
	compare := func(a, b member) int { return bytes.Compare(r.name(a), r.name(b)) }
	sorted := true
	for i := 1; sorted && i < len(members); i++ {
		sorted = compare(members[i-1], members[i]) < 0
	}
	if sorted {
		return
	}
	start := members[0].start
	r.scratch, r.out = append(r.scratch[:0], r.out[start:]...), r.out[:start]
	slices.SortStableFunc(members, compare)
	for i, m := range members {
		if i+1 < len(members) && compare(m, members[i+1]) == 0 {
			continue
		}
		if len(r.out) > start {
			r.out = append(r.out, ',')
		}
		r.out = append(r.out, r.scratch[m.start-start:m.end-start]...)
	}
}

func (r *Rewriter) number() error {
	const maxDigits = 4300 // Python refuses to read a longer integer
	start := r.at
	r.skip("-")
	digits := 1
	if !r.skip("0") {
		digits = r.digits()
	}
	ok, integer := digits > 0, true
	if ok && r.skip(".") {
		ok, integer = r.digits() > 0, false
	}
	if ok && r.skip("eE") {
		r.skip("+-")
		ok, integer = r.digits() > 0, false
	}
	text := r.in[start:r.at]
	switch {
	case !ok:
		return r.invalid()
	case string(text) == "-0":
		r.out = append(r.out, '0')
	case integer && digits <= maxDigits:
		r.out = append(r.out, text...)
	default:
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			r.out = appendFloat(r.out, f)
		} else {
			r.out = AppendBytes(r.out, text)
		}
	}
	return nil
}

// skip passes one byte if it is among those given.
func (r *Rewriter) skip(among string) bool {
	for i := 0; i < len(among) && r.at < len(r.in); i++ {
		if r.in[r.at] == among[i] {
			r.at++
			return true
		}
	}
	return false
}

func (r *Rewriter) digits() int {
	start := r.at
	for r.at < len(r.in) && '0' <= r.in[r.at] && r.in[r.at] <= '9' {
		r.at++
	}
	return r.at - start
}
