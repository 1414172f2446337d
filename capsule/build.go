package capsule

import (
	"cmp"
	"encoding/json"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/purser-project/purser/internal/canon"
)

// Capsule lays the spec out in the six sections, under a new random id. The
// capsule shares the spec's maps and slices, and is not yet linked into a chain.
func (s *Spec) Capsule(agent, session string) *Capsule {
	kind, status := s.EffectiveKind(), s.EffectiveStatus()
	c := &Capsule{
		ID:          uuid.NewString(),
		Type:        cmp.Or(s.Type, kind.defaultType()),
		Domain:      agent,
		SpecVersion: "1.0",
		Trigger:     Trigger{Type: kind.trigger(), Source: agent, Timestamp: s.Timestamp, Request: s.Prompt},
		Context:     Context{AgentID: cmp.Or(s.AgentID, agent), SessionID: session, Environment: s.Env},
		Reasoning:   Reasoning{Analysis: s.Narrative, Reasoning: s.Thinking, Model: s.Model},
		Authority:   s.authority(),
		Execution:   Execution{DurationMS: s.DurationMS, ResourcesUsed: s.Usage},
		Outcome:     Outcome{Status: status, Result: s.Structured, Summary: s.Summary, SideEffects: s.SideEffects},
	}
	if s.Response != "" {
		c.Outcome.Result = canon.AppendString(nil, s.Response)
		if !isNull(s.Structured) {
			c.Outcome.Metrics = map[string]any{"structured": s.Structured}
		}
	}
	if s.Tool == "" && kind != KindResult {
		if isNull(c.Outcome.Result) {
			c.Outcome.Result = s.Result
		}
		return c
	}
	call := ToolCall{Tool: s.Tool, Arguments: s.Arguments, Result: s.Result, DurationMS: s.DurationMS}
	switch {
	case kind != KindCall && kind != KindResult: // it speaks of a call that it did not run
	case status == StatusSuccess:
		call.Success = true
	case status == StatusFailure:
		call.Error, c.Outcome.Error = "the tool reported an error", errorText(s.Result)
	case status == StatusBlocked:
		call.Error, c.Outcome.Error = "the call was refused", errorText(s.Result)
	}
	c.Execution.ToolCalls = []ToolCall{call}
	return c
}

func (k Kind) defaultType() Type {
	switch k {
	case KindCall, KindResult:
		return TypeTool
	case KindPrompt, KindReply, KindThinking:
		return TypeChat
	}
	return TypeSystem
}

func (k Kind) trigger() string {
	if k.defaultType() == TypeSystem {
		return "system"
	}
	return "user_request"
}

// authority takes an explicit type as it is. Otherwise a mode in which the agent
// asks nobody, or no mode, is autonomous, and any other mode is a policy.
func (s *Spec) authority() Authority {
	a := Authority{Type: s.AuthorityType, Approver: s.Approver, PolicyReference: s.PolicyReference}
	if a.PolicyReference == "" && s.PermissionMode != "" {
		a.PolicyReference = "permission_mode=" + s.PermissionMode
	}
	if a.Type == "" {
		switch s.PermissionMode {
		case "", "bypassPermissions", "acceptEdits", "dontAsk", "auto", "yolo", "full-auto", "auto-edit":
			a.Type = Autonomous
		default:
			a.Type = ByPolicy
		}
	}
	return a
}

// QuoteLength is how many characters one part of a capsule repeats of another.
const QuoteLength = 280

// Quote returns the first QuoteLength characters of s.
func Quote(s string) string {
	end := 0
	for n := 0; n < QuoteLength && end < len(s); n++ {
		_, size := utf8.DecodeRuneInString(s[end:])
		end += size
	}
	return s[:end]
}

// errorText quotes a failed call's result, which the call itself holds whole.
func errorText(result json.RawMessage) string {
	if isNull(result) {
		return ""
	}
	var text string
	if json.Unmarshal(result, &text) != nil {
		text = string(result)
	}
	return Quote(text)
}
