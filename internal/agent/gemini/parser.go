package gemini

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

const stateVersion = 1

// How much the saved state remembers.
const (
	maxOpenCalls = 256
	maxMessages  = 128
)

// A parser reads one session. Its exported fields are the saved state. A message
// that is written again gives the same keys again, and so adds only what is new.
type parser struct {
	ID    string `json:"session,omitzero"`
	Agent string `json:"agent,omitzero"` // of a sub-agent
	Dir   string `json:"dir,omitzero"`
	// Begun says that a row has given a spec.
	Begun bool `json:"begun,omitzero"`
	// Restating says that the lines are the history which a compression keeps. 0.72
	// writes them after the summary, and then a $patch that removes the old ones.
	Restating bool `json:"restating,omitzero"`

	Open jsonl.Recent[openCall] `json:"open,omitempty"`
	Keys jsonl.CallKeys         `json:"keys,omitzero"`
	// Latest has the keys of the calls in the latest messages, for a rewind to name.
	Latest jsonl.Recent[[]string] `json:"latest,omitempty"`

	path string
}

// Session implements [jsonl.Parser].
func (p *parser) Session() (id, dir string, known bool) {
	return cmp.Or(p.ID, strings.TrimSuffix(filepath.Base(p.path), filepath.Ext(p.path))), p.Dir, p.Begun
}

// Parse implements [jsonl.Parser].
func (p *parser) Parse(record jsonl.Record, specs []capsule.Spec) ([]capsule.Spec, error) {
	var r row
	if err := jsonl.Decode(record.Text, &r); err != nil {
		return nil, err
	}
	switch {
	case r.RewindTo != "":
		return append(specs, p.rewind(string(r.RewindTo), record)), nil
	case r.Set != nil:
		return p.history(r.Set, specs), nil
	case len(r.Patch) > 0: // it changes what the model is sent next, not what happened
		p.Restating = false
		return specs, nil
	case r.Type != "":
		text, _ := r.said()
		p.Restating = r.Model == "" && (p.Restating || r.Type == "user" && isSummary(text) || r.Type == "gemini" && text == summaryTaken)
		parsed := p.message(&r.message, record.Text, p.Restating, specs)
		if len(parsed) == len(specs) && !r.plain() {
			return nil, jsonl.ErrUnknownType
		}
		return parsed, nil
	case r.SessionID != "":
		return p.history(&r.header, specs), nil
	}
	return nil, errors.New("neither a header, a message nor an edit")
}

// plain reports whether a message has words where we look for them, so that one which
// gives no spec was passed over on purpose.
func (m *message) plain() bool {
	text, _ := m.said()
	return text != ""
}

// begin takes the session from the first header.
func (p *parser) begin(h *header) {
	if p.ID != "" || p.Begun || h.SessionID == "" {
		return
	}
	p.ID = h.SessionID
	chats, folder := chatsOf(p.path), filepath.Dir(p.path)
	if h.Kind == "subagent" {
		// Only the name of its folder tells whose it is.
		if p.Agent = h.SessionID; folder != chats && (chats != "" || jsonl.Random(filepath.Base(folder))) {
			p.ID = filepath.Base(folder)
		}
	}
	if chats != "" {
		root, _ := os.ReadFile(filepath.Join(filepath.Dir(chats), ".project_root")) // older versions keep none
		p.Dir = strings.TrimSpace(string(root))
	}
	if p.Dir == "" && len(h.Directories) > 0 {
		p.Dir = h.Directories[0]
	}
}

// history reads a header or a $set, either of which may hold the whole conversation.
func (p *parser) history(h *header, specs []capsule.Spec) []capsule.Spec {
	p.begin(h)
	restated := p.Begun
	p.Restating = p.Restating && len(h.Messages) == 0
	for _, text := range h.Messages {
		var m message
		if jsonl.Decode(text, &m) == nil {
			specs = p.message(&m, text, restated, specs)
		}
	}
	return specs
}

// message appends the specs of m. Compression restates the words that it keeps under
// new ids, so those of a restated message are passed over.
func (p *parser) message(m *message, raw []byte, restated bool, specs []capsule.Spec) []capsule.Spec {
	if m.ID == "" {
		m.ID = jsonl.Text(jsonl.Short(string(raw)))
	}
	before := len(specs)
	text, files := m.said()
	blank := strings.TrimSpace(text) == ""
	switch {
	case m.Type == "gemini":
		if thinking := m.thinking(); thinking != "" {
			specs = append(specs, p.spec(m, capsule.Spec{Kind: capsule.KindThinking, Thinking: thinking}))
		}
		if !blank && !restated {
			specs = append(specs, p.spec(m, capsule.Spec{Kind: capsule.KindReply, Response: text}))
		}
		// The counts may come with any copy of the message, but never change.
		if usage := m.usage(); usage != nil {
			specs = append(specs, p.spec(m, capsule.Spec{Kind: capsule.KindUsage, Usage: usage}))
		}
	case blank && len(files) == 0:
	case m.Type != "user":
		specs = append(specs, p.spec(m, capsule.Spec{Kind: capsule.KindNote, Summary: m.Type, Response: text}))
	case strings.HasPrefix(text, "<session_context>"):
		p.Dir = cmp.Or(p.Dir, workspace(text))
	case isSummary(text):
		specs = append(specs, p.spec(m, capsule.Spec{Kind: capsule.KindNote, Summary: "conversation compressed", Response: text}))
	case !restated:
		prompt := capsule.Spec{Kind: capsule.KindPrompt, Prompt: text}
		if len(files) > 0 {
			prompt.Structured = agent.Raw(map[string]any{"files": files})
		}
		specs = append(specs, p.spec(m, prompt))
	}
	var keys []string
	for i := range m.ToolCalls {
		specs = p.call(m, i, specs)
		if len(specs) > before && specs[len(specs)-1].CallID != "" {
			keys = append(keys, specs[len(specs)-1].Key)
		}
	}
	p.remember(string(m.ID), keys)
	p.Begun = p.Begun || len(specs) > before
	return specs
}

// summaryTaken is what Gemini CLI has the model say to a summary.
const summaryTaken = "Got it. Thanks for the additional context!"

func isSummary(text string) bool {
	return hasPrefix(strings.TrimSpace(text), "<state_snapshot>", "<scratchpad>") && strings.Contains(text, "<state_snapshot>")
}

// spec completes a spec that tells of m.
func (p *parser) spec(m *message, s capsule.Spec) capsule.Spec {
	if s.Key == "" {
		s.Key = string(s.Kind) + ":" + agent.Digest(p.Agent, string(m.ID))
	}
	if jsonl.Random(string(m.ID)) {
		s.GlobalID = agent.Digest(string(m.ID), s.Key)
	}
	s.Timestamp, s.AgentID, s.Model, s.Env = m.Timestamp.Time(), p.Agent, m.Model, jsonl.Env("cwd", p.Dir)
	return s
}

// workspace returns the project's folder, from the message that describes it to the model.
func workspace(context string) string {
	for _, lead := range []string{"- **Workspace Directories:**\n  - ", "I'm currently working in the directory: "} {
		if _, rest, ok := strings.Cut(context, lead); ok {
			dir, _, _ := strings.Cut(rest, "\n")
			return strings.TrimSpace(dir)
		}
	}
	return ""
}

func (p *parser) remember(id string, keys []string) {
	known := p.Latest.Get(jsonl.Short(id))
	if known == nil {
		p.Latest.Put(jsonl.Short(id), nil, maxMessages)
		known = p.Latest.Get(jsonl.Short(id))
	}
	for _, key := range keys {
		if !slices.Contains(*known, key) {
			*known = append(*known, key)
		}
	}
}

// rewind notes that a message and all after it left the conversation. Their calls
// still ran, so they stay, and the note names them.
func (p *parser) rewind(id string, record jsonl.Record) capsule.Spec {
	from, calls := 0, []string{}
	for i, m := range p.Latest {
		if m.Key == jsonl.Short(id) {
			from = i
		}
	}
	known := p.Latest.Get(jsonl.Short(id)) != nil
	if known || len(p.Latest) == maxMessages { // then it is older than all that are remembered
		for _, m := range p.Latest[from:] {
			calls = append(calls, m.Value...)
		}
		p.Latest = p.Latest[:from]
	}
	summary := "conversation rewound"
	if len(calls) > 0 {
		summary += fmt.Sprintf(" past calls that were already made (%d)", len(calls))
	}
	p.Begun = true
	return capsule.Spec{
		Key: "rewind:" + agent.Digest(p.Agent, record.ID()), Kind: capsule.KindNote, AgentID: p.Agent, Summary: summary,
		Structured: agent.Raw(map[string]any{"rewound_to": id, "rewound_calls": calls}),
	}
}
