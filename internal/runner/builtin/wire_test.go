package builtin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/purser-project/purser/harness"
)

// replay answers the first request with a stream and later ones with "OK". It returns the
// session after one step, and the last request.
func replay(t *testing.T, a api, stream []string, prepare ...func(*runtime)) (*runtime, string) {
	var last atomic.Value
	r := served(t, a, func(w http.ResponseWriter, _ *http.Request, body []byte) {
		if last.Swap(string(body)) == nil {
			send(w, stream...)
		} else {
			send(w, saysOK(a)...)
		}
	})
	for _, change := range prepare {
		change(r)
	}
	r.mustStep()
	return r, last.Load().(string)
}

var interleaved = []string{
	`{"type":"message_start","message":{"model":"m-1","usage":{"input_tokens":3,"cache_read_input_tokens":4,"cache_creation_input_tokens":5,"output_tokens":1}}}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s1"}}`,
	`{"type":"ping"}`,
	`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"So"}}`,
	`{"type":"content_block_start","index":2,"content_block":{"type":"redacted_thinking","data":"sealed"}}`,
	`{"type":"content_block_start","index":3,"content_block":{"type":"something_new"}}`,
	`{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":"{"}}`,
	`{"type":"content_block_start","index":4,"content_block":{"type":"tool_use","id":"a","name":"bash","input":{}}}`,
	`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"."}}`,
	`{"type":"content_block_start","index":5,"content_block":{"type":"thinking","thinking":"last","signature":"s2"}}`,
	`{"type":"message_delta","delta":{"stop_reason":"tool_use","stop_details":null},"usage":{"input_tokens":null,"output_tokens":9}}`,
	`{"type":"message_stop"}`,
}

func TestThinkingGoesBackInItsPlace(t *testing.T) {
	r, request := replay(t, messagesAPI, interleaved)
	want := `{"role":"assistant","content":[{"signature":"s1","thinking":"","type":"thinking"},{"type":"text","text":"So."},` +
		`{"data":"sealed","type":"redacted_thinking"},{"type":"tool_use","id":"a","name":"bash","input":{}}]}`
	if got := history(t, []byte(request))[1]; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if m := r.messages()[0]; m.Model != "m-1" || m.Usage != (harness.Usage{Input: 3, CacheRead: 4, CacheWrite: 5, Output: 9}) {
		t.Errorf("got %+v", m)
	}
}

func TestCallsFromCompatibleServers(t *testing.T) {
	for name, deltas := range map[string][]string{
		"interleaved": {
			`{"index":0,"id":"a","function":{"name":"bash","arguments":""}},{"index":1,"id":"b","function":{"name":"bash","arguments":"{\"n\""}}`,
			`{"index":0,"function":{"arguments":"{\"n\":1}"}}`, `{"index":1,"function":{"arguments":":2}"}}`,
		},
		"one index": {
			`{"index":0,"id":"a","function":{"name":"bash","arguments":"{\"n\":1}"}}`,
			`{"index":0,"id":"b","function":{"name":"bash","arguments":""}}`, `{"index":0,"function":{"arguments":"{\"n\":2}"}}`,
		},
		"no index or id": {`{"function":{"name":"bash","arguments":"{\"n\":1}"}},{"function":{"name":"bash","arguments":"{\"n\":2}"}}`},
		"the name in each piece": {
			`{"id":"a","function":{"name":"bash","arguments":"{\"n\""}}`, `{"id":"a","function":{"name":"bash","arguments":":1}"}}`,
			`{"id":"a","function":{"name":"bash","arguments":""}}`, `{"id":"a","function":{"name":"bash","arguments":"{\"n\":2}"}}`,
		},
	} {
		var stream []string
		for _, delta := range deltas {
			stream = append(stream, `{"choices":[{"delta":{"content":null,"tool_calls":[`+delta+`]}}]}`)
		}
		r, _ := replay(t, chatAPI, append(stream, `{"choices":[{"finish_reason":"stop"}]}`, `{"choices":[],"usage":{"prompt_tokens":7}}`))
		m := r.messages()[0]
		if len(m.Content) != 2 || string(m.Content[0].Input) != `{"n":1}` || string(m.Content[1].Input) != `{"n":2}` ||
			m.StopReason != "tool_use" || m.Usage.Input != 7 || len(r.ran) != 2 {
			t.Errorf("%s: got %+v", name, m)
		}
	}
}

var signedCall = []string{
	`{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"bash"},"extra_content":{"google":{"thought_signature":"s"}}}]}}]}`,
	`{"choices":[{"delta":{"reasoning":"Hmm."}}]}`,
	`[DONE]`,
}

func TestAServerGetsItsOwnFieldsBack(t *testing.T) {
	_, request := replay(t, chatAPI, signedCall)
	want := `{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"bash","arguments":"{}"},` +
		`"extra_content":{"google":{"thought_signature":"s"}}}],"reasoning":"Hmm."}`
	if got := history(t, []byte(request))[2]; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSettings(t *testing.T) {
	for _, c := range []struct {
		api
		model         harness.Model
		want, without string
	}{
		{messagesAPI, harness.Model{ID: "m"}, `"max_tokens":32000`, "thinking"},
		{messagesAPI, harness.Model{ID: "m", Thinking: "off"}, `"thinking":{"type":"disabled"}`, "effort"},
		{messagesAPI, harness.Model{ID: "claude-opus-5-5", Thinking: "low"}, `"output_config":{"effort":"low"}`, "budget"},
		{messagesAPI, harness.Model{ID: "claude-haiku-4-5", Thinking: "high", MaxTokens: 4000}, `"budget_tokens":2000`, "effort"},
		{chatAPI, harness.Model{ID: "qwen3"}, `"include_usage":true`, "max_"},
		{chatAPI, harness.Model{ID: "qwen3", MaxTokens: 9, Thinking: "off"}, `"reasoning_effort":"none"`, "max_completion"},
		{chatAPI, harness.Model{ID: "gpt-5", MaxTokens: 9}, `"max_completion_tokens":9`, "max_tokens"},
		{responsesAPI, harness.Model{ID: "gpt-6.2-sol", MaxTokens: 9}, `"store":false`, "effort"},
		{responsesAPI, harness.Model{ID: "gpt-6.2-sol", Thinking: "high"}, `"reasoning":{"effort":"high","summary":"auto"}`, "max_"},
	} {
		_, request := replay(t, c.api, saysOK(c.api), func(r *runtime) {
			c.model.BaseURL = r.agent.Model.BaseURL
			r.agent.Model = c.model
		})
		if !strings.Contains(request, c.want) || strings.Contains(request, c.without) {
			t.Errorf("%+v: want %s and no %s in %s", c.model, c.want, c.without, request)
		}
	}
}

func TestImages(t *testing.T) {
	image := func(data string) []harness.Block {
		return []harness.Block{{Type: "image", Source: []byte(`{"type":"base64","media_type":"image/png","data":"` + data + `"}`)}}
	}
	eachAPI(t, func(t *testing.T, a api) {
		_, request := replay(t, a, saysOK(a), func(r *runtime) {
			r.append(harness.NewEvent(harness.UserMessage, harness.Message{Content: image("AAAA")}))
			r.append(harness.NewEvent(harness.AssistantMessage, harness.Message{Content: []harness.Block{{Type: "tool_use", ID: "a", Name: "bash"}}}))
			r.append(harness.NewEvent(harness.ToolResult, harness.Result{ID: "a", Content: image("BBBB")}))
		})
		prefix := `"data:image/png;base64,`
		if a == messagesAPI {
			prefix = `"media_type":"image/png","data":"`
		}
		wantInOrder(t, request, prefix+"AAAA", prefix+"BBBB")
	})
}

// FuzzStream holds any reply, as lines of event data, to what the runtime and the next request need.
func FuzzStream(f *testing.F) {
	for _, stream := range [][]string{interleaved, signedCall, saysOK(responsesAPI), {
		`{"type":"response.output_item.added","item":{"type":"function_call","name":"bash"}}`,
		`{"type":"response.function_call_arguments.delta","delta":"{\"a\":"}`,
		`{"type":"response.incomplete"}`,
	}} {
		f.Add(strings.Join(stream, "\n"))
	}
	f.Fuzz(func(t *testing.T, stream string) {
		delta := func(int, string) error { return nil }
		messages := &messagesReader{delta: delta, open: map[int]*piece{}}
		chat := &chatReader{delta: delta, open: map[int]*piece{}}
		responses := &responsesReader{delta: delta, open: map[int]*piece{}}
		for reader, reply := range map[reader]*reply{messages: &messages.reply, chat: &chat.reply, responses: &responses.reply} {
			for line := range strings.Lines(stream) {
				if last, err := reader.read([]byte(line)); last || err != nil {
					break
				}
			}
			c := newConversation()
			if err := c.read(reply.events(c)); err != nil {
				t.Fatal(err)
			}
			for _, call := range c.open() {
				if call.ID == "" || call.Name == "" || len(call.ID) > maxName || len(call.Name) > maxName || !json.Valid(call.Input) {
					t.Fatalf("a bad call: %+v", call)
				}
			}
			request := map[any]any{messages: anthropicMessages(c.turns), chat: chatMessages(question{turns: c.turns}), responses: responsesInput(c.turns)}[reader]
			if _, err := json.Marshal(request); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func BenchmarkRequest(b *testing.B) {
	for _, events := range []int{1000, 10_000} {
		r := newRuntime(b, messagesAPI, "")
		r.say("Go.")
		for len(r.log) < events {
			call := harness.Call{ID: fmt.Sprint("call_", len(r.log)), Name: "bash", Input: []byte(`{"command":"go test ./..."}`)}
			r.append(harness.NewEvent(harness.AssistantMessage, harness.Message{Content: []harness.Block{{Type: "tool_use", ID: call.ID, Name: call.Name, Input: call.Input}}}))
			_, _ = r.Execute(b.Context(), call)
		}
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			for b.Loop() {
				c := newConversation()
				if err := c.read(r.log); err != nil {
					b.Fatal(err)
				}
				if _, err := json.Marshal(messagesRequest(question{turns: c.turns})); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
