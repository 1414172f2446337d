package why

import (
	"cmp"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/timeline"
)

// Leave says who or what let a call run.
type Leave struct {
	// By is "person" for an approval at the gate, "reported" for one that only the agent
	// tells of, "policy", "nobody" for a call that ran against the gate, or "unknown".
	By       string    `json:"by"`
	Approver string    `json:"approver,omitzero"`
	At       time.Time `json:"at,omitzero"`
	Rules    []string  `json:"rules,omitempty"`
	// Text says it in words.
	Text string `json:"text"`
}

func leaveOf(c *timeline.Call) Leave {
	if c.Mismatch != nil {
		return Leave{By: "nobody", Text: "nobody: " + c.Mismatch.Summary}
	}
	var d timeline.Decision
	if n := len(c.Decisions); n > 0 {
		d = c.Decisions[n-1]
	}
	rules := ""
	if len(d.Rules) > 0 {
		rules = " (" + strings.Join(d.Rules, ", ") + ")"
	}
	l := Leave{By: "unknown", At: d.At, Rules: d.Rules}
	switch {
	case d.Effect == timeline.Approved:
		l.By, l.Text = "person", "a person, at the gate"+rules
		if a := d.Answer; a != nil {
			l.Approver, l.At, l.Text = a.By, a.At, a.By+", at the gate"+rules
			if a.Note != "" {
				l.Text += ": " + a.Note
			}
		}
	case c.Authority.Type == capsule.HumanApproved:
		l.By, l.Approver = "reported", c.Authority.Approver
		l.Text = cmp.Or(l.Approver, "a person") + ", as the agent reports"
	case d.Effect == timeline.Asked:
		l.Text = "not recorded: the gate had the agent ask its user" + rules
	case d.Effect.Refuses():
		l.By, l.Text = "nobody", "nobody: the gate refused it"+rules+", and the agent reports that it ran"
	case d.Effect == timeline.Passed && (d.Verdict == "ask" || d.Verdict == "deny"):
		l.By, l.Text = "nobody", "nobody: the gate would have stopped it"+rules+", but only observed"
	case d.Effect == timeline.Passed:
		l.By, l.Text = "policy", "the gate's policy"+rules
	default:
		l.Text = "not recorded: the gate did not see it"
		if mode, ok := strings.CutPrefix(c.Authority.PolicyReference, "permission_mode="); ok {
			l.Text += ", and the agent was in mode " + mode
		}
	}
	return l
}
