package cursor

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A line is a record of an agent-transcripts file.
type line struct {
	Role    string `json:"role"`
	Message struct {
		Content jsontext.Value `json:"content"`
	} `json:"message"`
	Type   string `json:"type"`
	Status string `json:"status"`
	Error  string `json:"error"`
}

func (l *line) isMessage() bool {
	kind := l.Message.Content.Kind()
	return (l.Role == "user" || l.Role == "assistant") && (kind == '[' || kind == '"')
}

// A part is one block of a message, in a transcript or in store.db.
type part struct {
	Type     string         `json:"type"`
	Text     string         `json:"text"`
	Thinking string         `json:"thinking"`
	Name     string         `json:"name"`
	Input    jsontext.Value `json:"input"`

	CallID  jsonl.Text     `json:"toolCallId"`
	Tool    string         `json:"toolName"`
	Args    jsontext.Value `json:"args"`
	Result  jsontext.Value `json:"result"`
	IsError bool           `json:"isError"`
}

func partsOf(content jsontext.Value) []part {
	if content.Kind() == '"' {
		return []part{{Type: "text", Text: jsonl.String(content)}}
	}
	var blocks []jsontext.Value
	_ = agent.Unmarshal(content, &blocks) // other content has no parts
	parts := make([]part, len(blocks))
	for i, block := range blocks {
		_ = jsonl.Decode(block, &parts[i]) // nor has a block that is no object a type
	}
	return parts
}

func textOf(parts []part) string {
	var texts []string
	for i := range parts {
		if parts[i].Type == "text" {
			texts = append(texts, parts[i].Text)
		}
	}
	return strings.Join(texts, "\n")
}

// A transcript parses an agent-transcripts file, which has no ids and no results. Cursor
// may write it anew, so a place is counted from the prompt and not from the file's start.
type transcript struct {
	Turn   int    `json:"turn"`
	Prompt string `json:"prompt"` // a digest: after a rewind the turn is another
	Calls  int    `json:"calls"`
	Texts  int    `json:"texts"`

	w   witness
	dir string
}

func newTranscript(path string) *transcript {
	t := &transcript{w: witness{source: "transcript", thread: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}}
	folder := filepath.Dir(path)
	if filepath.Base(folder) == subagentsFolder {
		t.w.root = filepath.Base(filepath.Dir(folder))
	}
	for range 3 {
		if filepath.Base(folder) == transcriptsFolder {
			t.dir = unslug(filepath.Base(filepath.Dir(folder)))
			break
		}
		folder = filepath.Dir(folder)
	}
	t.w.env = jsonl.Env("cwd", t.dir)
	return t
}

func (t *transcript) Session() (id, dir string, known bool) { return t.w.session(), t.dir, true }

func (t *transcript) place(n int, content ...string) string {
	return agent.Digest(append(content, strconv.Itoa(t.Turn), t.Prompt, strconv.Itoa(n))...)
}

func (t *transcript) Parse(r jsonl.Record, specs []capsule.Spec) ([]capsule.Spec, error) {
	var l line
	if err := jsonl.Decode(r.Text, &l); err != nil {
		return nil, err
	}
	switch {
	case l.Type == "turn_ended":
		return t.w.ended(specs, t.place(0), l.Status, l.Error), nil
	case !l.isMessage():
		return nil, errors.New("no message")
	case l.Role == "user":
		prompt, at, _ := query(textOf(partsOf(l.Message.Content)))
		t.Turn, t.Prompt, t.Calls, t.Texts = t.Turn+1, jsonl.Short(prompt), 0, 0
		w := t.w // the reader dates the specs that follow
		w.at = at
		return w.say(specs, capsule.KindPrompt, t.place(0), prompt), nil
	}
	for _, p := range partsOf(l.Message.Content) {
		switch p.Type {
		case "text": // [REDACTED] stands for a thought
			t.Texts++
			text := strings.TrimSuffix(strings.TrimSpace(p.Text), "[REDACTED]")
			specs = t.w.say(specs, capsule.KindReply, t.place(t.Texts, text), text)
		case "thinking":
			t.Texts++
			specs = t.w.say(specs, capsule.KindThinking, t.place(t.Texts), p.Thinking+p.Text)
		case "tool_use":
			t.Calls++
			c := newCall(p.Name, p.Input)
			specs = append(specs, t.w.call(c, "", t.place(t.Calls, c.likeness())))
		}
	}
	return specs, nil
}
