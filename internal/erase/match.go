package erase

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/canon"
)

const (
	// MinText is the fewest characters in a text to erase. Less would match by chance.
	MinText = 4
	// minPart is how many of a text's first characters make a cut-off copy worth erasing.
	minPart = 6
)

// A matcher finds a text in the strings and numbers of a capsule.
type matcher struct {
	forms    [][]byte // as it is, and as it stands in JSON that a string holds
	starts   [][]byte // of each form, as the capsule's text would have them
	least    []int    // bytes of each form that count as a part of it
	rewriter canon.Rewriter
	found    bool
}

func escaped(text []byte) []byte {
	quoted := canon.AppendBytes(nil, text)
	return quoted[1 : len(quoted)-1]
}

func firstChars(text []byte, n int) []byte {
	return []byte(string(bytes.Runes(text)[:min(n, utf8.RuneCount(text))]))
}

// newMatcher returns nil for no text.
func newMatcher(text string) (*matcher, error) {
	if text == "" {
		return nil, nil
	}
	if utf8.RuneCountInString(strings.TrimSpace(text)) < MinText {
		return nil, errors.New("a text to erase needs at least 4 characters")
	}
	m := &matcher{}
	unix := strings.ReplaceAll(text, "\r\n", "\n")
	for _, form := range []string{unix, strings.ReplaceAll(unix, "\n", "\r\n")} {
		for _, form := range [][]byte{[]byte(form), escaped([]byte(form))} {
			if !slices.ContainsFunc(m.forms, func(have []byte) bool { return bytes.Equal(have, form) }) {
				m.forms, m.starts = append(m.forms, form), append(m.starts, escaped(firstChars(form, minPart)))
				m.least = append(m.least, len(firstChars(form, minPart)))
			}
		}
	}
	m.rewriter.Edit = func(key, value []byte) []byte {
		m.found = m.found || m.holds(value) && !ours(key, value)
		if key == nil {
			return value
		}
		return nil
	}
	return m, nil
}

// ours reports whether a string is one of the random values that every capsule has, in
// which a short run of digits is bound to turn up.
func ours(key, value []byte) bool {
	switch string(key) {
	case "salt", "previous_hash", "signer", "fingerprint", "binding", "sealed_at":
		return len(bytes.Trim(value, "0123456789abcdefT:.+-")) == 0
	}
	return false
}

func (m *matcher) holds(value []byte) bool {
	kept, _, cut := bytes.Cut(value, []byte("\n[CUT: "))
	cut = cut || len(value) <= 4*capsule.QuoteLength && utf8.RuneCount(value) == capsule.QuoteLength
	for i, form := range m.forms {
		if bytes.Contains(value, form) {
			return true
		}
		for n := min(len(form), len(kept)); cut && n >= m.least[i]; n-- {
			if bytes.HasSuffix(kept, form[:n]) {
				return true
			}
		}
	}
	return false
}

func (m *matcher) matches(canonical []byte) bool {
	if !slices.ContainsFunc(m.starts, func(start []byte) bool { return bytes.Contains(canonical, start) }) {
		return false
	}
	m.found = false
	bare, err := m.rewriter.Append(nil, canonical) // with its strings emptied, the numbers are left
	return m.found || err != nil || bytes.Contains(bare, m.forms[0])
}
