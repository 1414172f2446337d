package opencode

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

type span struct {
	Created   jsonl.Text `json:"created"`
	Completed jsonl.Text `json:"completed"`
	Start     jsonl.Text `json:"start"`
	End       jsonl.Text `json:"end"`
}

type tokens struct {
	Input     jsonl.Count `json:"input"`
	Output    jsonl.Count `json:"output"`
	Reasoning jsonl.Count `json:"reasoning"`
	Cache     struct {
		Read  jsonl.Count `json:"read"`
		Write jsonl.Count `json:"write"`
	} `json:"cache"`
}

func (t tokens) counts() capsule.Tokens {
	return capsule.Tokens{Input: int64(t.Input), Output: int64(t.Output + t.Reasoning), CacheRead: int64(t.Cache.Read), CacheWrite: int64(t.Cache.Write)}
}

type header struct {
	Role    string         `json:"role"`
	Time    span           `json:"time"`
	Mode    string         `json:"mode"` // the agent profile, such as build or plan
	ModelID string         `json:"modelID"`
	Finish  string         `json:"finish"`
	Summary jsontext.Value `json:"summary"` // true on a compaction's reply
	Tokens  tokens         `json:"tokens"`
	Path    struct {
		Cwd string `json:"cwd"`
	} `json:"path"`
	Error struct {
		Name string `json:"name"`
		Data struct {
			Message string `json:"message"`
		} `json:"data"`
	} `json:"error"`
}

type part struct {
	Type      string `json:"type"`
	Text      string `json:"text"`
	Prompt    string `json:"prompt"`
	Synthetic bool   `json:"synthetic"`
	Time      span   `json:"time"`
	Tokens    tokens `json:"tokens"`
	attachment

	Tool     string     `json:"tool"`
	CallID   jsonl.Text `json:"callID"`
	State    toolState  `json:"state"`
	Metadata struct {
		ProviderExecuted bool `json:"providerExecuted"`
	} `json:"metadata"`

	id string
}

type attachment struct {
	Mime     string `json:"mime,omitzero"`
	Filename string `json:"filename,omitzero"`
	URL      string `json:"url,omitzero"`
}

type message struct {
	header
	page  *page
	at    mark
	parts []part
	gaps  []capsule.Spec
	// over says that the model will write no more of it.
	over bool
}

func isReply(data []byte) bool {
	var h header
	return jsonl.Decode(data, &h) == nil && h.Role == "assistant"
}

func (p *page) decode(stored *storedMessage) *message {
	m := &message{page: p, at: stored.at}
	if err := jsonl.Decode(stored.data, &m.header); err != nil || m.Role == "" {
		m.gaps = append(m.gaps, gap(stored.row))
	}
	for _, r := range stored.parts {
		pt := part{id: r.id}
		if err := jsonl.Decode(r.data, &pt); err != nil || pt.Type == "" {
			m.gaps = append(m.gaps, gap(r))
		} else {
			m.parts = append(m.parts, pt)
		}
	}
	if m.Role == "" && (m.has("step-start") || m.has("tool")) {
		m.Role = "assistant"
	}
	// A crash leaves a reply unfinished for ever, which shows once another follows it.
	m.over = m.Role != "assistant" || m.Time.Completed != "" || m.at.before(p.lastReply)
	return m
}

func gap(r row) capsule.Spec {
	sum := sha256.Sum256(r.data)
	return agent.Gap{File: r.file, Size: int64(len(r.data)), SHA256: hex.EncodeToString(sum[:]), Reason: r.id + " cannot be read"}.Spec(r.id)
}

func (m *message) has(kind string) bool {
	return slices.ContainsFunc(m.parts, func(p part) bool { return p.Type == kind })
}

func (m *message) dir() string { return cmp.Or(m.Path.Cwd, m.page.Directory) }

// spec returns a spec for the message or part with this id. A fork copies both under
// new ids, so across sessions they are known by the message's time and their content.
func (m *message) spec(kind capsule.Kind, id string, content ...string) capsule.Spec {
	s := capsule.Spec{Kind: kind, Key: string(kind) + ":" + id}
	if m.Time.Created != "" {
		s.GlobalID = agent.Digest(append(content, string(kind), string(m.Time.Created))...)
	}
	return s
}

func (m *message) note(id, summary, text string) capsule.Spec {
	s := m.spec(capsule.KindNote, id, summary, text)
	s.Summary, s.Response = summary, text
	return s
}

// specs appends all that is final in the message, and the calls that are running.
func (m *message) specs(specs []capsule.Spec) []capsule.Spec {
	before := len(specs)
	if m.Role == "assistant" {
		specs = m.assistant(specs)
	} else {
		specs = m.user(specs)
	}
	specs = append(specs, m.gaps...)
	env := jsonl.Env("cwd", m.dir(), "version", m.page.Version, "profile", m.Mode)
	for i := before; i < len(specs); i++ {
		s := &specs[i]
		if s.Env, s.Model = env, m.ModelID; s.Timestamp.IsZero() {
			s.Timestamp = m.Time.Created.Time()
		}
		if m.page.ID != m.page.top {
			s.AgentID = m.page.ID
		}
	}
	return specs
}

func (m *message) user(specs []capsule.Spec) []capsule.Spec {
	var texts, added []string
	var files []attachment
	for i := range m.parts {
		switch p := &m.parts[i]; {
		case p.Type == "file":
			files = append(files, p.attachment)
		case p.Type == "subtask":
			texts = append(texts, p.Prompt)
		case p.Type == "compaction":
			specs = append(specs, m.note(p.id, "compacted the conversation", ""))
		case p.Type != "text" || strings.TrimSpace(p.Text) == "":
		case p.Synthetic:
			added = append(added, p.Text)
		default:
			texts = append(texts, p.Text)
		}
	}
	switch {
	case texts != nil || files != nil: // what OpenCode added to these is the content of files, and reminders
		s := m.spec(capsule.KindPrompt, m.at.ID, texts...)
		if s.Prompt = strings.Join(texts, "\n\n"); files != nil {
			s.Structured = agent.Raw(files)
		}
		specs = append(specs, s)
	case added != nil:
		specs = append(specs, m.note(m.at.ID, "message to the model", strings.Join(added, "\n\n")))
	}
	return specs
}

func (m *message) assistant(specs []capsule.Spec) []capsule.Spec {
	for i := range m.parts {
		p := &m.parts[i]
		var s capsule.Spec
		switch {
		case p.Type == "tool":
			specs = m.call(p, specs)
			continue
		case strings.TrimSpace(p.Text) == "" || p.Time.End == "" && !m.over: // it may still be streaming
			continue
		case p.Type == "reasoning":
			s = m.spec(capsule.KindThinking, p.id, p.Text, string(p.Time.Start))
			s.Thinking = p.Text
		case p.Type != "text":
			continue
		case m.Summary.Kind() == 't':
			s = m.note(p.id, "summary of the conversation so far", p.Text)
		default:
			s = m.spec(capsule.KindReply, p.id, p.Text, string(p.Time.Start))
			s.Response = p.Text
		}
		s.Timestamp = p.Time.Start.Time()
		specs = append(specs, s)
	}
	before := len(specs)
	if m.Error.Name == "MessageAbortedError" {
		specs = append(specs, m.note(m.at.ID, "interrupted by the user", ""))
	} else if m.Error.Name != "" {
		s := m.note(m.at.ID, "the request to the model failed", cmp.Or(m.Error.Data.Message, m.Error.Name))
		s.Status = capsule.StatusFailure
		specs = append(specs, s)
	}
	// Tokens come last, when the message's other specs may be sealed already.
	if t := m.spent(); t != (capsule.Tokens{}) && (m.over || m.Finish != "") {
		s := m.spec(capsule.KindUsage, m.at.ID, m.ModelID, string(agent.Raw(t)), m.Path.Cwd)
		s.Usage = t.Usage()
		specs = append(specs, s)
	}
	for i := before; i < len(specs); i++ {
		specs[i].Timestamp = m.Time.Completed.Time()
	}
	return specs
}

// spent returns the message's tokens. Of several steps, its own figure covers only the last.
func (m *message) spent() capsule.Tokens {
	var sum capsule.Tokens
	steps := 0
	for i := range m.parts {
		if m.parts[i].Type == "step-finish" {
			sum, steps = sum.Plus(m.parts[i].Tokens.counts()), steps+1
		}
	}
	if own := m.Tokens.counts(); steps <= 1 && own != (capsule.Tokens{}) {
		return own
	}
	return sum
}
