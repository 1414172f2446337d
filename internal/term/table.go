package term

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A Column describes one column of a table.
type Column struct {
	Title string
	Right bool
	// Sparse leaves the column out if all of its cells are empty.
	Sparse bool
	// Spare, if not 0, lets a narrow screen leave it out: the highest goes first.
	Spare int
}

// A Cell is one line of clean text.
type Cell struct {
	Text string
	Tone Tone
}

// Table writes rows under their titles. The last column takes the room that is left.
func (s *Screen) Table(columns []Column, rows [][]Cell) {
	const gap, lastWants = 2, 24
	header, widths := make([]Cell, len(columns)), make([]int, len(columns))
	for i, column := range columns {
		header[i] = Cell{column.Title, Faint}
		for _, row := range rows {
			widths[i] = max(widths[i], Width(row[i].Text))
		}
		if widths[i] > 0 || !column.Sparse {
			widths[i] = max(widths[i], Width(column.Title))
		}
	}
	last := len(columns) - 1
	used := func() (sum int) {
		for _, width := range widths[:last] {
			if width > 0 {
				sum += width + gap
			}
		}
		return sum
	}
	for s.Width > 0 && used()+min(widths[last], lastWants) > s.Width {
		drop, spare := -1, 0
		for i, column := range columns {
			if widths[i] > 0 && column.Spare > spare {
				drop, spare = i, column.Spare
			}
		}
		if drop < 0 {
			break
		}
		widths[drop] = 0
	}
	room := s.Room(used())
	for _, row := range slices.Insert(slices.Clip(rows), 0, header) {
		var line strings.Builder
		for i, cell := range row[:last] {
			if widths[i] == 0 {
				continue
			}
			text, fill := s.Paint(cell.Tone, cell.Text), strings.Repeat(" ", widths[i]-Width(cell.Text))
			if columns[i].Right {
				text, fill = fill, text
			}
			line.WriteString(text + fill + strings.Repeat(" ", gap))
		}
		text := row[last].Text
		if room > 0 {
			text = ansi.Truncate(text, room, "…")
		}
		s.Println(strings.TrimRight(line.String()+s.Paint(row[last].Tone, text), " "))
	}
}
