package settings

import (
	"bytes"
	"strings"
	"unicode"
)

const blanks = " \t\r\n"

// tooDeep returns the offset at which brackets nest past maxDepth, or -1. The
// parsers recurse, so this comes first. It knows only enough of JSON and TOML to
// pass over strings and the comments that begin with the given mark.
func tooDeep(data []byte, comment string) int {
	depth := 0
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return i
			}
		case c == '}' || c == ']':
			depth = max(depth-1, 0)
		case c == '"' || c == '\'' && comment == "#":
			for i++; i < len(data) && data[i] != c && data[i] != '\n'; i++ {
				if c == '"' && data[i] == '\\' {
					i++
				}
			}
		case bytes.HasPrefix(data[i:], []byte(comment)):
			for i < len(data) && data[i] != '\n' {
				i++
			}
		}
	}
	return -1
}

// printable makes a parser's message, which may quote the file, fit for one line
// of a terminal.
func printable(message string) string {
	const limit = 120
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, message))
	if len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return string(runes)
}
