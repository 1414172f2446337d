package jsonl

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// maxCursorDepth bounds recursion where no line's limit applies. It is the
// decoder's limit too.
const maxCursorDepth = 10000

// fail also moves to the end, which ends every loop.
func (c *Cursor) fail() { c.failed, c.at = true, len(c.text) }

func (c *Cursor) take(b byte) bool {
	if c.Kind() != b {
		return false
	}
	c.at++
	return true
}

// enter steps into an object or array and reports whether it has a first item.
// It skips a value of another type.
func (c *Cursor) enter(open, end byte) bool {
	switch {
	case !c.take(open):
		c.skip()
	case c.depth >= maxCursorDepth:
		c.fail()
	case !c.take(end):
		c.depth++
		return true
	}
	return false
}

// again reports whether another item follows, and otherwise steps out.
func (c *Cursor) again(end byte) bool {
	if c.take(',') {
		return true
	}
	if c.depth--; !c.take(end) {
		c.fail()
	}
	return false
}

// skip checks the syntax of one value and moves past it.
func (c *Cursor) skip() {
	switch c.Kind() {
	case '"':
		c.skipString()
	case '{':
		for more := c.enter('{', '}'); more; more = c.again('}') {
			c.name()
			c.skip()
		}
	case '[':
		for more := c.enter('[', ']'); more; more = c.again(']') {
			c.skip()
		}
	case 't':
		c.skipWord("true")
	case 'f':
		c.skipWord("false")
	case 'n':
		c.skipWord("null")
	default:
		c.skipNumber()
	}
}

func (c *Cursor) skipWord(word string) {
	if rest := c.text[c.at:]; len(rest) < len(word) || string(rest[:len(word)]) != word {
		c.fail()
		return
	}
	c.at += len(word)
}

func (c *Cursor) skipNumber() {
	if c.oneOf("-"); !c.oneOf("0") {
		c.skipDigits()
	}
	if c.oneOf(".") {
		c.skipDigits()
	}
	if c.oneOf("eE") {
		c.oneOf("+-")
		c.skipDigits()
	}
}

func (c *Cursor) oneOf(set string) bool {
	if c.at == len(c.text) || strings.IndexByte(set, c.text[c.at]) < 0 {
		return false
	}
	c.at++
	return true
}

func (c *Cursor) skipDigits() {
	start := c.at
	for c.at < len(c.text) && c.text[c.at]-'0' <= 9 {
		c.at++
	}
	if c.at == start {
		c.fail()
	}
}

// skipString reports whether the string has escapes.
func (c *Cursor) skipString() (escapes bool) {
	text := c.text
	for i := c.at + 1; ; escapes = true {
		i = plainEnd(text, i)
		if i < len(text) && text[i] == '"' {
			c.at = i + 1
			return escapes
		}
		n := escapeLength(text[i:])
		if n == 0 {
			c.fail()
			return false
		}
		i += n
	}
}

// plainEnd returns the place of the first quote, backslash or control character
// from i on, looking at eight bytes at a time.
func plainEnd(text []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		// Subtracting n sets the high bit of an ASCII byte below n. A borrow can mark
		// further bytes wrongly, but only after the first true one.
		w := binary.LittleEndian.Uint64(text[i:])
		quote, backslash := w^(ones*'"'), w^(ones*'\\')
		if hits := ((quote - ones) | (backslash - ones) | (w - ones*' ')) &^ w & highs; hits != 0 {
			return i + bits.TrailingZeros64(hits)/8
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// escapeLength returns the length of the escape that text begins with, or 0.
func escapeLength(text []byte) int {
	if len(text) < 2 || text[0] != '\\' {
		return 0
	}
	switch text[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		for i := 2; i < 6; i++ {
			if i == len(text) || text[i]-'0' > 9 && (text[i]|0x20)-'a' > 5 {
				return 0
			}
		}
		return 6
	}
	return 0
}
