package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/runner/child"
)

type scenario struct {
	name string
	// optional says that a harness may declare it unsupported.
	optional bool
	run      func(*trial) error
}

func scenarios() []scenario {
	return []scenario{
		{"basic_step", false, basicStep},
		{"tool_use", false, toolUse},
		{"streaming", true, streaming},
		{"cancellation", true, cancellation},
		{"resume", true, resume},
		{"parallel_tools", true, parallelTools},
		{"error_handling", false, errorHandling},
		{"pause_turn", true, pauseTurn},
		{"lifecycle", false, lifecycle},
		{"idempotence", false, idempotence},
	}
}

func basicStep(t *trial) error {
	var history []string
	for _, prompt := range []string{t.prompt, "Now do " + words(2)} {
		events, err := t.chat(prompt)
		messages := payloads[harness.Message](events, harness.AssistantMessage)
		switch {
		case err != nil:
			return err
		case len(messages) != 1:
			return fmt.Errorf("expected 1 assistant.message, got %d", len(messages))
		case !t.modelSaw(prompt, t.system):
			return errors.New("expected the model to be sent the agent's system prompt, got no request with it")
		case !t.modelSaw(append(history, prompt)...):
			return errors.New("expected the second request to hold the first prompt and its answer, got none that does")
		}
		history = append(history, prompt, strings.TrimSpace(harness.TextOf(messages[0].Content)))
	}
	return t.usedOnce()
}

func toolUse(t *trial) error {
	events, err := t.useTools(t.calling(echo), echo)
	if uses := payloads[harness.Call](events, harness.ToolUse); err == nil && len(uses) != 1 {
		return fmt.Errorf("expected 1 tool_use in the log, got %d", len(uses))
	}
	return err
}

func deltasOf(events turn) string {
	var text strings.Builder
	for _, d := range payloads[harness.Delta](events, harness.AssistantDelta) {
		text.WriteString(d.Delta.Text)
	}
	return text.String()
}

func streaming(t *trial) error {
	var asked, early atomic.Bool
	events, err := t.ask(t.prompt, func(r *request) reply {
		asked.Store(r.Stream)
		return reply{text: t.answer, midway: func(context.Context) {
			early.Store(r.Stream && t.await(t.Patience, func() bool { return deltasOf(t.lastTurn()) != "" }))
		}}
	})
	if err == nil {
		err = events.endsWith(t.answer)
	}
	switch got := deltasOf(events); {
	case err != nil:
		return err
	case !asked.Load():
		return errors.New("expected the model to be asked for a stream, got a request for a whole reply")
	case !early.Load():
		return fmt.Errorf("expected an assistant.delta while the model was still writing, got none within %s", t.Patience)
	case got != t.answer:
		return fmt.Errorf("expected the deltas to add up to %q, got %.200q", t.answer, got)
	}
	return nil
}

func cancellation(t *trial) error {
	var stalled, hungUp atomic.Int32
	t.script.Store(new(script(func(*request) reply {
		return reply{text: t.answer, midway: func(ctx context.Context) {
			stalled.Add(1)
			<-ctx.Done()
			hungUp.Add(1)
		}}
	})))
	if err := t.say(t.prompt); err != nil {
		return err
	} else if t.await(t.Timeout, func() bool { return stalled.Load() > 0 || t.idle() }); stalled.Load() == 0 {
		return errors.New("expected the model to be asked, got no request")
	}
	process := t.subject.current.Load()
	if err := t.interrupt(); err != nil {
		return err
	} else if _, err := t.ended("interrupted"); err != nil {
		return err
	} else if !process.Alive() {
		t.trace = process.Trace()
		return fmt.Errorf("expected the step to return within %s of being cancelled, got a process that died or had to be killed", child.CancelTime)
	} else if !t.await(t.Patience, func() bool { return hungUp.Load() == stalled.Load() }) {
		return fmt.Errorf("expected the harness to hang up on the model, got a request still open after %s", t.Patience)
	} else if _, err := t.chat("Now do " + words(2)); err != nil {
		return fmt.Errorf("after the interrupt: %w", err)
	}
	return nil
}

func resume(t *trial) error {
	var killed atomic.Bool
	_, err := t.useTools(func(r *request) reply {
		if !r.has(t.results[toolA]) {
			return t.calling(toolA)(r)
		} else if killed.CompareAndSwap(false, true) {
			t.killed.Store(true)
			t.subject.current.Load().Kill()
		}
		return t.calling(toolB)(r)
	}, toolA, toolB)
	if err != nil && killed.Load() {
		return fmt.Errorf("after SIGKILL between the calls: %w", err)
	}
	return err
}

func parallelTools(t *trial) error {
	var begun atomic.Int32
	var alone atomic.Bool
	t.during = func(ctx context.Context) {
		begun.Add(1)
		if !t.await(t.Patience, func() bool { return begun.Load() > 1 || ctx.Err() != nil }) {
			alone.Store(true)
		}
	}
	_, err := t.useTools(t.calling(toolA, toolB), toolA, toolB)
	if err == nil && alone.Load() {
		return fmt.Errorf("expected both tools to run at once, got one alone for %s", t.Patience)
	}
	return err
}

func errorHandling(t *trial) error {
	_, err := t.useTools(t.calling(failing), failing)
	return err
}

func pauseTurn(t *trial) error {
	part := "First comes " + words(4)
	events, err := t.ask(t.prompt, func(r *request) reply {
		if r.has(part) {
			return reply{text: t.answer}
		}
		return reply{text: part, cutOff: true}
	})
	pause := slices.IndexFunc(events, func(e harness.Event) bool { return e.Type == harness.PauseTurn })
	switch {
	case err != nil:
		return err
	case pause < 0:
		return errors.New("expected a pause_turn after a reply that was cut off, got none")
	case !payloads[harness.Pause](events, harness.PauseTurn)[0].CanContinue:
		return errors.New("expected a pause_turn with can_continue, got one without")
	}
	if after := events[pause:]; after.endsWith(part+t.answer) != nil && after.endsWith(part+" "+t.answer) != nil { // the last message may have both
		return after.endsWith(t.answer)
	}
	return nil
}

func lifecycle(t *trial) error {
	if _, err := t.chat(t.prompt); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.ctx, t.Timeout)
	defer cancel()
	if err := t.subject.Lifecycle(ctx, t.sessionTold(), harness.Interrupted); err == nil {
		if _, err := t.chat("Now do " + words(2)); err != nil {
			return fmt.Errorf("after interrupted and resumed: %w", err)
		} else if err := t.runner.Terminate(t.ctx, t.session.ID, "suite"); err != nil {
			return err
		}
		t.await(t.Timeout, t.idle)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, change := range []harness.Lifecycle{harness.Created, harness.Interrupted, harness.Resumed, harness.Terminated} {
		if err, told := t.changes[change]; !told {
			return fmt.Errorf("expected the harness to take %s, got no answer", change)
		} else if err != nil {
			return fmt.Errorf("expected the harness to take %s, got the error: %w", change, err)
		}
	}
	return nil
}

func (t *trial) sessionTold() harness.Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.told
}

// idempotence calls Step itself, since the runtime would not on a turn that it knows to be finished.
func idempotence(t *trial) error {
	events, err := t.useTools(t.calling(echo), echo)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.ctx, t.Timeout)
	defer cancel()
	log, asked := t.log(), len(t.sent())
	tools := &replay{results: payloads[harness.Result](events, harness.ToolResult)}
	for event, failure := range t.subject.current.Load().Step(ctx, t.sessionTold(), func() []harness.Event { return log }, kit{tools, t}) {
		var of harness.Result // or a call, which has its id under the same name
		if failure != nil {
			err = fmt.Errorf("expected a second step to return, got the error: %w", failure)
		} else if event.Type != harness.ToolUse && event.Type != harness.ToolResult || event.Decode(&of) != nil || tools.index(of.ID) < 0 {
			err = fmt.Errorf("expected no event from a second step, got %.40s", event.Type)
			break
		}
	}
	if tools.repeated.Load() {
		return errors.New("expected no call from a second step, got one under a new id")
	} else if more := len(t.sent()) - asked; more > 0 {
		return fmt.Errorf("expected no request to the model from a second step, got %d", more)
	}
	return err
}

// A replay gives the results that the log has, and notes any other call.
type replay struct {
	results  []harness.Result
	repeated atomic.Bool
}

func (r *replay) index(id string) int {
	return slices.IndexFunc(r.results, func(result harness.Result) bool { return result.ID == id })
}

func (*replay) List() []harness.Tool { return nil }

func (r *replay) Execute(_ context.Context, call harness.Call) (harness.Result, error) {
	if i := r.index(call.ID); i >= 0 {
		return r.results[i], nil
	}
	r.repeated.Store(true)
	return harness.Result{}, errors.New("the turn is finished")
}
