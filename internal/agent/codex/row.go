package codex

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A row is one line of a rollout. Its JSON values share the line's memory, so what
// goes into a spec must be copied.
type row struct {
	Timestamp  jsonl.Text
	Ordinal    int64 // -1 if it has none
	Type       string
	RecordType string
	Payload    payload
	// Summary marks the reply that is the summary for a compaction.
	Summary bool

	bare   bool // it has no envelope
	at     time.Time
	offset int64
}

// A payload has the members of every type of row. It leaves out instructions,
// tool definitions and the history that a compaction repeats.
type payload struct {
	action

	// Of a header.
	SessionID, ForkedFrom, Parent, AgentPath string
	HistoryMode, Version, Branch             string
	OwnFrom                                  int64
	HasInstructions                          bool

	// Of a turn.
	TurnID, Model, Approval, Sandbox, Reason string
	Turns                                    int64

	// Of a message. Kinds says who wrote each part of Content (0.177).
	Role, Author              string
	Content, Summary, Message jsontext.Value
	Kinds                     []string

	// Of a call or its output.
	Name, Input, ImagePrompt string
	Action, Output           jsontext.Value

	// Of an event that holds an item.
	Item           action
	Started, Ended int64

	// Of a count of tokens: those of one response, and the thread's so far.
	ResponseID string
	Last       *tokenUsage
	Total      tokenUsage
}

// An action is Codex's own account of something that it ran. 0.177 writes it as
// the item of an event, and earlier versions as the event itself.
type action struct {
	Type, ID, CallID, Status string
	// Source is a string for a command, and may be an object for a session.
	Source jsontext.Value
	Millis int64

	Command      command
	Cwd, Process string
	ExitCode     *int64
	Printed      jsontext.Value

	Changes, Stdout, Stderr jsontext.Value
	Success                 *bool

	Server, Namespace, Tool, Path string
	Arguments, Result, Error      jsontext.Value
}

// A part is one piece of a message or of a tool's output.
type part struct {
	Type      string         `json:"type"`
	Text      string         `json:"text,omitzero"`
	Encrypted string         `json:"-"`
	Image     jsontext.Value `json:"image_url,omitzero"`
}

type parts []part

// text joins the texts that are not blank.
func (p parts) text() string {
	texts := make([]string, 0, 4)
	for i := range p {
		if strings.TrimSpace(p[i].Text) != "" {
			texts = append(texts, p[i].Text)
		}
	}
	return strings.Join(texts, "\n\n")
}
