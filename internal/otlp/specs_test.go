package otlp

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
)

func sample(a attributes) Span {
	start := time.Unix(1700000000, 0)
	return Span{Trace: strings.Repeat("a", 32), ID: strings.Repeat("b", 16), Name: "execute_tool named", Start: start, End: start.Add(time.Second), attributes: a}
}

const (
	operation = "gen_ai.operation.name"
	asked     = `{"role":"system","parts":[{"type":"text","content":"Be brief."}]},{"role":"user","parts":[{"type":"text","content":"Hi"}]}`
)

var mappings = map[string]struct {
	attributes attributes
	want       string
}{
	"current": {attributes{
		operation: "chat", "gen_ai.request.model": "m", "gen_ai.response.model": "m-1", "gen_ai.input.messages": "[" + asked + "]",
		"gen_ai.output.messages":    `[{"role":"assistant","parts":[{"type":"reasoning","content":"Hm."},{"type":"text","content":"Hello"}]}]`,
		"gen_ai.usage.input_tokens": int64(100), "gen_ai.usage.output_tokens": int64(9), "gen_ai.usage.reasoning.output_tokens": int64(4),
		"gen_ai.usage.cache_read.input_tokens": int64(60), "gen_ai.usage.cache_write.input_tokens": int64(30),
	}, "prompt Hi; reply m-1 Hm. Hello {10 9 60 30}"},
	"nested values": {attributes{
		operation:                "generate_content",
		"gen_ai.output.messages": []any{map[string]any{"role": "assistant", "parts": []any{map[string]any{"type": "text", "content": "Hello"}}}},
	}, "reply Hello"},
	"later in a loop of tools": {attributes{
		operation: "chat", "gen_ai.usage.output_tokens": "5",
		"gen_ai.input.messages":  "[" + asked + `,{"role":"assistant","parts":[]},{"role":"user","parts":[{"type":"tool_call_response","response":{"a":1}}]}]`,
		"gen_ai.output.messages": `[{"role":"assistant","parts":[{"type":"tool_call","name":"t"}]}]`,
	}, "usage {0 5 0 0}"},
	"no content": {attributes{
		"gen_ai.system": "openai", "gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": 7.0, "gen_ai.usage.completion_tokens": int64(2),
	}, "reply m (m answered; the span has no text) {7 2 0 0}"},
	"messages that were cut": {attributes{operation: "chat", "gen_ai.input.messages": "[" + asked[:40]}, "reply (the model answered; the span has no text)"},
	"input without the cache": {attributes{
		operation: "embeddings", "gen_ai.usage.input_tokens": int64(3), "gen_ai.usage.cache_creation.input_tokens": int64(50),
	}, "usage {3 0 0 50}"},
	"absurd counts": {attributes{operation: "embeddings", "gen_ai.usage.input_tokens": int64(-1), "gen_ai.usage.output_tokens": 1e300}, "usage"},
	"plain prompt":  {attributes{operation: "text_completion", "gen_ai.prompt": "Hi", "gen_ai.completion": `{"a":1}`}, `prompt Hi; reply {"a":1}`},
	"failed model":  {attributes{operation: "chat", "gen_ai.request.model": "m", "error.type": "429"}, "note failure m the call to m failed: 429"},
	"OpenLLMetry": {attributes{
		"llm.request.type": "chat", "gen_ai.prompt.2.role": "assistant", "gen_ai.prompt.2.content": "Old", "gen_ai.prompt.10.role": "user",
		"gen_ai.prompt.10.content": `[{"type":"text","text":"Hi"}]`, "gen_ai.completion.0.content": "Hello",
		"gen_ai.usage.prompt_tokens": int64(9), "gen_ai.usage.cache_read_input_tokens": int64(4),
	}, "prompt Hi; reply Hello {5 0 4 0}"},
	"OpenInference": {attributes{
		"openinference.span.kind": "LLM", "llm.model_name": "m", "llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Hi",
		"llm.output_messages.0.message.contents.0.message_content.type": "text", "llm.output_messages.0.message.contents.0.message_content.text": "Hello",
		"llm.token_count.prompt": int64(9), "llm.token_count.completion": int64(2), "llm.token_count.prompt_details.cache_read": int64(4),
	}, "prompt Hi; reply m Hello {5 2 4 0}"},
	"tool": {attributes{
		operation: "execute_tool", "gen_ai.tool.name": "Bash", "gen_ai.tool.call.arguments": `{"command":"ls"}`, "gen_ai.tool.call.result": "a b",
	}, `call Bash {"command":"ls"} "a b"`},
	"bare tool":          {attributes{operation: "execute_tool"}, "call named"},
	"failed tool":        {attributes{"gen_ai.tool.name": "t", "error.type": "Timeout"}, `call failure t "Timeout"`},
	"OpenLLMetry tool":   {attributes{"traceloop.span.kind": "tool", "traceloop.entity.name": "t", "traceloop.entity.output": "[1]"}, "call t [1]"},
	"OpenInference tool": {attributes{"openinference.span.kind": "TOOL", "tool.name": "t", "input.value": "Oslo"}, `call t {"input":"Oslo"}`},
	"agent":              {attributes{operation: "invoke_agent", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": int64(5)}, ""},
	"chain":              {attributes{"openinference.span.kind": "CHAIN", "gen_ai.request.model": "m"}, ""},
	"HTTP":               {attributes{"http.request.method": "GET"}, ""},
}

func TestSpecs(t *testing.T) {
	for name, c := range mappings {
		var told []string
		if span := sample(c.attributes); span.Wanted() {
			for _, s := range span.Specs() {
				text := fmt.Sprintln(s.Kind, s.EffectiveStatus(), s.Model, s.Prompt, s.Thinking, s.Response, s.Tool, string(s.Arguments), string(s.Result), s.Summary, capsule.TokensOf(s.Usage))
				told = append(told, strings.Join(strings.Fields(strings.NewReplacer("success", "", "{0 0 0 0}", "").Replace(text)), " "))
				if s.PolicyReference != TooLate || s.Env["too_late_to_gate"] != true {
					t.Errorf("%s does not say that it came too late: %+v", name, s)
				}
			}
		}
		if got := strings.Join(told, "; "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAgent(t *testing.T) {
	for service, want := range map[string]string{"": "unknown_service", "shop/bot\n": "shop-bot_", "Purser": "Purser-service"} {
		if got := (&Span{resource: attributes{"service.name": service}}).Agent(); got != want {
			t.Errorf("%q: got %q, want %q", service, got, want)
		}
	}
}
