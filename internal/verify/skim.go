package verify

import (
	"bytes"
	"strconv"
	"unicode/utf8"
)

// A skimmer picks values out of canonical JSON, and jumps over the rest without
// validating it. After anything unexpected it stays failed, and reads only zeros.
type skimmer struct {
	text   []byte // what is left
	failed bool
}

func (s *skimmer) fail() { s.text, s.failed = nil, true }

func (s *skimmer) done() bool { return !s.failed && len(s.text) == 0 }

func (s *skimmer) take(c byte) bool {
	if len(s.text) == 0 || s.text[0] != c {
		return false
	}
	s.text = s.text[1:]
	return true
}

// object calls visit before each member's value, and skips a value that visit
// leaves unread. Keys must ascend, so that none can come twice.
func (s *skimmer) object(visit func(key []byte)) {
	var last []byte
	for before := byte('{'); s.take(before); before = ',' {
		key := s.string()
		if !s.take(':') || bytes.Compare(key, last) <= 0 {
			break
		}
		left := len(s.text)
		if visit(key); len(s.text) == left {
			s.skip()
		}
		if last = key; s.take('}') {
			return
		}
	}
	s.fail()
}

// member calls read before the value of one member of an object.
func (s *skimmer) member(name string, read func()) {
	s.object(func(key []byte) {
		if string(key) == name {
			read()
		}
	})
}

// string reads a string that has no escape, or null.
func (s *skimmer) string() []byte {
	if rest, ok := bytes.CutPrefix(s.text, []byte("null")); ok {
		s.text = rest
		return nil
	}
	if s.take('"') {
		if end := bytes.IndexByte(s.text, '"'); end >= 0 {
			if value := s.text[:end]; bytes.IndexByte(value, '\\') < 0 && utf8.Valid(value) {
				s.text = s.text[end+1:]
				return value
			}
		}
	}
	s.fail()
	return nil
}

// count reads a whole number that is not negative.
func (s *skimmer) count() int64 {
	end := 0
	for end < len(s.text) && '0' <= s.text[end] && s.text[end] <= '9' {
		end++
	}
	n, err := strconv.ParseInt(string(s.text[:end]), 10, 32)
	if s.text = s.text[end:]; err != nil {
		s.fail()
	}
	return n
}

// skip moves to the comma or brace that ends a member's value.
func (s *skimmer) skip() {
	text, depth := s.text, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i)
		case '{', '[':
			depth++
		case '}', ']', ',':
			if depth == 0 {
				s.text = text[i:]
				return
			}
			if text[i] != ',' {
				depth--
			}
		}
	}
	s.fail()
}

// closingQuote returns where the string that opens at text[i] ends, or len(text).
func closingQuote(text []byte, i int) int {
	for {
		n := bytes.IndexByte(text[i+1:], '"')
		if n < 0 {
			return len(text)
		}
		i += 1 + n
		slashes := 0
		for text[i-1-slashes] == '\\' { // the opening quote ends the run at the latest
			slashes++
		}
		if slashes%2 == 0 {
			return i
		}
	}
}
