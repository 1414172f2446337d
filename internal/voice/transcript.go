package voice

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/api"
)

// A line is what one speaker said without a long pause.
type line struct {
	user       bool
	text       string
	leg        *leg  // whose clock start and end are by
	start, end int64 // in milliseconds
	grew       time.Time
	// spent says that it has gone to the agent, or is not meant to.
	spent bool
}

// words keeps a line on one line, so that it cannot pose as another speaker's.
func (l *line) words() string { return strings.Join(strings.Fields(l.text), " ") }

// A transcript is the latest of the conversation, across all calls.
type transcript struct{ lines []*line }

const (
	maxLines   = 200
	maxLine    = 2000 // bytes
	shownLines = 60
	linePause  = 1200 // ms
	// maxContext bounds what of the voice's words goes with a request, in bytes.
	maxContext = 2000
)

func (t *transcript) last(user bool) *line {
	for _, l := range slices.Backward(t.lines) {
		if l.user == user {
			return l
		}
	}
	return nil
}

// add joins a fragment to its speaker's line as it is: the speakers may overlap, and a word may be split.
func (t *transcript) add(user bool, from *leg, text string, start, end int64, now time.Time) *line {
	l := t.last(user)
	if l == nil || l.spent || l.leg != from || start-l.end > linePause || len(l.text) > maxLine {
		l = &line{user: user, leg: from, start: start}
		if t.lines = append(t.lines, l); len(t.lines) > maxLines {
			t.lines = slices.Delete(t.lines, 0, 1)
		}
	}
	l.text, l.end, l.grew = l.text+text[:min(len(text), 4*maxLine)], end, now
	return l
}

// take spends the lines up to the user's last that began by a time of one leg's clock. It
// returns them, and the user's words alone; with none of those it takes nothing.
func (t *transcript) take(from *leg, by int64) (taken []*line, said string) {
	end := 0
	for i, l := range t.lines {
		if l.user && !l.spent && l.words() != "" && (l.leg != from || l.start <= by) {
			end = i + 1
		}
	}
	var own []string
	context := 0
	for _, l := range slices.Backward(t.lines[:end]) {
		if l.spent || l.words() == "" {
			continue
		} else if l.spent = true; l.user {
			own = append(own, l.words())
		} else if context += len(l.text); context > maxContext {
			continue
		}
		taken = append(taken, l)
	}
	slices.Reverse(taken)
	slices.Reverse(own)
	return taken, strings.Join(own, "\n")
}

func (t *transcript) takeAll() ([]*line, string) { return t.take(nil, math.MaxInt64) }

func (t *transcript) unsent() string {
	var said []string
	for _, l := range t.lines {
		if l.user && !l.spent && l.words() != "" {
			said = append(said, l.words())
		}
	}
	return strings.Join(said, "\n")
}

func (t *transcript) captions() (all []api.Caption) {
	for _, l := range t.lines[max(len(t.lines)-shownLines, 0):] {
		if text := l.words(); text != "" {
			all = append(all, api.Caption{Speaker: map[bool]string{true: "user", false: "voice"}[l.user], Text: text})
		}
	}
	return all
}
