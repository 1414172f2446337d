package pi

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// An entry is one line of a session file, in any of versions 1 to 3.
type entry struct {
	Type      string     `json:"type"`
	ID        jsonl.Text `json:"id"`
	Timestamp jsonl.Text `json:"timestamp"`
	Message   message    `json:"message"`

	Version       jsonl.Count `json:"version"`
	Cwd           string      `json:"cwd"`
	ParentSession string      `json:"parentSession"`
	BranchedFrom  string      `json:"branchedFrom"` // its name in version 1

	Summary    string         `json:"summary"`
	Kind       string         `json:"kind"`
	Model      string         `json:"model"`
	Usage      usage          `json:"usage"`
	CustomType string         `json:"customType"`
	Content    jsontext.Value `json:"content"`
	Data       struct {
		Approved string `json:"approved"` // a call id, written by our extension
	} `json:"data"`
}

type message struct {
	Role       string         `json:"role"`
	Timestamp  jsonl.Text     `json:"timestamp"`
	Content    jsontext.Value `json:"content"`
	Usage      usage          `json:"usage"`
	DurationMS *jsonl.Count   `json:"durationMs"`

	Model        string `json:"model"`
	ResponseID   string `json:"responseId"`
	StopReason   string `json:"stopReason"`
	ErrorMessage string `json:"errorMessage"`

	ToolCallID jsonl.Text `json:"toolCallId"`
	ToolName   string     `json:"toolName"`
	IsError    bool       `json:"isError"`
	Nested     struct {
		Calls    []nestedCall `json:"calls"`
		Complete *bool        `json:"complete"`
	} `json:"nestedCalls"`

	Command    string       `json:"command"`
	Output     string       `json:"output"`
	ExitCode   *jsonl.Count `json:"exitCode"`
	Cancelled  bool         `json:"cancelled"`
	CustomType string       `json:"customType"`
}

// A nestedCall is one that a tool made, such as a codemode script. Pi keeps no result of it.
type nestedCall struct {
	ID         string         `json:"id"`
	Name       string         `json:"name"`
	Arguments  jsontext.Value `json:"arguments"`
	Status     string         `json:"status"`
	DurationMS jsonl.Count    `json:"durationMs"`
	Error      string         `json:"error"`
}

type usage struct {
	Input      jsonl.Count `json:"input"`
	Output     jsonl.Count `json:"output"`
	CacheRead  jsonl.Count `json:"cacheRead"`
	CacheWrite jsonl.Count `json:"cacheWrite"`
}

func (u usage) counts() map[string]any {
	return capsule.Tokens{Input: int64(u.Input), Output: int64(u.Output), CacheRead: int64(u.CacheRead), CacheWrite: int64(u.CacheWrite)}.Usage()
}

type block struct {
	Type      string         `json:"type"`
	Text      string         `json:"text,omitzero"`
	Thinking  string         `json:"thinking,omitzero"`
	ID        jsonl.Text     `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	MimeType  string         `json:"mimeType,omitzero"`
	Data      string         `json:"data,omitzero"`
}

// blocksOf accepts a list of blocks, or a string that stands for a text block.
func blocksOf(content jsontext.Value) []block {
	if content.Kind() == '"' {
		return []block{{Type: "text", Text: jsonl.String(content)}}
	}
	var blocks []block
	if agent.Unmarshal(content, &blocks) == nil {
		return blocks
	}
	var items []jsontext.Value
	_ = agent.Unmarshal(content, &items) // what is no list has no blocks
	blocks = make([]block, len(items))
	for i, item := range items {
		_ = jsonl.Decode(item, &blocks[i]) // and an odd block costs only itself
	}
	return blocks
}

func textOf(blocks []block) string {
	var texts []string
	for i := range blocks {
		if blocks[i].Type == "text" && strings.TrimSpace(blocks[i].Text) != "" {
			texts = append(texts, blocks[i].Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// identity names an entry in every copy of it. Its id would not do: Pi rewrites a
// version 1 file with new random ids when it opens one. The message's own time comes
// before the entry's, since it travels with the message.
func (e *entry) identity(r jsonl.Record, blocks []block) string {
	m := &e.Message
	when := string(cmp.Or(m.Timestamp, e.Timestamp, e.ID))
	if when == "" {
		when = r.ID()
	}
	parts := []string{when, m.ResponseID, string(m.ToolCallID), m.Command, e.Summary, e.Kind, string(agent.Raw([]usage{m.Usage, e.Usage}))}
	for i := range blocks {
		b := &blocks[i]
		parts = append(parts, b.Text, b.Thinking, string(b.ID), b.Name)
		if b.Type == "toolCall" && !jsonl.Random(string(b.ID)) {
			parts = append(parts, inputOf(b.Arguments).fingerprint(b.Name))
		}
	}
	return agent.Digest(parts...)
}
