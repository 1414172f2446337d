// Package timeline joins the capsules of a chain into what a person would call its
// events: a call is one entry, with its decisions, approval, result and mismatch.
//
// Entries are plain data. Their text is as it was sealed, so a view must make it
// safe for its own medium. Nothing here verifies a capsule.
package timeline

import (
	"encoding/json"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// The kinds of an entry whose capsule has no text to go by.
const (
	KindErased     capsule.Kind = "erased"
	KindUnreadable capsule.Kind = "unreadable"
)

// An Entry is one event of a session.
type Entry struct {
	// Kind is capsule.KindCall for all that concerns a call.
	Kind capsule.Kind
	At   time.Time
	// Sequence and ID name the main capsule: of a call, the one with its arguments.
	Sequence int64
	ID       string
	// Sequences lists every capsule that the entry was made from, in order.
	Sequences []int64
	// PromptID names the prompt that led to it, and Request quotes that prompt.
	PromptID, Request string
	SubAgent          *SubAgent // nil for the main agent
	Origin            format.Origin
	// Of a request from the voice page: its [format.Request.Source] and who made it. EchoID names
	// the prompt in which the agent repeated it, and is the PromptID of the work that follows.
	Source, Sender, EchoID string

	Status capsule.Status
	// Summary is a line about it: of a call, its command, path or URL.
	Summary string
	// Text is a prompt, a reply, a thought, the body of a note, or the prose that went with a call.
	Text string
	// Thinking is what the agent thought on the way to a reply or a call.
	Thinking           string
	Model, Dir, Branch string
	SideEffects        []string
	// Aside marks a note that only adds to another note.
	Aside bool

	Call *Call
	// Link is the session that holds the history which this one began with.
	Link string
}

// A SubAgent works for the main agent, or for another sub-agent.
type SubAgent struct {
	ID     string
	Number int    // from 1, in order of time
	Depth  int    // 1 if the main agent started it
	Task   string // the summary of the call that started it, if that is known
}

// A Call is all that a chain knows of one tool call.
type Call struct {
	Tool      string
	Arguments json.RawMessage
	Result    json.RawMessage
	Duration  time.Duration
	Authority capsule.Authority
	// Reported says that the agent told of the call. Otherwise only the gate did, and
	// may have cut its arguments, or only its result was recorded.
	Reported  bool
	Decisions []Decision
	// Mismatch is set if the call ran without the gate's leave.
	Mismatch *Mismatch
	// Actions are the action capsules that were made of it.
	Actions []format.Action
}

// A Decision is the gate's verdict, and what came of it.
type Decision struct {
	format.Decision
	Sequence int64
	At       time.Time
	Effect   Effect
	// Answer is what a person said to its hold. The attempt that was held and the
	// one that used the answer both have it.
	Answer *Answer
}

// Effect is what a decision did to its call.
type Effect string

// The effects.
const (
	Passed   Effect = "passed"
	Approved Effect = "approved" // passed, by a person's answer
	Asked    Effect = "asked"    // put to the agent's own user
	Held     Effect = "held"     // refused until a person answers
	Rejected Effect = "rejected" // refused, by a person's answer
	Denied   Effect = "denied"
)

// Refuses reports whether the agent was told not to run the call.
func (e Effect) Refuses() bool { return e == Held || e == Rejected || e == Denied }

// An Answer is a person's approval or rejection.
type Answer struct {
	format.Approval
	Sequence int64
	At       time.Time
	By       string
}

// A Mismatch says how a call differs from what the gate decided.
type Mismatch struct {
	format.Mismatch
	Sequence int64
	Summary  string
}

// Refused reports whether the gate's last word on the call was no, and nothing says
// that it ran all the same.
func (c *Call) Refused() bool {
	return c.Mismatch == nil && len(c.Decisions) > 0 && c.Decisions[len(c.Decisions)-1].Effect.Refuses()
}

// Manner says how a prompt came from the voice page, and is empty for any other.
func (e *Entry) Manner() string {
	how := map[string]string{"spoken": "said aloud", "typed": "typed on the page"}[e.Source]
	if how != "" && e.Sender != "" {
		how += " by " + e.Sender
	}
	return how
}

// Remarkable reports whether something failed, is missing, or drew the gate's notice.
func (e *Entry) Remarkable() bool {
	switch e.Kind {
	case capsule.KindGap, format.KindMismatch, KindErased, KindUnreadable:
		return true
	case capsule.KindCall:
		for _, d := range e.Call.Decisions {
			if d.Verdict != "allow" {
				return true
			}
		}
		if e.Call.Mismatch != nil || e.Status == capsule.StatusPending {
			return true
		}
	}
	return e.Status == capsule.StatusFailure || e.Status == capsule.StatusBlocked
}
