package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
)

// Limits on what a harness yields, in bytes. Each fits in a capsule.
const (
	maxPayload  = 3 << 20
	maxArtifact = 4 << 20
)

func broke(format string, args ...any) error {
	return &fault{Type: "invalid_event", Message: "the harness " + fmt.Sprintf(format, args...)}
}

// emit seals an event that the harness has yielded.
func (s *step) emit(event harness.Event) error {
	e, err := s.entryFor(event)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	s.heard()
	switch event.Type {
	case harness.AssistantDelta:
		var d harness.Delta
		if err := decode(event, &d); err != nil {
			return err
		}
		d.Delta = harness.Block{Type: cmp.Or(d.Delta.Type, "text_delta"), Text: d.Delta.Text}
		return cmp.Or(s.addDelta(d), s.overLimit(tally{events: s.log.turn.events}))
	case harness.ToolUse, harness.ToolResult:
		if e, err = s.match(event); e == nil {
			return err
		}
	case harness.PauseTurn:
		_ = event.Decode(&s.pause) // entryFor has
	}
	e.ParentID, e.Metadata = event.ParentID, nil
	if len(event.Metadata) > 0 && string(event.Metadata) != "null" {
		e.Metadata = canonical(event.Metadata)
	}
	err = s.seal(e)
	if refused, ok := errors.AsType[*ledger.RefusedError](err); ok {
		return broke("yielded an event that cannot be sealed: %s", refused)
	} else if s.log.turn.interrupted {
		return errInterrupted
	} else if err != nil || event.Type == harness.AssistantMessage && !bytes.Contains(e.Payload, []byte(`"tool_use"`)) && s.log.turn.events < maxEvents {
		return err // this may be its last word
	}
	return s.overLimit(s.log.turn)
}

func decode(event harness.Event, payload any) error {
	if text := bytes.TrimSpace(event.Payload); len(text) == 0 || text[0] != '{' || agent.Unmarshal(text, payload) != nil {
		return broke("yielded an event of type %s whose payload has the wrong form", event.Type)
	}
	return nil
}

// entryFor checks an event. It returns no entry for those whose fate depends on the log.
func (s *step) entryFor(event harness.Event) (*entry, error) {
	switch {
	case len(event.Payload)+len(event.Metadata) > maxPayload && event.Type != harness.Artifact || len(event.ParentID) > 128:
		return nil, broke("yielded an event of over 3 MiB, or a parent_id of over 128 bytes")
	case len(event.Metadata) > 0 && (!json.Valid(event.Metadata) || len(event.Metadata) > maxPayload):
		return nil, broke("yielded metadata that is not JSON of up to 3 MiB")
	}
	switch event.Type {
	case harness.AssistantDelta, harness.ToolUse, harness.ToolResult:
		return nil, nil
	case harness.AssistantMessage:
		return s.reply(event)
	case harness.AssistantThinking:
		var t harness.Thinking
		err := decode(event, &t)
		return newEntry(event.Type, event.Payload, capsule.Spec{Kind: capsule.KindThinking, Thinking: t.Content}), err
	case harness.PauseTurn:
		var p harness.Pause
		err := decode(event, &p)
		p.Reason = s.clean.text(p.Reason, 2000)
		return note(event.Type, p, "paused: %s", p.Reason), err
	case harness.Error:
		var p harness.Problem
		err := decode(event, &p)
		return s.problem(p), err
	case harness.Artifact:
		return s.artifact(event)
	}
	return nil, broke("may not yield an event of type %.40q", event.Type)
}

func (s *step) reply(event harness.Event) (*entry, error) {
	var m harness.Message
	if err := decode(event, &m); err != nil {
		return nil, err
	}
	for _, block := range m.Content {
		if err := checkCall(block.ID, block.Name); block.Type == "tool_use" && err != nil {
			return nil, err
		}
	}
	if u := m.Usage; min(u.Input, u.Output, u.CacheRead, u.CacheWrite) < 0 || max(u.Input, u.Output, u.CacheRead, u.CacheWrite) > 1e12 {
		return nil, broke("yielded a count of tokens that is not from 0 to 1e12")
	}
	spec := capsule.Spec{
		Kind: capsule.KindReply, Response: harness.TextOf(m.Content), Model: capsule.Quote(cmp.Or(m.Model, s.opening.Agent.Model.ID)),
		Usage: capsule.Tokens{Input: m.Usage.Input, Output: m.Usage.Output, CacheRead: m.Usage.CacheRead, CacheWrite: m.Usage.CacheWrite}.Usage(),
	}
	if spec.Response == "" {
		spec.Kind = capsule.KindUsage // its calls have capsules of their own
	}
	return newEntry(event.Type, event.Payload, spec), nil
}

// match holds a harness's own tool_use or tool_result to the log. It returns an entry only
// for a call that is new. The caller holds mu.
func (s *step) match(event harness.Event) (*entry, error) {
	if event.Type == harness.ToolUse {
		var use harness.Call
		if err := decode(event, &use); err != nil {
			return nil, err
		}
		c, err := s.lookUp(&use)
		if err != nil || c != nil && c.useID != "" {
			return nil, err
		}
		return useEntry(use), nil
	}
	var told harness.Result
	if err := decode(event, &told); err != nil {
		return nil, err
	}
	c := s.calls[told.ID]
	switch {
	case c != nil && c.result == nil && s.holds[told.ID] != "":
		return nil, harness.ErrHeld
	case c == nil || c.result == nil:
		return nil, broke("yielded a result for the call %.200q, which was not executed", told.ID)
	case told.IsError != c.result.IsError || harness.TextOf(told.Content) != harness.TextOf(c.result.Content):
		return nil, broke("yielded another result for the call %.200q than its tool gave", told.ID)
	}
	return nil, nil
}
