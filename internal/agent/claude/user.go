package claude

import (
	"cmp"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// user reads a row in the user's role: results, a prompt, or something that
// Claude Code put in the user's mouth.
func (p *parser) user(r *row, specs []capsule.Spec) []capsule.Spec {
	results := false
	for i := range r.Message.Content {
		if b := &r.Message.Content[i]; b.Type == "tool_result" && b.ToolUseID != "" {
			specs, results = append(specs, p.result(r, b)), true
		}
	}
	if r.IsMeta {
		return specs
	}
	// Text beside a result is the tool's more often than the user's.
	machine := results || r.PromptSource == "system" || r.Origin.machine()
	s, ok := r.said(r.Message.Content, machine)
	if !ok {
		return specs
	}
	if s.Kind == capsule.KindPrompt && r.IsSidechain && r.ParentUUID == "" {
		s.ParentKey = p.delegation(s.Prompt)
	}
	return append(specs, s)
}

// delegation returns the key of the open call that gave a sub-agent this task.
func (p *parser) delegation(prompt string) string {
	task := jsonl.Short(prompt)
	for i := range p.Open {
		if open := &p.Open[i]; open.Value.Task == task {
			open.Value.Task = ""
			return cmp.Or(open.Value.Key, open.Key)
		}
	}
	return ""
}

// queued reads what arrived while the model was at work. 2.1 gives it no user row.
func queued(r *row, specs []capsule.Spec) []capsule.Spec {
	a := &r.Attachment
	if a.Type != "queued_command" || a.IsMeta {
		return specs
	}
	if s, ok := r.said(a.Prompt, a.CommandMode != "" && a.CommandMode != "prompt" || a.Origin.machine()); ok {
		specs = append(specs, s)
	}
	return specs
}

func system(r *row, specs []capsule.Spec) []capsule.Spec {
	switch text := string(r.Content); {
	case r.Subtype == "compact_boundary" && r.CompactTrigger != "":
		return append(specs, r.note("compacted the conversation ("+r.CompactTrigger+")", ""))
	case r.Subtype == "compact_boundary":
		return append(specs, r.note("compacted the conversation", ""))
	case r.Subtype == "local_command" && strings.HasPrefix(text, "<command-"):
		return append(specs, r.note(slashCommand(text), ""))
	}
	return specs
}

// said turns the text and images of a message into a prompt if a person wrote
// them, into a note if they tell of an event, and otherwise into nothing.
func (r *row) said(content []block, machine bool) (capsule.Spec, bool) {
	var texts []string
	var attached []block
	for _, b := range content {
		if b.Type == "image" || b.Type == "document" {
			attached = append(attached, b)
		} else if text := withoutContext(b.Text); b.Type == "text" && strings.TrimSpace(text) != "" {
			texts = append(texts, text)
		}
	}
	text := strings.Join(texts, "\n\n")
	switch {
	case text == "" && (attached == nil || machine), strings.HasPrefix(text, "<local-command-"):
		return capsule.Spec{}, false
	case r.IsCompactSummary:
		return r.note("summary of the conversation so far", text), true
	case strings.HasPrefix(text, "[Request interrupted by user") && strings.HasSuffix(text, "]"):
		return r.note("interrupted by the user", ""), true
	case strings.HasPrefix(text, "<command-name>"), strings.HasPrefix(text, "<command-message>") && machine:
		return r.note(slashCommand(text), ""), true
	case strings.HasPrefix(text, "<command-message>"):
		// This order of tags marks a command that sets the model to work, such as a skill.
		text = slashCommand(text)
	case strings.HasPrefix(text, "<bash-input>"):
		return r.note("the user ran: "+element(text, "bash-input"), ""), true
	case hasPrefix(text, "<bash-stdout>", "<bash-stderr>"):
		return r.note("output of the user's command", element(text, "bash-stdout")+element(text, "bash-stderr")), true
	case strings.HasPrefix(text, "<task-notification>"):
		return r.note(cmp.Or(element(text, "summary"), "a background task ended"), text), true
	case machine:
		return r.note("message to the model", text), true
	}
	s := r.textSpec(capsule.KindPrompt, text)
	if s.Prompt = text; attached != nil {
		s.Structured = agent.Raw(attached)
	}
	return s, true
}

// withoutContext removes what Claude Code or an editor puts ahead of a prompt.
func withoutContext(text string) string {
	for strings.HasPrefix(text, "<") {
		tag, _, _ := strings.Cut(text[1:], ">")
		if tag != "system-reminder" && tag != "user-prompt-submit-hook" && !strings.HasPrefix(tag, "ide_") {
			break
		}
		_, rest, closed := strings.Cut(text, "</"+tag+">")
		if !closed {
			break
		}
		text = strings.TrimLeft(rest, " \r\n")
	}
	return text
}

func slashCommand(text string) string {
	name := cmp.Or(element(text, "command-name"), element(text, "command-message"))
	return strings.TrimSpace(name + " " + element(text, "command-args"))
}

// element returns the text between a tag and its last end tag. Claude Code does
// not escape what it puts there, so this is not XML.
func element(text, tag string) string {
	_, inner, _ := strings.Cut(text, "<"+tag+">")
	if end := strings.LastIndex(inner, "</"+tag+">"); end >= 0 {
		return inner[:end]
	}
	return inner
}
