package builtin

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/testenv"
)

func bash(ids ...string) []testenv.Call {
	var calls []testenv.Call
	for _, id := range ids {
		calls = append(calls, testenv.Call{ID: id, Tool: "bash", Input: object{"command": "true && echo <" + id + ">"}})
	}
	return calls
}

func TestEcho(t *testing.T) {
	r := newRuntime(t, api{harness: "echo"}, "")
	r.mustStep()
	for _, text := range []string{"one", "two"} {
		r.say(text)
		r.mustStep()
		r.mustStep()
		r.wantEnd("echo: " + text)
	}
	if len(r.log) != 4 {
		t.Errorf("the log has %d events, want 4", len(r.log))
	}
}

func TestTurn(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r, model := scripted(t, a, testenv.Step{Think: "Hmm, so.", Say: "Looking.", Calls: bash("a")}, testenv.Step{Calls: bash("b")})
		r.mustStep()
		r.mustStep() // on a finished turn

		var types []string
		for _, event := range r.log {
			types = append(types, strings.TrimPrefix(string(event.Type), "assistant."))
		}
		want := "user.message delta delta thinking message tool_use tool_result message tool_use tool_result delta delta message"
		if got := strings.Join(types, " "); got != want {
			t.Errorf("the log is\n%s, want\n%s", got, want)
		}
		deltas := payloads[harness.Delta](r, harness.AssistantDelta)
		if deltas[0].Delta.Text+deltas[1].Delta.Text != "Looking." || deltas[1].Index != 0 || deltas[1].Delta.Type != "text_delta" {
			t.Errorf("deltas: %+v", deltas)
		}
		first := harness.Message{
			Content: []harness.Block{
				{Type: "text", Text: "Looking."},
				{Type: "tool_use", ID: "a", Name: "bash", Input: []byte(`{"command":"true \u0026\u0026 echo \u003ca\u003e"}`)},
			},
			StopReason: "tool_use", Model: a.model, Usage: harness.Usage{Input: 100, Output: 20, CacheRead: 1000},
		}
		if diff := cmp.Diff(first, r.messages()[0]); diff != "" {
			t.Error(diff)
		}
		r.wantEnd("Done.")

		requests := model.Requests()
		if len(requests) != 3 || requests[0].Path != a.path {
			t.Fatalf("%d requests to %s, want 3 to %s", len(requests), requests[0].Path, a.path)
		}
		for i := range 2 {
			before, after := history(t, requests[i].Body), history(t, requests[i+1].Body)
			if !slices.Equal(before, after[:len(before)]) {
				t.Errorf("request %d changed what came before it:\n%s\n%s", i+1, before, after)
			}
		}
		for _, text := range []string{"Be brief.", "Runs a command.", "Hmm, so.", "true && echo <a>", "ran a", "ran b"} {
			if n := strings.Count(lastRequest(model), text); n != 1 {
				t.Errorf("the last request has %q %d times", text, n)
			}
		}
	})
}

func TestCallsRunAtOnceAndAHeldOneResumes(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r, model := scripted(t, a, testenv.Step{Calls: bash("a", "b", "c")})
		held := make(chan struct{})
		r.tool = func(ctx context.Context, call harness.Call) (string, error) {
			if call.ID == "b" {
				close(held)
				return "", harness.ErrHeld
			}
			select {
			case <-held:
			case <-time.After(time.Minute):
				t.Error("the calls did not run at once")
			}
			return "ran " + call.ID, ctx.Err()
		}
		if err := r.step(t.Context()); !errors.Is(err, harness.ErrHeld) || len(r.ran) != 2 {
			t.Fatalf("got %v after %v, want a hold after two calls", err, r.ran)
		}
		r.tool = func(_ context.Context, call harness.Call) (string, error) { return "ran " + call.ID, nil }
		r.mustStep()
		if len(r.ran) != 3 || r.ran[2] != "b" || len(model.Requests()) != 2 {
			t.Errorf("ran %v in %d requests", r.ran, len(model.Requests()))
		}
		wantInOrder(t, lastRequest(model), "ran a", "ran b", "ran c")
	})
}

func TestAFailedCallOutranksAHeldOne(t *testing.T) {
	r, _ := scripted(t, messagesAPI, testenv.Step{Calls: bash("a", "b")})
	r.tool = func(_ context.Context, call harness.Call) (string, error) {
		if call.ID == "b" {
			panic("oh no")
		}
		return "", harness.ErrHeld
	}
	if err := r.step(t.Context()); err == nil || !strings.Contains(err.Error(), "panicked: oh no") {
		t.Errorf("got %v", err)
	}
}

func TestACrashAtAnyEventChangesNothingThatTheModelSees(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		whole, model := scripted(t, a,
			testenv.Step{Think: "First.", Say: "Looking.", Calls: bash("a", "b")},
			testenv.Step{Think: "Second.", Say: "And then", Stop: "max_tokens"},
			testenv.Step{Think: "Third.", Calls: bash("c")})
		whole.mustStep()
		whole.mustStep()
		whole.wantEnd("Done.")
		want := lastRequest(model)
		for n := 1; n < len(whole.log); n++ {
			r := newRuntime(t, a, model.URL)
			r.log = slices.Clone(whole.log[:n])
			done := len(payloads[harness.Result](r, harness.ToolResult))
			r.mustStep()
			r.mustStep()
			r.wantEnd("Done.")
			if got := lastRequest(model); got != want || done+len(r.ran) != 3 {
				t.Fatalf("after %d events and %d calls, it ran %v and sent\n%s\nwant\n%s", n, done, r.ran, got, want)
			}
		}
	})
}

func TestStopsWhenTheRuntimeDoes(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		_, model := scripted(t, a, testenv.Step{Think: "Hmm.", Say: "Looking.", Calls: bash("a")})
		for _, at := range []harness.Type{harness.AssistantDelta, harness.AssistantThinking, harness.AssistantMessage} {
			r := newRuntime(t, a, model.URL)
			r.say("Go.")
			r.crash = func(event harness.Event) bool { return event.Type == at }
			r.mustStep() // a further yield would panic
			if len(r.ran) > 0 {
				t.Errorf("ran %v after a refused %s", r.ran, at)
			}
		}
	})
}

func TestAReplyCutShortGoesOn(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		cut := append(bash("a"), testenv.Call{ID: "b", Tool: "bash", Raw: `{"command": "echo hal`})
		r, model := scripted(t, a,
			testenv.Step{Say: "Half a ", Stop: "max_tokens"},
			testenv.Step{Say: "Paused.", Stop: "pause_turn"},
			testenv.Step{Calls: cut, Stop: "max_tokens"})
		for pauses := 1; pauses <= 3; pauses++ {
			r.mustStep()
			got := payloads[harness.Pause](r, harness.PauseTurn)
			if len(got) != pauses || !got[pauses-1].CanContinue || r.log[len(r.log)-1].Type != harness.PauseTurn || got[0].Reason != "max_tokens" {
				t.Fatalf("step %d ends on %s, with the pauses %v", pauses, r.log[len(r.log)-1].Type, got)
			}
		}
		r.mustStep()
		r.wantEnd("Done.")
		if !slices.Equal(r.ran, []string{"a"}) {
			t.Errorf("ran %v, want only the whole call", r.ran)
		}
		wantInOrder(t, lastRequest(model), "Half a ", goOn, "Paused.", goOn, "invalid_json", "echo hal", "not an object", goOn)
	})
}

func TestArgumentsThatAreNoObject(t *testing.T) {
	for _, c := range []struct {
		arguments string
		cut       bool
		want      string
	}{
		{`{"a": 1}`, true, `{"a": 1}`},
		{``, false, `{}`},
		{`null`, false, `{}`},
		{``, true, `""`},
		{`ls -l`, false, `"ls -l"`},
		{`[1]`, false, `"[1]"`},
		{`{"a":1,"a":2}`, false, `"{\"a\":1,\"a\":2}"`},
		{`{"a":"\ud800"}`, false, `"{\"a\":\"\\ud800\"}"`},
	} {
		if got := inputOf(c.arguments, c.cut); string(got) != c.want {
			t.Errorf("inputOf(%q, %v) = %s, want %s", c.arguments, c.cut, got, c.want)
		}
	}
}

func TestRepeatedAndMissingIDs(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r, _ := scripted(t, a, testenv.Step{Calls: bash("call_0", "call_0", "")}, testenv.Step{Calls: bash("call_0", "call_1_1")})
		r.mustStep()
		r.wantEnd("Done.")
		if ids := slices.Compact(slices.Sorted(slices.Values(r.ran))); len(ids) != 5 || ids[0] != "call_0" {
			t.Errorf("ran %q, want five ids", r.ran)
		}
	})
}

func TestAnInterruptWithdrawsCalls(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r, model := scripted(t, a, testenv.Step{Calls: bash("a", "b")})
		r.tool = func(context.Context, harness.Call) (string, error) { return "", context.Canceled }
		if err := r.step(t.Context()); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		r.append(harness.NewEvent(harness.Interrupt, object{"reason": "user"}))
		r.say("Never mind.")
		r.append(harness.NewEvent(harness.ToolResult, harness.Result{ID: "a", IsError: true, Content: harness.TextBlocks("cancelled")}))
		r.mustStep()
		r.wantEnd("Done.")
		wantInOrder(t, lastRequest(model), "cancelled", "did not finish", "Never mind.")
	})
}

func TestAMessageDuringAReplyIsAnswered(t *testing.T) {
	model := testenv.ScriptedModel(t, testenv.Scenario{Turns: []testenv.Turn{
		{Prompt: "One?", Steps: []testenv.Step{{Say: "First."}}},
		{Prompt: "Two?", Steps: []testenv.Step{{Say: "Second."}}},
	}})
	r := newRuntime(t, messagesAPI, model.URL)
	r.say("One?")
	r.crash = func(harness.Event) bool {
		if len(r.log) == 2 {
			r.say("Two?")
		}
		return false
	}
	r.mustStep()
	r.wantEnd("Second.")
	wantInOrder(t, lastRequest(model), "One?", "First.", "Two?")
}

func TestBlankTextsAndOtherEventsStayOut(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		model := testenv.ScriptedModel(t, testenv.OneTurn("Go.", testenv.Step{Say: "\n\n", Calls: bash("a")}))
		r := newRuntime(t, a, model.URL)
		r.tool = func(context.Context, harness.Call) (string, error) { return "", nil }
		r.say(" ")
		r.append(harness.NewEvent(harness.AssistantMessage, harness.Message{Content: harness.TextBlocks(""), StopReason: "end_turn"}))
		r.say("Go.")
		r.append(harness.NewEvent(harness.AssistantThinking, harness.Thinking{Content: "stray", Signature: "stray", Redacted: "stray"}))
		r.append(harness.NewEvent(harness.ToolResult, harness.Result{ID: "stray", Content: harness.TextBlocks("stray")}))
		for _, kind := range []harness.Type{harness.AssistantDelta, harness.Status, harness.Error, harness.Artifact, harness.VaultAccess, harness.PauseTurn} {
			r.append(harness.NewEvent(kind, object{"content": harness.TextBlocks("stray")}))
		}
		r.mustStep()
		r.wantEnd("Done.")
		wantInOrder(t, lastRequest(model), "(empty message)", "Go.", "(no output)")
		if model.Saw("stray") {
			t.Errorf("the model saw a stray event: %s", lastRequest(model))
		}
	})
}

func TestARefusalEndsTheTurnAndRunsNothing(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r, _ := scripted(t, a, testenv.Step{Say: "I will", Calls: bash("a"), Stop: "refusal"})
		if err := r.step(t.Context()); err == nil || !strings.Contains(err.Error(), "refused") || retried(err) {
			t.Errorf("got %v", err)
		}
		r.mustStep()
		r.wantEnd("I will")
	})
}

func TestFailuresPass(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		failures := []any{408, 429, 500, 529, "cut"}
		r, _ := scripted(t, a, testenv.Step{Say: "Looking.", Calls: bash("a"), Fail: failures})
		for _, failure := range failures {
			if err := r.step(t.Context()); !retried(err) || len(r.messages()) > 0 {
				t.Fatalf("after %v: got %v and %d messages", failure, err, len(r.messages()))
			}
		}
		r.mustStep()
		r.wantEnd("Done.")
	})
}

func retried(err error) bool {
	_, ok := errors.AsType[*harness.RetryError](err)
	return ok
}
