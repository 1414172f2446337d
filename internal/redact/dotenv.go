package redact

import "bytes"

// NamesDotenv reports whether a call's raw JSON arguments name a .env file.
// Members that hold prose or a file's contents do not count: a program that
// loads .env is not one.
func NamesDotenv(arguments []byte) bool {
	if !bytes.Contains(arguments, []byte(".env")) {
		return false
	}
	from := 0 // of the stretch that is still to be searched
	for i := 0; i < len(arguments); i++ {
		if arguments[i] != '"' {
			continue
		}
		key := i + 1
		i = closingQuote(arguments, key, '"')
		sep := skip(arguments, i+1, blank|newline)
		if at(arguments, sep) != ':' || !holdsContent(arguments[key:i]) {
			continue
		}
		if value := skip(arguments, sep+1, blank|newline); at(arguments, value) == '"' {
			if mentionsDotenv(arguments[from:value]) {
				return true
			}
			i = closingQuote(arguments, value+1, '"')
			from = i
		}
	}
	return mentionsDotenv(arguments[from:])
}

func holdsContent(key []byte) bool {
	switch string(key) {
	case "content", "contents", "old_string", "new_string", "oldString", "newString", "oldText", "newText",
		"old_text", "new_text", "description", "prompt", "plan":
		return true
	}
	return false
}

// closingQuote returns the position of the next unescaped mark, or len(s).
func closingQuote(s []byte, i int, mark byte) int {
	for ; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case mark:
			return i
		}
	}
	return len(s)
}

func mentionsDotenv(s []byte) bool {
	for i := 0; ; i++ {
		n := bytes.Index(s[i:], []byte(".env"))
		if n < 0 {
			return false
		}
		if i += n; isDotenvName(s, i) {
			return true
		}
	}
}

// isDotenvName reports whether the .env at s[i:] is part of the name of a file with real values.
func isDotenvName(s []byte, i int) bool {
	start, rest := skipBack(s, i, nameByte, maxName), i+len(".env")
	if start < i && at(s, start-1) == '\\' && oneOf(s[start], "nrt") {
		start++
	}
	if hasPrefix(s[rest:], "rc") { // direnv
		rest += len("rc")
	}
	end := skip(clip(s, rest+maxName), rest, nameByte)
	stem, suffix := s[start:i], bytes.TrimRight(s[rest:end], ".")
	switch {
	case is(at(suffix, 0), alnum), oneOf(at(s, end), "([/?"): // .environ, a call, a virtual environment
		return false
	case containsFold(s[start:end], "example", "sample", "template", ".dist", ".tmpl", ".schema", ".d.ts"):
		return false
	case len(stem) == 0:
		return !oneOf(at(s, i-1), ")]?") // getContext().env
	case len(suffix) > 0 && !only(suffix, lower|dot): // c.env.DATABASE
		return false
	}
	var buf word
	switch string(buf.fold(stem[bytes.LastIndexByte(stem, '.')+1:])) {
	case "process", "meta", "deno", "bun", "os", "self", "this", "ctx", "context", "c", "cmd", "opts", "options", "rails", "request":
		return false
	}
	return true
}

// appendDotenv adds the values of the assignments in s.
func appendDotenv(spans []span, s []byte) []span {
	var lines run
	for i := 0; i < len(s); {
		n := bytes.IndexByte(s[i:], '=')
		if n < 0 {
			break
		}
		i += n
		from, to := dotenvValue(s, i, &lines)
		if v := s[from:to]; len(v) > 0 && markerLen(v) != len(v) {
			spans = append(spans, span{from, to, kindDotenv})
		}
		i = max(i+1, to)
	}
	return spans
}

// dotenvValue returns the place of the value after the = at s[eq], which is
// empty if that is no assignment.
func dotenvValue(s []byte, eq int, lines *run) (from, to int) {
	end := skipBack(s, eq, blank, 32)
	start := skipBack(s, end, alnum|underscore, maxName)
	escaped := at(s, start-1) == '\\' && at(s, start) == 'n'
	if escaped {
		start++
	}
	name := s[start:end]
	shouted := has(name, upper) && !has(name, lower)
	if !has(name, letter) || at(s, eq+1) == '=' || end < eq && !shouted {
		return eq, eq
	}
	ownLine := startsLine(s, start)
	if !ownLine && (!shouted || end < eq) {
		return eq, eq
	}
	from = eq + 1
	if ownLine {
		from = skip(s, from, blank)
	}
	if c := at(s, from); is(c, quote) && ownLine {
		if to = closingQuote(s, from+1, c); to < len(s) {
			return from + 1, to
		}
	} else if from, to, ok := quoted(s, from); ok {
		return from, to
	}
	if ownLine {
		// A line that names the file is a command, and the rest of it must stay legible.
		if line := s[from:lines.until(s, from, newline)]; !mentionsDotenv(line) {
			return from, from + uncommentedLen(line, from > eq+1)
		}
	}
	if escaped || hasSuffix(s[:start], `\n+`) {
		return from, escapedLineEnd(s, from)
	}
	return from, until(s, from, wordStop)
}

// uncommentedLen returns the length of a value without the comment after it.
func uncommentedLen(v []byte, afterBlank bool) int {
	for i, c := range v {
		if c == '#' && (is(at(v, i-1), blank) || i == 0 && afterBlank) {
			v = v[:i]
			break
		}
	}
	return skipBack(v, len(v), blank, len(v))
}

// escapedLineEnd returns the end of a line inside a string, where \n ends lines.
func escapedLineEnd(s []byte, i int) int {
	for i < len(s) && s[i] != '\\' && !is(s[i], quote|newline) {
		i++
	}
	return i
}

// startsLine reports whether only decoration stands before s[i] on its line:
// what a reader, grep or diff adds, a comment sign, or export.
func startsLine(s []byte, i int) bool {
	const maxPrefix = 256
	floor := max(0, i-maxPrefix)
	n := bytes.LastIndexByte(s[floor:i], '\n')
	if n < 0 && floor > 0 {
		return false
	}
	prefix := bytes.TrimPrefix(s[floor+n+1:i], []byte("\xef\xbb\xbf"))
	prefix = prefix[lineNumberLen(prefix):]
	if file := until(prefix, 0, wordStop); bytes.IndexByte(prefix[:file], '=') < 0 {
		// grep ends a file's name and a line's number with : or, around a match, with -.
		if n := bytes.LastIndexAny(prefix[:file], ":-"); n > 0 && has(prefix[:n], alnum) {
			prefix = prefix[n+1:]
		}
	}
	if hasPrefix(bytes.TrimLeft(prefix, " \t"), "--") { // an option on a continued line
		return false
	}
	prefix = bytes.TrimRight(bytes.TrimLeft(prefix, " \t+-<>#"), " \t")
	switch string(prefix) {
	case "", "export", "set", "declare -x":
		return true
	}
	return prefix[len(prefix)-1] == '.' && only(prefix, nameByte) // db.password=
}

// lineNumberLen returns the length of the line number that s starts with, as
// cat -n and the agents' readers write it, or 0.
func lineNumberLen(s []byte) int {
	start := skip(s, 0, blank)
	end := skip(s, start, digit)
	if end == start {
		return 0
	}
	for _, mark := range [...]string{"\t", "→", ":", "|", " |", " │", " "} {
		if hasPrefix(s[end:], mark) {
			return end + len(mark)
		}
	}
	return 0
}
