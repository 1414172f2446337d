package redact

import "bytes"

// A form is the way in which a name is given its value.
type form uint8

const (
	noForm form = iota
	tight       // NAME=value: a shell, a query, a keyword argument
	spaced      // name = value, :=, =>: code, or an INI file
	colon       // name: value: YAML, a header, or code
	flag        // --name value
	tag         // <name>value</name>
)

// A binding is a telling name and the place where its value starts.
type binding struct {
	name      []byte
	nameStart int
	class     class
	form      form
	value     int
}

// assignment examines the name around the keyword at s[from:to].
func (sc *scanner) assignment(from, to int) {
	if from < sc.nameEnd {
		return
	}
	s := sc.s
	end := skip(s, to, base64URL)
	sc.nameEnd = end
	if !oneOf(at(s, end), "=: \t\r\n\"'\\>") {
		return
	}
	start := skipBack(s, from, nameByte, maxName)
	if start < from && at(s, start-1) == '\\' {
		start++ // the n of \n
	}
	b := binding{name: s[start:end], nameStart: start}
	if b.form, b.value = separator(s, start, end); b.form == noForm {
		sc.passwordWord(start, end)
		return
	}
	if b.class = classify(b.name); b.class == notSecret {
		return
	}
	if from, to, ok := quoted(s, b.value); ok {
		sc.quotedValue(b, from, to)
	} else {
		sc.bareValue(b)
	}
}

// separator reads what follows the name at s[start:end], and returns where the value starts.
func separator(s []byte, start, end int) (form, int) {
	s = clip(s, end+96) // room for values set in a column
	i := skipQuote(s, end)
	isQuoted := i > end
	if isQuoted && at(s, i) == ']' {
		i++
	}
	j := skip(s, i, blank)
	switch c, next := at(s, j), at(s, j+1); {
	case c == '=' && (next == '=' || next == '~'), c == ':' && next == ':':
		return noForm, 0
	case c == '=' && next == '>', c == ':' && next == '=':
		return spaced, skip(s, j+2, blank)
	case c == '=' && j == end && !is(next, blank):
		return tight, j + 1
	case c == '=' && j > end:
		return spaced, skip(s, j+1, blank)
	case c == ':':
		if j > i && isTernary(s, start) || !isQuoted && !is(next, blank|quote) {
			return noForm, 0
		}
		return afterColon(s, skip(s, j+1, blank))
	case c == '>' && j == end && at(s, start-1) == '<':
		return tag, j + 1
	case s[start] == '-' && !isQuoted && j == end+1 && c != '-' && !is(at(s, start-1), alnum):
		return flag, j
	}
	return pairing(s, start, end)
}

// pairing is separator for a variable that is set with no sign between its name
// and its value.
func pairing(s []byte, start, end int) (form, int) {
	name, before := s[start:end], s[:start]
	shouted := only(name, upper|digit|underscore)
	if at(s, end) == ' ' && (hasSuffix(before, "configure set ") || shouted && (hasSuffix(before, "ENV ") || hasSuffix(before, "setenv ") || hasSuffix(before, "setx "))) {
		return tight, skip(s, end, blank)
	}
	if !shouted {
		return noForm, 0
	}
	// define("NAME", "value")
	if is(at(s, end), quote) && at(s, end+1) == ',' && at(s, start-2) == '(' {
		callee := s[:start-2]
		if i := skip(s, end+2, blank); is(at(s, i), quote) && (hasSuffixFold(callee, "env") || hasSuffix(callee, "define")) {
			return spaced, i
		}
	}
	// Kubernetes' name: NAME, with value: on the next line
	if i := skip(s, end, blank|newline); hasSuffix(before, "name: ") && hasPrefix(s[i:], "value: ") {
		return colon, i + len("value: ")
	}
	return noForm, 0
}

// afterColon steps over the type in `password: str = "..."`.
func afterColon(s []byte, i int) (form, int) {
	if end := skip(s, i, letter); end > i && hasPrefix(s[end:], " = ") {
		return spaced, end + len(" = ")
	}
	return colon, i
}

func isTernary(s []byte, nameStart int) bool {
	return at(s, skipBack(s, nameStart, quote|blank, 4)-1) == '?'
}

// skipQuote steps over a quote at i, which JSON inside JSON escapes once or more.
func skipQuote(s []byte, i int) int {
	j := i
	for j < i+7 && at(s, j) == '\\' {
		j++
	}
	if is(at(s, j), quote) {
		return j + 1
	}
	return i
}

// quoted returns the inside of the one-line string that opens at i. Where the
// text was cut off inside the string, that is all the rest.
func quoted(s []byte, i int) (from, to int, ok bool) {
	if oneOf(at(s, i), "bru") && is(at(s, i+1), quote) { // Python's prefixes
		i++
	}
	if from = skipQuote(s, i); from == i {
		return 0, 0, false
	}
	mark, escapes := s[from-1], from-1-i
	slashes := 0
	for to = from; to < len(s) && !is(s[to], newline); to++ {
		if s[to] == mark && slashes%(2*escapes+2) <= escapes {
			return from, to - min(slashes, escapes), true
		}
		if slashes++; s[to] != '\\' {
			slashes = 0
		}
	}
	if to < len(s) {
		return from, from, true
	}
	return from, to, true
}

func (sc *scanner) quotedValue(b binding, from, to int) {
	s := sc.s
	// In print("password: ", p, "!") the quote closes a string and opens none.
	if from == to || oneOf(s[from], " ,);") || runsOn(s, skipQuote(s, to)) ||
		oneOf(s[from], "+.") && s[to-1] == s[from] {
		return
	}
	if b.class == authorization {
		from += schemeLen(s[from:to])
	}
	if isSecretLiteral(b.class, b.name, s[from:to]) {
		sc.found(from, to, b.class.kind())
	}
}

func (sc *scanner) bareValue(b binding) {
	s, from := sc.s, b.value
	if b.class == authorization {
		from += schemeLen(s[from:])
	}
	to := sc.words.until(s, from, wordStop)
	if b.class == cookie && b.form == colon {
		if to = sc.lines.until(s, from, newline|quote); at(s, to-1) == '\\' {
			to--
		}
	} else {
		to = from + valueLen(b, at(s, b.nameStart-1), s[from:max(from, to)])
	}
	if from >= to {
		return
	}
	var isLiteral bool
	switch {
	case b.class == cookie:
		isLiteral = true
	case from > b.value: // after a scheme, only a word of a sentence is not
		isLiteral = to-from > 12 || !only(s[from:to], lower)
	default:
		isLiteral = !isCode(s, b, from, to)
	}
	if isLiteral && isSecretLiteral(b.class, b.name, s[from:to]) {
		sc.found(from, to, b.class.kind())
	}
}

// valueLen returns how much of a word is the value, without the punctuation of
// the query, the command or the sentence around it.
func valueLen(b binding, beforeName byte, v []byte) int {
	head := clip(v, 2*judged)
	for i, c := range head {
		next := at(v, i+1)
		switch {
		case c == '<' && (b.form == tag || next == '/'),
			c == '&' && (next == '&' || oneOf(beforeName, "?&")),
			oneOf(c, "&;,") && at(v, skip(head, i+1, nameByte)) == '=':
			return i
		}
	}
	n := len(v)
	for n > 0 && n > len(v)-8 && oneOf(v[n-1], ",;)}]") {
		n--
	}
	if at(v, n-1) == '.' && at(v, n-2) != '.' {
		n--
	}
	return n
}

// passwordWord handles a password that follows its name after a mere blank: in
// SQL, and in a .netrc file.
func (sc *scanner) passwordWord(start, end int) {
	s := sc.s
	if end-start != len("password") || !hasPrefixFold(s[start:], "password ") {
		return
	}
	before := s[max(0, start-128):start]
	if at(s, end+1) == '\'' && (s[start] == 'P' && s[end-1] == 'D' || hasSuffixFold(before, "with ")) {
		sc.quotedPassword(end + 1)
		return
	}
	user := skipBack(before, len(before), blank|newline, 16)
	for user > 0 && !is(before[user-1], blank|newline) {
		user--
	}
	if hasSuffix(before[:user], "login ") && bytes.Contains(before, []byte("machine ")) {
		sc.password(end+1, sc.words.until(s, end+1, wordStop))
	}
}

// identifiedBy handles the words at s[from:to], which are English as well as SQL.
func (sc *scanner) identifiedBy(from, to int) {
	if sc.s[from] == 'I' && sc.s[from+1] == 'D' || containsFold(sc.s[max(0, from-128):from], "create user ", "alter user ", "grant ") {
		sc.quotedPassword(to)
	}
}

func (sc *scanner) quotedPassword(i int) {
	if from, to, ok := quoted(sc.s, i); ok && sc.s[from-1] == '\'' {
		sc.password(from, to)
	}
}

// password notes s[from:to], which stands where only a password can.
func (sc *scanner) password(from, to int) {
	if from < to && isSecretLiteral(password, []byte("password"), sc.s[from:to]) {
		sc.found(from, to, kindPassword)
	}
}
