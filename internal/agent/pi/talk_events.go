package pi

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// rows is all that the voice does not get of Pi's events.
func rows() []agent.Row {
	const excerpt = 1200
	ended := func(isError string) map[string]string { return map[string]string{"isError": isError} }
	return []agent.Row{
		{Keys: []string{"type", "session_id", "session_file", "previousSessionFile", "targetSessionFile", "toolCallId", "parentToolCallId", "cwd"}},
		{Event: "agent_start"},
		{Event: "input", Keys: []string{"images"}},
		{Event: "message_end", Keys: []string{"message.timestamp", "message.content.type"}},
		{Event: "message", Keys: []string{
			"role", "api", "provider", "model", "usage", "timestamp", "durationMs", "responseId", "responseModel", "rawStopReason", "thinkingLevel",
			"content.thinking", "content.thinkingSignature", "content.textSignature", "content.thoughtSignature", "content.id", "content.arguments",
		}},
		{Event: "session_compact", Keys: []string{"compactionEntry"}},
		{Event: "session_tree", Keys: []string{"summaryEntry"}},
		{Event: "model_select", Keys: []string{"model", "previousModel"}, Keep: 200},
		{Event: "tool_execution_start", Keys: []string{"args.content", "args.edits.oldText", "args.edits.newText"}, Keep: excerpt},
		{Event: "tool_execution_end", Keys: []string{"durationMs", "result.isError", "result.details", "result.structuredContent", "result.nestedCalls", "result.content.type"}},
		{Event: "tool_execution_end", Where: ended("false"), Keys: []string{"result.content.text"}, Keep: excerpt},
		{Event: "tool_execution_end", Where: ended("true"), Keys: []string{"result.content.text"}, Keep: 3 * excerpt},
	}
}

// Observer implements [agent.Talker].
func (Adapter) Observer() agent.Observer { return &observer{} }

// An observer reads what talk.ts posts, and the model's replies in the session file.
type observer struct {
	running bool
	failed  bool // the latest request to the model
}

// Hear implements [agent.Run].
func (v *observer) Hear(payload []byte) (agent.Observation, error) {
	var e struct {
		Type    string  `json:"type"`
		Session string  `json:"session_id"`
		File    string  `json:"session_file"`
		Reason  string  `json:"reason"`
		Source  string  `json:"source"`
		Text    string  `json:"text"`
		IsError bool    `json:"isError"`
		Message message `json:"message"`
	}
	if err := jsonl.Decode(payload, &e); err != nil {
		return agent.Observation{}, err
	}
	o := agent.Observation{Kind: agent.Other, Name: e.Type, JSON: payload, Session: e.Session, Transcript: e.File}
	switch e.Type {
	case "session_start":
		*v = observer{}
		o.Moves, o.State = true, agent.TurnFinished
	case "input":
		// A request is only queued by now, and Escape may still take it back.
		if o.Kind = agent.Prompt; agent.Unlabel(e.Text) != nil {
			o.Name = ""
		}
	case "message_end":
		if o.Kind, o.Echo = agent.Prompt, agent.Unlabel(textOf(blocksOf(e.Message.Content))); o.Echo == nil {
			o.Name = "" // input has told it
		}
	case "agent_start":
		v.running, v.failed, o.State = true, false, agent.Working
	case "tool_execution_start":
		o.Kind, o.State = agent.Tool, agent.Working
	case "tool_execution_end":
		if o.Kind = agent.Tool; e.IsError {
			o.Kind = agent.ToolFailure
		}
	case "ui_prompt_start":
		o.Kind, o.State = agent.Attention, agent.NeedsOperator
	case "ui_prompt_end":
		if o.State = agent.TurnFinished; v.running {
			o.State = agent.Working
		}
	case "agent_settled":
		if v.running, o.Kind, o.State = false, agent.TurnEnd, agent.TurnFinished; v.failed {
			o.Kind, o.State = agent.TurnFailed, agent.Failed
		}
	case "session_shutdown":
		if e.Reason == "quit" {
			o.Kind, o.State = agent.SessionEnd, agent.Exited
		}
	case "user_bash", "model_select", "session_tree", "session_compact", "session_compact_failed":
	default: // talk.ts sends no other
		o.Name = ""
	}
	return o, nil
}

// Line implements [agent.Run].
func (v *observer) Line(line []byte) []agent.Observation {
	var e struct {
		Type    string         `json:"type"`
		Message jsontext.Value `json:"message"`
	}
	var m message
	if jsonl.Decode(line, &e) != nil || e.Type != "message" || jsonl.Decode(e.Message, &m) != nil || m.Role != "assistant" {
		return nil
	}
	if v.failed = m.StopReason == "error"; !v.failed && textOf(blocksOf(m.Content)) == "" {
		return nil
	}
	return []agent.Observation{{Kind: agent.Text, Name: e.Type, JSON: e.Message}}
}

// Answer implements [agent.Run]. Pi takes a request for the user's own, so none needs vouching for.
func (*observer) Answer(agent.Observation, bool) []byte { return nil }
