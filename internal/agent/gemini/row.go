package gemini

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A row is a line of the log: a header, a message or an edit. A whole document is a
// header with messages.
type row struct {
	header
	message
	Set      *header        `json:"$set"`
	Patch    jsontext.Value `json:"$patch"`
	RewindTo jsonl.Text     `json:"$rewindTo"`
}

type header struct {
	SessionID   string           `json:"sessionId"`
	ProjectHash string           `json:"projectHash"`
	Kind        string           `json:"kind"`
	Directories []string         `json:"directories"`
	Messages    []jsontext.Value `json:"messages"`
}

// A message is written again, whole and under its id, each time that it grows.
type message struct {
	ID        jsonl.Text     `json:"id"`
	Timestamp jsonl.Text     `json:"timestamp"`
	Type      string         `json:"type"`
	Content   jsontext.Value `json:"content"`
	Model     string         `json:"model"`
	Thoughts  []struct {
		Subject     string `json:"subject"`
		Description string `json:"description"`
	} `json:"thoughts"`
	Tokens struct {
		Input    jsonl.Count `json:"input"`
		Output   jsonl.Count `json:"output"`
		Cached   jsonl.Count `json:"cached"`
		Thoughts jsonl.Count `json:"thoughts"`
	} `json:"tokens"`
	ToolCalls []toolCall `json:"toolCalls"`
}

type toolCall struct {
	ID        jsonl.Text     `json:"id"`
	Name      string         `json:"name"`
	Args      jsontext.Value `json:"args"`
	Status    string         `json:"status"`
	Timestamp jsonl.Text     `json:"timestamp"` // of its latest change
	Result    jsontext.Value `json:"result"`
	AgentID   string         `json:"agentId"`
}

// A part is a piece of a message or of a result, as the model's API has it.
type part struct {
	Text             string         `json:"text"`
	Thought          bool           `json:"thought"`
	InlineData       jsontext.Value `json:"inlineData"`
	FunctionResponse struct {
		Response map[string]jsontext.Value `json:"response"`
	} `json:"functionResponse"`
}

// partsOf reads a string, a part, or a list of either.
func partsOf(content jsontext.Value) []part {
	values := []jsontext.Value{content}
	if content.Kind() == '[' {
		values = nil
		_ = jsonl.Decode(content, &values) // it was read as JSON before
	}
	parts := make([]part, len(values))
	for i, value := range values {
		if value.Kind() == '{' {
			_ = jsonl.Decode(value, &parts[i])
		} else {
			parts[i].Text = jsonl.String(value)
		}
	}
	return parts
}

// said returns a message's words, and the images and other files that came with them.
func (m *message) said() (text string, files []jsontext.Value) {
	var words strings.Builder
	for _, p := range partsOf(m.Content) {
		switch {
		case len(p.FunctionResponse.Response) > 0: // a result again, perhaps with its files
			return "", nil
		case len(p.InlineData) > 0:
			files = append(files, p.InlineData)
		case !p.Thought:
			words.WriteString(p.Text)
		}
	}
	return words.String(), files
}

func (m *message) thinking() string {
	var thoughts []string
	for _, t := range m.Thoughts {
		if thought := strings.TrimSpace(t.Subject + "\n" + t.Description); thought != "" {
			thoughts = append(thoughts, thought)
		}
	}
	return strings.Join(thoughts, "\n\n")
}

// usage converts the counts: Gemini's input includes the cache, and its output leaves
// out the thoughts.
func (m *message) usage() map[string]any {
	t := m.Tokens
	return capsule.Tokens{Input: int64(max(0, t.Input-t.Cached)), Output: int64(t.Output + t.Thoughts), CacheRead: int64(t.Cached)}.Usage()
}
