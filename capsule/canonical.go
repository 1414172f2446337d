package capsule

import (
	"encoding/json"
	"strconv"

	"github.com/purser-project/purser/internal/canon"
)

// Canonical returns the text that the capsule's hash covers: JSON with sorted
// keys and no spaces, laid out as Python's encoder does it.
func (c *Capsule) Canonical() ([]byte, error) {
	e := encoder{}
	e.body(c)
	e.links(c)
	return e.text, e.err
}

// An encoder's methods each write fixed text and then a value. The fixed text
// has the keys in sorted order.
type encoder struct {
	text []byte
	err  error
}

func (e *encoder) fixed(text string) { e.text = append(e.text, text...) }

func (e *encoder) string(before, s string) {
	e.text = canon.AppendString(append(e.text, before...), s)
}

func (e *encoder) nullable(before, s string) {
	if s == "" {
		e.fixed(before)
		e.fixed("null")
		return
	}
	e.string(before, s)
}

func (e *encoder) int(before string, n int64) {
	e.text = strconv.AppendInt(append(e.text, before...), n, 10)
}

func (e *encoder) value(before string, v any) {
	if e.err == nil {
		e.text, e.err = canon.AppendValue(append(e.text, before...), v)
	}
}

// body writes the keys that sort before the first one that depends on the
// capsule's place in a chain. They hold nearly all of its bytes.
func (e *encoder) body(c *Capsule) {
	e.nullable(`{"authority":{"approver":`, c.Authority.Approver)
	e.value(`,"chain":`, c.Authority.Chain)
	e.nullable(`,"escalation_reason":`, c.Authority.EscalationReason)
	e.nullable(`,"policy_reference":`, c.Authority.PolicyReference)
	e.string(`,"type":`, c.Authority.Type)

	e.string(`},"context":{"agent_id":`, c.Context.AgentID)
	e.value(`,"environment":`, c.Context.Environment)
	e.nullable(`,"session_id":`, c.Context.SessionID)
	e.string(`},"domain":`, c.Domain)

	e.int(`,"execution":{"duration_ms":`, c.Execution.DurationMS)
	e.value(`,"resources_used":`, c.Execution.ResourcesUsed)
	e.fixed(`,"tool_calls":[`)
	for i := range c.Execution.ToolCalls {
		if i > 0 {
			e.fixed(",")
		}
		e.toolCall(&c.Execution.ToolCalls[i])
	}
	e.string(`]},"id":`, c.ID)

	e.nullable(`,"outcome":{"error":`, c.Outcome.Error)
	e.value(`,"metrics":`, c.Outcome.Metrics)
	e.value(`,"result":`, c.Outcome.Result)
	e.value(`,"side_effects":`, c.Outcome.SideEffects)
	e.string(`,"status":`, string(c.Outcome.Status))
	e.string(`,"summary":`, c.Outcome.Summary)
	e.fixed("}")
}

func (e *encoder) toolCall(call *ToolCall) {
	arguments := call.Arguments
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	e.value(`{"arguments":`, arguments)
	e.int(`,"duration_ms":`, call.DurationMS)
	e.nullable(`,"error":`, call.Error)
	e.value(`,"result":`, call.Result)
	e.value(`,"success":`, call.Success)
	e.string(`,"tool":`, call.Tool)
	e.fixed("}")
}

// links writes the rest.
func (e *encoder) links(c *Capsule) {
	e.nullable(`,"parent_id":`, c.ParentID)
	e.nullable(`,"previous_hash":`, c.PreviousHash)

	e.string(`,"reasoning":{"analysis":`, c.Reasoning.Analysis)
	e.value(`,"confidence":`, c.Reasoning.Confidence)
	e.nullable(`,"model":`, c.Reasoning.Model)
	e.fixed(`,"options":[`)
	for i := range c.Reasoning.Options {
		if i > 0 {
			e.fixed(",")
		}
		e.option(&c.Reasoning.Options[i])
	}
	e.value(`],"options_considered":`, c.Reasoning.OptionsConsidered)
	e.nullable(`,"prompt_hash":`, c.Reasoning.PromptHash)
	e.string(`,"reasoning":`, c.Reasoning.Reasoning)
	e.string(`,"selected_option":`, c.Reasoning.SelectedOption)

	e.int(`},"sequence":`, c.Sequence)
	e.string(`,"spec_version":`, c.SpecVersion)

	e.nullable(`,"trigger":{"correlation_id":`, c.Trigger.CorrelationID)
	e.string(`,"request":`, c.Trigger.Request)
	e.string(`,"source":`, c.Trigger.Source)
	e.string(`,"timestamp":`, canon.Time(c.Trigger.Timestamp))
	e.string(`,"type":`, c.Trigger.Type)
	e.nullable(`,"user_id":`, c.Trigger.UserID)
	e.string(`},"type":`, string(c.Type))
	e.fixed("}")
}

func (e *encoder) option(o *Option) {
	e.value(`{"cons":`, o.Cons)
	e.string(`,"description":`, o.Description)
	e.value(`,"estimated_impact":`, o.EstimatedImpact)
	e.value(`,"feasibility":`, o.Feasibility)
	e.string(`,"id":`, o.ID)
	e.value(`,"pros":`, o.Pros)
	e.string(`,"rejection_reason":`, o.RejectionReason)
	e.value(`,"risks":`, o.Risks)
	e.value(`,"selected":`, o.Selected)
	e.fixed("}")
}
