package otlp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
)

// Where several names are tried, the current GenAI conventions come first, then their
// earlier names, then OpenLLMetry's (traceloop.*, llm.request.type) and OpenInference's.
type attributes map[string]any

func (a attributes) first(names ...string) any {
	for _, name := range names {
		if value := a[name]; value != nil && value != "" {
			return value
		}
	}
	return nil
}

func (a attributes) text(names ...string) string {
	switch value := a.first(names...).(type) {
	case string:
		return value
	case int64:
		return strconv.FormatInt(value, 10)
	}
	return ""
}

// count takes a number that no model could have used for none.
func (a attributes) count(names ...string) int64 {
	n, isFloat := a.first(names...).(float64)
	if !isFloat {
		n, _ = strconv.ParseFloat(a.text(names...), 64)
	}
	if n >= 0 && n <= 1e12 {
		return int64(n)
	}
	return 0
}

// value returns an attribute as JSON. Most SDKs have no nested attributes, and send an
// object or a list as its text.
func (a attributes) value(names ...string) json.RawMessage {
	value := a.first(names...)
	if value == nil {
		return nil
	}
	if text, ok := value.(string); ok {
		if text = strings.TrimSpace(text); (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text)) {
			return json.RawMessage(text)
		}
	}
	return agent.Raw(value)
}

func (a attributes) tokens() capsule.Tokens {
	t := capsule.Tokens{
		Input:  a.count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
		Output: a.count("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
		CacheRead: a.count("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
			"gen_ai.usage.input_tokens.cached", "llm.token_count.prompt_details.cache_read"),
		CacheWrite: a.count("gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens",
			"gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.input_tokens.cache_write", "llm.token_count.prompt_details.cache_write"),
	}
	// A span's input includes the cache, and ours does not. A smaller one cannot include it.
	if cached := t.CacheRead + t.CacheWrite; t.Input >= cached {
		t.Input -= cached
	}
	return t
}

// crowded reports whether a list may have too many elements to decode, each of which
// takes far more memory than text.
func crowded(list json.RawMessage) bool { return bytes.Count(list, []byte(",")) > 1_000_000 }

// A message is one turn of a conversation, with its text parts joined.
type message struct{ role, text, thinking string }

func (a attributes) input() []message {
	return a.messages("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "user")
}

func (a attributes) output() []message {
	return a.messages("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages", "assistant")
}

// messages reads a conversation in whichever form the span has it. Text that is no list
// of messages stands for one message in the given role, unless an SDK's limit has cut it.
func (a attributes) messages(current, earlier, openInference, role string) []message {
	if raw := a.value(current, earlier); raw != nil {
		if list := listed(raw); list != nil {
			return list
		}
		if text := a.text(current, earlier); text != "" && !strings.HasPrefix(text, "[{") {
			return []message{{role: role, text: text}}
		}
	}
	if list := a.flattened(earlier+".", ""); list != nil {
		return list
	}
	return a.flattened(openInference+".", "message.")
}

// A part is the conventions' {type, content}, or a provider's {type, text}.
type part struct {
	Type    string `json:"type"`
	Content any    `json:"content"`
	Text    any    `json:"text"`
}

func (m *message) add(parts ...part) {
	texts, thoughts := []string{m.text}, []string{m.thinking}
	for _, p := range parts {
		content, _ := p.Content.(string)
		text, _ := p.Text.(string)
		switch text = cmp.Or(content, text); p.Type {
		case "text", "input_text", "output_text":
			texts = append(texts, text)
		case "reasoning":
			thoughts = append(thoughts, text)
		}
	}
	m.text, m.thinking = paragraphs(texts...), paragraphs(thoughts...)
}

// addContent takes text, or a list of parts.
func (m *message) addContent(raw json.RawMessage) {
	var parts []part
	var text string
	if !crowded(raw) && agent.Unmarshal(raw, &parts) == nil && len(parts) > 0 && parts[0].Type != "" {
		m.add(parts...)
	} else if agent.Unmarshal(raw, &text) == nil {
		m.text = paragraphs(m.text, text)
	} else {
		m.text = paragraphs(m.text, string(raw))
	}
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

func listed(raw json.RawMessage) (list []message) {
	var given []struct {
		Role    string          `json:"role"`
		Parts   []part          `json:"parts"`
		Content json.RawMessage `json:"content"`
	}
	if crowded(raw) || agent.Unmarshal(raw, &given) != nil {
		return nil
	}
	for _, g := range given {
		m := message{role: g.Role}
		m.add(g.Parts...)
		m.addContent(g.Content)
		list = append(list, m)
	}
	return list
}

// numbers lists each N for which there is an attribute PREFIX.N.SOMETHING, in order.
func (a attributes) numbers(prefix string) []int {
	found := map[int]bool{}
	for name := range a {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			digits, _, _ := strings.Cut(rest, ".")
			if n, err := strconv.Atoi(digits); err == nil {
				found[n] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// flattened reads messages from attributes such as gen_ai.prompt.0.content.
func (a attributes) flattened(prefix, infix string) (list []message) {
	for _, n := range a.numbers(prefix) {
		at := prefix + strconv.Itoa(n) + "." + infix
		m := message{role: a.text(at + "role")}
		m.addContent(a.value(at + "content"))
		var parts []part
		for i := 0; ; i++ {
			of := at + "contents." + strconv.Itoa(i) + ".message_content."
			if a[of+"type"] == nil {
				break
			}
			parts = append(parts, part{Type: a.text(of + "type"), Text: a[of+"text"]})
		}
		m.add(parts...)
		list = append(list, m)
	}
	return list
}
