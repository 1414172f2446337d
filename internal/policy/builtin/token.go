package builtin

import (
	"slices"
	"strings"
)

// token is a piece of source text in a scripting language.
type token struct {
	kind tokenKind
	text string
}

type tokenKind int

const (
	sign       tokenKind = iota
	identifier           // with its dots: os.path.join
	literal              // a string, without its quotes
	backquoted           // a command, in the languages that run one so
)

func (t token) is(text string) bool { return t.kind == sign && t.text == text }

func hasIdentifier(tokens []token, names string) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return t.kind == identifier && in(t.text, names) })
}

// maxArgumentTokens bounds how far a call's arguments are read.
const maxArgumentTokens = 64

func tokenize(text string, runsBackquotes bool) []token {
	var tokens []token
	for text != "" {
		size := 1
		switch c := text[0]; {
		case c == ' ' || c == '\t' || c == '\r':
		case c == '#' || strings.HasPrefix(text, "// "):
			size = len(strings.TrimSuffix(text[:through(text, 1, "\n")], "\n"))
		case strings.HasPrefix(text, `"""`) || strings.HasPrefix(text, "'''"):
			size = through(text, 3, text[:3])
			tokens = append(tokens, token{literal, strings.TrimSuffix(text[3:size], text[:3])})
		case c == '"' || c == '\'' || c == '`':
			size = quoted(text, true)
			t := token{literal, strings.ReplaceAll(strings.TrimSuffix(text[1:size], text[:1]), `\`+text[:1], text[:1])}
			if c == '`' && runsBackquotes {
				t.kind = backquoted
			}
			tokens = append(tokens, t)
		case isWordByte(c) || c == '.' || c == '$':
			for size < len(text) && (isWordByte(text[size]) || text[size] == '.' || text[size] == '$' ||
				text[size] == ':' && (text[size-1] == ':' || strings.HasPrefix(text[size:], "::"))) {
				size++
			}
			tokens = append(tokens, token{identifier, text[:size]})
		default:
			tokens = append(tokens, token{sign, text[:1]})
		}
		text = text[size:]
	}
	return tokens
}

// argumentsIn returns the tokens up to the bracket that closes a call or, if
// they are not bracketed, to the end of the statement.
func argumentsIn(tokens []token, bracketed bool) []token {
	return until(tokens, func(t token) bool { return !bracketed && (t.is(";") || t.is("\n") || t.is(",")) })
}

func firstArgument(tokens []token) []token {
	return until(tokens, func(t token) bool { return t.is(",") })
}

func until(tokens []token, ends func(token) bool) []token {
	tokens = tokens[:min(len(tokens), maxArgumentTokens)]
	depth := 0
	for i, t := range tokens {
		if t.is("(") || t.is("[") || t.is("{") {
			depth++
		} else if t.is(")") || t.is("]") || t.is("}") {
			depth--
		}
		if depth < 0 || depth == 0 && ends(t) {
			return tokens[:i]
		}
	}
	return tokens
}

// receiver returns the end of the statement that tokens stop in.
func receiver(tokens []token) []token {
	start := len(tokens)
	for start > 0 && len(tokens)-start < maxArgumentTokens && !tokens[start-1].is(";") && !tokens[start-1].is("\n") && !tokens[start-1].is("=") {
		start--
	}
	return tokens[start:]
}
