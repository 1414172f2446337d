// Package capsule implements the Capsule Protocol Specification (CPS) 1.0: a
// record of one action in six sections, hashed with SHA3-256, signed with
// Ed25519 and linked to the record before it.
//
// [Spec.Capsule] turns an adapter's report into a [Capsule], [Capsule.Seal] signs
// it, and [VerifyChain] checks a chain. Verification hashes the stored text and
// never encodes it again, so a capsule that verifies today verifies with every
// later version of this package.
//
// The package reads no file and keeps no state.
package capsule

import (
	"encoding/json"
	"time"
)

// Type is the format's own, coarse class of a capsule.
type Type string

// The types that the format allows.
const (
	TypeAgent    Type = "agent"
	TypeTool     Type = "tool"
	TypeSystem   Type = "system"
	TypeKill     Type = "kill"
	TypeWorkflow Type = "workflow"
	TypeChat     Type = "chat"
	TypeVault    Type = "vault"
	TypeAuth     Type = "auth"
)

func (t Type) valid() bool {
	switch t {
	case TypeAgent, TypeTool, TypeSystem, TypeKill, TypeWorkflow, TypeChat, TypeVault, TypeAuth:
		return true
	}
	return false
}

// Status is how an action ended.
type Status string

// The statuses that the format lists.
const (
	StatusPending Status = "pending"
	StatusSuccess Status = "success"
	StatusFailure Status = "failure"
	StatusPartial Status = "partial"
	StatusBlocked Status = "blocked"
)

func (s Status) valid() bool {
	switch s {
	case StatusPending, StatusSuccess, StatusFailure, StatusPartial, StatusBlocked:
		return true
	}
	return false
}

// The values of [Authority.Type].
const (
	Autonomous    = "autonomous"
	ByPolicy      = "policy"
	HumanApproved = "human_approved"
	Escalated     = "escalated"
)

// A Capsule is the hashed content of one record. Where the format has a string
// or null, the empty string stands for null.
type Capsule struct {
	ID           string    `json:"id"`
	Type         Type      `json:"type"`
	Domain       string    `json:"domain"`
	ParentID     string    `json:"parent_id"`
	Sequence     int64     `json:"sequence"`
	PreviousHash string    `json:"previous_hash"`
	SpecVersion  string    `json:"spec_version"`
	Trigger      Trigger   `json:"trigger"`
	Context      Context   `json:"context"`
	Reasoning    Reasoning `json:"reasoning"`
	Authority    Authority `json:"authority"`
	Execution    Execution `json:"execution"`
	Outcome      Outcome   `json:"outcome"`
}

// Trigger says what started the action.
type Trigger struct {
	Type          string    `json:"type"`
	Source        string    `json:"source"`
	Timestamp     time.Time `json:"timestamp"`
	Request       string    `json:"request"`
	CorrelationID string    `json:"correlation_id"`
	UserID        string    `json:"user_id"`
}

// Context says who acted, and where.
type Context struct {
	AgentID     string         `json:"agent_id"`
	SessionID   string         `json:"session_id"`
	Environment map[string]any `json:"environment"`
}

// Reasoning says why.
type Reasoning struct {
	Analysis          string   `json:"analysis"`
	Options           []Option `json:"options"`
	OptionsConsidered []string `json:"options_considered"`
	SelectedOption    string   `json:"selected_option"`
	Reasoning         string   `json:"reasoning"`
	Confidence        float64  `json:"confidence"`
	Model             string   `json:"model"`
	PromptHash        string   `json:"prompt_hash"`
}

// An Option is one course of action that was weighed.
type Option struct {
	ID              string         `json:"id"`
	Description     string         `json:"description"`
	Pros            []string       `json:"pros"`
	Cons            []string       `json:"cons"`
	EstimatedImpact map[string]any `json:"estimated_impact"`
	Feasibility     float64        `json:"feasibility"`
	Risks           []string       `json:"risks"`
	Selected        bool           `json:"selected"`
	RejectionReason string         `json:"rejection_reason"`
}

// Authority says who or what allowed it.
type Authority struct {
	Type             string `json:"type"`
	Approver         string `json:"approver"`
	PolicyReference  string `json:"policy_reference"`
	Chain            []any  `json:"chain"`
	EscalationReason string `json:"escalation_reason"`
}

// Execution says what was done.
type Execution struct {
	ToolCalls     []ToolCall     `json:"tool_calls"`
	DurationMS    int64          `json:"duration_ms"`
	ResourcesUsed map[string]any `json:"resources_used"`
}

// A ToolCall is one use of a tool. Success is false until a result says otherwise.
type ToolCall struct {
	Tool       string          `json:"tool"`
	Arguments  json.RawMessage `json:"arguments"`
	Result     json.RawMessage `json:"result"`
	Success    bool            `json:"success"`
	DurationMS int64           `json:"duration_ms"`
	Error      string          `json:"error"`
}

// Outcome says what came of it.
type Outcome struct {
	Status      Status          `json:"status"`
	Result      json.RawMessage `json:"result"`
	Summary     string          `json:"summary"`
	Error       string          `json:"error"`
	SideEffects []string        `json:"side_effects"`
	Metrics     map[string]any  `json:"metrics"`
}
