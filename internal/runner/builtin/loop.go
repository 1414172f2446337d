package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/hint"
)

const parallelCalls = 16

// goOn follows a reply that was cut short. Ending the request on that reply would be a
// prefill, which many models refuse.
const goOn = "Your reply was cut off. Go on from where it stopped, without repeating it. " +
	"If a tool call was cut off, it did not run: make it again in smaller parts."

var errStopped = errors.New("the runtime takes no more events")

// A loop is a harness that asks a model, and runs its calls, until the model has answered.
type loop struct {
	stateless
	provider
	getenv func(string) string
	stall  time.Duration
	pulse  time.Duration
}

func (l *loop) Info() harness.Info { return info(l.name) }

func (l *loop) Step(ctx context.Context, session harness.Session, events harness.Events, tools harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		emit := func(event harness.Event) error {
			if !yield(event, nil) {
				return errStopped
			}
			return nil
		}
		if err := l.run(ctx, session.Agent, events, tools, emit); err != nil && !errors.Is(err, errStopped) {
			yield(harness.Event{}, err)
		}
	}
}

// run takes each decision from the log, so that going on after a crash is no special case.
func (l *loop) run(ctx context.Context, agent harness.Agent, events harness.Events, tools harness.Tools, emit func(harness.Event) error) error {
	c := newConversation()
	for {
		if err := cmp.Or(ctx.Err(), c.read(events())); err != nil {
			return err
		}
		var err error
		switch calls := c.open(); {
		case len(calls) > 0:
			err = execute(ctx, tools, calls)
		case c.cutOff():
			return emit(withNote(harness.PauseTurn, harness.Pause{Reason: c.last.stop, CanContinue: true}, note{Prompt: goOn}))
		case c.answered():
			return nil
		default:
			err = l.askModel(ctx, agent, c, tools.List(), emit)
		}
		if err != nil {
			return err
		}
		if len(events()) == c.length {
			return errors.New("the log did not take the step's events")
		}
	}
}

func (l *loop) askModel(ctx context.Context, agent harness.Agent, c *conversation, tools []harness.Tool, emit func(harness.Event) error) error {
	s, err := l.server(agent.Model)
	if err != nil {
		return err
	}
	newest, sent := 0, time.Now()
	send := func(index int, text string) error {
		newest, sent = index, time.Now()
		return emit(harness.NewEvent(harness.AssistantDelta, harness.Delta{Index: index, Delta: harness.Block{Type: "text_delta", Text: text}}))
	}
	delta := func(index int, text string) error {
		if text == "" {
			return nil
		}
		return send(index, text)
	}
	s.heard = func() error {
		if time.Since(sent) < l.pulse {
			return nil
		}
		return send(newest, "")
	}
	r, err := l.ask(ctx, s, question{agent: agent, tools: tools, turns: c.turns, delta: delta})
	if err != nil {
		return err
	}
	r.model = cmp.Or(r.model, agent.Model.ID)
	for _, event := range r.events(c) {
		if err := emit(event); err != nil {
			return err
		}
	}
	switch r.stop {
	case stopRefusal:
		return fmt.Errorf("the model refused to go on: %s", cmp.Or(s.quote(r.why), "it gave no reason"))
	case stopContextFull:
		return hint.Wrap(errors.New("the conversation has filled the model's context window"), "start a new session")
	}
	return nil
}

// execute runs calls at once, and returns when all have ended. A held call is the error only
// if nothing worse happened.
func execute(ctx context.Context, tools harness.Tools, calls []harness.Call) error {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	held := make([]error, len(calls))
	for i, call := range calls {
		group.Go(func() (err error) {
			defer func() { // the runtime cannot recover a panic in this goroutine
				if cause := recover(); cause != nil {
					err = fmt.Errorf("the call of %s panicked: %v", call.Name, cause)
				}
			}()
			if _, err = tools.Execute(ctx, call); errors.Is(err, harness.ErrHeld) {
				held[i], err = err, nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return cmp.Or(held...)
}

func withNote(t harness.Type, payload any, n note) harness.Event {
	event := harness.NewEvent(t, payload)
	event.Metadata, _ = json.Marshal(n)
	return event
}
