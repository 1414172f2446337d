package search

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

// A phrase of common words passes the index for many long capsules that lack it. A glance at
// their JSON rules most of them out, at a fraction of the cost of reading it.

// plainPhrases returns the words of each term that is a phrase of ASCII letters and digits.
func plainPhrases(terms []string) (phrases [][][]byte) {
	for _, term := range terms {
		words := bytes.Split([]byte(strings.Trim(term, " ")), []byte(" "))
		ours := bytes.HasSuffix([]byte("exit"), words[0]) || bytes.HasSuffix([]byte("code"), words[0]) // "Exit code 1" is not in the JSON
		if len(words) > 1 && !ours && strings.Trim(term, "abcdefghijklmnopqrstuvwxyz0123456789 ") == "" {
			phrases = append(phrases, words)
		}
	}
	return phrases
}

// rulesOut reports whether a capsule's canonical text certainly lacks one of the phrases.
func (m *matcher) rulesOut(text []byte) bool {
	if len(m.phrases) == 0 || bytes.Contains(text, []byte(`\u00`)) { // which can be a letter, a space or a colour
		return false
	}
	m.lowered = slices.Grow(m.lowered[:0], len(text))[:len(text)]
	lowerASCII(m.lowered, text)
	return slices.ContainsFunc(m.phrases, func(words [][]byte) bool {
		for rest := m.lowered; ; {
			at := bytes.Index(rest, words[0])
			if at < 0 {
				return true
			} else if mayGoOn(rest[at+len(words[0]):], words) {
				return false
			}
			rest = rest[at+1:]
		}
	})
}

// mayGoOn reports whether the JSON after a phrase's first word may read as its rest.
func mayGoOn(text []byte, words [][]byte) bool {
	for i, word := range words[1:] {
		switch {
		case len(text) < 2:
			return false
		case text[0] == ' ':
			text = text[1:]
		case text[0] == '\\' && strings.IndexByte("nrtf", text[1]) >= 0:
			text = text[2:]
		default: // the value may end here, and the next one go on
			return text[0] < ' ' || text[0] == '"' || strings.IndexByte(",]}", text[0]) >= 0 && mayBeBare(words[i])
		}
		if !bytes.HasPrefix(text, word) {
			return false
		}
		text = text[len(word):]
	}
	return true
}

// mayBeBare reports whether a word could end a value that has no quotes.
func mayBeBare(word []byte) bool {
	return bytes.HasSuffix([]byte("true"), word) || bytes.HasSuffix([]byte("false"), word) || word[len(word)-1] <= '9'
}

// lowerASCII takes eight bytes at a time.
func lowerASCII(into, text []byte) {
	const ones, high = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(text); i += 8 {
		eight := binary.LittleEndian.Uint64(text[i:])
		low := eight &^ high
		capitals := (low + ones*(0x80-'A')) &^ (low + ones*(0x7f-'Z')) &^ eight & high
		binary.LittleEndian.PutUint64(into[i:], eight|capitals>>2)
	}
	for ; i < len(text); i++ {
		if into[i] = text[i]; text[i]-'A' < 26 {
			into[i] += 'a' - 'A'
		}
	}
}
