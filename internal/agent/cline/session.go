package cline

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// manifest is the file SESSION.json beside a session's messages.
type manifest struct {
	Cwd     string     `json:"cwd"`
	Root    string     `json:"workspace_root"`
	Started jsonl.Text `json:"started_at"`
}

// readSession reads the messages of an SDK session, or of a sub-agent in one.
func readSession(path string, doc *document) *transcript {
	dir, file := filepath.Split(path)
	stem, h := strings.TrimSuffix(file, sessionSuffix), doc.header
	t := newTranscript(path, cmp.Or(h.Session, stem))
	if h.Agent == "subagent" || h.Agent == "teammate" {
		// Its id is ROOT__AGENT, or ROOT__teamtask__AGENT__TASK, or that of the root alone.
		root, own, _ := strings.Cut(t.Session, "__")
		if member, found := strings.CutPrefix(own, "teamtask__"); found {
			own, _, _ = strings.Cut(member, "__")
		}
		t.Session, t.actor = cmp.Or(root, stem), cmp.Or(h.Origin.Subagent, own, stem)
	}
	var about manifest
	if plainName(t.Session) {
		if text, err := readFile(dir + t.Session + ".json"); err == nil {
			_ = jsonl.Decode(jsonl.Trim(text), &about) // the messages stand without it
		}
	}
	t.Dir, t.at = cmp.Or(about.Cwd, about.Root), about.Started.Time()
	t.env = jsonl.Env("cwd", t.Dir, "version", h.Origin.Version, "entrypoint", h.Origin.Source)

	for _, item := range doc.items {
		if m, ok := t.begin(item); ok {
			t.sessionMessage(&m)
		}
	}
	// Some messages have no time, and would otherwise take that of their sealing.
	if first := slices.IndexFunc(t.Specs, func(s capsule.Spec) bool { return !s.Timestamp.IsZero() }); first > 0 {
		for i := range first {
			t.Specs[i].Timestamp = t.Specs[first].Timestamp
		}
	}
	if t.actor != "" && len(t.Specs) > 0 && t.Specs[0].Kind == capsule.KindPrompt && plainName(t.Session) {
		t.Specs[0].ParentKey = spawner(dir+t.Session+sessionSuffix, t.Specs[0])
	}
	return t
}

// plainName reports whether an id can name a file without leaving its folder.
func plainName(id string) bool {
	return id != "." && filepath.IsLocal(id) && !strings.ContainsAny(id, `/\`)
}

// spawner returns the key of the lead agent's call that gave a sub-agent its prompt.
func spawner(lead string, prompt capsule.Spec) (key string) {
	doc, err := load(lead)
	if err != nil || doc.header.Agent != "lead" {
		return ""
	}
	for _, s := range readSession(lead, doc).Specs {
		if s.Kind == capsule.KindCall && !s.Timestamp.After(prompt.Timestamp) &&
			strings.TrimSpace(inputOf(s.Tool, s.Arguments).text("task")) == prompt.Prompt {
			key = s.Key
		}
	}
	return key
}

func (t *transcript) sessionMessage(m *message) {
	var words []string
	for _, b := range blocksOf(m.Content) {
		switch {
		case b.Type == "tool_use":
			t.call(string(b.ID), b.Name, b.Input)
		case b.Type == "tool_result":
			index, found := t.calls[string(b.ToolUseID)]
			if status := sessionOutcome(&b); found && status != capsule.StatusPending {
				t.result(index, b.Content, status)
			}
		case b.Type == "thinking":
			t.say(capsule.KindThinking, b.Thinking)
		case b.Type != "text":
		case m.Role == "assistant":
			t.say(capsule.KindReply, b.Text)
		default:
			words = append(words, unwrap(b.Text))
		}
	}
	switch text := strings.TrimSpace(strings.Join(words, "\n")); {
	case text == "":
	case strings.HasPrefix(m.Metadata.Kind, "compaction"):
		t.note("the conversation was compacted", text)
	case m.Role != "user" || m.Metadata.DisplayRole == "system" || hasPrefix(text, "<hook_context", "[SYSTEM]"):
		t.note("Cline added to the conversation", text)
	default:
		t.say(capsule.KindPrompt, text)
	}

	tokens := capsule.Tokens{
		Input: int64(m.Metrics.Input), Output: int64(m.Metrics.Output),
		CacheRead: int64(m.Metrics.CacheRead), CacheWrite: int64(m.Metrics.CacheWrite),
	}
	// The input count includes the cache's, unless it is too small to.
	if cached := tokens.CacheRead + tokens.CacheWrite; tokens.Input >= cached {
		tokens.Input -= cached
	}
	t.usage(tokens)
}

// unwrap takes a prompt out of <user_input mode="act">.
func unwrap(text string) string {
	inner, closed := strings.CutSuffix(strings.TrimSpace(text), "</user_input>")
	if _, prompt, found := strings.Cut(inner, ">"); closed && found && strings.HasPrefix(inner, "<user_input") {
		return prompt
	}
	return text
}

// sessionOutcome reads a result. Cline's own tools report a failure inside it, for
// each command or file, and is_error marks only what went wrong around the tool.
func sessionOutcome(b *block) capsule.Status {
	content := b.Content
	if content.Kind() == '"' {
		content = jsontext.Value(jsonl.String(content))
	}
	var parts []jsontext.Value
	if content.Kind() != '[' || agent.Unmarshal(content, &parts) != nil {
		parts = []jsontext.Value{content}
	}
	status, reason := capsule.StatusSuccess, string(content)
	for _, part := range parts {
		var p struct {
			Success jsontext.Value `json:"success"`
			Error   string         `json:"error"`
			Text    string         `json:"text"`
		}
		if part.Kind() == '{' && jsonl.Decode(part, &p) == nil {
			if reason = cmp.Or(p.Error, p.Text, reason); p.Success.Kind() == 'f' {
				status = capsule.StatusFailure
			}
		}
	}
	switch {
	case !b.IsError:
		return status
	case strings.HasPrefix(reason, "Tool execution was interrupted before a result"):
		return capsule.StatusPending // made up for the model when a session goes on, as after our own refusal
	case neverRan(reason):
		return capsule.StatusBlocked
	}
	return capsule.StatusFailure
}

// neverRan knows the words in which 3.0.76 turns a call down.
func neverRan(reason string) bool {
	return hasPrefix(reason, "Unknown tool", "Tool execution is disabled", "Tool call ") ||
		slices.ContainsFunc([]string{
			"rejected by the user", "is disabled by policy", "requires approval but", "blocked by a runtime hook", "Command not executed",
			"NOT a tool or system failure",
		}, func(words string) bool { return strings.Contains(reason, words) })
}
