package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/rpc"
)

func (s *server) step(ctx context.Context, p params) error {
	for event, err := range s.harness.Step(ctx, p.Session, s.events, remoteTools{s, ctx, p.Tools}) {
		if err == nil {
			err = s.emit(ctx, event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *server) events() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.log)
}

func (s *server) emit(ctx context.Context, e Event) error {
	told := struct {
		Type     Type            `json:"type"`
		Payload  json.RawMessage `json:"payload"`
		ParentID string          `json:"parent_id,omitzero"`
		Metadata json.RawMessage `json:"metadata,omitempty"`
	}{e.Type, e.Payload, e.ParentID, e.Metadata}
	if ctx.Err() != nil {
		return ctx.Err()
	} else if e.Type == AssistantDelta {
		return s.conn.Send(rpc.Outgoing{Method: "emit", Params: told})
	}
	return s.call("emit", told, nil)
}

func (s *server) call(method string, params, result any) error {
	id, answer := s.conn.Expect()
	if err := s.conn.Send(rpc.Outgoing{ID: id, Method: method, Params: params}); err != nil {
		return fmt.Errorf("%s cannot be sent to purser: %w", method, err)
	}
	select {
	case m := <-answer:
		if m.Error != nil && m.Error.Code == rpc.Held {
			return ErrHeld
		}
		return m.Decode(result)
	case <-s.gone.Done():
		return errors.New("purser has gone")
	}
}

// remoteTools are those of one step.
type remoteTools struct {
	*server
	step context.Context
	list []Tool
}

func (t remoteTools) List() []Tool { return slices.Clone(t.list) }

// Execute passes over its context, as the runtime's does: only the runtime stops a tool halfway.
func (t remoteTools) Execute(_ context.Context, call Call) (result Result, err error) {
	if t.step.Err() != nil {
		return result, t.step.Err()
	} else if len(call.Input) == 0 {
		call.Input = nil
	}
	if call.Func != nil {
		t.mu.Lock()
		t.calls = append(t.calls, &call)
		t.mu.Unlock()
		defer func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.calls = slices.DeleteFunc(t.calls, func(other *Call) bool { return other == &call })
		}()
	}
	err = t.call("execute", struct {
		Call
		Own bool `json:"own,omitzero"`
	}{call, call.Func != nil}, &result)
	return result, err
}

// maxResult is the bytes of text that fit in a message however they are escaped. The runtime keeps fewer.
const maxResult = 2 << 20

func (s *server) invoke(ctx context.Context, id string) (any, *rpc.Error) {
	var run func(context.Context) Result
	s.mu.Lock()
	if i := slices.IndexFunc(s.calls, func(call *Call) bool { return call.ID == id }); i >= 0 {
		run = s.calls[i].Func
	}
	s.mu.Unlock()
	if run == nil {
		return nil, &rpc.Error{Code: rpc.BadParams, Message: "the harness has no such call open"}
	}
	result := run(ctx)
	if text := TextOf(result.Content); len(text) > maxResult {
		result.Content = TextBlocks(strings.ToValidUTF8(text[:maxResult], ""))
	}
	return result, nil
}
