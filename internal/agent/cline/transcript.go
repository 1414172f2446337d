package cline

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A message is an entry of a session, or of a task's history.
type message struct {
	ID        jsonl.Text     `json:"id"`
	Role      string         `json:"role"`
	Time      jsonl.Text     `json:"ts"`
	Content   jsontext.Value `json:"content"`
	ModelInfo modelInfo      `json:"modelInfo"`
	Metadata  struct {
		Kind        string `json:"kind"`
		DisplayRole string `json:"displayRole"`
	} `json:"metadata"`
	Metrics struct {
		Input      jsonl.Count `json:"inputTokens"`
		Output     jsonl.Count `json:"outputTokens"`
		CacheRead  jsonl.Count `json:"cacheReadTokens"`
		CacheWrite jsonl.Count `json:"cacheWriteTokens"`
	} `json:"metrics"`
}

type modelInfo struct {
	InSession string `json:"id"`
	InTask    string `json:"modelId"`
}

type block struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Thinking  string         `json:"thinking"`
	ID        jsonl.Text     `json:"id"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	ToolUseID jsonl.Text     `json:"tool_use_id"`
	Content   jsontext.Value `json:"content"`
	IsError   bool           `json:"is_error"`
}

// blocksOf reads content, which is a list of blocks or a bare text.
func blocksOf(content jsontext.Value) []block {
	if content.Kind() == '"' {
		return []block{{Type: "text", Text: jsonl.String(content)}}
	}
	var items []jsontext.Value
	_ = agent.Unmarshal(content, &items) // anything else has no blocks
	blocks := make([]block, len(items))
	for i, item := range items {
		_ = jsonl.Decode(item, &blocks[i]) // one that is no object has no type
	}
	return blocks
}

// A transcript collects the specs of one file.
type transcript struct {
	agent.Batch
	path  string
	actor string // empty for the main agent
	env   map[string]any

	// The message that is being read. Its identity is empty if it has no id and no time.
	identity string
	dated    bool
	at       time.Time
	model    string

	seen  map[string]int
	calls map[string]int // where in Specs the latest call with each id is
}

func newTranscript(path, session string) *transcript {
	return &transcript{Batch: agent.Batch{Session: session}, path: path, seen: map[string]int{}, calls: map[string]int{}}
}

// begin reads the next message, or seals a gap in its place.
func (t *transcript) begin(item span) (m message, ok bool) {
	if jsonl.TooDeep(item.text) || jsonl.Decode(item.text, &m) != nil || m.Role == "" {
		t.gap(item, "not a message")
		return m, false
	}
	at := m.Time.Time()
	t.identity, t.dated, t.model = string(cmp.Or(m.ID, m.Time)), !at.IsZero(), cmp.Or(m.ModelInfo.InSession, m.ModelInfo.InTask)
	if t.dated {
		t.at = at
	}
	return m, true
}

// spec starts a spec for a part of the message. Its key comes from what it says and
// not from where it stands, since Cline removes messages.
func (t *transcript) spec(kind capsule.Kind, content ...string) capsule.Spec {
	digest := agent.Digest(append(content, string(kind), t.actor, t.identity)...)
	key := string(kind) + ":" + digest
	if t.seen[digest]++; t.seen[digest] > 1 {
		key += "." + strconv.Itoa(t.seen[digest])
	}
	s := capsule.Spec{Kind: kind, Key: key, Timestamp: t.at, AgentID: t.actor, Env: t.env, Model: t.model}
	if t.dated { // a fork copies ids and times
		s.GlobalID = agent.Digest(key, strconv.FormatInt(t.at.UnixMilli(), 10))
	}
	return s
}

// add returns the spec in its place, where it stays until the next one is added.
func (t *transcript) add(s capsule.Spec) *capsule.Spec {
	t.Specs = append(t.Specs, s)
	return &t.Specs[len(t.Specs)-1]
}

// say adds a prompt, a reply or a thought, unless it is blank.
func (t *transcript) say(kind capsule.Kind, text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	switch s := t.add(t.spec(kind, text)); kind {
	case capsule.KindPrompt:
		s.Prompt = text
	case capsule.KindThinking:
		s.Thinking = text
	default:
		s.Response = text
	}
}

func (t *transcript) note(summary, text string) *capsule.Spec {
	s := t.add(t.spec(capsule.KindNote, summary, text))
	s.Summary, s.Response = summary, text
	return s
}

// usage is a spec of its own, since Cline may add it to a message that is sealed.
func (t *transcript) usage(tokens capsule.Tokens) {
	if usage := tokens.Usage(); usage != nil {
		s := t.add(t.spec(capsule.KindUsage))
		s.Summary, s.Usage = "request to the model", usage
	}
}

func (t *transcript) gap(part span, reason string) {
	sum := sha256.Sum256(part.text)
	gap := agent.Gap{File: t.path, Offset: part.offset, Size: int64(len(part.text)), SHA256: hex.EncodeToString(sum[:]), Reason: reason}
	s := t.add(gap.Spec(t.actor))
	s.AgentID, s.Timestamp = t.actor, t.at
}

// call adds a call, and returns its index.
func (t *transcript) call(id, tool string, input []byte) int {
	tool = cmp.Or(tool, "unknown")
	in := inputOf(tool, input)
	summary, print := in.summary(), in.fingerprint()
	var s capsule.Spec
	switch {
	case jsonl.Random(id):
		s = t.spec(capsule.KindCall, id)
		s.Key = id
	case id != "": // local models count from call_0 in every reply
		s = t.spec(capsule.KindCall, id, tool)
	default:
		s = t.spec(capsule.KindCall, tool, summary, print)
	}
	s.Tool, s.CallID, s.Arguments, s.Summary, s.Fingerprint = tool, id, json.RawMessage(input), summary, print
	t.add(s)
	t.calls[id] = len(t.Specs) - 1
	return len(t.Specs) - 1
}

// result adds the result of the call at an index.
func (t *transcript) result(index int, content []byte, status capsule.Status) *capsule.Spec {
	call := &t.Specs[index]
	s := capsule.Spec{
		Kind: capsule.KindResult, Key: call.Key, GlobalID: call.GlobalID, CallID: call.CallID, Tool: call.Tool,
		Timestamp: t.at, AgentID: t.actor, Env: t.env, Result: content, Status: status,
		DurationMS: jsonl.Elapsed(jsonl.Millis(call.Timestamp), t.at),
	}
	if status != capsule.StatusPartial {
		s.Success = new(status == capsule.StatusSuccess)
	}
	if status == capsule.StatusSuccess {
		s.SideEffects = effects(call.Tool, call.Arguments, t.Dir)
	}
	return t.add(s)
}

// between returns the text from the first <tag> to the last </tag>.
func between(text, tag string) (string, bool) {
	_, rest, found := strings.Cut(text, "<"+tag+">")
	if end := strings.LastIndex(rest, "</"+tag+">"); found && end >= 0 {
		return rest[:end], true
	}
	return "", false
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
