package term

import (
	"bufio"
	"io"
	"os"
	"strconv"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"
)

// A Tone is what a piece of text means to the eye.
type Tone int

// The tones. They use the terminal's own palette, which suits its background.
const (
	Plain Tone = iota
	Strong
	Faint
	Accent
	Good
	Warn
	Bad
)

// minWidth is the narrowest layout that is still readable.
const minWidth = 40

// A Screen is buffered output that knows how wide it is and whether it has colour.
// Flush returns the first error of any write.
type Screen struct {
	*bufio.Writer
	// Width is in columns. It is 0 for a pipe or a file, where lines are not wrapped.
	Width  int
	styles []lipgloss.Style // by tone; nil without colour
}

// NewScreen measures a stream. $COLUMNS overrides the width, of a pipe too. Only a
// terminal gets colour, and only while $NO_COLOR is empty.
func NewScreen(w io.Writer) *Screen {
	s := &Screen{Writer: bufio.NewWriterSize(w, 32<<10)}
	if f, ok := w.(*os.File); ok {
		s.Width, _, _ = term.GetSize(int(f.Fd())) // a pipe has none
		if Is(f) && os.Getenv("NO_COLOR") == "" {
			lipgloss.EnableLegacyWindowsANSI(f)
			s.styles = styles()
		}
	}
	if columns, err := strconv.ParseUint(os.Getenv("COLUMNS"), 10, 16); err == nil && columns > 0 {
		s.Width = int(columns)
	}
	if s.Width = max(s.Width, 0); s.Width > 0 {
		s.Width = max(s.Width, minWidth)
	}
	return s
}

func styles() []lipgloss.Style {
	base := lipgloss.NewStyle()
	return []lipgloss.Style{
		Strong: base.Bold(true),
		Faint:  base.Faint(true),
		Accent: base.Foreground(lipgloss.Cyan),
		Good:   base.Foreground(lipgloss.Green),
		Warn:   base.Foreground(lipgloss.Yellow),
		Bad:    base.Foreground(lipgloss.Red),
	}
}

// Paint gives a tone to one line of clean text.
func (s *Screen) Paint(tone Tone, text string) string {
	if s.styles == nil || tone == Plain || text == "" {
		return text
	}
	return s.styles[tone].Render(text)
}

// Room returns the columns that are left beside used ones: never too few to say
// something, and 0 if the screen has no width.
func (s *Screen) Room(used int) int {
	if s.Width == 0 {
		return 0
	}
	return max(s.Width-used, 12)
}

// Println writes the pieces as one line.
func (s *Screen) Println(pieces ...string) {
	for _, piece := range pieces {
		_, _ = s.WriteString(piece)
	}
	_ = s.WriteByte('\n')
}

// Paragraph writes text of any origin, wrapped, with an indent before each line.
func (s *Screen) Paragraph(tone Tone, indent, text string) {
	for _, line := range Wrap(Clean(text), s.Room(Width(indent))) {
		s.Println(indent, s.Paint(tone, line))
	}
}
