package claude

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A row is one line of a transcript. It leaves out toolUseResult, which is a
// second copy of a result, and the copies of requests that 2.1.358 writes.
type row struct {
	Type        string     `json:"type"`
	Subtype     string     `json:"subtype"`
	UUID        string     `json:"uuid"`
	ParentUUID  string     `json:"parentUuid"`
	LeafUUID    string     `json:"leafUuid"`
	Timestamp   jsonl.Text `json:"timestamp"`
	SessionID   string     `json:"sessionId"`
	AgentID     jsonl.Text `json:"agentId"`
	IsSidechain bool       `json:"isSidechain"`

	Cwd            string `json:"cwd"`
	GitBranch      string `json:"gitBranch"`
	Version        string `json:"version"`
	Entrypoint     string `json:"entrypoint"`
	PermissionMode string `json:"permissionMode"`

	Message struct {
		ID      jsonl.Text  `json:"id"`
		Model   string      `json:"model"`
		Content blocks      `json:"content"`
		Usage   *tokenUsage `json:"usage"`
	} `json:"message"`
	IsAPIError bool `json:"isApiErrorMessage"`

	IsMeta           bool   `json:"isMeta"`
	IsCompactSummary bool   `json:"isCompactSummary"`
	PromptSource     string `json:"promptSource"`
	Origin           origin `json:"origin"`

	Decision   permissionDecision `json:"permissionDecision"`
	DenialKind string             `json:"toolDenialKind"`

	// Content is the text of a system row.
	Content jsonl.Text `json:"content"`
	Compact struct {
		Trigger string `json:"trigger"`
	} `json:"compactMetadata"`
	Attachment struct {
		Type        string `json:"type"`
		Prompt      blocks `json:"prompt"`
		CommandMode string `json:"commandMode"`
		Origin      origin `json:"origin"`
		IsMeta      bool   `json:"isMeta"`

		// A model_call is written in two rows: what was sent, then what came.
		Source jsonl.Text `json:"source"`
		Sent   struct {
			Model string `json:"model"`
		} `json:"sent"`
		Came struct {
			Usage *tokenUsage `json:"usage"`
		} `json:"came"`
	} `json:"attachment"`

	record jsonl.Record
	at     time.Time
	actor  string // the sub-agent that the row belongs to
}

func (r *row) hasMessage() bool { return r.Message.Content != nil || r.Message.Usage != nil }

// origin says who wrote a user row.
type origin struct {
	Kind string `json:"kind"`
}

func (o origin) machine() bool { return o.Kind != "" && o.Kind != "human" }

// A permissionDecision says who allowed or refused a call (2.1.358).
type permissionDecision struct {
	Decision   string `json:"decision"`
	Source     string `json:"source"`
	ReasonType string `json:"reasonType"`
	ReasonCode string `json:"reasonCode"`
	RuleSource string `json:"ruleSource"`
}

type tokenUsage struct {
	Input      jsonl.Count `json:"input_tokens"`
	Output     jsonl.Count `json:"output_tokens"`
	CacheRead  jsonl.Count `json:"cache_read_input_tokens"`
	CacheWrite jsonl.Count `json:"cache_creation_input_tokens"`
}

func (u *tokenUsage) tokens() capsule.Tokens {
	return capsule.Tokens{
		Input: int64(u.Input), Output: int64(u.Output), CacheRead: int64(u.CacheRead), CacheWrite: int64(u.CacheWrite),
	}
}

// A block is one part of a message.
type block struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitzero"`
	Thinking string `json:"thinking,omitzero"`

	ID    jsonl.Text     `json:"id,omitzero"`
	Name  string         `json:"name,omitzero"`
	Input jsontext.Value `json:"input,omitzero"`

	ToolUseID jsonl.Text     `json:"tool_use_id,omitzero"`
	Content   jsontext.Value `json:"content,omitzero"`
	IsError   jsontext.Value `json:"is_error,omitzero"`

	Source jsontext.Value `json:"source,omitzero"` // of an image or a document
}

// succeeded reads a result's flag, which is often absent on success. A flag of
// another type is not taken for one.
func (b *block) succeeded() bool {
	kind := b.IsError.Kind()
	return len(b.IsError) == 0 || kind == 'f' || kind == 'n'
}

// blocks is a message's content, for which a string stands as one text block.
type blocks []block

// UnmarshalJSONFrom accepts a list, a string or a lone block.
func (b *blocks) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '[':
		return json.UnmarshalDecode(dec, (*[]block)(b))
	case '{':
		*b = make(blocks, 1)
		return json.UnmarshalDecode(dec, &(*b)[0])
	case '"':
		*b = blocks{{Type: "text"}}
		return json.UnmarshalDecode(dec, &(*b)[0].Text)
	}
	return dec.SkipValue()
}
