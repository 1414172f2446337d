package pi

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

const stateVersion = 1

// maxApproved is as many nested calls as Pi keeps of one tool.
const maxApproved = 256

// A parser reads one session file. Its exported fields are the saved state.
type parser struct {
	ID  string `json:"session,omitzero"`
	Dir string `json:"dir,omitzero"`
	// Open has the calls of the latest reply that wait for a result.
	Open []openCall `json:"open,omitempty"`
	// Approved has the calls that the user said yes to, until their results come.
	Approved jsonl.Recent[bool] `json:"approved,omitempty"`
	// Timed says that this Pi writes how long things took.
	Timed bool `json:"timed,omitzero"`

	guess string
	env   map[string]any
}

// Session implements [jsonl.Parser].
func (p *parser) Session() (id, dir string, known bool) {
	return cmp.Or(p.ID, p.guess), p.Dir, p.ID != ""
}

// Parse implements [jsonl.Parser]. Every branch of the session's tree is read, since
// what was done on an abandoned one stays done.
func (p *parser) Parse(r jsonl.Record, specs []capsule.Spec) ([]capsule.Spec, error) {
	var e entry
	if err := jsonl.Decode(r.Text, &e); err != nil {
		return nil, err
	}
	if e.Type == "" || e.Type == "message" && e.Message.Role == "" {
		return nil, errors.New("an entry without its type or message")
	}
	if e.Type == "session" && p.ID == "" {
		p.ID, p.Dir, p.env = string(e.ID), e.Cwd, nil
	}
	if e.Type == "custom" && e.CustomType == "purser" && e.Data.Approved != "" {
		p.Approved.Put(e.Data.Approved, true, maxApproved)
	}
	content := e.Message.Content
	if e.Type == "custom_message" {
		content = e.Content
	}
	blocks := blocksOf(content)
	id, before := e.identity(r, blocks), len(specs)
	if e.Type == "message" {
		specs = p.message(&e, id, blocks, specs)
	} else {
		specs = event(&e, id, blocks, specs)
	}
	if p.env == nil {
		p.env = jsonl.Env("cwd", p.Dir)
	}
	for i := before; i < len(specs); i++ {
		p.ID = cmp.Or(p.ID, p.guess)
		specs[i].Timestamp, specs[i].Env = cmp.Or(e.Timestamp, e.Message.Timestamp).Time(), p.env
	}
	if len(specs) == before && !bookkeeping(&e) {
		return nil, jsonl.ErrUnknownType
	}
	return specs, nil
}

// bookkeeping reports whether an entry is known to hold nothing to seal.
func bookkeeping(e *entry) bool {
	switch e.Type {
	case "session", "session_info", "model_change", "thinking_level_change", "label", "custom":
		return true
	}
	return e.Message.Role == "system"
}

// part returns the spec for the nth part of an entry.
func part(kind capsule.Kind, entry string, n int) capsule.Spec {
	key := string(kind) + ":" + agent.Digest(entry, strconv.Itoa(n))
	return capsule.Spec{Kind: kind, Key: key, GlobalID: key}
}

func note(entry, summary, text string) capsule.Spec {
	s := part(capsule.KindNote, entry, 0)
	s.Summary, s.Response = summary, text
	return s
}

// spent appends a spec for tokens that no other carries, if there are any.
func spent(specs []capsule.Spec, entry, summary, model string, u usage) []capsule.Spec {
	s := part(capsule.KindUsage, entry, 0)
	if s.Summary, s.Model, s.Usage = summary, model, u.counts(); s.Usage == nil {
		return specs
	}
	return append(specs, s)
}

// event reads an entry that is not a message.
func event(e *entry, id string, blocks []block, specs []capsule.Spec) []capsule.Spec {
	var s capsule.Spec
	switch parent := cmp.Or(e.ParentSession, e.BranchedFrom); {
	case e.Type == "session" && parent != "":
		s = note(id, "forked from session "+sessionOf(parent[strings.LastIndexAny(parent, `/\`)+1:]), "")
		s.GlobalID = ""
	case e.Type == "compaction":
		s = note(id, "compacted the conversation", e.Summary)
	case e.Type == "branch_summary":
		s = note(id, "went back to an earlier point", e.Summary)
	case e.Type == "custom_message":
		s = note(id, injected(e.CustomType), textOf(blocks))
	case e.Type == "usage":
		return spent(specs, id, e.Kind, e.Model, e.Usage)
	default:
		return specs
	}
	s.Usage = e.Usage.counts()
	return append(specs, s)
}

func injected(kind string) string { return strings.TrimSpace("message from the extension " + kind) }

func (p *parser) message(e *entry, id string, blocks []block, specs []capsule.Spec) []capsule.Spec {
	switch m := &e.Message; m.Role {
	case "user":
		return prompt(id, blocks, specs)
	case "assistant":
		return p.assistant(e, id, blocks, specs)
	case "toolResult":
		return spent(p.result(e, id, blocks, specs), id, "requests of the tool "+m.ToolName, "", m.Usage)
	case "bashExecution":
		s := note(id, "the user ran: "+m.Command, m.Output)
		if m.Cancelled || m.ExitCode != nil && *m.ExitCode != 0 {
			s.Status = capsule.StatusFailure
		}
		return append(specs, s)
	case "custom", "hookMessage": // the second is its name in version 2
		return append(specs, note(id, injected(m.CustomType), textOf(blocks)))
	}
	return specs
}

func prompt(id string, blocks []block, specs []capsule.Spec) []capsule.Spec {
	var images []block
	for i := range blocks {
		if blocks[i].Type == "image" {
			images = append(images, blocks[i])
		}
	}
	s := part(capsule.KindPrompt, id, 0)
	if s.Prompt = textOf(blocks); images != nil {
		s.Structured = agent.Raw(images)
	} else if s.Prompt == "" {
		return specs
	}
	return append(specs, s)
}

func (p *parser) assistant(e *entry, id string, blocks []block, specs []capsule.Spec) []capsule.Spec {
	m, before := &e.Message, len(specs)
	p.Open, p.Timed = nil, m.DurationMS != nil
	for i := range blocks {
		switch b := &blocks[i]; {
		case b.Type == "toolCall":
			specs = append(specs, p.call(e, id, b, i))
		case b.Type == "thinking" && strings.TrimSpace(b.Thinking) != "":
			s := part(capsule.KindThinking, id, i)
			s.Thinking = b.Thinking
			specs = append(specs, s)
		case b.Type == "text" && strings.TrimSpace(b.Text) != "":
			s := part(capsule.KindReply, id, i)
			s.Response = b.Text
			specs = append(specs, s)
		}
	}
	switch m.StopReason {
	case "aborted":
		specs = append(specs, note(id, "interrupted by the user", ""))
	case "error":
		s := note(id, "the request to the model failed", m.ErrorMessage)
		s.Status = capsule.StatusFailure
		specs = append(specs, s)
	}
	if len(specs) == before {
		return spent(specs, id, "", m.Model, m.Usage)
	}
	specs[before].Usage = m.Usage.counts()
	for i := before; i < len(specs); i++ {
		specs[i].Model = m.Model
	}
	return specs
}
