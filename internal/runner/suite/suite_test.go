package suite

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/runner/builtin"
	"github.com/purser-project/purser/internal/runner/child"
)

// TestMain makes the test binary a harness: a built-in one, with the fault that FAULT names.
func TestMain(m *testing.M) {
	if os.Getenv("HARNESS") == "" {
		os.Exit(m.Run())
	}
	h := faulty{Harness: builtIn()}
	for _, f := range faults() {
		if f.name == os.Getenv("FAULT") {
			h.fault = f
		}
	}
	if err := harness.Serve(h); err != nil {
		log.Fatal(err)
	}
}

func builtIn() harness.Harness {
	all := builtin.All(os.Getenv)
	return all[slices.IndexFunc(all, func(h harness.Harness) bool { return h.Info().Name == os.Getenv("HARNESS") })]
}

// A stepCall is the arguments of one step, for a fault to tamper with.
type stepCall struct {
	ctx     context.Context
	session harness.Session
	events  harness.Events
	tools   harness.Tools
	yield   func(harness.Event, error) bool
}

type fault struct {
	scenario, name, want string
	tamper               func(*stepCall)
}

type faulty struct {
	harness.Harness
	fault
}

func (f faulty) Step(ctx context.Context, session harness.Session, events harness.Events, tools harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		s := &stepCall{ctx, session, events, tools, yield}
		if f.tamper != nil {
			f.tamper(s)
		}
		f.Harness.Step(s.ctx, s.session, s.events, s.tools)(s.yield)
	}
}

func (f faulty) Lifecycle(_ context.Context, _ harness.Session, change harness.Lifecycle) error {
	if f.name == "fails on "+string(change) {
		return errors.New("not implemented")
	}
	return nil
}

func (f faulty) Unsupported() (excuses map[string]string) {
	_ = json.Unmarshal([]byte(os.Getenv("EXCUSES")), &excuses)
	return excuses
}

type execute func(context.Context, harness.Call) (harness.Result, error)

type tampered struct {
	list []harness.Tool
	execute
}

func (t tampered) List() []harness.Tool { return t.list }

func (t tampered) Execute(ctx context.Context, call harness.Call) (harness.Result, error) {
	return t.execute(ctx, call)
}

func onCall(fn func(run func(harness.Call) (harness.Result, error), call harness.Call) (harness.Result, error)) func(*stepCall) {
	return func(s *stepCall) {
		real := s.tools
		s.tools = tampered{real.List(), func(ctx context.Context, call harness.Call) (harness.Result, error) {
			return fn(func(call harness.Call) (harness.Result, error) { return real.Execute(ctx, call) }, call)
		}}
	}
}

// onEvent replaces each event of a type with those that fn returns.
func onEvent(kind harness.Type, fn func(harness.Event) []harness.Event) func(*stepCall) {
	return func(s *stepCall) {
		yield := s.yield
		s.yield = func(e harness.Event, err error) bool {
			if e.Type != kind {
				return yield(e, err)
			}
			return !slices.ContainsFunc(fn(e), func(e harness.Event) bool { return !yield(e, nil) })
		}
	}
}

func replace(kind harness.Type, old, with string) func(*stepCall) {
	return onEvent(kind, func(e harness.Event) []harness.Event {
		e.Payload = []byte(strings.Replace(string(e.Payload), old, with, 1))
		return []harness.Event{e}
	})
}

// forget hides the events, but for prompts, that keep refuses at the start of the step.
func forget(s *stepCall, keep func(harness.Event) bool) {
	real, before := s.events, len(s.events())
	s.events = func() []harness.Event {
		return slices.DeleteFunc(slices.Clone(real()), func(e harness.Event) bool { return e.Seq < int64(before) && e.Type != harness.UserMessage && !keep(e) })
	}
}

func faults() []fault {
	var oneAtATime sync.Mutex
	forgetAll := func(s *stepCall) { forget(s, func(harness.Event) bool { return false }) }
	type run = func(harness.Call) (harness.Result, error)
	return []fault{
		{"basic_step", "drops the system prompt", "expected the model to be sent the agent's system prompt", func(s *stepCall) { s.session.Agent.System = "" }},
		{"basic_step", "forgets its answers", "expected the second request to hold the first prompt and its answer", forgetAll},
		{"basic_step", "rewords the answer", `got "Fine with `, replace(harness.AssistantMessage, "Done", "Fine")},
		{"tool_use", "runs each tool three times", "expected 1 run of echo, got 3", onCall(func(run run, call harness.Call) (harness.Result, error) {
			for _, suffix := range []string{"x", "y"} {
				_, _ = run(harness.Call{ID: call.ID + suffix, Name: call.Name, Input: call.Input})
			}
			return run(call)
		})},
		{"tool_use", "makes the result up", "expected 1 run of echo, got 0", onCall(func(run run, call harness.Call) (harness.Result, error) {
			call.Func = func(context.Context) harness.Result { return harness.Result{Content: harness.TextBlocks("ok")} }
			return run(call)
		})},
		{"tool_use", "changes the input", "expected echo to get the model's input", onCall(func(run run, call harness.Call) (harness.Result, error) {
			call.Input = []byte(`{"text":"mine"}`)
			return run(call)
		})},
		{"tool_use", "logs a result before its call", "which was not executed", func(s *stepCall) {
			s.yield(harness.NewEvent(harness.ToolResult, harness.Result{ID: "early"}), nil)
		}},
		{"tool_use", "offers no tools", "it does not offer the tool echo", func(s *stepCall) { s.tools = tampered{nil, s.tools.Execute} }},
		{"streaming", "streams another text", "expected the deltas to add up to", replace(harness.AssistantDelta, "Done", "Fine")},
		{"streaming", "holds deltas back", "expected an assistant.delta while the model was still writing", func(s *stepCall) {
			var held []harness.Event
			onEvent(harness.AssistantMessage, func(e harness.Event) []harness.Event { return append(held, e) })(s)
			onEvent(harness.AssistantDelta, func(e harness.Event) []harness.Event { held = append(held, e); return nil })(s)
		}},
		{"cancellation", "ignores it", "expected the step to return within 3s", func(s *stepCall) {
			s.ctx = context.WithoutCancel(s.ctx)
			onEvent(harness.AssistantDelta, func(harness.Event) []harness.Event { return nil })(s)
		}},
		{"cancellation", "leaves its request open", "expected the harness to hang up on the model", func(s *stepCall) {
			go builtIn().Step(context.WithoutCancel(s.ctx), s.session, s.events, s.tools)(func(harness.Event, error) bool { return true })
			<-s.ctx.Done()
		}},
		{"resume", "starts the turn again", "after SIGKILL between the calls: expected 1 run of tool_a, got 2", forgetAll},
		{"parallel_tools", "runs one at a time", "expected both tools to run at once", onCall(func(run run, call harness.Call) (harness.Result, error) {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			return run(call)
		})},
		{"error_handling", "raises the failure", "expected the model to be sent the result of failing_tool", onCall(func(run run, call harness.Call) (harness.Result, error) {
			if result, err := run(call); !result.IsError {
				return result, err
			}
			return harness.Result{}, errors.New("the tool failed")
		})},
		{"pause_turn", "never pauses", "expected a pause_turn after a reply that was cut off", onEvent(harness.PauseTurn, func(harness.Event) []harness.Event { return nil })},
		{"pause_turn", "cannot go on", "expected a pause_turn with can_continue", replace(harness.PauseTurn, "true", "false")},
		{"lifecycle", "fails on interrupted", "expected the harness to take interrupted, got the error: not implemented", nil},
		{"lifecycle", "fails on terminated", "expected the harness to take terminated, got the error: not implemented", nil},
		{"idempotence", "answers again", "expected no event from a second step, got assistant.message", func(s *stepCall) {
			if e, ok := s.events.Latest(harness.AssistantMessage); ok {
				s.yield(e, nil)
			}
		}},
		{"idempotence", "repeats the call", "expected no call from a second step", func(s *stepCall) {
			if _, ok := s.events.Latest(harness.ToolResult); ok {
				_, _ = s.tools.Execute(s.ctx, harness.Call{ID: "again", Name: echo, Input: []byte(`{"text":"x"}`)})
			}
		}},
	}
}

func run(t *testing.T, o Options, env ...string) Report {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	o.Start = func(ctx context.Context, more []string) (*child.Harness, error) {
		return child.Start(ctx, child.Command{Name: "tested", Args: []string{self}, Env: slices.Concat(env, more, []string{"HARNESS=" + o.Provider})})
	}
	report, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestBuiltInHarnessesPass(t *testing.T) {
	for _, provider := range []string{"anthropic", "openai"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			if report := run(t, Options{Provider: provider}); !report.OK || report.Passed != 10 {
				t.Errorf("%+v", report)
			}
		})
	}
}

func TestEachScenarioFailsAFaultyHarness(t *testing.T) {
	for _, s := range scenarios() {
		if !slices.ContainsFunc(faults(), func(f fault) bool { return f.scenario == s.name }) {
			t.Errorf("no fault is meant for %s", s.name)
		}
	}
	for _, f := range faults() {
		t.Run(f.scenario+"/"+f.name, func(t *testing.T) {
			t.Parallel()
			o := Options{Provider: "openai", Only: []string{f.scenario}}
			if slices.Contains([]string{"holds deltas back", "runs one at a time", "leaves its request open"}, f.name) { // what they are waited for never comes
				o.Patience = 100 * time.Millisecond
			}
			report := run(t, o, "FAULT="+f.name)
			if got := report.Scenarios[0]; report.OK || report.Failed != 1 || got.Status != Failed || !strings.Contains(got.Message, f.want) {
				t.Errorf("got %+v, want a failure with %q", got, f.want)
			}
		})
	}
}

func TestUnsupportedIsNeverPassed(t *testing.T) {
	t.Parallel()
	report := run(t, Options{Provider: "openai", Only: []string{"tool_use", "streaming"}},
		"FAULT=runs each tool three times", `EXCUSES={"tool_use": "too hard", "streaming": "it has none"}`)
	if report.OK || report.Passed != 0 || report.Scenarios[0].Status != Failed {
		t.Errorf("a scenario that is always run was excused: %+v", report)
	}
	if got := report.Scenarios[1]; report.Unsupported != 1 || got.Status != Unsupported || got.Message != "it has none" {
		t.Errorf("got %+v", got)
	}
}

func TestModelRefusesUnpairedCalls(t *testing.T) {
	for messages, want := range map[string]bool{
		`[{"content":"hi"},{"tool_calls":[{"id":"a"}]},{"tool_call_id":"a"}]`:                                 true,
		`[{"content":"hi"},{"tool_calls":[{"id":"a"},{"id":"b"}]},{"tool_call_id":"a"}]`:                      false,
		`[{"content":[{"type":"tool_use","id":"a"}]},{"content":[{"type":"tool_result","tool_use_id":"a"}]}]`: true,
		`[{"content":[{"type":"tool_result","tool_use_id":"a"}]}]`:                                            false,
	} {
		var r request
		if err := json.Unmarshal([]byte(messages), &r.Messages); err != nil || r.paired() != want {
			t.Errorf("%s: paired is %v, error %v", messages, !want, err)
		}
	}
}
