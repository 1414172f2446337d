package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/purser-project/purser/harness"
)

// The wire types of the Messages API are declared here, after those of anthropic-sdk-go
// v2.19, whose root package would add 10 MB to the binary and minutes to a cold build.
const (
	anthropicVersion   = "2026-10-21"
	anthropicMaxTokens = 32000
)

func anthropicProvider() provider {
	return provider{
		name: "anthropic", keyVariable: "ANTHROPIC_API_KEY", urlVariable: "ANTHROPIC_BASE_URL",
		defaultURL: "https://api.anthropic.com", exampleModel: "claude-sonnet-5-5", ask: askAnthropic,
	}
}

type object = map[string]any

func askAnthropic(ctx context.Context, s server, q question) (*reply, error) {
	address := s.base
	if !strings.HasSuffix(strings.TrimRight(address.Path, "/"), "/v1") {
		address = address.JoinPath("v1")
	}
	r := &messagesReader{delta: q.delta, open: map[int]*piece{}}
	header := http.Header{"Anthropic-Version": {anthropicVersion}}
	return &r.reply, s.stream(ctx, address.JoinPath("messages"), header, messagesRequest(q), r)
}

func messagesRequest(q question) object {
	model := q.agent.Model
	maxTokens := cmp.Or(model.MaxTokens, anthropicMaxTokens)
	// At the top, the mark caches up to the last block, and no message has to change for it.
	cache := object{"type": "ephemeral"}
	request := object{"model": model.ID, "max_tokens": maxTokens, "stream": true, "cache_control": cache, "messages": anthropicMessages(q.turns)}
	if !blank(q.agent.System) {
		request["system"] = []object{{"type": "text", "text": q.agent.System, "cache_control": cache}}
	}
	if len(q.tools) > 0 {
		tools := make([]object, len(q.tools))
		for i, tool := range q.tools {
			tools[i] = object{"name": tool.Name, "description": tool.Description, "input_schema": schemaOf(tool)}
		}
		request["tools"] = tools
	}
	switch {
	case model.Thinking == "":
	case model.Thinking == "off":
		request["thinking"] = object{"type": "disabled"}
	case takesBudget(model.ID):
		budget := map[string]int{"low": 2000, "medium": 8000, "high": 16000}[model.Thinking]
		request["thinking"] = object{"type": "enabled", "budget_tokens": max(1024, min(budget, maxTokens/2))}
	default:
		request["thinking"] = object{"type": "adaptive", "display": "summarized"}
		request["output_config"] = object{"effort": model.Thinking}
	}
	return request
}

// takesBudget reports a model from before 4.6, which has no adaptive thinking.
func takesBudget(model string) bool {
	older := []string{"claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"}
	return slices.ContainsFunc(older, func(mark string) bool { return strings.Contains(model, mark) })
}

func schemaOf(tool harness.Tool) json.RawMessage {
	if len(tool.Schema) == 0 || string(tool.Schema) == "null" {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.Schema
}

type anthropicMessage struct {
	Role    string `json:"role"`
	Content []any  `json:"content"`
}

type anthropicResult struct {
	Type    string          `json:"type"`
	ID      string          `json:"tool_use_id"`
	Content []harness.Block `json:"content"`
	IsError bool            `json:"is_error,omitzero"`
}

// anthropicMessages leaves neighbouring messages of one role apart: the API joins them.
func anthropicMessages(turns []*turn) []anthropicMessage {
	messages := make([]anthropicMessage, 0, 2*len(turns))
	for _, t := range turns {
		var content, results []any
		for _, p := range t.parts {
			switch {
			case p.result != nil:
				content = append(content, harness.Block{Type: p.Type, ID: p.ID, Name: p.Name, Input: p.arguments()})
				results = append(results, anthropicResult{"tool_result", p.ID, p.result.Content, p.result.IsError})
			case p.Type != "thinking":
				content = append(content, p.Block)
			case p.thinking.Redacted != "":
				content = append(content, object{"type": "redacted_thinking", "data": p.thinking.Redacted})
			case p.thinking.Signature != "":
				content = append(content, object{"type": "thinking", "thinking": p.thinking.Content, "signature": p.thinking.Signature})
			}
		}
		if len(content) > 0 {
			messages = append(messages, anthropicMessage{t.role(), content})
		}
		if len(results) > 0 {
			messages = append(messages, anthropicMessage{"user", results})
		}
	}
	return messages
}

type messagesReader struct {
	reply
	delta func(int, string) error
	open  map[int]*piece // by the stream's index; nil for a kind that we do not keep
	done  bool
}

func (r *messagesReader) whole() bool { return r.done }

func (r *messagesReader) read(data []byte) (bool, error) {
	var event struct {
		Type    string
		Index   int
		Error   fault
		Usage   *harness.Usage
		Message struct {
			Model string
			Usage *harness.Usage
		}
		Block struct {
			Type, ID, Name, Text, Thinking, Signature, Data string
			Input                                           json.RawMessage
		} `json:"content_block"`
		Delta struct {
			Text, Thinking, Signature string
			PartialJSON               string                       `json:"partial_json"`
			StopReason                string                       `json:"stop_reason"`
			StopDetails               struct{ Explanation string } `json:"stop_details"`
		}
	}
	// Each count is a total so far, and one that is left out stands.
	usage := r.usage
	event.Usage, event.Message.Usage = &usage, &usage
	if err := json.Unmarshal(data, &event); err != nil {
		return false, err
	}
	r.usage = usage
	switch block, delta := event.Block, event.Delta; event.Type {
	case "error":
		return false, &event.Error
	case "message_start":
		r.model = event.Message.Model
	case "content_block_start":
		kind := strings.TrimPrefix(block.Type, "redacted_")
		if r.open[event.Index] = nil; kind != "text" && kind != "tool_use" && kind != "thinking" {
			break
		}
		p := r.add(kind)
		p.id, p.name, p.signature, p.redacted = block.ID, block.Name, block.Signature, block.Data
		r.open[event.Index] = p
		if len(block.Input) > 0 && !slices.Contains([]string{"{}", "null", `""`}, string(block.Input)) {
			p.body.Write(block.Input)
		}
		p.body.WriteString(block.Text + block.Thinking)
		return false, r.delta(p.index, block.Text)
	case "content_block_delta":
		p, started := r.open[event.Index]
		if !started {
			return false, fmt.Errorf("block %d was never started", event.Index)
		}
		if p != nil {
			p.signature += delta.Signature
			p.body.WriteString(delta.Text + delta.Thinking + delta.PartialJSON)
			return false, r.delta(p.index, delta.Text)
		}
	case "message_delta":
		r.stop, r.why = cmp.Or(delta.StopReason, r.stop), delta.StopDetails.Explanation
	case "message_stop":
		r.done = true
	}
	return r.done, nil
}
