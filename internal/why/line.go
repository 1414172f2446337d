package why

import (
	"slices"
	"strings"
	"unicode"
)

// An edit has no line numbers, and later edits would have moved them. So a line is known
// by its text, and told from its doubles by the lines around it.

// A target is one line of the file as it is now.
type target struct {
	lines []string // without white space, which formatters change
	at    int
}

func bare(text string) string { return strings.Join(strings.Fields(text), "") }

func newTarget(lines []string, number int) *target {
	t := &target{at: number - 1}
	for _, line := range lines {
		t.lines = append(t.lines, bare(line))
	}
	return t
}

// weight is the number of letters and digits: "}" and "" say nothing of where they are from.
func weight(text string) (n int) {
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			n++
		}
	}
	return n
}

// telling is the weight from which a line is evidence without its neighbours.
const telling = 12

// reach is how many lines on either side are compared.
const reach = 8

// An outcome is the lines that a hunk left in the file.
type outcome struct {
	texts  []string
	places []int // in the hunk
	ragged bool
}

func outcomeOf(h hunk) outcome {
	o := outcome{ragged: h.ragged}
	for i, line := range h.lines {
		if line.Op != "-" {
			o.texts, o.places = append(o.texts, bare(line.Text)), append(o.places, i)
		}
	}
	return o
}

// fits reports whether line i can be a line of the file.
func (o outcome) fits(i int, line string) bool {
	text, first, last := o.texts[i], i == 0, i == len(o.texts)-1
	if !o.ragged || text == "" {
		return text == line
	}
	return text == line || first && strings.HasSuffix(line, text) || last && strings.HasPrefix(line, text) || first && last && strings.Contains(line, text)
}

// agreement weighs the neighbours that are the same if line i is the file's line at.
func (t *target) agreement(o outcome, i, at int) (sum int) {
	for _, step := range []int{-1, 1} {
		for a, b := i+step, at+step; a >= 0 && a < len(o.texts) && b >= 0 && b < len(t.lines) && (a-i)*step <= reach; a, b = a+step, b+step {
			if !o.fits(a, t.lines[b]) {
				break
			}
			sum += weight(o.texts[a])
		}
	}
	return sum
}

// writtenBy returns the hunk that added the line, with the line marked, and whether it
// wrote only a part of it.
func (t *target) writtenBy(hunks []hunk) (found []Line, part bool, doubt Doubt) {
	best := -1
	for _, h := range hunks {
		o := outcomeOf(h)
		for i, place := range o.places {
			if h.lines[place].Op != "+" || !o.fits(i, t.lines[t.at]) {
				continue
			}
			here, elsewhere := t.agreement(o, i, t.at), -1
			if here <= best {
				continue
			}
			for at, line := range t.lines {
				if at != t.at && elsewhere <= here && o.fits(i, line) {
					elsewhere = max(elsewhere, t.agreement(o, i, at))
				}
			}
			own, whole := weight(o.texts[i]), o.texts[i] == t.lines[t.at]
			if elsewhere > here || here == 0 && (own == 0 || !whole && own < telling/3) {
				continue
			}
			best, found, part, doubt = here, slices.Clone(h.lines), !whole, ""
			found[place].Asked = true
			if elsewhere == here || here == 0 && own < telling && (!whole || len(o.texts) > 1) {
				doubt = CommonLine
			}
		}
	}
	return found, part, doubt
}

// quotedBy reports whether a command holds the line's text.
func (t *target) quotedBy(command string) bool {
	return weight(t.lines[t.at]) >= telling/2 && strings.Contains(bare(command), t.lines[t.at])
}

// maxShown is the most lines of an edit that an answer has.
const maxShown = 40

// shown returns the lines around the one that was asked about, or else from the first
// change on, and how many others there are.
func shown(lines []Line) ([]Line, int) {
	from := slices.IndexFunc(lines, func(l Line) bool { return l.Asked })
	n := 7
	if from < 0 {
		from, n = slices.IndexFunc(lines, func(l Line) bool { return l.Op != " " })+2, maxShown
	}
	part := lines[min(max(from-3, 0), len(lines)):]
	part = part[:min(n, len(part))]
	return part, len(lines) - len(part)
}
