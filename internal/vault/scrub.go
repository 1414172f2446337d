package vault

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"html"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Marker stands where a secret was. It has the form of a redaction's marker.
const Marker = "[REDACTED:vault]"

// A Scrubber finds secrets as they are, in one case, in base64 and in hex, and each of those
// under two layers of URL, backslash or HTML escapes or line breaks.
// It is safe for concurrent use.
type Scrubber struct {
	needles []string
	longest int
}

// Scrubber returns a Scrubber for all the secrets.
func (s Secrets) Scrubber() *Scrubber {
	var needles []string
	longest := 0
	for _, secret := range s {
		value, digits := secret.Value, hex.EncodeToString([]byte(secret.Value))
		longest = max(longest, len(value))
		needles = append(needles, value, strings.ReplaceAll(value, " ", "+"), strings.ToLower(value), strings.ToUpper(value))
		needles = append(needles, digits, strings.ToUpper(digits))
		for _, encoding := range [...]*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			needles = append(needles, encoding.EncodeToString([]byte(value)))
			// Inside longer data a secret starts at one of three offsets, and shares the
			// characters at its ends with its neighbours.
			for offset := range 3 {
				text := encoding.EncodeToString(append(make([]byte, offset), value...))
				needles = append(needles, text[(offset*8+5)/6:(offset+len(value))*8/6])
			}
		}
	}
	slices.Sort(needles)
	return &Scrubber{slices.Compact(needles), longest}
}

// Scrub returns text with a Marker for each secret.
func (s *Scrubber) Scrub(text string) string {
	if len(s.needles) == 0 {
		return text
	}
	spans := s.find(text, 2)
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	done := 0
	for _, found := range spans {
		if found.from >= done {
			out.WriteString(text[done:found.from])
			out.WriteString(Marker)
		}
		done = max(done, found.to)
	}
	return out.String() + text[done:]
}

// Margin is how many bytes to drop, after scrubbing, from an edge at which a text was
// cut. A part of a secret there would not have been found.
func (s *Scrubber) Margin() int { return 6 * s.longest }

type span struct{ from, to int }

func (s *Scrubber) find(text string, layers int) []span {
	var spans []span
	for _, needle := range s.needles {
		for at := 0; ; at++ {
			i := strings.Index(text[at:], needle)
			if i < 0 {
				break
			}
			at += i
			spans = append(spans, span{at, at + len(needle)})
		}
	}
	if layers == 0 {
		return spans
	}
	for _, e := range [...]escaping{{"%", percent}, {`\`, backslash}, {"&", entity}, {"\r\n", lineBreak}} {
		if plain, changes := e.undo(text); len(changes) > 0 {
			for _, found := range s.find(plain, layers-1) {
				spans = append(spans, span{origin(changes, found.from).from, origin(changes, found.to-1).to})
			}
		}
	}
	return spans
}

// An escaping is a way to write characters. Given a text that starts with one of starts,
// read returns what its first size bytes mean, or a size of 0.
type escaping struct {
	starts string
	read   func(text string) (meaning string, size int)
}

// A change says where one escape was, and where its meaning is.
type change struct{ escaped, plain span }

func (e escaping) undo(text string) (string, []change) {
	var out strings.Builder
	var changes []change
	done := 0
	for at := 0; ; {
		i := strings.IndexAny(text[at:], e.starts)
		if i < 0 {
			break
		}
		at += i
		meaning, size := e.read(text[at:])
		if size == 0 {
			at++
			continue
		}
		out.WriteString(text[done:at])
		changes = append(changes, change{span{at, at + size}, span{out.Len(), out.Len() + len(meaning)}})
		out.WriteString(meaning)
		at += size
		done = at
	}
	if done > 0 {
		out.WriteString(text[done:])
	}
	return out.String(), changes
}

// origin returns the bytes that became the plain text's byte at i.
func origin(changes []change, i int) span {
	if n := sort.Search(len(changes), func(n int) bool { return changes[n].plain.from > i }); n > 0 {
		last := changes[n-1]
		if i < last.plain.to {
			return last.escaped
		}
		i += last.escaped.to - last.plain.to
	}
	return span{i, i + 1}
}

func hexAt(text string, at, digits int) (rune, bool) {
	if len(text) < at+digits {
		return 0, false
	}
	n, err := strconv.ParseUint(text[at:at+digits], 16, 16)
	return rune(n), err == nil
}

func percent(text string) (string, int) {
	if c, ok := hexAt(text, 1, 2); ok {
		return string([]byte{byte(c)}), 3
	}
	return "", 0
}

func backslash(text string) (string, int) {
	if len(text) < 2 {
		return "", 0
	} else if i := strings.IndexByte(`"'\/bfnrt`, text[1]); i >= 0 {
		return "\"'\\/\b\f\n\r\t"[i : i+1], 2
	} else if c, ok := hexAt(text, 2, 2); ok && text[1] == 'x' {
		return string([]byte{byte(c)}), 4
	} else if r, ok := hexAt(text, 2, 4); ok && text[1] == 'u' {
		if low, ok := hexAt(text, 8, 4); ok && utf16.IsSurrogate(r) && text[6:8] == `\u` {
			return string(utf16.DecodeRune(r, low)), 12
		}
		return string(r), 6
	}
	return "", 0
}

func entity(text string) (string, int) {
	end := strings.IndexAny(text[1:min(len(text), 12)], ";&") + 2
	if end > 2 && text[end-1] == ';' {
		if meaning := html.UnescapeString(text[:end]); meaning != text[:end] {
			return meaning, end
		}
	}
	return "", 0
}

// lineBreak takes the indent too, as around base64 in mail and YAML.
func lineBreak(text string) (string, int) {
	return "", len(text) - len(strings.TrimLeft(text, "\r\n \t"))
}
