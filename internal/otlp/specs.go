package otlp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger/format"
)

// TooLate is the policy reference of every capsule that is made from a span.
const TooLate = "not gated: reported by OpenTelemetry after it happened"

type role int

const (
	other role = iota
	model
	embedding
	tool
)

// role passes over the spans of agents and workflows, whose tokens repeat their children's.
func (s *Span) role() role {
	a := s.attributes
	switch strings.ToLower(a.text("gen_ai.operation.name", "openinference.span.kind", "llm.request.type", "traceloop.span.kind")) {
	case "chat", "generate_content", "text_completion", "completion", "llm":
		return model
	case "embeddings", "embedding":
		return embedding
	case "execute_tool", "tool":
		return tool
	case "":
		if a.text("gen_ai.tool.name") != "" {
			return tool
		} else if a.text("gen_ai.request.model", "gen_ai.response.model") != "" && a.text("gen_ai.agent.name", "gen_ai.agent.id") == "" {
			return model
		}
	}
	return other
}

// Wanted reports whether the span tells of a model call or a tool call.
func (s *Span) Wanted() bool { return s.role() != other }

// Agent returns the service's name, as a chain can have it.
func (s *Span) Agent() string {
	name := strings.ReplaceAll(plain(cmp.Or(s.resource.text("service.name"), "unknown_service")), "/", "-")
	if strings.EqualFold(name, format.OwnAgent) {
		return name + "-service"
	}
	return name
}

// Conversation returns the session that the span itself names, or "".
func (s *Span) Conversation() string {
	names := []string{"gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id"}
	return plain(cmp.Or(s.attributes.text(names...), s.resource.text(names...)))
}

// plain makes a name fit for a chain. Long ones stay apart by their digests.
func plain(name string) string {
	if len(name) > 200 {
		name = strings.ToValidUTF8(name[:160], "") + "-" + agent.Digest(name)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '_'
		}
		return r
	}, name)
}

// Notice returns the note with which a session says where its capsules come from.
func Notice(at time.Time) capsule.Spec {
	return capsule.Spec{
		Key: "otel", Kind: capsule.KindNote, Timestamp: at, PolicyReference: TooLate,
		Summary: "from OpenTelemetry spans, which come too late to gate",
	}
}

// Specs returns what a wanted span tells. Their keys come from its ids alone.
func (s *Span) Specs() []capsule.Spec {
	spec := capsule.Spec{
		Key: "otel:" + s.Trace + ":" + s.ID, Timestamp: cmp.Or(s.Start, s.End), Env: s.env(),
		AuthorityType: capsule.Autonomous, PolicyReference: TooLate,
	}
	if s.role() == tool {
		return []capsule.Spec{s.toolCall(spec)}
	}
	var specs []capsule.Spec
	if text := s.prompt(); text != "" {
		prompt := spec
		prompt.Key, prompt.Kind, prompt.Prompt = spec.Key+":prompt", capsule.KindPrompt, text
		specs = append(specs, prompt)
	}
	return append(specs, s.modelCall(spec))
}

func (s *Span) env() map[string]any {
	a, env := s.attributes, map[string]any{"too_late_to_gate": true}
	for name, text := range map[string]string{
		"trace_id": s.Trace, "span_id": s.ID, "parent_span_id": s.Parent, "span_name": s.Name,
		"provider":     a.text("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"),
		"agent_name":   a.text("gen_ai.agent.name", "agent.name"),
		"response_id":  a.text("gen_ai.response.id"),
		"tool_call_id": a.text("gen_ai.tool.call.id", "tool.id"),
		"version":      s.resource.text("service.version"),
		"host":         s.resource.text("host.name"),
	} {
		if text != "" {
			env[name] = text
		}
	}
	return env
}

func (s *Span) duration() int64 {
	if s.Start.IsZero() || s.End.Before(s.Start) {
		return 0
	}
	return s.End.Sub(s.Start).Milliseconds()
}

// failure returns why the span failed, or "".
func (s *Span) failure() string {
	kind := s.attributes.text("error.type")
	if !s.Failed && kind == "" {
		return ""
	}
	return cmp.Or(s.Message, s.exception.text("exception.message", "exception.type"), kind, "the span's status is an error")
}

func (s *Span) toolCall(spec capsule.Spec) capsule.Spec {
	a, failure := s.attributes, s.failure()
	spec.Kind, spec.DurationMS, spec.Success = capsule.KindCall, s.duration(), new(failure == "")
	spec.Tool = cmp.Or(a.text("gen_ai.tool.name", "tool.name", "traceloop.entity.name"), strings.TrimPrefix(s.Name, "execute_tool "), "tool")
	spec.Arguments = a.value("gen_ai.tool.call.arguments", "traceloop.entity.input", "input.value")
	if spec.Arguments != nil && spec.Arguments[0] != '{' { // a capsule's arguments are an object
		spec.Arguments = agent.Raw(map[string]json.RawMessage{"input": spec.Arguments})
	}
	if spec.Result = a.value("gen_ai.tool.call.result", "traceloop.entity.output", "output.value"); spec.Result == nil && failure != "" {
		spec.Result = agent.Raw(failure)
	}
	return spec
}

// prompt returns what the user said last, if that is what the model was answering. Each
// call in a loop of tools repeats the conversation, but ends it with a tool's result.
func (s *Span) prompt() string {
	if s.role() != model {
		return ""
	}
	input := s.attributes.input()
	from := len(input)
	for from > 0 && slices.Contains([]string{"user", "human"}, input[from-1].role) {
		from--
	}
	return joined(input[from:]).text
}

func joined(messages []message) message {
	var texts, thoughts []string
	for _, m := range messages {
		texts, thoughts = append(texts, m.text), append(thoughts, m.thinking)
	}
	return message{text: paragraphs(texts...), thinking: paragraphs(thoughts...)}
}

func (s *Span) modelCall(spec capsule.Spec) capsule.Spec {
	a := s.attributes
	spec.Timestamp, spec.DurationMS, spec.Usage = cmp.Or(s.End, s.Start), s.duration(), a.tokens().Usage()
	spec.Model = a.text("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "embedding.model_name")
	output, name := a.output(), cmp.Or(spec.Model, "the model")
	said := joined(output)
	spec.Response, spec.Thinking = said.text, said.thinking
	switch failure := s.failure(); {
	case failure != "":
		spec.Kind, spec.Status, spec.Summary = capsule.KindNote, capsule.StatusFailure, "the call to "+name+" failed: "+failure
	case said.text != "":
		spec.Kind = capsule.KindReply
	case said.thinking != "":
		spec.Kind = capsule.KindThinking
	case output != nil || s.role() == embedding: // it asked for tools, which have spans of their own
		spec.Kind = capsule.KindUsage
	default:
		spec.Kind, spec.Summary = capsule.KindReply, "("+name+" answered; the span has no text)"
	}
	return spec
}
