// Package term makes text fit for a person at a terminal.
package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// Is reports whether a stream is a terminal that can take control sequences.
func Is(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// unsafe reports whether a character could move the cursor or reorder a line.
func unsafe(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// Clean removes control sequences and control characters, but for newline and tab.
// All text from a transcript passes through it, or through [Visible].
func Clean(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, unsafe) {
		return s
	}
	// A sequence that never ends takes the rest of its line with it, and no more.
	lines := strings.Split(strings.ReplaceAll(s, "\u009b", "\x1b["), "\n")
	for i, line := range lines {
		lines[i] = ansi.Strip(line)
	}
	return strings.Map(func(r rune) rune {
		if unsafe(r) {
			return -1
		}
		return r
	}, strings.Join(lines, "\n"))
}

// Visible spells out what [Clean] would remove, and characters that have no shape.
// It is for text that a person must see whole before saying yes.
func Visible(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unsafe(r) || unicode.Is(unicode.Cf, r) {
			fmt.Fprintf(&out, "<U+%04X>", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Line returns clean text on one line of at most width columns.
func Line(s string, width int) string {
	s = s[:min(len(s), 64*max(width, 16))]
	return ansi.Truncate(strings.Join(strings.Fields(Clean(s)), " "), width, "…")
}

// Count returns "1 session" or "1,200 sessions".
func Count[N int | int64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Quote returns a word as it must be typed in a shell.
func Quote(word string) string {
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_./:@+=,", r) || r == os.PathSeparator
	}
	if word != "" && !strings.ContainsFunc(word, func(r rune) bool { return !plain(r) }) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Confirm asks a question, and reports whether the answer was yes.
func Confirm(in io.Reader, out io.Writer, question string) bool {
	fmt.Fprintf(out, "%s [y/N] ", question)
	var answer string
	_, _ = fmt.Fscanln(in, &answer) // no answer is a no
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// ReadHidden reads a line from a terminal without showing it.
func ReadHidden(in io.Reader, out io.Writer, prompt string) ([]byte, error) {
	fmt.Fprint(out, prompt)
	defer fmt.Fprintln(out)
	return term.ReadPassword(int(in.(*os.File).Fd()))
}
