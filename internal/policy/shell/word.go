package shell

import "strings"

// Text that only running the script would reveal is stood in for by Unknown,
// followed by marks that say where it comes from and by a name for people. The
// marks are private-use characters, so they pass through variables, pipes,
// files and nested scripts like any other text.
const (
	Unknown = "\uE000"
	Fetched = "\uE001" // from the network
	Secret  = "\uE002" // from a credential
	Stored  = "\uE003" // a local file's text, unchanged

	marks = Unknown + Fetched + Secret + Stored
)

// Known reports whether all of text is known.
func Known(text string) bool { return !strings.Contains(text, Unknown) }

// Derived stands for some unknown function of the inputs, and keeps their
// Fetched and Secret marks.
func Derived(inputs ...string) string {
	text := Unknown
	for _, mark := range [...]string{Fetched, Secret} {
		for _, input := range inputs {
			if strings.Contains(input, mark) {
				text += mark
				break
			}
		}
	}
	return text + "…"
}

// Show makes text with marks fit for people: "$NAME" or "$…".
func Show(text string) string {
	if Known(text) {
		return text
	}
	return Unmarked(strings.ReplaceAll(text, Unknown, "$"))
}

// Unmarked drops the marks from text, so that a caller cannot forge them.
func Unmarked(text string) string {
	if !strings.Contains(text, marks[:2]) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(marks, r) {
			return -1
		}
		return r
	}, text)
}

// Join writes words as one command that a shell would split into them again,
// though it would still expand globs and tildes.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.ContainsAny(word, " \t\r\n'\"\\$`;&|<>(){}#") {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// In reports whether word is one of a list of words separated by spaces.
func In(word, list string) bool {
	if word == "" || strings.IndexByte(word, ' ') >= 0 {
		return false
	}
	for from := 0; ; {
		i := strings.Index(list[from:], word)
		if i < 0 {
			return false
		}
		start, end := from+i, from+i+len(word)
		if (start == 0 || list[start-1] == ' ') && (end == len(list) || list[end] == ' ') {
			return true
		}
		from = start + 1
	}
}

// Program returns the bare name of the program that a word runs.
func Program(word string) string {
	name := strings.ToLower(word[strings.LastIndexAny(word, `/\`)+1:])
	if i := strings.LastIndexByte(name, '.'); i > 0 && In(name[i+1:], "exe cmd bat com") {
		name = name[:i]
	}
	if i := strings.IndexByte(name, '@'); i > 0 {
		name = name[:i]
	}
	return strings.TrimPrefix(name, "=") // zsh looks =name up in PATH
}

// unescape interprets the backslash escapes of $'...', printf and echo -e.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' || i+1 == len(text) {
			out = append(out, text[i])
			continue
		}
		i++
		switch c := text[i]; {
		case c == 'x':
			code, n := number(text[i+1:], 16, 2)
			out, i = append(out, byte(code)), i+n
		case c == 'u' || c == 'U':
			code, n := number(text[i+1:], 16, 4+4*strings.IndexByte("uU", c))
			out, i = append(out, Unmarked(string(code))...), i+n
		case '0' <= c && c <= '7':
			code, n := number(text[i:], 8, 3)
			out, i = append(out, byte(code)), i+n-1
		case strings.IndexByte(`ntr\'"`, c) >= 0:
			out = append(out, "\n\t\r\\'\""[strings.IndexByte(`ntr\'"`, c)])
		default:
			out = append(out, '\\', c)
		}
	}
	if Known(text) {
		return Unmarked(string(out))
	}
	return string(out)
}

// number reads up to most digits from the start of text.
func number(text string, base, most int) (value rune, digits int) {
	for ; digits < most && digits < len(text); digits++ {
		digit := strings.IndexByte("0123456789abcdef"[:base], text[digits]|0x20)
		if digit < 0 {
			break
		}
		value = value*rune(base) + rune(digit)
	}
	return value, digits
}
