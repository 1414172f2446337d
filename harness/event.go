package harness

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// A Type says what an event tells of, and so which payload it has.
type Type string

// The types of event. A harness may yield those from AssistantMessage to Artifact.
const (
	UserMessage       Type = "user.message"       // [Message], from a client
	Interrupt         Type = "interrupt"          // {reason}, from a client or a limit
	AssistantMessage  Type = "assistant.message"  // [Message]
	AssistantDelta    Type = "assistant.delta"    // [Delta]
	AssistantThinking Type = "assistant.thinking" // [Thinking]
	ToolUse           Type = "tool_use"           // [Call]
	ToolResult        Type = "tool_result"        // [Result]
	PauseTurn         Type = "pause_turn"         // [Pause]
	Error             Type = "error"              // [Problem]
	Artifact          Type = "artifact"           // [File]
	Status            Type = "status"             // {from, to, reason}, from the runtime
	Provision         Type = "provision"          // {backend, workspace_path}, from the runtime
	VaultAccess       Type = "vault.access"       // {vault_id, tool_use_id, purpose}, from the runtime
)

// An Event is one entry of a session's log. Of one that a harness yields, the runtime
// keeps Type, Payload, ParentID and Metadata, and sets the rest.
type Event struct {
	ID        string          `json:"id"`
	SessionID string          `json:"session_id"`
	Seq       int64           `json:"seq"`
	Type      Type            `json:"type"`
	Payload   json.RawMessage `json:"payload"`
	ParentID  string          `json:"parent_id,omitzero"`
	Metadata  json.RawMessage `json:"metadata,omitzero"`
	CreatedAt time.Time       `json:"created_at"`
}

// NewEvent returns an event to yield. If payload cannot be encoded, the event has none,
// and the runtime refuses it.
func NewEvent(t Type, payload any) Event {
	raw, _ := json.Marshal(payload)
	return Event{Type: t, Payload: raw}
}

// Decode reads the event's payload into v.
func (e Event) Decode(v any) error { return json.Unmarshal(e.Payload, v) }

// Events returns a session's whole log as it is now. An event's Seq is its index. The
// caller must not change the events.
type Events func() []Event

// Since returns the events from seq on.
func (log Events) Since(seq int64) []Event {
	all := log()
	return all[min(max(seq, 0), int64(len(all))):]
}

// Latest returns the last event of a type.
func (log Events) Latest(t Type) (Event, bool) {
	for _, e := range slices.Backward(log()) {
		if e.Type == t {
			return e, true
		}
	}
	return Event{}, false
}

// A Message is what the user or the model said. The model's calls are among its blocks.
type Message struct {
	Content    []Block `json:"content"`
	StopReason string  `json:"stop_reason,omitzero"` // end_turn, tool_use, max_tokens and the like
	Model      string  `json:"model,omitzero"`
	Usage      Usage   `json:"usage,omitzero"`
}

// A Block is a part of a message or a result, in the form of Anthropic's Messages API.
type Block struct {
	Type   string          `json:"type"` // text, image or tool_use
	Text   string          `json:"text,omitzero"`
	Source json.RawMessage `json:"source,omitzero"`
	ID     string          `json:"id,omitzero"`
	Name   string          `json:"name,omitzero"`
	Input  json.RawMessage `json:"input,omitzero"`
}

// TextBlocks returns content that is only text.
func TextBlocks(text string) []Block { return []Block{{Type: "text", Text: text}} }

// TextOf returns the text blocks of content, joined.
func TextOf(content []Block) string {
	var text strings.Builder
	for _, block := range content {
		if block.Type == "text" {
			text.WriteString(block.Text)
		}
	}
	return text.String()
}

// Usage is the tokens of one model call. Input leaves out both cache figures.
type Usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens,omitzero"`
	CacheRead  int64 `json:"cache_read_input_tokens,omitzero"`
}

// A Delta is a piece of the text of the message that follows it. The runtime may join
// neighbouring deltas of one Index.
type Delta struct {
	Index int   `json:"index"`
	Delta Block `json:"delta"` // of type text_delta
}

// Thinking is the model's reasoning before the message that follows it.
type Thinking struct {
	Content   string `json:"content"`
	Signature string `json:"signature,omitzero"`
	// Redacted is reasoning that the provider gave only in encrypted form.
	Redacted string `json:"redacted,omitzero"`
}

// A Pause ends a step before the turn is done. With CanContinue, the runtime steps again.
type Pause struct {
	Reason      string `json:"reason"`
	CanContinue bool   `json:"can_continue"`
}

// A Problem is the payload of an error event. One that a harness yields does not end the turn.
type Problem struct {
	Type    string `json:"error_type"`
	Message string `json:"message"`
	Trace   string `json:"trace,omitzero"`
}

// A File is an artifact. A harness gives Data, or Path, or the URI of something that lives
// elsewhere. The runtime keeps the bytes, and sets URI, Size and SHA256.
type File struct {
	Name     string          `json:"name"`
	Kind     string          `json:"kind,omitzero"`
	MIMEType string          `json:"mime_type,omitzero"`
	Data     []byte          `json:"data,omitzero"`
	Path     string          `json:"path,omitzero"` // within the workspace
	URI      string          `json:"uri,omitzero"`
	Size     int64           `json:"size_bytes,omitzero"`
	SHA256   string          `json:"sha256,omitzero"`
	Metadata json.RawMessage `json:"metadata,omitzero"`
}
