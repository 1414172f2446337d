package codex

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/codex/appserver"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/settings"
)

// rows is all that the voice does not get of Codex's events.
func rows() []agent.Row {
	const excerpt = 1200
	tool := func(name string) map[string]string { return map[string]string{"tool_name": name} }
	return []agent.Row{
		{Keys: []string{
			"session_id", "transcript_path", "agent_transcript_path", "cwd", "hook_event_name", "model", "permission_mode",
			"turn_id", "root_turn_id", "tool_use_id", "tool_target_is_remote", "stop_hook_active", "type", "id", "call_id",
			"started_at", "completed_at", "duration", "duration_ms", "internal_chat_message_metadata_passthrough",
		}},
		{Event: "Stop", Keys: []string{"last_assistant_message"}}, // the rollout has told it
		{Event: "task_complete", Where: map[string]string{"error": ""}},
		{Event: "AgentMessage", Keys: []string{"content.type", "phase"}},
		{Event: "CommandExecution", Keys: []string{"process_id", "parsed_cmd", "source", "stdout", "stderr", "formatted_output"}},
		{Event: "CommandExecution", Keys: []string{"aggregated_output"}, Keep: 3 * excerpt},
		{Event: "FileChange", Keys: []string{"changes"}, Keep: excerpt},
		{Keys: []string{"output.type"}},
		{Where: tool("apply_patch"), Keys: []string{"tool_input.command"}, Keep: excerpt},
		{Event: "PostToolUse", Where: tool("apply_patch"), Keys: []string{"tool_input"}},
		{Event: "PostToolUse", Keys: []string{"tool_response"}, Keep: excerpt},
	}
}

// hookEvents are those that the relay is run for.
func hookEvents() []string {
	return []string{
		"SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "SubagentStart", "SubagentStop",
		"PreCompact", "PostCompact", "Stop", "Interrupt", "SessionEnd",
	}
}

// Observer implements [agent.Talker].
func (Adapter) Observer() agent.Observer { return observer{} }

// An observer reads a running Codex's hooks and rollout.
type observer struct{}

// opened tells that the terminal has turned to a thread. No hook does, until its next turn.
func opened(t appserver.Thread) agent.Observation {
	o := agent.Observation{
		Kind: agent.Other, Name: t.Method, JSON: []byte("{}"), State: agent.TurnFinished, Session: t.ID, Moves: true, Transcript: t.Path,
	}
	if t.Busy {
		o.State = agent.Working
	}
	return o
}

// Hear implements [agent.Run].
func (observer) Hear(payload []byte) (agent.Observation, error) {
	var p struct {
		settings.Payload
		Prompt string `json:"prompt"`
	}
	if err := settings.Decode(payload, &p); err != nil {
		return agent.Observation{}, err
	}
	o := agent.Observation{Kind: agent.Other, Name: p.Event, JSON: payload, Session: p.Session, Child: p.AgentID != ""}
	if !o.Child {
		o.Transcript = p.Transcript
	}
	switch p.Event {
	case "UserPromptSubmit":
		if o.Kind, o.State = agent.Prompt, agent.Working; !o.Child {
			o.Echo = agent.Unlabel(p.Prompt)
		}
	case "PreToolUse":
		o.Kind, o.State = agent.Tool, agent.Working
	case "PostToolUse":
		o.Kind = agent.Tool
	case "PermissionRequest":
		o.Kind, o.State = agent.Attention, agent.NeedsOperator
	case "Stop", "Interrupt":
		o.Kind, o.State = agent.TurnEnd, agent.TurnFinished
	case "SessionEnd":
		o.Kind, o.State = agent.SessionEnd, agent.Exited
	case "PreModelRequest": // the relay is not run for it
		o.Name = ""
	}
	return o, nil
}

// Line implements [agent.Run]. It takes what no hook tells: the model's words, exit codes,
// calls that never ran, and a turn that failed.
func (observer) Line(line []byte) []agent.Observation {
	var r row
	if decodeRow(line, &r) != nil {
		return nil
	}
	v := &r.Payload
	o, status := agent.Observation{Kind: agent.ToolFailure, Name: v.Type}, capsule.StatusSuccess
	switch {
	case r.Type == "event_msg" && v.Item.Type == "AgentMessage":
		o.Kind, o.Name = agent.Text, v.Item.Type
	case r.Type == "event_msg" && v.Type == "agent_message": // a session that an earlier version began
		o.Kind = agent.Text
	case v.Type == "task_complete" && (v.Error.Kind() == '{' || v.Error.Kind() == '"'):
		o.Kind, o.State = agent.TurnFailed, agent.Failed
	case v.Type == "task_complete": // a review ends with no Stop
		o.Kind, o.State = agent.TurnEnd, agent.TurnFinished
	case v.Type == "item_completed" && v.Item.tool() != "":
		o.Name, status = v.Item.Type, v.Item.status()
	case v.Type == "function_call_output", v.Type == "custom_tool_call_output":
		status = readOutput(v.Output, "").status
	}
	if o.Kind == agent.ToolFailure {
		if status != capsule.StatusFailure && status != capsule.StatusBlocked {
			return nil
		}
		// A direct call has both an item and an output.
		if id := cmp.Or(v.Item.ID, v.CallID); jsonl.Random(id) {
			o.Key = "failed:" + id
		}
	}
	var whole struct {
		Payload jsontext.Value `json:"payload"`
	}
	var inner struct {
		Item jsontext.Value `json:"item"`
	}
	if agent.Unmarshal(line, &whole) != nil || agent.Unmarshal(whole.Payload, &inner) != nil {
		return nil
	}
	if o.JSON = whole.Payload; inner.Item.Kind() == '{' {
		o.JSON = inner.Item
	}
	return []agent.Observation{o}
}

// Answer implements [agent.Run]. Codex takes a request for the user's own, so none needs vouching for.
func (observer) Answer(agent.Observation, bool) []byte { return nil }
