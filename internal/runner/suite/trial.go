package suite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/runner"
)

// A trial is one scenario's session, and what was seen of it.
type trial struct {
	*bench
	ctx     context.Context
	cancel  context.CancelFunc
	session runner.Session
	trace   string // of the error that ended a turn
	// These are random, so that a harness can know them only from where it should.
	system, prompt, answer, input string
	results                       map[string]string // by tool

	script atomic.Pointer[script]
	during func(context.Context) // if set, is what each tool does
	killed atomic.Bool

	mu        sync.Mutex
	runs      map[string][]string // the inputs, by tool
	requests  []*request
	complaint string
	told      harness.Session
	changes   map[harness.Lifecycle]error
}

// words returns random words. They have letters alone, so no redaction or escaping touches them.
func words(n int) string {
	list := make([]string, n)
	for i := range list {
		for range 4 {
			list[i] += string([]byte{"bdfgklmnprtvz"[rand.N(13)], "aeiou"[rand.N(5)]})
		}
	}
	return strings.Join(list, " ")
}

func (b *bench) newTrial(ctx context.Context) (t *trial, err error) {
	t = &trial{
		bench: b, system: "Your name is " + words(1), prompt: "Please do " + words(2), answer: "Done with " + words(6), input: words(2),
		results: map[string]string{echo: words(2), toolA: words(2), toolB: words(2), failing: "It broke at " + words(2)},
		runs:    map[string][]string{}, changes: map[harness.Lifecycle]error{},
	}
	t.ctx, t.cancel = context.WithCancel(ctx)
	b.subject.trial.Store(t)
	b.model.trial.Store(t)
	t.session, err = b.runner.Create(ctx, runner.Plan{Agent: b.agent(t.system), Owner: "suite"})
	return t, err
}

// finish leaves nothing of the trial running, and returns why the model first refused a request.
func (t *trial) finish(failed bool) (complaint string) {
	t.mu.Lock()
	complaint = t.complaint
	t.mu.Unlock()
	if failed && !t.idle() {
		t.subject.current.Load().Kill()
		_ = t.interrupt() // the scenario has failed already
		t.await(t.Timeout, t.idle)
	}
	t.cancel()
	return complaint
}

func (t *trial) runTool(ctx context.Context, call harness.Call) harness.Result {
	t.mu.Lock()
	t.runs[call.Name] = append(t.runs[call.Name], string(call.Input))
	t.mu.Unlock()
	if t.during != nil {
		t.during(ctx)
	}
	result := harness.Result{Content: harness.TextBlocks(t.results[call.Name])}
	if call.Name == failing {
		result.IsError, result.Code = true, harness.Failed
	}
	return result
}

// await reports whether something came true in time. Starting the harness takes none.
func (t *trial) await(limit time.Duration, done func() bool) bool {
	for began := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if t.subject.starting.Load() {
			began = time.Now()
		}
		if t.ctx.Err() != nil || time.Since(began) > limit {
			return false
		}
	}
	return true
}

func (t *trial) idle() bool {
	busy, err := t.runner.Busy(t.ctx, t.session.ID)
	return !busy && err == nil
}

func (t *trial) post(e harness.Event) error {
	_, err := t.runner.Post(t.ctx, t.session.ID, runner.Post{Event: e, Sender: "suite"})
	return err
}

func (t *trial) say(text string) error {
	return t.post(harness.NewEvent(harness.UserMessage, harness.Message{Content: harness.TextBlocks(text)}))
}

func (t *trial) interrupt() error { return t.post(harness.Event{Type: harness.Interrupt}) }

// log returns the session's events. If the ledger fails, the checks find them missing.
func (t *trial) log() (log []harness.Event) {
	for feed, more := t.runner.Feed(t.session, 0), true; more; {
		var events []harness.Event
		events, more, _ = feed.Next(t.ctx, 1000)
		log = append(log, events...)
	}
	return log
}

// A turn is the events since the last prompt.
type turn []harness.Event

func (t *trial) lastTurn() turn {
	log := t.log()
	prompt, _ := harness.Events(func() []harness.Event { return log }).Latest(harness.UserMessage)
	return log[prompt.Seq:]
}

func payloads[T any](events turn, kind harness.Type) (all []T) {
	for _, e := range events {
		if e.Type == kind {
			var payload T
			_ = e.Decode(&payload) // the runtime has checked it
			all = append(all, payload)
		}
	}
	return all
}

// ended waits for the turn to end, which it must for a reason.
func (t *trial) ended(reason string) (turn, error) {
	if !t.await(t.Timeout, t.idle) {
		t.trace = t.subject.Trace()
		return nil, fmt.Errorf("expected the turn to end, got no end within %s", t.Timeout)
	}
	events := t.lastTurn()
	changes := payloads[runner.Change](events, harness.Status)
	if len(changes) == 0 {
		return nil, errors.New("the log cannot be read")
	}
	got := changes[len(changes)-1].Reason
	if problems := payloads[harness.Problem](events, harness.Error); got == "error" && len(problems) > 0 {
		p := problems[len(problems)-1]
		got, t.trace = "the error: "+p.Message, p.Trace
	}
	if got != reason {
		return nil, fmt.Errorf("expected the turn to end with %s, got %s", reason, got)
	}
	return events, nil
}

// ask runs a turn against a script.
func (t *trial) ask(prompt string, s script) (turn, error) {
	t.script.Store(&s)
	if err := t.say(prompt); err != nil {
		return nil, err
	}
	return t.ended("end_turn")
}

// chat runs a turn in which the model only answers.
func (t *trial) chat(prompt string) (turn, error) {
	answer := "Done with " + words(6)
	events, err := t.ask(prompt, func(r *request) reply {
		if !r.has(prompt) {
			return reply{refusal: "it lacks the latest prompt"}
		}
		return reply{text: answer}
	})
	if err != nil {
		return nil, err
	}
	return events, events.endsWith(answer)
}

func (events turn) endsWith(answer string) error {
	messages := payloads[harness.Message](events, harness.AssistantMessage)
	if len(messages) == 0 {
		return errors.New("expected an assistant.message, got none")
	}
	last := messages[len(messages)-1]
	if got := strings.TrimSpace(harness.TextOf(last.Content)); got != answer {
		return fmt.Errorf("expected the last assistant.message to be the model's %q, got %.200q", answer, got)
	} else if last.StopReason != "end_turn" {
		return fmt.Errorf("expected the stop_reason end_turn, got %.40q", last.StopReason)
	} else if slices.ContainsFunc(messages[:len(messages)-1], func(m harness.Message) bool { return strings.Contains(harness.TextOf(m.Content), answer) }) {
		return errors.New("expected the answer once, got it in several messages")
	}
	for _, e := range slices.Backward(events) {
		if e.Type == harness.AssistantMessage {
			break
		} else if e.Type == harness.ToolUse || e.Type == harness.ToolResult || e.Type == harness.AssistantDelta {
			return fmt.Errorf("expected the answer to come last, got %s after it", e.Type)
		}
	}
	return nil
}

// sent returns the requests that the model has had.
func (t *trial) sent() []*request {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.requests)
}

func (t *trial) modelSaw(texts ...string) bool {
	return slices.ContainsFunc(t.sent(), func(r *request) bool { return r.has(texts...) })
}

// usedOnce checks that just these tools ran, once each, and that the model was told.
func (t *trial) usedOnce(names ...string) error {
	for _, tool := range (kit{}).List() {
		t.mu.Lock()
		inputs := slices.Clone(t.runs[tool.Name])
		t.mu.Unlock()
		var got map[string]string
		switch wanted := slices.Contains(names, tool.Name); {
		case !wanted && len(inputs) > 0:
			return fmt.Errorf("expected no run of %s, got %d", tool.Name, len(inputs))
		case !wanted:
		case len(inputs) > 0 && !t.modelSaw(t.results[tool.Name]):
			return fmt.Errorf("expected the model to be sent the result of %s, got no request with it", tool.Name)
		case len(inputs) != 1:
			return fmt.Errorf("expected 1 run of %s, got %d", tool.Name, len(inputs))
		case json.Unmarshal([]byte(inputs[0]), &got) != nil || len(got) != 1 || got["text"] != t.input:
			return fmt.Errorf(`expected %s to get the model's input {"text":%q}, got %.200s`, tool.Name, t.input, inputs[0])
		}
	}
	return nil
}

// calling is a model that calls each tool whose result it has not been sent, and then answers.
func (t *trial) calling(names ...string) script {
	return func(r *request) reply {
		calls := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return r.has(t.results[name]) })
		if len(calls) > 0 {
			return reply{calls: calls}
		}
		return reply{text: t.answer}
	}
}

// useTools runs a turn in which the model needs tools. What they saw says more than how it ended.
func (t *trial) useTools(s script, names ...string) (turn, error) {
	events, err := t.ask(t.prompt, s)
	if used := t.usedOnce(names...); err != nil && used != nil && len(t.sent()) > 0 {
		return nil, fmt.Errorf("%w; and %w", used, err)
	} else if err != nil || used != nil {
		return nil, cmp.Or(err, used)
	}
	return events, events.endsWith(t.answer)
}
