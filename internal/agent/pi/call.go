package pi

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/plugin"
)

// An openCall is what a result needs to know of its call.
type openCall struct {
	ID     string `json:"id"`
	Key    string `json:"key"`
	Global string `json:"global"`
	Start  int64  `json:"start,omitzero"`
	Effect string `json:"effect,omitzero"` // what it will have done if it succeeds
}

// callSpec returns the spec of an entry's nth call, and what it does to a file.
func (p *parser) callSpec(entry string, n int, id, tool string, arguments []byte) (s capsule.Spec, effect string) {
	in := inputOf(arguments)
	s = capsule.Spec{
		Kind: capsule.KindCall, Key: id, CallID: id, GlobalID: agent.Digest(entry, strconv.Itoa(n), id),
		Tool: cmp.Or(tool, "unknown"), Arguments: arguments, Summary: in.summary(p.Dir), Fingerprint: in.fingerprint(tool),
	}
	if plugin.Reusable(id) {
		s.Key = id + "#" + s.GlobalID[:16]
	}
	return s, in.effect(tool, p.Dir)
}

func (p *parser) call(e *entry, id string, b *block, n int) capsule.Spec {
	s, effect := p.callSpec(id, n, string(b.ID), b.Name, b.Arguments)
	p.Open = append(p.Open, openCall{s.CallID, s.Key, s.GlobalID, jsonl.Millis(e.Timestamp.Time()), effect})
	return s
}

func (p *parser) result(e *entry, id string, blocks []block, specs []capsule.Spec) []capsule.Spec {
	m := &e.Message
	callID, ok := string(m.ToolCallID), !m.IsError
	open := openCall{Key: callID, Global: id}
	if i := slices.IndexFunc(p.Open, func(c openCall) bool { return c.ID == callID }); i >= 0 {
		open = p.Open[i]
		p.Open = slices.Delete(p.Open, i, i+1)
	} else if plugin.Reusable(callID) {
		open.Key += "#" + id[:16]
	}
	s := capsule.Spec{
		Kind: capsule.KindResult, Key: open.Key, GlobalID: open.Global, CallID: callID, Tool: m.ToolName,
		Result: json.RawMessage(m.Content), Success: &ok, DurationMS: jsonl.Elapsed(open.Start, e.Timestamp.Time()),
	}
	if len(blocks) == 1 && blocks[0].Type == "text" {
		s.Result = agent.Raw(blocks[0].Text)
	}
	switch {
	case ok && open.Effect != "":
		s.SideEffects = []string{open.Effect}
	// Pi 1.10 times each call that began, whatever its end.
	case !ok && m.DurationMS == nil && (p.Timed || neverRan(textOf(blocks))):
		s.Status = capsule.StatusBlocked
	}
	if m.DurationMS != nil {
		s.DurationMS = max(0, int64(*m.DurationMS))
	}
	p.authorise(&s)
	return append(p.nested(m, id, open.Key, specs), s)
}

func (p *parser) authorise(s *capsule.Spec) {
	if _, yes := p.Approved.Take(s.CallID); yes {
		s.AuthorityType, s.Approver = capsule.HumanApproved, "user"
	}
}

// neverRan reports whether an error's wording says that its call was stopped before it began.
func neverRan(text string) bool {
	return plugin.Refusal(text) || text == "Tool execution was blocked" || strings.HasPrefix(text, "Validation failed for tool ") ||
		strings.HasPrefix(text, "Skipped due to queued user message") ||
		strings.HasPrefix(text, "Tool ") && strings.HasSuffix(text, " not found")
}

// nested appends the calls that a tool made itself.
func (p *parser) nested(m *message, entry, parent string, specs []capsule.Spec) []capsule.Spec {
	for i, c := range m.Nested.Calls {
		s, effect := p.callSpec(entry, i, c.ID, c.Name, c.Arguments)
		s.ParentKey, s.DurationMS = parent, max(0, int64(c.DurationMS))
		if len(c.Arguments) == 0 { // Pi leaves out those over 8 KiB
			s.Fingerprint = ""
		}
		p.authorise(&s)
		switch c.Status {
		case "ok":
			if s.Success = new(true); effect != "" {
				s.SideEffects = []string{effect}
			}
		case "error":
			if s.Success, s.Result = new(false), agent.Raw(c.Error); neverRan(c.Error) {
				s.Status = capsule.StatusBlocked
			}
		}
		specs = append(specs, s)
	}
	if complete := m.Nested.Complete; complete != nil && !*complete {
		s := note(entry, "Pi kept only a part of the calls that "+m.ToolName+" made", "")
		s.ParentKey = parent
		specs = append(specs, s)
	}
	return specs
}
