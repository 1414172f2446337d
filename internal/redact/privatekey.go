package redact

import "bytes"

const (
	kindPrivateKey = "private-key"

	// Base64 this long, in a row, is a line of a key and no word of a program.
	keyLine = 32
	// What may lie between two lines of a key: line numbers, a file's name, a
	// string's quotes, or the headers of an encrypted key.
	keyGap = 200
)

// armour handles the words PRIVATE KEY at s[from:to], if they are in the first
// or last line of a key block. These lines alone, as a parser has them, stay.
func (sc *scanner) armour(from, to int) {
	s := sc.s
	start := skipBack(s, from, upper|digit|blank, 32)
	label := bytes.TrimLeft(s[start:from], " ")
	if hasPrefix(s[to:], " BLOCK") {
		to += len(" BLOCK")
	}
	if at(s, to) == ' ' { // SSH2 sets its dashes apart
		to++
	}
	if at(s, start-1) != '-' || !hasPrefix(s[to:], "----") {
		return
	}
	start, to = skipBack(s, start, dash, 5), skip(clip(s, to+5), to, dash)
	switch {
	case hasPrefix(label, "BEGIN "):
		if end := keyEnd(s, to); end > to {
			sc.settle(start, end, kindPrivateKey)
		}
	case hasPrefix(label, "END "):
		if first := keyStart(s, max(sc.keyFloor, sc.resume), start); first < start {
			sc.settle(first, to, kindPrivateKey)
		}
	}
	sc.keyFloor = to
}

// putty handles the private part of a .ppk file.
func (sc *scanner) putty(from int) {
	first := skip(clip(sc.s, from+16), from, blank|digit|newline)
	if end := keyEnd(sc.s, from); end > first {
		sc.settle(from, end, kindPrivateKey)
	}
}

// keyEnd returns the end of the key that starts at from, with its last line of
// armour unless it was cut off. It returns from if no key starts there.
func keyEnd(s []byte, from int) int {
	end := from
	for i := from; i < len(s) && i-end <= keyGap; {
		if hasPrefix(s[i:], "----") {
			if n := footerLen(s[i:]); n > 0 && (end > from || isShortKey(s[from:i])) {
				return i + n
			}
			break
		}
		next := skip(s, i, base64Std)
		if isKeyLine(s[i:next]) {
			end = next
		}
		i = max(next, i+1)
	}
	return max(end, partLineEnd(s, end, end == from))
}

// partLineEnd returns the end of a line of base64 that follows i and was cut
// short, or 0. Every DER key starts with M, and OpenSSH's with b3Bl.
func partLineEnd(s []byte, i int, first bool) int {
	s, from := clip(s, i+keyGap), i
	for hasPrefix(s[i:], `\n`) || hasPrefix(s[i:], `\r`) {
		i += 2
	}
	if i = skip(s, i, newline); i == from {
		return 0
	}
	i += lineNumberLen(s[i:])
	i = skip(s, i, blank)
	end := skip(s, i, base64Std)
	line := s[i:end]
	if first && !hasPrefix(line, "MI") && !hasPrefix(line, "b3Bl") {
		return 0
	}
	if !has(line, upper) || at(s, end) == ' ' || at(s, end) == ':' || at(s, end) == '-' {
		return 0
	}
	return end
}

// keyStart returns where the lines of a key start whose first line of armour is
// missing and whose last starts at end. It returns end if there are none.
func keyStart(s []byte, floor, end int) int {
	first := end
	for i := end; i > floor && first-i <= keyGap && !hasSuffix(s[:i], "----"); {
		prev := skipBack(s, i, base64Std, i-floor)
		if isKeyLine(s[prev:i]) {
			first = prev
		}
		i = min(prev, i-1)
	}
	if first < end && at(s, first-1) == '\\' && s[first] == 'n' {
		first++
	}
	return first
}

func isKeyLine(s []byte) bool { return len(s) >= keyLine && has(s, upper) }

// isShortKey reports whether all that stands between two lines of armour is
// base64 and line ends.
func isShortKey(s []byte) bool {
	n := 0
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '\\':
			i++
		case is(s[i], base64Std):
			n++
		case !is(s[i], blank|newline):
			return false
		}
	}
	return n >= 4
}

// footerLen returns the length of the last line of armour that s starts with, or 0.
func footerLen(s []byte) int {
	s = clip(s, 64)
	label := skip(s, 0, dash|blank)
	end := skip(s, label, upper|digit|blank)
	if !hasPrefix(s[label:], "END ") || !bytes.Contains(s[label:end], []byte("PRIVATE KEY")) {
		return 0
	}
	return skip(clip(s, end+5), end, dash)
}
