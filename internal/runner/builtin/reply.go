package builtin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/harness"
)

// The log has Anthropic's stop reasons, whichever API replied.
const (
	stopEnd         = "end_turn"
	stopToolUse     = "tool_use"
	stopMaxTokens   = "max_tokens"
	stopPause       = "pause_turn"
	stopRefusal     = "refusal"
	stopContextFull = "model_context_window_exceeded"
)

// maxName is the most bytes that the runtime takes as a call's id or name.
const maxName = 256

// A reply is a model's message while it streams in.
type reply struct {
	pieces []*piece
	blocks int // the pieces that are not thinking
	stop   string
	why    string // of a refusal
	model  string
	usage  harness.Usage
}

// A piece becomes a [part].
type piece struct {
	kind  string          // text, tool_use or thinking
	index int             // in the message's content
	body  strings.Builder // the text, the arguments or the reasoning

	id, name            string
	signature, redacted string
	extra               string
}

func (r *reply) add(kind string) *piece {
	p := &piece{kind: kind, index: r.blocks}
	if kind != "thinking" {
		r.blocks++
	}
	r.pieces = append(r.pieces, p)
	return p
}

// events returns the thinking events and then the message, as the next events of c's log.
func (r *reply) events(c *conversation) []harness.Event {
	var events []harness.Event
	message := harness.Message{Content: []harness.Block{}, StopReason: cmp.Or(r.stop, stopEnd), Model: r.model, Usage: r.usage}
	n := note{Saw: c.length}
	ids := map[string]bool{}
	for i, p := range r.pieces {
		at := len(events) + len(message.Content)
		switch {
		case p.kind == "thinking":
			n.ThinkingAt = append(n.ThinkingAt, at)
			thinking := harness.Thinking{Content: p.body.String(), Signature: p.signature, Redacted: p.redacted}
			events = append(events, harness.NewEvent(harness.AssistantThinking, thinking))
		case p.kind == "text":
			message.Content = append(message.Content, harness.Block{Type: "text", Text: p.body.String()})
		case r.stop == stopRefusal || r.stop == stopContextFull:
			continue // the turn ends here, and a call in the message would run in the next
		default:
			id := p.id
			for k := i; id == "" || len(id) > maxName || ids[id] || c.calls[id] != nil; k++ {
				id = fmt.Sprintf("call_%d_%d", c.length, k)
			}
			ids[id] = true
			name := p.name
			if name == "" || len(name) > maxName {
				name = "unnamed" // there is no such tool, and the model is told so
			}
			input := inputOf(p.body.String(), r.stop == stopMaxTokens && i == len(r.pieces)-1)
			message.Content = append(message.Content, harness.Block{Type: "tool_use", ID: id, Name: name, Input: input})
		}
		if p.extra != "" {
			if n.Extra == nil {
				n.Extra = map[int]string{}
			}
			n.Extra[at] = p.extra
		}
	}
	if message.StopReason == stopEnd && len(ids) > 0 {
		message.StopReason = stopToolUse
	}
	return append(events, withNote(harness.AssistantMessage, message, n))
}

// inputOf returns a call's arguments. Any that are not a JSON object are kept as a string,
// which Execute refuses with a result for the model. No arguments at all are an empty
// object, unless the reply may have been cut off before them.
func inputOf(arguments string, cut bool) json.RawMessage {
	if trimmed := strings.TrimSpace(arguments); !cut && (trimmed == "" || trimmed == "null") {
		return json.RawMessage("{}")
	}
	if value := jsontext.Value(arguments); value.IsValid() && value.Kind() == '{' {
		return json.RawMessage(arguments)
	}
	quoted, _ := json.Marshal(arguments)
	return quoted
}
