package claude

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A row is one line of a transcript. It leaves out toolUseResult, which is a
// second copy of a result, and the copies of requests that 2.1.358 writes.
type row struct {
	Type        string
	Subtype     string
	UUID        string
	ParentUUID  string
	LeafUUID    string
	Timestamp   jsonl.Text
	SessionID   string
	AgentID     jsonl.Text
	IsSidechain bool

	Cwd            string
	GitBranch      string
	Version        string
	Entrypoint     string
	PermissionMode string

	Message    message
	IsAPIError bool

	IsMeta           bool
	IsCompactSummary bool
	PromptSource     string
	Origin           origin

	Decision   permissionDecision
	DenialKind string

	// Content is the text of a system row.
	Content        jsonl.Text
	CompactTrigger string
	Attachment     attachment

	record jsonl.Record
	at     time.Time
	actor  string // the sub-agent that the row belongs to
}

func (r *row) hasMessage() bool { return r.Message.Content != nil || r.Message.Usage != nil }

type message struct {
	ID      jsonl.Text
	Model   string
	Content []block
	Usage   *capsule.Tokens
}

type attachment struct {
	Type string

	// A queued_command arrived while the model was at work.
	Prompt      []block
	CommandMode string
	Origin      origin
	IsMeta      bool

	// A model_call is written in two rows: what was sent, then what came.
	Source jsonl.Text
	Model  string
	Usage  *capsule.Tokens
}

// origin says who wrote a user row.
type origin string

func (o origin) machine() bool { return o != "" && o != "human" }

// A permissionDecision says who allowed or refused a call (2.1.358).
type permissionDecision struct {
	Decision   string
	Source     string
	ReasonType string
	ReasonCode string
	RuleSource string
}

// A block is one part of a message. Its JSON values share the record's memory.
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
