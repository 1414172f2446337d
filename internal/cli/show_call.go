package cli

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/timeline"
)

// call prints a call on one line, and below it whatever is out of the ordinary.
func (v *timelineView) call(e *timeline.Entry) {
	c := e.Call
	tone, mark, state := callState(e)
	if c.Duration >= time.Second {
		state = strings.TrimPrefix(state+", "+term.Span(c.Duration), ", ")
	}
	room := cmp.Or(v.room(), pipedLine)
	if state != "" {
		state = "  " + state
	}
	tool := term.Command(cmp.Or(c.Tool, "(result of an unrecorded call)"), max(room-len(state), 8))
	line := v.Paint(term.Strong, tool)
	if left := room - term.Width(tool+state) - 1; left >= 4 && e.Subject() != "" {
		line += " " + term.Command(v.relative(e.Subject()), left)
	}
	stateTone := tone
	if tone == term.Good {
		stateTone = term.Faint
	}
	v.mark(tone, mark).line(line + v.Paint(stateTone, state))

	for i, d := range c.Decisions {
		if later := c.Decisions[i+1:]; len(later) > 0 && later[0].Hold == d.Hold && later[0].Answer != nil {
			d.Answer = nil // the decision that used it tells of it
		}
		v.decision(d)
	}
	if len(c.Decisions) == 0 && c.Authority.Type == capsule.HumanApproved {
		v.text(term.Good, "the agent reports approval by "+cmp.Or(c.Authority.Approver, "a person"), 2)
	}
	if n := len(c.Actions); n > 0 { // any one id leads to the whole trail
		v.text(term.Faint, "action "+c.Actions[n-1].ID, 0)
	}
	if c.Mismatch != nil {
		v.text(term.Bad, "mismatch: "+c.Mismatch.Summary, 2)
	}
	switch result := timeline.Text(c.Result); {
	case v.full:
		v.callWhole(e, result)
	case c.Refused(): // the result only repeats the gate's words
	case e.Status == capsule.StatusFailure, e.Status == capsule.StatusBlocked:
		v.excerpt(result)
	}
}

// excerpt prints the first and last lines of an error: programs give the cause at either end.
func (v *timelineView) excerpt(text string) {
	lines := slices.DeleteFunc(strings.Split(term.Clean(text), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	if n := len(lines); n > 4 {
		lines = []string{lines[0], "… " + term.Count(n-3, "line"), lines[n-2], lines[n-1]}
	}
	for _, line := range lines {
		if len(lines) == 1 {
			v.text(term.Faint, line, 2)
		} else {
			v.brief(term.Faint, line)
		}
	}
}

func callState(e *timeline.Entry) (tone term.Tone, mark, state string) {
	switch {
	case e.Call.Mismatch != nil && e.Status == capsule.StatusFailure:
		return term.Bad, "!", "failed"
	case e.Call.Mismatch != nil:
		return term.Bad, "!", ""
	case e.Call.Refused() && e.Status != capsule.StatusSuccess, e.Status == capsule.StatusBlocked:
		return term.Warn, "⊘", "refused"
	case e.Status == capsule.StatusFailure:
		return term.Bad, "✗", "failed"
	case e.Status == capsule.StatusPartial:
		return term.Plain, "…", "partial"
	case e.Status == capsule.StatusSuccess:
		return term.Good, "✓", ""
	}
	return term.Warn, "?", "no result"
}

// relative drops the session's folder from the start of a path.
func (v *timelineView) relative(subject string) string {
	rest, ok := strings.CutPrefix(subject, v.chain.Dir)
	if ok && len(v.chain.Dir) > 1 && len(rest) > 1 && (rest[0] == '/' || rest[0] == '\\') {
		return rest[1:]
	}
	return subject
}

func (v *timelineView) decision(d timeline.Decision) {
	tone, what := term.Warn, ""
	switch {
	case d.Effect == timeline.Approved, d.Effect == timeline.Rejected:
		v.answer(d, "gate: ")
		return
	case d.Effect == timeline.Denied:
		tone, what = term.Bad, "denied"
	case d.Effect == timeline.Held:
		what = "held as " + d.Hold
	case d.Effect == timeline.Asked:
		what = "asked the user"
	case d.Verdict == "deny":
		what = "would deny, but only observes"
	case d.Verdict == "ask":
		what = "would hold, but only observes"
	case d.Verdict == "flag":
		what = "flagged"
	case v.full:
		tone, what = term.Faint, "allowed"
	default:
		return
	}
	if len(d.Rules) > 0 {
		what += " (" + strings.Join(d.Rules, ", ") + ")"
	}
	if d.Reason != "" {
		what += ": " + d.Reason
	}
	v.text(tone, "gate: "+what, 3)
	if d.Answer != nil {
		v.answer(d, "then ")
	}
}

// answer says who answered a decision's hold, and when.
func (v *timelineView) answer(d timeline.Decision, prefix string) {
	tone, text := term.Bad, "rejected"
	if d.Effect == timeline.Approved || d.Answer != nil && d.Answer.Approved {
		tone, text = term.Good, "approved"
	}
	if a := d.Answer; a != nil {
		text += " by " + a.By + " at " + a.At.Local().Format(time.TimeOnly)
	}
	if d.Effect == timeline.Approved || d.Effect == timeline.Rejected {
		text += " (hold " + d.Hold + ")"
	}
	if d.Answer != nil && d.Answer.Note != "" {
		text += ": " + d.Answer.Note
	}
	v.text(tone, prefix+text, 3)
}

func (v *timelineView) callWhole(e *timeline.Entry, result string) {
	if e.Text != "" {
		v.field("said", e.Text)
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(e.Call.Arguments, &members) != nil && len(e.Call.Arguments) > 0 {
		v.field("arguments", timeline.Text(e.Call.Arguments))
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		if json.Unmarshal(members[name], &text) != nil || text == "" {
			text = string(members[name])
		}
		v.field(name, text)
	}
	if result != "" {
		v.field("result", term.Clean(result))
	}
	for _, effect := range e.SideEffects {
		v.field("effect", effect)
	}
}
