package term

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
)

// Width returns the columns that a line takes.
func Width(line string) int { return ansi.StringWidth(line) }

// Pad fills a line with spaces up to a width.
func Pad(line string, width int) string {
	return line + strings.Repeat(" ", max(width-Width(line), 0))
}

// Wrap breaks clean text into lines of at most width columns, between words where it
// can. With a width of 0 it only splits at newlines. Tabs become spaces.
func Wrap(text string, width int) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(strings.ReplaceAll(line, "\t", "    "), " \n")
		if width == 0 || len(line) <= width {
			lines = append(lines, line)
			continue
		}
		lines = appendWrapped(lines, line, width)
	}
	return lines
}

// appendWrapped breaks only at spaces: a path or a flag that is split at its hyphen
// can no longer be copied.
func appendWrapped(lines []string, line string, width int) []string {
	start, space, used := 0, 0, 0
	for i := 0; i < len(line); {
		cluster, columns := ansi.FirstGraphemeCluster(line[i:], ansi.GraphemeWidth)
		if cluster == " " && i > start && line[i-1] != ' ' {
			space = i
		}
		if used+columns <= width || i == start {
			i, used = i+len(cluster), used+columns
			continue
		}
		if space > start {
			i = space
		}
		lines = append(lines, strings.TrimRight(line[start:i], " "))
		i = len(line) - len(strings.TrimLeft(line[i:], " "))
		start, used = i, 0
	}
	return append(lines, line[start:])
}

// Command returns a command or a path on one line of at most width columns. Unlike
// [Line] it hides nothing: a control sequence could swallow a part of what ran.
func Command(s string, width int) string {
	s = strings.TrimSpace(s[:min(len(s), 64*max(width, 16))])
	return Line(Visible(strings.NewReplacer("\r\n", " ⏎ ", "\n", " ⏎ ").Replace(s)), width)
}

// Short returns a count in about four characters: 950, 12k, 3.4M.
func Short(n int64) string {
	value, units := float64(n), "kMBT"
	if n < 1000 {
		return fmt.Sprint(n)
	}
	for value /= 1000; value >= 999.5 && len(units) > 1; value /= 1000 {
		units = units[1:]
	}
	if value < 9.95 {
		return fmt.Sprintf("%.1f%c", value, units[0])
	}
	return fmt.Sprintf("%.0f%c", value, units[0])
}

// Span returns a length of time in its one or two largest units.
func Span(d time.Duration) string {
	seconds := int64(d.Round(time.Second) / time.Second)
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < 9950*time.Millisecond:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	case seconds < 48*3600:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	}
	return fmt.Sprintf("%d days", seconds/86400)
}

// When returns a time as briefly as it can be told from now, in now's zone.
func When(t, now time.Time) string {
	t = t.In(now.Location())
	switch {
	case t.Year() != now.Year():
		return t.Format("Jan 2006")
	case t.YearDay() == now.YearDay():
		return t.Format("15:04")
	}
	return t.Format("Jan 2")
}
