package capsule

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Kind says what a capsule tells of. It is finer than the format's [Type].
type Kind string

// The kinds that an adapter may give. A ledger adds kinds of its own, such as
// decisions and approvals, and refuses those from outside.
const (
	KindPrompt   Kind = "prompt"   // what the agent was asked
	KindReply    Kind = "reply"    // what it said
	KindThinking Kind = "thinking" // what it thought
	KindCall     Kind = "call"     // a tool call, with its result if that is known
	KindResult   Kind = "result"   // the result of the call that has the same key
	KindUsage    Kind = "usage"    // tokens that belong to no other spec
	KindNote     Kind = "note"     // an event of the session: a compaction, an interrupt
	KindGap      Kind = "gap"      // something that could not be read
)

// A Spec is one thing that an agent did, as an adapter reports it. Only Key is
// required. An adapter gives whole texts: redacting and cutting come later.
type Spec struct {
	// Key names the action within its session and makes sealing idempotent, so it
	// comes from the transcript and never from a clock. A call and its result
	// share one key, whether they arrive in one spec or two, in either order.
	Key string `json:"key"`
	// GlobalID names the action across all of the agent's sessions, so that history
	// which a fork copied counts once. It must never repeat by chance.
	GlobalID string `json:"global_id,omitzero"`
	// Account is for an action that several sources tell of under different keys.
	Account *Account `json:"account,omitzero"`
	// ParentKey is the key of an earlier spec that caused this one.
	ParentKey string `json:"parent_key,omitzero"`
	// Kind and Type are each derived from the other fields when empty.
	Kind Kind `json:"kind,omitzero"`
	Type Type `json:"type,omitzero"`
	// Timestamp is when it happened. If zero, the time of sealing stands in.
	Timestamp time.Time `json:"timestamp,omitzero"`
	// AgentID is empty for the main agent, and names a sub-agent otherwise.
	AgentID string `json:"agent_id,omitzero"`
	// Env is provenance: cwd, git_branch, version and the like. Specs may share a map.
	Env map[string]any `json:"env,omitzero"`

	// Prompt is the text of a prompt. On a spec of another kind it is the request
	// behind it, and may be left empty to mean the agent's latest prompt.
	Prompt    string `json:"prompt,omitzero"`
	Narrative string `json:"narrative,omitzero"` // prose that goes with a call
	Thinking  string `json:"thinking,omitzero"`
	Response  string `json:"response,omitzero"` // the text of a reply or a note
	Model     string `json:"model,omitzero"`

	// PermissionMode is the agent's own name for its mode. It decides the
	// authority unless AuthorityType is set.
	PermissionMode  string `json:"permission_mode,omitzero"`
	AuthorityType   string `json:"authority_type,omitzero"`
	PolicyReference string `json:"policy_reference,omitzero"`
	Approver        string `json:"approver,omitzero"`

	Tool string `json:"tool,omitzero"`
	// CallID is the id that the agent's hooks give for this call. It defaults to Key.
	CallID    string          `json:"call_id,omitzero"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// Fingerprint is a digest of the arguments that decide what the call does. It
	// lets a call be compared with the one that the gate was shown.
	Fingerprint string          `json:"fingerprint,omitzero"`
	Result      json.RawMessage `json:"result,omitzero"`
	// Success may be nil: a call then succeeded if it has a Result, and is pending if not.
	Success    *bool `json:"success,omitzero"`
	DurationMS int64 `json:"duration_ms,omitzero"`

	// Usage is the tokens that this spec adds to its session; see [Tokens].
	Usage map[string]any `json:"usage,omitzero"`
	// Summary is a line for a timeline. For a call, give the command, path or URL.
	Summary     string   `json:"summary,omitzero"`
	SideEffects []string `json:"side_effects,omitzero"`
	// Status overrides the outcome that Success and Result imply. StatusBlocked is
	// for a call that was refused and never ran.
	Status     Status          `json:"status,omitzero"`
	Structured json.RawMessage `json:"structured,omitzero"`
}

// An Account lets a ledger seal an action once although its sources share no id for
// it. Specs of different witnesses tell of one action if their keys are equal, or else
// if each is its witness's nth with that likeness. The first to arrive gives the key.
// If that one is dated later, the witness's next specs are moved up to its time. The
// account itself is not sealed.
type Account struct {
	// Thread names the conversation in which to look, across all of the agent's sessions.
	Thread string `json:"thread"`
	// Witness names the source. Two keys of one witness are always two actions.
	Witness string `json:"witness"`
	// Likeness is what every source knows of the action, such as a command. It is
	// empty on a result, which goes wherever its call went.
	Likeness string `json:"likeness,omitzero"`
}

// EffectiveKind returns Kind, or the kind that the other fields imply.
func (s *Spec) EffectiveKind() Kind {
	switch {
	case s.Kind != "":
		return s.Kind
	case s.Tool != "":
		return KindCall
	case s.Type != "" && s.Type != TypeChat:
		return KindNote
	case s.Response != "" || s.Narrative != "":
		return KindReply
	case s.Thinking != "":
		return KindThinking
	case s.Prompt != "":
		return KindPrompt
	}
	return KindNote
}

// EffectiveStatus returns Status, or the status that the other fields imply.
// A call of which nothing is known is pending, never a success.
func (s *Spec) EffectiveStatus() Status {
	switch kind := s.EffectiveKind(); {
	case s.Success != nil && !*s.Success && (s.Status == "" || s.Status == StatusSuccess):
		return StatusFailure
	case s.Status != "":
		return s.Status
	case kind == KindGap:
		return StatusPartial
	case kind == KindCall && s.Success == nil && isNull(s.Result):
		return StatusPending
	}
	return StatusSuccess
}

// Validate reports the first reason why the spec cannot become a capsule.
func (s *Spec) Validate() error {
	switch {
	case s.Key == "":
		return errors.New(`"key" is missing`)
	case s.Type != "" && !s.Type.valid():
		return fmt.Errorf(`"type" is %q, not one of agent, tool, system, kill, workflow, chat, vault, auth`, s.Type)
	case s.Status != "" && !s.Status.valid():
		return fmt.Errorf(`"status" is %q, not one of pending, success, failure, partial, blocked`, s.Status)
	case s.Kind == KindCall && s.Tool == "":
		return errors.New(`a call needs "tool"`)
	case s.Kind == KindResult && s.Status == StatusPending:
		return errors.New("a result cannot be pending")
	}
	switch s.AuthorityType {
	case "", Autonomous, ByPolicy, HumanApproved, Escalated:
		return nil
	}
	return fmt.Errorf(`"authority_type" is %q, not one of autonomous, policy, human_approved, escalated`, s.AuthorityType)
}

// Tokens are the counts that a session's totals add up. Input leaves out both
// cache figures, and Output includes reasoning.
type Tokens struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
}

// Usage returns t as a spec's Usage: nil if all counts are zero.
func (t Tokens) Usage() map[string]any {
	if t == (Tokens{}) {
		return nil
	}
	return map[string]any{"input": t.Input, "output": t.Output, "cache_read": t.CacheRead, "cache_write": t.CacheWrite}
}

// Plus returns the sum of each count.
func (t Tokens) Plus(u Tokens) Tokens {
	return Tokens{t.Input + u.Input, t.Output + u.Output, t.CacheRead + u.CacheRead, t.CacheWrite + u.CacheWrite}
}

// Minus returns the difference of each count.
func (t Tokens) Minus(u Tokens) Tokens {
	return Tokens{t.Input - u.Input, t.Output - u.Output, t.CacheRead - u.CacheRead, t.CacheWrite - u.CacheWrite}
}

// TokensOf reads the counts from a spec's Usage, under their own names or the
// names that model providers use.
func TokensOf(usage map[string]any) Tokens {
	count := func(names ...string) int64 {
		for _, name := range names {
			switch n := usage[name].(type) {
			case int64:
				return n
			case int:
				return int64(n)
			case float64:
				return int64(n)
			case json.Number:
				f, _ := n.Float64()
				return int64(f)
			}
		}
		return 0
	}
	if len(usage) == 0 {
		return Tokens{}
	}
	return Tokens{
		Input:      count("input", "input_tokens", "prompt_tokens"),
		Output:     count("output", "output_tokens", "completion_tokens"),
		CacheRead:  count("cache_read", "cache_read_input_tokens"),
		CacheWrite: count("cache_write", "cache_creation_input_tokens"),
	}
}

func isNull(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }
