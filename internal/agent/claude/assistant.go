package claude

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// synthetic is the model of a reply that Claude Code wrote itself.
const synthetic = "<synthetic>"

// assistant reads one row of a reply, which as a rule holds one block of it.
func (p *parser) assistant(r *row, specs []capsule.Spec) []capsule.Spec {
	before, message := len(specs), r.messageID()
	for i := range r.Message.Content {
		switch b := &r.Message.Content[i]; {
		case b.Type == "tool_use":
			specs = append(specs, p.call(r, b, message, i))
		case b.Type == "server_tool_use" || b.Type == "mcp_tool_use":
			s := r.part(message, capsule.KindNote, string(b.ID))
			s.Summary, s.Structured = "the provider ran "+b.Name, agent.Raw(b)
			specs = append(specs, s)
		case b.Type == "thinking" && strings.TrimSpace(b.Thinking) != "":
			s := r.part(message, capsule.KindThinking, b.Thinking)
			s.Thinking = b.Thinking
			specs = append(specs, s)
		case b.Type != "text" || strings.TrimSpace(b.Text) == "":
		case r.IsAPIError:
			s := r.note("the request to the model failed", b.Text)
			s.Status = capsule.StatusFailure
			specs = append(specs, s)
		case r.Message.Model != synthetic || b.Text != "No response requested.":
			s := r.part(message, capsule.KindReply, b.Text)
			s.Response = b.Text
			specs = append(specs, s)
		}
	}
	specs = p.count(r, message, specs, before)
	if r.Message.Model != synthetic {
		for i := before; i < len(specs); i++ {
			specs[i].Model = r.Message.Model
		}
	}
	return specs
}

// sideRequest counts the tokens of a request outside the conversation, such as
// the one that compacts it.
func (p *parser) sideRequest(r *row, specs []capsule.Spec) []capsule.Spec {
	a := &r.Attachment
	p.SideModel = cmp.Or(a.Model, p.SideModel)
	if a.Type != "model_call" || a.Usage == nil {
		return specs
	}
	s := r.textSpec(capsule.KindUsage, r.UUID)
	s.Summary, s.Model, s.Usage = strings.TrimSpace(string(a.Source)+" request"), p.SideModel, a.Usage.Usage()
	return append(specs, s)
}

// messageID names the row's message across sessions. An id that may repeat by
// chance is told apart by the row's time, which a copy keeps.
func (r *row) messageID() string {
	id := string(r.Message.ID)
	if jsonl.Random(id) {
		return id
	}
	return id + string(r.Timestamp)
}

// part returns a spec for one part of a message.
func (r *row) part(message string, kind capsule.Kind, text string) capsule.Spec {
	if r.Message.ID == "" {
		return r.textSpec(kind, text)
	}
	key := string(kind) + ":" + agent.Digest(message, text)
	return capsule.Spec{Kind: kind, Key: key, GlobalID: key}
}

// counted is what the rows of one message have added so far.
type counted struct {
	Tokens [4]int64 `json:"t"`
	// Changes is how many rows changed Tokens.
	Changes int `json:"n,omitzero"`
	// Keys are digests of the keys that its first rows led with.
	Keys []string `json:"k,omitempty"`
}

// count adds a row's usage to the first of its specs, which begin at from. Every
// row of a message repeats the usage, and the output grows as it streams, so only
// the change belongs to this row.
func (p *parser) count(r *row, message string, specs []capsule.Spec, from int) []capsule.Spec {
	const maxKeys = 8
	if r.Message.Usage == nil {
		return specs
	}
	id := jsonl.Short(string(r.Message.ID))
	c, _ := p.Messages.Take(id)
	now := *r.Message.Usage
	change := now.Minus(capsule.Tokens{Input: c.Tokens[0], Output: c.Tokens[1], CacheRead: c.Tokens[2], CacheWrite: c.Tokens[3]})
	c.Tokens = [4]int64{now.Input, now.Output, now.CacheRead, now.CacheWrite}

	// A spec that is sealed already can add nothing, and a row may have no spec: its
	// thinking is often withheld. The change then needs a spec of its own.
	carrier := false
	if len(specs) > from && len(c.Keys) < maxKeys {
		key := jsonl.Short(specs[from].Key)[:6]
		if carrier = !slices.Contains(c.Keys, key); carrier {
			c.Keys = append(c.Keys, key)
		}
	}
	if usage := change.Usage(); usage != nil {
		if !carrier {
			from, specs = len(specs), append(specs, r.part(message, capsule.KindUsage, strconv.Itoa(c.Changes)))
		}
		specs[from].Usage = usage
		c.Changes++
	}
	if r.Message.ID != "" {
		p.Messages.Put(id, c, maxMessages)
	}
	return specs
}
