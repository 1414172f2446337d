package action

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

type kind uint8

const (
	kindAbsent kind = iota
	kindNull
	kindBool
	kindInteger
	kindUnsafe // an integer beyond ±(2^53-1)
	kindFloat
	kindString
	kindArray
	kindObject
)

// A value is JSON of any shape. The zero value is a member that is not there.
type value struct {
	name  string  // as a member of an object
	text  string  // a string's content, or another scalar as written
	items []value // an object's are in canonical order
	kind  kind
}

// get returns a member, which is absent if v is not an object.
func (v value) get(name string) value {
	if v.kind == kindObject {
		for i := range v.items {
			if v.items[i].name == name {
				return v.items[i]
			}
		}
	}
	return value{}
}

// str returns a member that is a string, or "".
func (v value) str(name string) string {
	if m := v.get(name); m.kind == kindString {
		return m.text
	}
	return ""
}

func (v value) present() bool { return v.kind != kindAbsent }

// given is present, and not null.
func (v value) given() bool { return v.kind > kindNull }

func (v value) isTrue() bool { return v.kind == kindBool && v.text == "true" }

// sortMembers puts members in canonical order, and finds a name that is there twice.
func sortMembers(items []value) (string, bool) {
	sorted := true
	for i := 1; i < len(items) && sorted; i++ {
		sorted = compareUTF16(items[i-1].name, items[i].name) < 0
	}
	if sorted {
		return "", false
	}
	slices.SortFunc(items, func(a, b value) int { return compareUTF16(a.name, b.name) })
	for i := 1; i < len(items); i++ {
		if items[i-1].name == items[i].name {
			return items[i].name, true
		}
	}
	return "", false
}

// compareUTF16 orders UTF-8 text by UTF-16 code units. That is byte order, except that
// U+E000 to U+FFFF, which start with 0xEE and 0xEF, come after the surrogate pairs.
func compareUTF16(a, b string) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			if x >= 0xee && y >= 0xee && (x >= 0xf0) != (y >= 0xf0) {
				x, y = y, x
			}
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// appendTo appends the RFC 8785 form of v, which must hold only safe integers as numbers.
func (v *value) appendTo(dst []byte) []byte {
	switch v.kind {
	case kindString:
		return appendString(dst, v.text)
	case kindObject:
		return v.appendObject(dst, false)
	case kindArray:
		dst = append(dst, '[')
		for i := range v.items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = v.items[i].appendTo(dst)
		}
		return append(dst, ']')
	}
	return append(dst, v.text...)
}

// appendObject leaves out, if forID, the three members that an id does not cover.
func (v *value) appendObject(dst []byte, forID bool) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i := range v.items {
		m := &v.items[i]
		if forID && (m.name == "capsule_id" || m.name == "signature" || m.name == "key_id") {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = m.appendTo(append(appendString(dst, m.name), ':'))
	}
	return append(dst, '}')
}

func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		n := plain(s)
		if dst = append(dst, s[:n]...); n == len(s) {
			return append(dst, '"')
		}
		if i := strings.IndexByte("\"\\\b\f\n\r\t", s[n]); i >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[i])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', '0'+s[n]>>4, "0123456789abcdef"[s[n]&15])
		}
		s = s[n+1:]
	}
}

// plain returns how many bytes of s come before a quote, a backslash or a control.
func plain(s string) int {
	const ones = 0x0101010101010101
	i := 0
	for ; i+8 <= len(s); i += 8 { // eight at a time: a subtraction borrows only at such a byte
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		if ((w-ones*' ')|((w^ones*'"')-ones)|((w^ones*'\\')-ones))&^w&(ones*0x80) != 0 {
			break
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// quote makes someone else's text fit for a message.
func quote(s string) string {
	if len(s) > 80 {
		return strconv.Quote(strings.ToValidUTF8(s[:80], "")) + "..."
	}
	return strconv.Quote(s)
}
