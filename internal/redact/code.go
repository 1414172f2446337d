package redact

import "bytes"

// isCode reports whether the unquoted s[from:to] is an expression, a type or a
// word of a sentence, rather than the secret itself.
func isCode(s []byte, b binding, from, to int) bool {
	v := clip(s[from:to], judged)
	if b.form == tag {
		return at(s, to) != '<'
	}
	if isEnvironment(s, b) && at(s, to) != ',' {
		head := skip(v, 0, letter|underscore|dot)
		return oneOf(at(v, head), "([") || has(v, dot) && head == len(v) && (classify(v) != notSecret || containsFold(v, "env."))
	}
	isMember := hasPrefix(b.name, "self.") || hasPrefix(b.name, "this.")
	isJSON := b.form == colon && at(s, from-1) == ':' // where a string would be quoted
	if isMember || isJSON || isExpression(v) || hasPrefix(v, "0x") && len(v) <= 18 {
		return true
	}
	if only(v, alnum|underscore|dot) {
		return isIdentifier(s, b, v, to)
	}
	// Words joined by dashes or slashes are prose as often as not.
	return (b.form == colon || b.form == spaced) && only(v, letter|dash|plusSlash) && !standsAlone(s, b, to)
}

// isEnvironment reports whether a binding is a shell's NAME=value, whose value
// is text whatever punctuation it holds.
func isEnvironment(s []byte, b binding) bool {
	if b.form != tight || !only(b.name, upper|digit|underscore) {
		return false
	}
	before := s[:b.nameStart]
	if hasSuffix(before, "var ") || hasSuffix(before, "let ") || hasSuffix(before, "const ") {
		return false
	}
	return len(before) == 0 || is(before[len(before)-1], wordStop) || hasSuffix(before, `\n`) || hasSuffix(before, "→")
}

// isIdentifier reports whether v, which could be a variable, a type or a word
// and ends at s[to], is one. Its surroundings decide.
func isIdentifier(s []byte, b binding, v []byte, to int) bool {
	shouted, before := !has(b.name, lower), at(s, b.nameStart-1)
	switch {
	case digitRuns(v) >= 3:
		return false
	case has(v, dot) && !is(v[0], digit): // settings.password
		return true
	case b.form == tight && (shouted || b.name[0] == '-' || oneOf(before, "?&;")):
		return false
	case oneOf(at(s, to), ",;)}]") && !is(v[0], digit):
		return true
	case b.form == tight:
		return !has(v, digit) && (b.class != password || containsFold(v, "pass", "pw"))
	case b.form == flag:
		return !has(v, digit) && (len(v) < 6 || !has(v, lower) || isProse(s, b, v))
	case has(v, digit):
		return isSizedType(v) || !is(v[len(v)-1], digit) && classify(v) != notSecret || // X509Token
			b.form == spaced && (!standsAlone(s, b, to) || containsFold(v, "pass", "key", "secret"))
	default:
		return b.form == spaced || b.class != password && !shouted || len(v) < 6 || !only(v, lower) || !standsAlone(s, b, to)
	}
}

// isExpression reports whether a word calls, indexes or points at something, or
// runs on into further code as minified text does.
func isExpression(v []byte) bool {
	if oneOf(v[0], "(|>=-") && !looksGenerated(v) || hasPrefix(v, "this.") || hasPrefix(v, "!!") {
		return true
	}
	i := 0
	if oneOf(v[0], "*&!@:") {
		i = 1
	}
	end := skip(v, i, alnum|underscore|dot)
	if at(v, end) == '$' && (end+1 == len(v) || is(v[end+1], digit) && at(v, end+2) == '.') { // a bundler's name$1
		return !has(v[:end], digit)
	}
	head, rest := v[i:end], v[end:]
	switch {
	case len(rest) == 0:
		return i == 1 && (digitRuns(v) == 0 || has(v, dot))
	case digitRuns(head) >= 3:
		return false
	case oneOf(rest[0], "([{<};"), hasPrefix(rest, "::"), hasPrefix(rest, "->"), hasPrefix(rest, "?."),
		hasPrefix(rest, "??"), hasPrefix(rest, "!."), hasPrefix(rest, "!("), hasPrefix(rest, "!="):
		return true
	}
	return oneOf(rest[0], "?:,)|") && !has(head, digit) || rest[0] == '=' && has(head, dot)
}

func isSizedType(v []byte) bool {
	var buf word
	switch string(buf.fold(bytes.TrimRight(v, "0123456789"))) {
	case "int", "uint", "float", "bytes", "i", "u", "f", "base", "sha", "utf", "argon":
		return true
	}
	return false
}

// isProse reports whether a flag is spoken of, as in "the --password option".
func isProse(s []byte, b binding, next []byte) bool {
	switch string(next) {
	case "option", "options", "argument", "parameter", "switch", "instead", "should", "requires", "cannot", "before", "together":
		return true
	}
	return hasSuffixFold(s[:b.nameStart], "the ")
}

// standsAlone reports whether the binding, which ends at to, is all of its
// line but for a line number, a list's dash and a comment.
func standsAlone(s []byte, b binding, to int) bool {
	after := skip(clip(s, to+64), to, blank)
	if c := at(s, after); c != 0 && c != '#' && c != '\\' && !is(c, newline) {
		return false
	}
	start := skipBack(s, b.nameStart, blank|dash|digit|plusSlash, 64)
	before := at(s, start-1)
	return start == 0 || before == '\n' || before == ':' || before >= 0x80 || hasSuffix(s[:start], `\n`)
}
