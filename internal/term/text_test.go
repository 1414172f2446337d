package term_test

import (
	"testing"

	"github.com/purser-project/purser/internal/term"
)

func TestTextCannotSteerATerminal(t *testing.T) {
	for text, want := range map[string][2]string{
		"a\x1b[31mb\x1b[0m":      {"ab", "a<U+001B>[31mb<U+001B>[0m"},
		"a\x1b]52;c;aGk=\x07b":   {"ab", "a<U+001B>]52;c;aGk=<U+0007>b"},
		"safe\rgone\u009b\u202e": {"safegone", "safe<U+000D>gone<U+009B><U+202E>"},
		"日本語\n\té":               {"日本語\n\té", "日本語\n\té"},
	} {
		if got := [2]string{term.Clean(text), term.Visible(text)}; got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
