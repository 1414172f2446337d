package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/timeline"
)

// pipedLine is where a summary is cut on a screen that has no width.
const pipedLine = 400

// A timelineView prints entries. Each begins with its time, sequence and a mark, and
// all of a transcript's text stands to the right of those, so none can pass for an entry.
type timelineView struct {
	*term.Screen
	chain      format.Chain
	full       bool
	subAgents  int
	digits     int
	day        string
	introduced map[int]bool

	// For the entry in hand: what precedes its first line, and its others.
	lead, margin string
}

func newTimelineView(screen *term.Screen, chain format.Chain, subAgents int, full bool) *timelineView {
	return &timelineView{
		Screen: screen, chain: chain, full: full, subAgents: subAgents,
		digits: len(strconv.FormatInt(max(chain.Length-1, 0), 10)), introduced: map[int]bool{},
	}
}

func (v *timelineView) heading() {
	c := v.chain
	v.Println(v.Paint(term.Strong, term.Command(c.Agent+"/"+c.Session, pipedLine)))
	if c.Dir != "" {
		v.Println(term.Command(c.Dir, pipedLine))
	}
	totals := describeTotals(c.Totals)
	if v.subAgents > 0 {
		totals += ", " + term.Count(v.subAgents, "sub-agent")
	}
	if span := c.EndedAt.Sub(c.StartedAt); span > 0 {
		totals += ", over " + term.Span(span)
	}
	v.Paragraph(term.Plain, "", totals)
}

// erasures says who erased the capsules that were shown without text, when and why.
func (v *timelineView) erasures(shown []int64, erasures []ledger.Erased) {
	v.Println()
	unexplained, counts := map[int64]bool{}, map[string]int{}
	for _, sequence := range shown {
		unexplained[sequence] = true
	}
	var notes []string
	for _, e := range erasures {
		note := term.Line(fmt.Sprintf("by %s on %s: %s", e.By, e.At.Local().Format("2006-01-02"), e.Reason), pipedLine)
		for _, sequence := range e.Sequences {
			if unexplained[sequence] {
				delete(unexplained, sequence)
				if counts[note]++; counts[note] == 1 {
					notes = append(notes, note)
				}
			}
		}
	}
	for _, note := range notes {
		v.Paragraph(term.Warn, "", term.Count(counts[note], "capsule")+" erased "+note)
	}
	if len(unexplained) > 0 {
		v.Paragraph(term.Bad, "", "No erasure accounts for "+term.Count(len(unexplained), "capsule")+" with no text; `purser verify` looks for damage.")
	}
}

func (v *timelineView) footing(models []string) {
	v.Println()
	if len(models) > 0 {
		v.Paragraph(term.Faint, "", "Model: "+term.Line(strings.Join(models, ", "), pipedLine))
	}
	if t := v.chain.Tokens; t != (capsule.Tokens{}) {
		v.Paragraph(term.Faint, "", fmt.Sprintf("Tokens: %s in, %s out, %s read from the cache, %s written to it",
			term.Short(t.Input), term.Short(t.Output), term.Short(t.CacheRead), term.Short(t.CacheWrite)))
	}
	v.Paragraph(term.Faint, "", term.Count(v.chain.Length, "capsule")+". --seq N shows one whole, and --full cuts nothing.")
}

func (v *timelineView) entry(e *timeline.Entry) {
	v.begin(e)
	switch e.Kind {
	case capsule.KindPrompt:
		if e.SubAgent != nil {
			v.mark(term.Accent, ">").text(term.Plain, e.Text, 2)
		} else {
			v.mark(term.Accent, ">").text(term.Strong, e.Text, 12)
			v.brief(term.Faint, e.Manner())
		}
	case capsule.KindReply:
		lines := 8
		if e.SubAgent != nil {
			lines = 3
		}
		v.mark(term.Plain, "<").text(term.Plain, cmp.Or(e.Text, e.Summary), lines)
	case capsule.KindThinking:
		v.mark(term.Faint, "~").brief(term.Faint, e.Text)
	case capsule.KindCall:
		v.call(e)
	case capsule.KindGap:
		v.mark(term.Warn, "!").text(term.Warn, "gap: "+e.Summary, 3)
	case format.KindMismatch:
		v.mark(term.Bad, "!").text(term.Bad, "mismatch: "+e.Summary, 3)
	case format.KindAction:
		v.mark(term.Accent, "§").brief(term.Plain, e.Text)
		v.text(term.Faint, e.Summary, 0)
	case format.KindLink:
		v.mark(term.Accent, "↳").text(term.Accent, e.Summary, 3)
	case timeline.KindErased:
		v.mark(term.Warn, "!").brief(term.Warn, "erased: the text of this "+e.Summary+" is gone")
	case timeline.KindUnreadable:
		v.mark(term.Bad, "!").text(term.Bad, "this capsule cannot be read; `purser verify` looks for damage", 3)
	default:
		v.note(e)
	}
	if v.lead != v.margin { // an entry with nothing to say still happened
		v.line(v.Paint(term.Faint, "(empty "+term.Line(string(e.Kind), 20)+")"))
	}
	if v.full && e.Thinking != "" {
		v.field("thinking", e.Thinking)
	}
}

func (v *timelineView) note(e *timeline.Entry) {
	tone, text := term.Faint, e.Summary
	if e.Remarkable() {
		tone = term.Bad
	}
	v.mark(tone, "·")
	switch {
	case v.full:
		v.text(tone, text, 0)
		v.text(term.Faint, e.Text, 0)
	case text == "" || len(text) < 30 && e.Text != "" && e.Text[0] != '<': // markup is for the model
		v.brief(tone, strings.TrimPrefix(text+": ", ": ")+e.Text)
	default:
		v.brief(tone, text)
	}
}

// begin starts an entry, after a new day's date or a new sub-agent's name.
func (v *timelineView) begin(e *timeline.Entry) {
	at := e.At.Local()
	if day := at.Format("Mon 2 Jan 2006 MST"); day != v.day {
		v.day = day
		v.Println("\n", v.Paint(term.Accent, day))
	} else if e.Kind == capsule.KindPrompt && e.SubAgent == nil {
		v.Println()
	}
	stamp := fmt.Sprintf("%s %*d ", at.Format("15:04:05"), v.digits+1, e.Sequence)
	blank, rail := strings.Repeat(" ", len(stamp)), ""
	if sub := e.SubAgent; sub != nil {
		// Sub-agents work at the same time, so each line says whose it is.
		label := ""
		if v.subAgents > 1 {
			label = fmt.Sprintf("%*d", len(strconv.Itoa(v.subAgents)), sub.Number)
		}
		label = strings.Repeat("  ", min(sub.Depth, 4)) + label
		if !v.introduced[sub.Number] {
			v.introduced[sub.Number] = true
			title := "sub-agent: " + cmp.Or(sub.Task, sub.ID)
			v.Println(blank, v.Paint(term.Accent, label+"┌ "+term.Line(title, cmp.Or(v.Room(len(blank+label)+2), pipedLine))))
		}
		rail = v.Paint(term.Accent, label+"│") + " "
	}
	v.lead, v.margin = v.Paint(term.Faint, stamp)+rail, blank+rail+"  "
}

func (v *timelineView) mark(tone term.Tone, mark string) *timelineView {
	v.lead += v.Paint(tone, mark) + " "
	return v
}

// room returns the columns for an entry's text, or 0 for any number.
func (v *timelineView) room() int { return v.Room(term.Width(v.margin)) }

func (v *timelineView) line(painted string) {
	v.Println(strings.TrimRight(v.lead+painted, " "))
	v.lead = v.margin
}

// brief prints a text on one line, unless all is to be shown.
func (v *timelineView) brief(tone term.Tone, text string) {
	if v.full {
		v.text(tone, text, 0)
	} else if text = term.Line(text, cmp.Or(v.room(), pipedLine)); text != "" {
		v.line(v.Paint(tone, text))
	}
}

// text prints the first lines of a text, wrapped. With 0 lines it prints all.
func (v *timelineView) text(tone term.Tone, text string, most int) {
	width := v.room()
	if v.full || most == 0 {
		for _, line := range term.Wrap(strings.Trim(term.Clean(text), "\n"), width) {
			v.line(v.Paint(tone, line))
		}
		return
	}
	lines := slices.DeleteFunc(term.Wrap(term.Clean(text), width), func(line string) bool { return line == "" })
	more := len(lines) - most
	if more > 1 { // one more line takes no more room than saying so
		lines = lines[:most]
	}
	for _, line := range lines {
		if width == 0 && len(line) > 4*pipedLine {
			line = term.Line(line, 4*pipedLine)
		}
		v.line(v.Paint(tone, line))
	}
	if more > 1 {
		v.line(v.Paint(term.Faint, "… "+term.Count(more, "more line")))
	}
}

// field prints a named text whole, beside its name if it fits there.
func (v *timelineView) field(name, text string) {
	name, text = term.Command(name, 40)+":", strings.Trim(term.Visible(strings.ReplaceAll(text, "\r\n", "\n")), "\n")
	room := v.room()
	if !strings.ContainsAny(text, "\n\t") && (room == 0 || len(text) < 4*room && term.Width(name+text) < room) {
		v.line(v.Paint(term.Faint, name) + " " + text)
		return
	}
	v.line(v.Paint(term.Faint, name))
	for _, line := range term.Wrap(text, v.Room(term.Width(v.margin)+2)) {
		v.line("  " + line)
	}
}
