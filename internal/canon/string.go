package canon

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// AppendString appends s as a JSON string.
func AppendString(dst []byte, s string) []byte {
	// The bytes are only read, and this spares a copy of every text that is sealed.
	return AppendBytes(dst, unsafe.Slice(unsafe.StringData(s), len(s))) // only read
}

// AppendBytes appends the text s as a JSON string.
func AppendBytes(dst, s []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		n := plainPrefix(s)
		dst, s = append(dst, s[:n]...), s[n:]
		if len(s) == 0 {
			return append(dst, '"')
		}
		size := 1
		switch c := s[0]; {
		case c >= utf8.RuneSelf:
			var r rune
			r, size = utf8.DecodeRune(s)
			dst = utf8.AppendRune(dst, r)
		case shortEscape[c] != 0:
			dst = append(dst, '\\', shortEscape[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		s = s[size:]
	}
}

var (
	shortEscape   = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
	shortUnescape = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
)

// plainPrefix counts the leading ASCII bytes that stand for themselves in a JSON
// string. It tests eight at a time.
func plainPrefix(s []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(s); i += 8 {
		x := binary.LittleEndian.Uint64(s[i:])
		// A borrow can only raise bits above the first true match, which is the one used.
		if found := (x | (x - ones*' ') | ((x ^ ones*'"') - ones) | ((x ^ ones*'\\') - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] < utf8.RuneSelf && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// canonicalEnd returns the length of the JSON string that s begins with if it is
// already in canonical form, and 0 if it is not or may not be.
func canonicalEnd(s []byte) int {
	for i := 1; ; {
		if i += plainPrefix(s[i:]); i == len(s) {
			return 0
		}
		switch c := s[i]; {
		case c == '"':
			return i + 1
		case c == '\\' && i+1 < len(s) && s[i+1] != '/' && shortUnescape[s[i+1]] != 0:
			i += 2
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(s[i:])
			if r == utf8.RuneError && size == 1 {
				return 0
			}
			i += size
		default:
			return 0
		}
	}
}

// unquote appends the text of the JSON string that s begins with. It returns the
// string's length in s, or 0 if it is not valid.
func unquote(dst, s []byte) ([]byte, int) {
	for i := 1; ; {
		n := plainPrefix(s[i:])
		dst = append(dst, s[i:i+n]...)
		if i += n; i == len(s) {
			return dst, 0
		}
		switch c := s[i]; {
		case c == '"':
			return dst, i + 1
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(s[i:])
			dst, i = utf8.AppendRune(dst, r), i+size
		case c == '\\' && i+1 < len(s) && shortUnescape[s[i+1]] != 0:
			dst, i = append(dst, shortUnescape[s[i+1]]), i+2
		default:
			r := escapedRune(s[i:])
			if r < 0 {
				return dst, 0
			}
			if i += 6; utf16.IsSurrogate(r) {
				if r = utf16.DecodeRune(r, escapedRune(s[i:])); r != utf8.RuneError {
					i += 6
				}
			}
			dst = utf8.AppendRune(dst, r)
		}
	}
}

// escapedRune reads a \uXXXX at the start of s, or returns -1.
func escapedRune(s []byte) (r rune) {
	if len(s) < 6 || s[0] != '\\' || s[1] != 'u' {
		return -1
	}
	for _, c := range s[2:6] {
		switch {
		case '0' <= c && c <= '9':
			r = r<<4 | rune(c-'0')
		case 'a' <= c|0x20 && c|0x20 <= 'f':
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return r
}
