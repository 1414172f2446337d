package builtin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/harness"
)

// A note is the metadata of an event: what the next request needs beyond its payload.
type note struct {
	// Saw is the length of the log from which a message's request was made.
	Saw int `json:"saw,omitzero"`
	// ThinkingAt places the thinking events before a message among its parts. Earlier
	// ones belong to a reply that a crash cut off.
	ThinkingAt []int `json:"thinking_at,omitzero"`
	// Extra has each [part.extra], by the part's place.
	Extra map[int]string `json:"extra,omitzero"`
	// Prompt is what the model is told after a pause.
	Prompt string `json:"prompt,omitzero"`
}

// A part is a block of a message or, with the type "thinking", its reasoning.
type part struct {
	harness.Block
	thinking harness.Thinking
	// extra is a value that the server wants back with this part. Each API gives it its own meaning.
	extra string
	// result is that of a tool_use. Until the log has one, it says that the call did not run.
	result *harness.Result
}

// A turn is a message of the user or the model. It has no blank text.
type turn struct {
	seq       int
	assistant bool
	parts     []part
	stop      string
}

// A conversation is a log in the order in which a model must see it: whatever lies between
// them in the log, a call's result goes with the call.
type conversation struct {
	turns  []*turn
	length int // of the log, as far as it has been read

	last        *turn           // the model's newest message
	interrupted bool            // since last
	thinking    []harness.Event // since last
	calls       map[string]*harness.Result
	finished    map[string]bool
}

func newConversation() *conversation {
	return &conversation{calls: map[string]*harness.Result{}, finished: map[string]bool{}}
}

// read takes in the events that are new since it was last called.
func (c *conversation) read(log []harness.Event) error {
	for ; c.length < len(log); c.length++ {
		if err := c.add(log[c.length]); err != nil {
			return fmt.Errorf("reading event %d (%s): %w", c.length, log[c.length].Type, err)
		}
	}
	return nil
}

func (c *conversation) add(event harness.Event) error {
	switch event.Type {
	case harness.UserMessage:
		var message harness.Message
		if err := event.Decode(&message); err != nil {
			return err
		}
		c.addUser(message.Content)
	case harness.PauseTurn:
		if prompt := noteOf(event).Prompt; prompt != "" {
			c.addUser(harness.TextBlocks(prompt))
		}
	case harness.AssistantThinking:
		c.thinking = append(c.thinking, event)
	case harness.AssistantMessage:
		return c.addAssistant(event)
	case harness.ToolResult:
		var result harness.Result
		if err := event.Decode(&result); err != nil {
			return err
		}
		if place := c.calls[result.ID]; place != nil && !c.finished[result.ID] {
			result.Content = visible(result.Content, "(no output)")
			*place, c.finished[result.ID] = result, true
		}
	case harness.Interrupt:
		c.interrupted = true
	}
	return nil
}

func (c *conversation) addUser(content []harness.Block) {
	t := &turn{seq: c.length}
	for _, block := range visible(content, "(empty message)") {
		t.parts = append(t.parts, part{Block: block})
	}
	c.turns = append(c.turns, t)
}

func (c *conversation) addAssistant(event harness.Event) error {
	var message harness.Message
	if err := event.Decode(&message); err != nil {
		return err
	}
	n := noteOf(event)
	thinking := c.thinking[max(0, len(c.thinking)-len(n.ThinkingAt)):]
	t := &turn{seq: c.length, assistant: true, stop: message.StopReason}
	for at, blocks, thought := 0, message.Content, 0; len(blocks) > 0; at++ {
		p := part{extra: n.Extra[at]}
		if thought < len(thinking) && n.ThinkingAt[thought] == at {
			p.Type = "thinking"
			if err := thinking[thought].Decode(&p.thinking); err != nil {
				return err
			}
			thought++
		} else {
			p.Block, blocks = blocks[0], blocks[1:]
		}
		switch {
		case p.Type == "tool_use" && c.calls[p.ID] == nil:
			p.result = &harness.Result{ID: p.ID, IsError: true, Content: harness.TextBlocks("The call did not finish: the turn ended first.")}
			c.calls[p.ID] = p.result
			t.parts = append(t.parts, p)
		case p.Type == "thinking", p.Type == "text" && !blank(p.Text):
			t.parts = append(t.parts, p)
		}
	}
	// The APIs refuse reasoning that nothing follows.
	for len(t.parts) > 0 && t.parts[len(t.parts)-1].Type == "thinking" {
		t.parts = t.parts[:len(t.parts)-1]
	}
	// What the user wrote while the model was replying is still to be answered.
	at := len(c.turns)
	for n.Saw > 0 && at > 0 && !c.turns[at-1].assistant && c.turns[at-1].seq >= n.Saw {
		at--
	}
	c.turns = slices.Insert(c.turns, at, t)
	c.last, c.interrupted, c.thinking = t, false, nil
	return nil
}

// open returns the calls that are still to run. An interrupt withdraws them.
func (c *conversation) open() []harness.Call {
	if c.last == nil || c.interrupted {
		return nil
	}
	var calls []harness.Call
	for _, p := range c.last.calls() {
		if !c.finished[p.ID] {
			calls = append(calls, harness.Call{ID: p.ID, Name: p.Name, Input: p.Input})
		}
	}
	return calls
}

func (c *conversation) modelSpokeLast() bool {
	return c.last != nil && c.last == c.turns[len(c.turns)-1]
}

// cutOff reports that the model stopped early, and has not been asked to go on.
func (c *conversation) cutOff() bool {
	return c.modelSpokeLast() && (c.last.stop == stopMaxTokens || c.last.stop == stopPause)
}

// answered reports that there is nothing to ask the model.
func (c *conversation) answered() bool {
	return len(c.turns) == 0 || c.modelSpokeLast() && len(c.last.calls()) == 0
}

func (t *turn) role() string {
	if t.assistant {
		return "assistant"
	}
	return "user"
}

func (t *turn) calls() []part {
	return slices.DeleteFunc(slices.Clone(t.parts), func(p part) bool { return p.result == nil })
}

func (t *turn) blocks() []harness.Block {
	blocks := make([]harness.Block, len(t.parts))
	for i, p := range t.parts {
		blocks[i] = p.Block
	}
	return blocks
}

// arguments returns a call's input as an object, which servers insist on also in past calls.
// It undoes the escapes that encoding the event added, as a model reads them literally.
func (p part) arguments() json.RawMessage {
	input := jsontext.Value(bytes.Clone(p.Input))
	switch {
	case input.Format() != nil:
		return json.RawMessage("{}")
	case input.Kind() != '{':
		return fmt.Appendf(nil, `{"invalid_json":%s}`, input)
	}
	return json.RawMessage(input)
}

// noteOf ignores metadata that is not a note, since another harness may have written it.
func noteOf(event harness.Event) note {
	var n note
	if json.Unmarshal(event.Metadata, &n) != nil {
		return note{}
	}
	return n
}

// visible returns the texts and images of content. The APIs refuse a blank text and an
// empty message, so a placeholder stands for nothing.
func visible(content []harness.Block, placeholder string) []harness.Block {
	var kept []harness.Block
	for _, block := range content {
		switch {
		case block.Type == "text" && !blank(block.Text):
			kept = append(kept, harness.Block{Type: "text", Text: block.Text})
		case block.Type == "image" && len(block.Source) > 0:
			kept = append(kept, harness.Block{Type: "image", Source: block.Source})
		}
	}
	if kept == nil {
		return harness.TextBlocks(placeholder)
	}
	return kept
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
