package codex

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A row is one line of a rollout.
type row struct {
	Timestamp jsonl.Text   `json:"timestamp"`
	Ordinal   *jsonl.Count `json:"ordinal"`
	Type      string       `json:"type"`
	Payload   payload      `json:"payload"`
	Metadata  struct {
		CompactionOutput bool `json:"compaction_output"`
	} `json:"metadata"`

	at     time.Time
	offset int64
}

// decodeRow reads a line into r. The oldest rollouts have no envelope: a header
// comes first, and then bare items.
func decodeRow(text []byte, r *row) error {
	*r = row{}
	if err := jsonl.Decode(text, r); err != nil {
		return err
	}
	switch r.Type {
	case "":
		_ = jsonl.Decode(text, &r.Payload) // it has just been read as an object
		if r.Payload.ID != "" && r.Timestamp != "" {
			r.Type = "session_meta"
		}
	case "message", "reasoning", "function_call", "function_call_output", "local_shell_call",
		"custom_tool_call", "custom_tool_call_output", "web_search_call":
		_ = jsonl.Decode(text, &r.Payload)
		r.Type = "response_item"
	}
	r.at = r.Timestamp.Time()
	return nil
}

// A payload has the members of every type of row, so that a line is read once.
// It leaves out instructions, tool definitions and the history that a compaction repeats.
type payload struct {
	action

	SessionID   string      `json:"session_id"`
	ForkedFrom  string      `json:"forked_from_id"`
	Parent      string      `json:"parent_thread_id"`
	AgentPath   string      `json:"agent_path"`
	OwnFrom     jsonl.Count `json:"subagent_history_start_ordinal"`
	HistoryMode string      `json:"history_mode"`
	Version     string      `json:"cli_version"`
	Git         struct {
		Branch string `json:"branch"`
	} `json:"git"`

	TurnID   jsonl.Text `json:"turn_id"`
	Model    string     `json:"model"`
	Approval variant    `json:"approval_policy"`
	Sandbox  struct {
		Type string `json:"type"`
		Mode string `json:"mode"` // its name in 0.40
	} `json:"sandbox_policy"`

	Role    string `json:"role"`
	Author  string `json:"author"`
	Content parts  `json:"content"`
	Summary parts  `json:"summary"`
	Origin  struct {
		Kinds []string `json:"content_item_kinds"`
	} `json:"internal_chat_message_metadata_passthrough"`
	Message jsontext.Value `json:"message"`
	Reason  variant        `json:"reason"`
	Turns   jsonl.Count    `json:"num_turns"`

	Name   string         `json:"name"`
	Input  jsonl.Text     `json:"input"`
	Action jsontext.Value `json:"action"`
	Output jsontext.Value `json:"output"`
	Prompt jsonl.Text     `json:"revised_prompt"`
	Item   action         `json:"item"`

	Started jsonl.Count `json:"started_at_ms"`
	Ended   jsonl.Count `json:"completed_at_ms"`

	ResponseID  string     `json:"response_id"`
	Usage       tokenUsage `json:"usage"`
	ThreadUsage tokenUsage `json:"thread_token_usage"`
	Info        struct {
		Total tokenUsage  `json:"total_token_usage"`
		Last  *tokenUsage `json:"last_token_usage"`
	} `json:"info"`
}

// An action is Codex's own account of something that it ran. 0.177 writes it as
// the item of an event, and earlier versions as the event itself.
type action struct {
	Type   string     `json:"type"`
	ID     jsonl.Text `json:"id"`
	CallID jsonl.Text `json:"call_id"`
	Status jsonl.Text `json:"status"`
	// Source is a string for a command, and may be an object for a session.
	Source   jsontext.Value `json:"source"`
	Duration struct {
		Secs  jsonl.Count `json:"secs"`
		Nanos jsonl.Count `json:"nanos"`
	} `json:"duration"`

	Command  command        `json:"command"`
	Cwd      string         `json:"cwd"`
	ExitCode *jsonl.Count   `json:"exit_code"`
	Printed  jsontext.Value `json:"aggregated_output"`

	Changes jsontext.Value `json:"changes"`
	Success *bool          `json:"success"`
	Stdout  jsontext.Value `json:"stdout"`
	Stderr  jsontext.Value `json:"stderr"`

	Server    string         `json:"server"`
	Namespace string         `json:"namespace"`
	Tool      jsonl.Text     `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Result    jsontext.Value `json:"result"`
	Error     jsontext.Value `json:"error"`
	Path      jsonl.Text     `json:"path"`
}

// A part is one piece of a message or of a tool's output.
type part struct {
	Type      string         `json:"type"`
	Text      string         `json:"text,omitzero"`
	Encrypted string         `json:"encrypted_content,omitzero"`
	Image     jsontext.Value `json:"image_url,omitzero"`
}

// parts is a list of parts, for which a string stands as one text.
type parts []part

// UnmarshalJSONFrom accepts every value.
func (p *parts) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '[':
		return json.UnmarshalDecode(dec, (*[]part)(p))
	case '"':
		*p = parts{{Type: "text"}}
		return json.UnmarshalDecode(dec, &(*p)[0].Text)
	}
	return dec.SkipValue()
}

// text joins the texts that are not blank.
func (p parts) text(separator string) string {
	texts := make([]string, 0, 4)
	for i := range p {
		if strings.TrimSpace(p[i].Text) != "" {
			texts = append(texts, p[i].Text)
		}
	}
	return strings.Join(texts, separator)
}

// A variant is the name of one case of a Rust enum: a string, or the only key of
// an object if the case has data.
type variant string

// UnmarshalJSONFrom accepts every value.
func (v *variant) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	raw, err := dec.ReadValue()
	*v = variant(jsonl.String(raw))
	var object map[string]jsontext.Value
	if raw.Kind() == '{' && jsonl.Decode(raw, &object) == nil && len(object) == 1 {
		for name := range object {
			*v = variant(name)
		}
	}
	return err
}
