package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A cursor is a place in a session's chain.
type cursor struct {
	agent, session string
	sequence       int64 // of the next capsule
	seq            int64 // of the next event
}

// read passes each later entry to fn, with the seq that it has if it is an event. If fn
// returns [ledger.Stop], that entry is read again next time.
func (c *cursor) read(view *ledger.Reader, fn func(e *entry, seq int64) error) error {
	chain, found, err := view.Chain(c.agent, c.session)
	if !found {
		return cmp.Or(err, NoSession(c.session))
	} else if chain.Length <= c.sequence {
		return nil
	}
	return view.Capsules(chain, c.sequence, func(row format.Row) error {
		e, err := entryOf(&row)
		if err != nil {
			return fmt.Errorf("session %s: %w", c.session, err)
		} else if e != nil {
			if err := fn(e, c.seq); err != nil {
				return err
			}
		}
		c.pass(e)
		return nil
	})
}

func (c *cursor) pass(e *entry) {
	if c.sequence++; e != nil && e.isEvent() {
		c.seq++
	}
}

// NoSession returns the error for an id that names no session of the runtime.
func NoSession(id string) error {
	return fmt.Errorf("%w that purser runs is named %.200q", ledger.ErrNoSession, id)
}

// A log is a session's chain in memory, with what a turn needs to know of it.
type log struct {
	cursor
	opening     opening
	events      []harness.Event
	queued      []*entry
	provisioned bool
	calls       map[string]*call
	open        []*call         // those with no result, in order
	doubted     map[string]bool // by likeness: calls whose last outcome is unknown
	turn        tally
}

// A tally is what the latest turn has come to.
type tally struct {
	steps, events int
	tokens        int64
	answered      bool // the model has had its last word
	interrupted   bool
}

// A call is what the log knows of one tool_use_id.
type call struct {
	harness.Call
	useID   string // of its tool_use event; empty while only a message names it
	started bool
	own     bool
	result  *harness.Result
	running chan struct{} // set while this process executes it
}

func newLog(agent, session string) *log {
	return &log{cursor: cursor{agent: agent, session: session}, calls: map[string]*call{}, doubted: map[string]bool{}}
}

func (l *log) catchUp(view *ledger.Reader) error {
	return l.read(view, func(e *entry, seq int64) error { l.add(e, seq); return nil })
}

// add takes in an entry that is sealed. Its payload was checked before that.
func (l *log) add(e *entry, seq int64) {
	switch {
	case e.Opening != nil:
		l.opening = *e.Opening
	case e.Queued:
		l.queued = append(l.queued, e)
	case e.isEvent():
		l.events = append(l.events, e.event(l.session, seq))
		l.turn.events++
		l.index(e)
	}
	if c := l.calls[e.Starts]; c != nil {
		c.started, c.own = true, e.Own
		if len(l.doubted) > 0 {
			delete(l.doubted, c.likeness())
		}
	}
}

func (l *log) index(e *entry) {
	switch e.Type {
	case harness.UserMessage:
		l.turn, l.open = tally{}, nil
		l.queued = slices.DeleteFunc(l.queued, func(waiting *entry) bool { return waiting.ID == e.ID })
	case harness.Interrupt:
		l.turn.interrupted = true
	case harness.Status:
		var change Change
		_ = agent.Unmarshal(e.Payload, &change)
		l.turn.interrupted = l.turn.interrupted || change.To == Terminated
	case harness.Provision:
		l.provisioned = true
	case harness.PauseTurn:
		if len(l.events) < 2 || l.events[len(l.events)-2].Type != harness.AssistantMessage {
			l.turn.steps++ // or pauses alone could go on for ever
		}
		l.turn.answered = false
	case harness.AssistantMessage:
		var m harness.Message
		_ = agent.Unmarshal(e.Payload, &m)
		l.turn.steps++
		l.turn.tokens += m.Usage.Input + m.Usage.Output + m.Usage.CacheWrite
		l.turn.answered = m.StopReason == "end_turn"
		for _, block := range m.Content {
			if block.Type == "tool_use" {
				l.know(harness.Call{ID: block.ID, Name: block.Name, Input: agent.OrEmpty(block.Input)})
				l.turn.answered = false
			}
		}
	case harness.ToolUse:
		var use harness.Call
		_ = agent.Unmarshal(e.Payload, &use)
		c := l.know(use)
		c.Call, c.useID, c.own, l.turn.answered = use, e.ID, e.Own, false
	case harness.ToolResult:
		var result harness.Result
		_ = agent.Unmarshal(e.Payload, &result)
		c := l.know(harness.Call{ID: result.ID})
		c.result = &result
		l.open = slices.DeleteFunc(l.open, func(other *call) bool { return other == c })
		if result.Code == harness.OutcomeUnknown {
			l.doubted[c.likeness()] = true
		}
	}
}

func (l *log) know(use harness.Call) *call {
	c := l.calls[use.ID]
	if c == nil {
		c = &call{Call: use}
		l.calls[use.ID], l.open = c, append(l.open, c)
	}
	return c
}

// likeness is the same for two calls that have the same effect.
func (c *call) likeness() string {
	var members map[string]json.RawMessage
	if agent.Unmarshal(c.Input, &members) != nil {
		return agent.Digest(c.Name, string(c.Input))
	}
	delete(members, "timeout_seconds")
	return agent.Digest(c.Name, string(canonical(agent.Raw(members))))
}
