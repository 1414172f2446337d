package child

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/rpc"
)

const maxRunning = 64

// A step serves the child's requests until the child has answered purser's.
type step struct {
	*Harness
	ctx     context.Context
	cancel  context.CancelFunc
	tools   harness.Tools
	yield   func(harness.Event, error) bool // nil once it has returned false
	inbox   chan *rpc.Message
	done    chan struct{}
	running chan struct{} // has a value for each call
}

// Step implements [harness.Harness].
func (h *Harness) Step(ctx context.Context, session harness.Session, events harness.Events, tools harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		s := &step{
			Harness: h, tools: tools, yield: yield,
			inbox: make(chan *rpc.Message), done: make(chan struct{}), running: make(chan struct{}, maxRunning),
		}
		s.ctx, s.cancel = context.WithCancel(ctx)
		defer s.cancel()
		if !h.step.CompareAndSwap(nil, s) {
			yield(harness.Event{}, errors.New("the harness is in another step"))
			return
		}
		h.follow(session.ID, events)
		err := s.run(session)
		h.step.Store(nil)
		close(s.done)
		if err != nil && s.yield != nil {
			yield(harness.Event{}, err)
		}
	}
}

func (h *Harness) follow(session string, events harness.Events) {
	h.sending.Lock()
	defer h.sending.Unlock()
	if h.session != session {
		h.mirrored = -1
	}
	h.session, h.events = session, events
}

func (s *step) run(session harness.Session) error {
	params := map[string]any{"session": filledSession(session), "tools": append([]harness.Tool{}, s.tools.List()...)}
	answer, done := s.request(s.ctx, "step", params, func() bool { return len(s.running) > 0 })
	defer done()
	select {
	case m := <-s.inbox: // and with it the part of the reader, which spares each event two handovers
		if len(answer) > 0 { // which came before it
			go s.answer(m.ID, nil, errNoStep)
		}
		for ; m != nil && len(answer) == 0; m = s.next() {
			if m.Method != "" && s.serve(m) != nil {
				return s.fail("sent %w", &rpc.BrokenError{Line: m.Params})
			}
		}
	case m := <-answer:
		return s.outcome(m)
	case <-s.alive.Done():
	}
	if len(answer) == 0 {
		return context.Cause(s.alive)
	}
	return s.outcome(<-answer)
}

func (s *step) outcome(m *rpc.Message) error {
	switch {
	case m.Error == nil:
		return nil
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case m.Error.Code == rpc.Held:
		return harness.ErrHeld
	case m.Error.Code == rpc.Retry:
		wait := min(max(m.Error.Data.RetryAfterMS, 0), float64(time.Hour.Milliseconds()))
		return &harness.RetryError{Err: s.refusal(m.Error), After: time.Duration(wait) * time.Millisecond}
	}
	return s.refusal(m.Error)
}

func (s *step) serve(m *rpc.Message) error {
	if m.Method == "execute" {
		var params struct {
			harness.Call
			Own bool `json:"own"`
		}
		if err := json.Unmarshal(m.Params, &params); err != nil || m.ID == nil {
			return cmp.Or(err, errors.New("execute needs an id"))
		} else if params.Own {
			params.Func = func(ctx context.Context) harness.Result { return s.invoke(ctx, params.ID) }
		}
		go s.execute(m.ID, params.Call)
		return nil
	}
	var params struct {
		Type     harness.Type    `json:"type"`
		Payload  json.RawMessage `json:"payload"`
		ParentID string          `json:"parent_id"`
		Metadata json.RawMessage `json:"metadata"`
	}
	if err := json.Unmarshal(m.Params, &params); err != nil {
		return err
	}
	event := harness.Event{Type: params.Type, Payload: params.Payload, ParentID: params.ParentID, Metadata: params.Metadata}
	var failure *rpc.Error
	if s.yield == nil || !s.yield(event, nil) {
		s.yield, failure = nil, &rpc.Error{Code: rpc.Over, Message: "the step is over"}
		s.cancel()
	}
	if m.ID != nil && s.answerNow(m.ID, failure) && !s.conn.Buffered() {
		linger(s.stdout)
	}
	return nil
}

func (s *step) execute(id json.RawMessage, call harness.Call) {
	s.running <- struct{}{}
	result, err := s.tools.Execute(s.ctx, call)
	<-s.running
	var failure *rpc.Error
	if errors.Is(err, harness.ErrHeld) {
		failure = &rpc.Error{Code: rpc.Held, Message: err.Error()}
	} else if err != nil {
		failure = &rpc.Error{Code: rpc.Over, Message: err.Error()}
	}
	result.Content = append([]harness.Block{}, result.Content...)
	s.answer(id, result, failure)
}

// invoke runs a function of the child's own.
func (h *Harness) invoke(ctx context.Context, id string) (result harness.Result) {
	err := h.call(ctx, "invoke", map[string]string{"tool_use_id": id}, &result)
	if err == nil {
		return result
	}
	code := harness.Failed
	if _, answered := errors.AsType[*rpc.Error](err); !answered {
		code = harness.OutcomeUnknown
	} else if ctx.Err() != nil {
		code = harness.Cancelled
	}
	return harness.Result{IsError: true, Code: code, Content: harness.TextBlocks(err.Error())}
}
