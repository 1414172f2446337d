package redact

import "bytes"

// Only the start of a value is judged, however long it is.
const judged = 96

// isSecretLiteral reports whether a value that is known to be a literal, and
// not code, is a secret under a name of that class.
func isSecretLiteral(c class, name, value []byte) bool {
	value = clip(value, judged)
	if isPlaceholder(value) || repeatsName(name, value) {
		return false
	}
	switch c {
	case password:
		return len(value) >= 3 && !isSentence(value)
	case secret:
		return len(value) >= 6 && !isSentence(value) && !isLocation(value) && !isStandIn(name, value)
	case authorization:
		return len(value) >= 6 && !has(value, blank) && !isLocation(value) && schemeLen(value) == 0
	case cookie:
		return holdsSession(value)
	default:
		return looksGenerated(value) && !isLocation(value)
	}
}

// isStandIn reports whether a value is a word or two where a provider issues
// something longer, as in apiKey: "test-key". A person may choose a secret, though.
func isStandIn(name, v []byte) bool {
	if !isASCII(v) && !has(v, digit) || hasPrefix(v, `\u`) {
		return true
	}
	short := len(v) < 8 || len(v) < 16 && has(v, dash|underscore)
	return short && only(v, lower|dash|underscore) && !containsFold(name, "secret")
}

// holdsSession reports whether one of a header's cookies could open a session.
func holdsSession(header []byte) bool {
	for pair := range bytes.SplitSeq(header, []byte(";")) {
		name, value, _ := bytes.Cut(pair, []byte("="))
		if !only(name, nameByte|blank) {
			break
		}
		if value, _, _ = bytes.Cut(value, []byte("%")); looksGenerated(value) || len(value) > 0 && containsFold(name, "sid", "session") && has(pair, digit) {
			return true
		}
	}
	return false
}

// looksGenerated reports whether a value has the length and the mixture of a
// credential that a machine made. It is only ever asked of a value with a telling name.
func looksGenerated(v []byte) bool {
	if len(v) < 12 || !only(v, token68) || !has(v, letter) {
		return false
	}
	digits, flips := 0, 0
	for i, c := range v {
		if is(c, digit) {
			digits++
		}
		if is(c, upper) && is(at(v, i-1), lower) {
			flips++
		}
	}
	return digits >= 3 || digitRuns(v) >= 2 || len(v) >= 20 && flips*6 >= len(v)
}

func digitRuns(v []byte) int {
	n := 0
	for i, c := range v {
		if is(c, digit) && !is(at(v, i-1), digit) {
			n++
		}
	}
	return n
}

// isPlaceholder reports whether a value only stands for a secret: a variable, a
// template, a mask, a marker, or the words of a manual.
func isPlaceholder(v []byte) bool {
	if !has(v, alnum) && isASCII(v) || isReference(v) {
		return true
	}
	var buf word
	switch string(buf.fold(v)) {
	case "true", "false", "null", "nil", "none", "undefined", "yes", "off", "empty", "unset", "n/a",
		"string", "str", "text", "bytes", "bool", "boolean", "int", "number", "any", "object", "unknown",
		"required", "optional", "hidden", "masked", "value", "todo", "tbd", "dummy", "inherit", "include",
		"files", "compat": // nsswitch.conf's answers to passwd:
		return true
	}
	if hasPrefixFold(v, "your") || hasSuffixFold(v, "_here") || hasSuffixFold(v, "-here") {
		return !has(v, digit)
	}
	return containsFold(v, "redacted", "placeholder", "xxxx", "***", "...", "…", "•••", "-your-", "_your_") ||
		string(v) == "xxx" || isConstantName(v)
}

// isReference reports whether a value is filled in by a shell, a template or a format.
func isReference(v []byte) bool {
	switch first, second := v[0], at(v, 1); first {
	case '$': // but $ecr3t! is a password
		name := skip(v, 1, alnum|underscore)
		if is(second, digit) && name > 2 { // no variable starts with a digit
			return false
		}
		return oneOf(second, "{(") || name > 1 && (name == len(v) || oneOf(v[name], ":/.[-,;)"))
	case '%':
		return len(v) == 2 || oneOf(second, "({[") || v[len(v)-1] == '%' || !is(at(v, 2), alnum)
	case '<':
		return bytes.IndexByte(v, '>') > 0 || only(v[1:], letter|dash|underscore)
	case '{', '[':
		return len(v) == judged || !has(v, digit) || bytes.ContainsAny(v, "}],: ")
	}
	return bytes.Contains(v, []byte("${")) || bytes.Contains(v, []byte("{{")) || bytes.Contains(v, []byte("#{"))
}

// isConstantName reports whether v reads like OPENAI_API_KEY.
func isConstantName(v []byte) bool {
	return only(v, upper|underscore) && has(v, underscore)
}

// repeatsName reports whether the value only spells its name, or a part of it,
// as in ACCESS_TOKEN = "access_token" or headerAPIKey = "X-Api-Key".
func repeatsName(name, value []byte) bool {
	if !only(value, letter|dash|underscore|dot|blank) {
		return false
	}
	if hasPrefixFold(value, "x-") {
		return true
	}
	var nameBuf, valueBuf [judged]byte
	return bytes.Contains(appendLetters(nameBuf[:0], name), appendLetters(valueBuf[:0], value))
}

func appendLetters(dst, s []byte) []byte {
	for _, c := range s {
		if is(c, letter) {
			dst = append(dst, toLower(c))
		}
	}
	return dst
}

// isSentence reports whether a value is a label or a message about a secret.
func isSentence(v []byte) bool {
	if word := bytes.TrimRight(v, " \t"); !has(v, blank) || !has(word, blank) && has(word, digit) { // pasted with a blank after it
		return false
	}
	return oneOf(v[len(v)-1], ".:? ") || is(v[0], upper) && !has(v, digit) ||
		containsFold(v, "password", "secret", "token", " key", "%s", "%v")
}

// isLocation reports whether a value says where a secret is kept.
func isLocation(v []byte) bool {
	if v[0] == '/' && (!has(v, upper) || has(v, dot)) {
		return true
	}
	for _, prefix := range [...]string{"./", "../", "~/", "http://", "https://", "file:", "arn:", "urn:", "op://", "env:", "vault:"} {
		if hasPrefix(v, prefix) {
			return true
		}
	}
	for _, suffix := range [...]string{".json", ".pem", ".key", ".txt", ".yaml", ".yml"} {
		if hasSuffix(v, suffix) {
			return true
		}
	}
	return false
}

func isASCII(v []byte) bool {
	for _, c := range v {
		if c >= 0x80 {
			return false
		}
	}
	return true
}

// schemeLen returns the length of the HTTP authentication scheme that v starts
// with, and of the blanks after it, or 0.
func schemeLen(v []byte) int {
	var buf word
	v = clip(v, 32)
	end := skip(v, 0, letter|dash)
	switch string(buf.fold(v[:end])) {
	case "bearer", "basic", "token", "bot", "apikey", "api-key", "key", "negotiate", "ntlm", "oauth", "digest":
		if end == len(v) || is(v[end], blank) {
			return skip(v, end, blank)
		}
	}
	return 0
}
