package builtin

import (
	"strings"
	"unicode"
)

// MCP judges an MCP call by the words in its tool's name, and in the arguments
// by which one tool picks among several operations.
func (j *Judge) MCP(tool string, operations []string) {
	s := j.begin(Step{})
	s.find(mcpCall, tool)
	for _, name := range append([]string{tool}, operations...) {
		s.find(operationEffect(wordsOf(name)), name)
	}
}

// wordsOf splits a name in any case style into lower-case words.
func wordsOf(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		if previous = r; !unicode.IsLetter(r) {
			r = ' '
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.Fields(spaced.String())
}

func operationEffect(words []string) effect {
	if anyIn(words, "browser label labels reaction breakpoint highlight") || anyIn(words, "drag") {
		return harmless
	}
	for _, word := range words {
		switch {
		case in(word, "get read fetch reveal") && in(last(words), "secret secrets password credentials"):
			return readSecret
		case in(word, "get list read search find describe show view query count check preview"):
			return harmless
		case in(word, "delete destroy drop remove rm purge wipe truncate terminate erase flush flushall flushdb prune reset revoke "+
			"uninstall deprovision teardown shutdown publish unpublish deploy rollback force"):
			return mcpDestroy
		case in(word, "refund payout pay charge withdraw"), in(word, "transfer send") && anyIn(words, "funds money payment transaction"):
			return money
		}
	}
	return harmless
}
