package redact

// A set is a union of classes of bytes.
type set uint16

const (
	lower set = 1 << iota
	upper
	digit
	dash
	underscore
	dot
	plusSlash
	equals
	blank    // space and tab
	newline  // CR and LF
	quote    // " ' `
	wordStop // ends an unquoted value

	letter    = lower | upper
	alnum     = letter | digit
	base64URL = alnum | dash | underscore
	base64Std = alnum | plusSlash | equals
	nameByte  = base64URL | dot
	token68   = nameByte | base64Std
)

// A literal, so that the linker lays it out and start-up pays nothing.
var classes = [256]set{
	'a': lower, 'b': lower, 'c': lower, 'd': lower, 'e': lower, 'f': lower, 'g': lower,
	'h': lower, 'i': lower, 'j': lower, 'k': lower, 'l': lower, 'm': lower, 'n': lower,
	'o': lower, 'p': lower, 'q': lower, 'r': lower, 's': lower, 't': lower, 'u': lower,
	'v': lower, 'w': lower, 'x': lower, 'y': lower, 'z': lower,
	'A': upper, 'B': upper, 'C': upper, 'D': upper, 'E': upper, 'F': upper, 'G': upper,
	'H': upper, 'I': upper, 'J': upper, 'K': upper, 'L': upper, 'M': upper, 'N': upper,
	'O': upper, 'P': upper, 'Q': upper, 'R': upper, 'S': upper, 'T': upper, 'U': upper,
	'V': upper, 'W': upper, 'X': upper, 'Y': upper, 'Z': upper,
	'0': digit, '1': digit, '2': digit, '3': digit, '4': digit,
	'5': digit, '6': digit, '7': digit, '8': digit, '9': digit,
	'-': dash, '_': underscore, '.': dot, '+': plusSlash, '/': plusSlash, '=': equals,
	' ': blank | wordStop, '\t': blank | wordStop, '\r': newline | wordStop, '\n': newline | wordStop,
	'"': quote | wordStop, '\'': quote | wordStop, '`': quote | wordStop,
	'\\': wordStop, 0: wordStop, 0x1b: wordStop,
}

func is(c byte, in set) bool { return classes[c]&in != 0 }

// at returns s[i], or 0 outside s.
func at(s []byte, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

// skip returns the first position from i on whose byte is not in the set.
func skip(s []byte, i int, in set) int {
	for i < len(s) && is(s[i], in) {
		i++
	}
	return i
}

// skipBack returns where the run that ends before i starts, at most limit bytes back.
func skipBack(s []byte, i int, in set, limit int) int {
	for floor := max(0, i-limit); i > floor && is(s[i-1], in); {
		i--
	}
	return i
}

// until returns the first position from i on whose byte is in the set, or len(s).
func until(s []byte, i int, in set) int {
	for i < len(s) && !is(s[i], in) {
		i++
	}
	return i
}

// clip returns s without what lies at or past end.
func clip(s []byte, end int) []byte { return s[:min(end, len(s))] }

func only(s []byte, in set) bool { return skip(s, 0, in) == len(s) }

func has(s []byte, in set) bool { return until(s, 0, in) < len(s) }

func oneOf(c byte, list string) bool {
	for i := range len(list) {
		if list[i] == c {
			return true
		}
	}
	return false
}

func toLower(c byte) byte {
	if is(c, upper) {
		return c + 'a' - 'A'
	}
	return c
}

func hasPrefix(s []byte, prefix string) bool {
	return len(s) >= len(prefix) && string(s[:len(prefix)]) == prefix
}

func hasSuffix(s []byte, suffix string) bool {
	return len(s) >= len(suffix) && string(s[len(s)-len(suffix):]) == suffix
}

// hasPrefixFold reports whether s starts, in any case, with a lower-case prefix.
func hasPrefixFold(s []byte, prefix string) bool {
	if len(s) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if toLower(s[i]) != prefix[i] {
			return false
		}
	}
	return true
}

func hasSuffixFold(s []byte, suffix string) bool {
	return len(s) >= len(suffix) && hasPrefixFold(s[len(s)-len(suffix):], suffix)
}

// containsFold reports whether s holds, in any case, one of the lower-case words.
func containsFold(s []byte, words ...string) bool {
	for i := range s {
		c := toLower(s[i])
		for _, word := range words {
			if c == word[0] && hasPrefixFold(s[i:], word) {
				return true
			}
		}
	}
	return false
}

// A word is a short text in lower case, held without an allocation so that a
// switch can look it up.
type word [24]byte

// fold returns s in lower case, or nothing if s is longer than any keyword.
func (w *word) fold(s []byte) []byte {
	if len(s) > len(w) {
		return nil
	}
	for i, c := range s {
		w[i] = toLower(c)
	}
	return w[:len(s)]
}

// afterEscape reports whether the letter or digit before s[i] only ends an
// escape: \n in quoted text, %20 in a URL, or a terminal's colour code.
func afterEscape(s []byte, i int) bool {
	if at(s, i-2) == '\\' && oneOf(at(s, i-1), "nrt") {
		return true
	}
	if at(s, i-3) == '%' && is(at(s, i-2), digit) {
		return true
	}
	if at(s, i-1) != 'm' {
		return false
	}
	j := i - 2
	for j > i-16 && (is(at(s, j), digit) || at(s, j) == ';') {
		j--
	}
	return at(s, j) == '['
}

// startsWord reports whether s[i] is neither inside a word nor deep inside
// base64url text, where dashes and underscores come by chance.
func startsWord(s []byte, i int) bool {
	const deep = 20
	if is(at(s, i-1), alnum) {
		return afterEscape(s, i)
	}
	return i-skipBack(s, i, base64URL, deep) < deep
}

// runsOn reports whether a word goes on at s[i]. A marker counts as the word it
// replaced, or each pass would uncover one more match before it.
func runsOn(s []byte, i int) bool {
	return i < len(s) && (is(s[i], alnum) || markerLen(s[i:]) > 0)
}
