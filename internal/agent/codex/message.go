package codex

import (
	"cmp"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// An echo pairs a prompt's item with the event that repeats it.
type echo struct {
	Due  bool   `json:"due,omitzero"`  // an item has come, and its event not yet
	Text string `json:"text,omitzero"` // a digest of an event that came without an item
}

// userMessage reads a message in the user's role, which Codex also uses to tell
// the model of its surroundings and of events.
func (p *parser) userMessage(r *row, specs []capsule.Spec) []capsule.Spec {
	content, kinds := partsOf(r.Payload.Content), r.Payload.Kinds
	var said, images parts
	for i, c := range content {
		kind := ""
		if len(kinds) == len(content) && kinds[i] != "unknown" {
			kind = kinds[i]
		}
		switch tag := wrapper(c.Text); {
		case len(c.Image) > 0:
			images = append(images, c)
		case c.Text == "</image>", strings.HasPrefix(c.Text, "<image") && i+1 < len(content) && len(content[i+1].Image) > 0:
		case strings.HasPrefix(kind, "user."), kind == "" && tag == "":
			said = append(said, c)
		default:
			specs = p.injected(tag, c.Text, specs)
		}
	}
	text := said.text()
	if text == "" && images == nil {
		return specs
	}
	if p.Echo.Text != "" && p.Echo.Text == jsonl.Short(text) {
		p.Echo = echo{}
		return specs
	}
	p.Echo = echo{Due: true}
	return append(specs, p.prompt(r, text, images))
}

// typed reads the event of a prompt. It matters where the item was taken for
// Codex's own, as one that the user wrapped in a tag is.
func (p *parser) typed(r *row, specs []capsule.Spec) []capsule.Spec {
	if p.Echo.Due {
		p.Echo = echo{}
		return specs
	}
	text := jsonl.String(r.Payload.Message)
	if strings.TrimSpace(text) == "" || isContext(wrapper(text)) {
		return specs
	}
	p.Echo.Text = jsonl.Short(text)
	return append(specs, p.prompt(r, text, nil))
}

func (p *parser) prompt(r *row, text string, attached parts) capsule.Spec {
	const copyMillis = 2000
	s := p.textSpec(capsule.KindPrompt, text)
	// An editor puts its open files and selection ahead of what was typed.
	context, request, _ := strings.Cut(text, "\n## My request for Codex:\n")
	if s.Prompt = text; strings.TrimSpace(request) != "" && strings.HasPrefix(strings.TrimSpace(context), "# ") {
		s.Prompt, attached = request, append(attached, part{Type: "editor_context", Text: context})
	}
	if attached != nil {
		s.Structured = agent.Raw(attached)
	}
	// Without turn ids, a prompt that is sent again in a fork has the place and the
	// text of the first. But a copy is written all at once.
	if t := &p.Thread; p.Turn == "" && t.Origin != t.ID && jsonl.Elapsed(t.Start, r.at) > copyMillis {
		s.GlobalID = agent.Digest(t.ID, s.Key)
	}
	return s
}

// injected turns what Codex put in the user's mouth into a note if it tells of an
// event, and into nothing if it is standing context.
func (p *parser) injected(tag, text string, specs []capsule.Spec) []capsule.Spec {
	switch {
	case tag == "environment_context" && p.Cwd == "": // the oldest headers have no folder
		p.moveTo(element(text, "cwd"))
		p.Approval = cmp.Or(p.Approval, element(text, "approval_policy"))
		p.Sandbox = cmp.Or(p.Sandbox, element(text, "sandbox_mode"))
	case isContext(tag), strings.TrimSpace(text) == "":
	case tag == "user_shell_command":
		specs = append(specs, p.note("the user ran: "+element(text, "command"), text))
	case tag == "subagent_notification":
		specs = append(specs, p.note("news of a sub-agent", text))
	default:
		specs = append(specs, p.note("message to the model", text))
	}
	return specs
}

// isContext reports whether a tag holds instructions or surroundings, or repeats an event.
func isContext(tag string) bool {
	return strings.HasSuffix(tag, "_instructions") || tag == "environment_context" || tag == "skill" ||
		tag == "recommended_plugins" || tag == "turn_aborted"
}

// wrapper returns the tag by which Codex marks a text as its own, or "".
func wrapper(text string) string {
	text = strings.TrimSpace(text)
	switch {
	case strings.HasPrefix(text, "# AGENTS.md instructions") && strings.HasSuffix(text, "</INSTRUCTIONS>"):
		return "user_instructions"
	case strings.HasPrefix(text, "Warning: apply_patch was requested via "),
		strings.HasPrefix(text, "Warning: The maximum number of unified exec processes"):
		return "model_warning"
	case !strings.HasPrefix(text, "<"):
		return ""
	}
	tag := text[1:max(1, strings.IndexAny(text, " >"))]
	if tag != "skill" && !strings.Contains(tag, "_") || !strings.HasSuffix(text, "</"+tag+">") {
		return ""
	}
	return tag
}

// element returns the text inside a tag. Codex does not escape it, so this is not XML.
func element(text, tag string) string {
	_, inner, _ := strings.Cut(text, "<"+tag+">")
	inner, _, _ = strings.Cut(inner, "</"+tag+">")
	return strings.TrimSpace(inner)
}

func (p *parser) reply(r *row, specs []capsule.Spec) []capsule.Spec {
	text := partsOf(r.Payload.Content).text()
	switch {
	case text == "":
		return specs
	case r.Summary:
		return append(specs, p.note("summary of the conversation so far", text))
	}
	s := p.textSpec(capsule.KindReply, text)
	s.Response = text
	return append(specs, s)
}

// thinking reads the summary of the model's reasoning, and the reasoning itself
// from a provider that does not encrypt it.
func (p *parser) thinking(v *payload, specs []capsule.Spec) []capsule.Spec {
	text := append(partsOf(v.Summary), partsOf(v.Content)...).text()
	if text == "" {
		return specs
	}
	s := p.textSpec(capsule.KindThinking, text)
	s.Thinking = text
	return append(specs, s)
}

// mail reads a message from another agent. A task is the prompt of a sub-agent.
func (p *parser) mail(v *payload, specs []capsule.Spec) []capsule.Spec {
	var b strings.Builder
	for _, c := range partsOf(v.Content) {
		b.WriteString(c.Text)
		// OpenAI's servers put a Fernet token here. Other providers leave the text.
		if strings.HasPrefix(c.Encrypted, "gAAAAA") {
			b.WriteString("[encrypted by the provider]")
		} else {
			b.WriteString(c.Encrypted)
		}
	}
	header, body, found := strings.Cut(b.String(), "\nPayload:\n")
	if !found || body == "" {
		body = b.String()
	}
	if !strings.HasPrefix(header, "Message Type: NEW_TASK") {
		return append(specs, p.note("message from "+cmp.Or(v.Author, "another agent"), body))
	}
	s := p.textSpec(capsule.KindPrompt, body)
	s.Prompt = body
	return append(specs, s)
}
