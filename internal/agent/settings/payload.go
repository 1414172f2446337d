package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/purser-project/purser/internal/agent"
)

// A Payload is what a hook in a [Table] gets on standard input.
type Payload struct {
	Event           string          `json:"hook_event_name"`
	Session         string          `json:"session_id"`
	Dir             string          `json:"cwd"`
	Transcript      string          `json:"transcript_path"`
	AgentID         string          `json:"agent_id"`
	AgentTranscript string          `json:"agent_transcript_path"`
	Mode            string          `json:"permission_mode"`
	Tool            string          `json:"tool_name"`
	Input           json.RawMessage `json:"tool_input"`
	CallID          string          `json:"tool_use_id"`
}

// Decode reads a payload into v, which is a [Payload] or embeds one.
func Decode(payload []byte, v any) error {
	if err := agent.Unmarshal(payload, v); err != nil {
		if agent.Malformed(err) {
			return fmt.Errorf("the hook's payload is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
		}
		return fmt.Errorf("the hook's payload has an unknown shape: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// Basics returns the event's session and folder, and the transcripts that it names.
func (p Payload) Basics() (agent.Event, error) {
	e := agent.Event{Session: p.Session, Dir: p.Dir}
	if p.Event == "" {
		return e, errors.New("the hook's payload has no hook_event_name")
	}
	for _, path := range []string{p.Transcript, p.AgentTranscript} {
		if path != "" {
			e.Transcripts = append(e.Transcripts, path)
		}
	}
	return e, nil
}

// Call returns the call that the payload announces.
func (p Payload) Call() (*agent.Call, error) {
	if p.Tool == "" || len(p.Input) == 0 {
		return nil, errors.New("the hook's payload lacks tool_name or tool_input")
	}
	return &agent.Call{ID: p.CallID, AgentID: p.AgentID, Tool: p.Tool, Input: p.Input, Mode: p.Mode}, nil
}

// PreToolUseReply returns the line with which a PreToolUse hook of Claude Code or
// Codex gives a decision. Codex 0.177 runs the call if the line has any other key,
// or no reason.
func PreToolUseReply(decision, reason string) []byte {
	if strings.TrimSpace(reason) == "" {
		reason = "Stopped by purser."
	}
	return append(agent.Raw(map[string]map[string]string{"hookSpecificOutput": {
		"hookEventName":            "PreToolUse",
		"permissionDecision":       decision,
		"permissionDecisionReason": reason,
	}}), '\n')
}
