package builtin

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/testenv"
)

const testKey = "sk-" + "test-0123456789abcdef"

// An api is a harness and a model that together pick a wire format.
type api struct{ name, harness, model, path string }

var (
	messagesAPI  = api{"messages", "anthropic", "claude-sonnet-5-5", "/v1/messages"}
	chatAPI      = api{"chat", "openai", "qwen3", "/v1/chat/completions"}
	responsesAPI = api{"responses", "openai", "gpt-6.2-sol", "/v1/responses"}
)

func eachAPI(t *testing.T, test func(*testing.T, api)) {
	for _, a := range []api{messagesAPI, chatAPI, responsesAPI} {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}

func named(name string, env map[string]string) harness.Harness {
	all := All(func(name string) string { return env[name] })
	return all[slices.IndexFunc(all, func(h harness.Harness) bool { return h.Info().Name == name })]
}

// A runtime is one session's log and tools, in memory.
type runtime struct {
	t       testing.TB
	harness harness.Harness
	agent   harness.Agent
	// tool runs a call whose input is an object.
	tool func(context.Context, harness.Call) (string, error)
	// crash ends the step before the event is stored.
	crash func(harness.Event) bool

	mu  sync.Mutex
	log []harness.Event
	ran []string
}

func newRuntime(t testing.TB, a api, url string) *runtime {
	return &runtime{
		t:       t,
		harness: named(a.harness, map[string]string{"ANTHROPIC_API_KEY": testKey, "OPENAI_API_KEY": testKey}),
		agent:   harness.Agent{System: "Be brief.", Model: harness.Model{ID: a.model, BaseURL: url}},
		tool:    func(_ context.Context, call harness.Call) (string, error) { return "ran " + call.ID, nil },
		crash:   func(harness.Event) bool { return false },
	}
}

// scripted returns a session that has been asked "Go.", and its model.
func scripted(t *testing.T, a api, steps ...testenv.Step) (*runtime, *testenv.Model) {
	model := testenv.ScriptedModel(t, testenv.OneTurn("Go.", steps...))
	r := newRuntime(t, a, model.URL)
	r.say("Go.")
	return r, model
}

func (r *runtime) append(event harness.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if event.Payload == nil {
		r.t.Errorf("a %s event has no payload", event.Type)
	}
	event.Seq = int64(len(r.log))
	r.log = append(r.log, event)
}

func (r *runtime) say(text string) {
	r.append(harness.NewEvent(harness.UserMessage, harness.Message{Content: harness.TextBlocks(text)}))
}

func (r *runtime) events() []harness.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.log)
}

func (r *runtime) List() []harness.Tool {
	return []harness.Tool{{Name: "bash", Description: "Runs a command.", Schema: json.RawMessage(`{"type":"object"}`)}}
}

func (r *runtime) Execute(ctx context.Context, call harness.Call) (harness.Result, error) {
	result := harness.Result{ID: call.ID, IsError: true, Code: harness.InvalidInput, Content: harness.TextBlocks("the input is not an object")}
	if call.Input[0] == '{' {
		text, err := r.tool(ctx, call)
		if err != nil {
			return harness.Result{}, err
		}
		result = harness.Result{ID: call.ID, Content: harness.TextBlocks(text)}
		r.mu.Lock()
		r.ran = append(r.ran, call.ID)
		r.mu.Unlock()
	}
	r.append(harness.NewEvent(harness.ToolUse, call))
	r.append(harness.NewEvent(harness.ToolResult, result))
	return result, nil
}

func (r *runtime) step(ctx context.Context) error {
	for event, err := range r.harness.Step(ctx, harness.Session{Agent: r.agent}, r.events, r) {
		if err != nil || r.crash(event) {
			return err
		}
		r.append(event)
	}
	return nil
}

func (r *runtime) mustStep() {
	r.t.Helper()
	if err := r.step(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

func payloads[T any](r *runtime, kind harness.Type) []T {
	var all []T
	for _, event := range r.events() {
		if event.Type == kind {
			var v T
			if err := event.Decode(&v); err != nil {
				r.t.Fatal(err)
			}
			all = append(all, v)
		}
	}
	return all
}

func (r *runtime) messages() []harness.Message {
	return payloads[harness.Message](r, harness.AssistantMessage)
}

// wantEnd checks that the log ends on a message with the text.
func (r *runtime) wantEnd(text string) {
	r.t.Helper()
	var message harness.Message
	last := r.log[len(r.log)-1]
	if err := last.Decode(&message); err != nil || last.Type != harness.AssistantMessage || harness.TextOf(message.Content) != text {
		r.t.Fatalf("the log ends on %s %s, want the message %q", last.Type, last.Payload, text)
	}
}

// history returns the messages, or items, of a request.
func history(t testing.TB, body []byte) []string {
	t.Helper()
	var request struct{ Messages, Input []json.RawMessage }
	if err := json.Unmarshal(body, &request); err != nil {
		t.Fatal(err)
	}
	var entries []string
	for _, entry := range append(request.Messages, request.Input...) {
		entries = append(entries, string(entry))
	}
	return entries
}

func lastRequest(model *testenv.Model) string {
	requests := model.Requests()
	return string(requests[len(requests)-1].Body)
}

func wantInOrder(t testing.TB, text string, pieces ...string) {
	t.Helper()
	rest := text
	for _, piece := range pieces {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			t.Fatalf("want %q in order, but %q is missing from\n%s", pieces, piece, text)
		}
	}
}
