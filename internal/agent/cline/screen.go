package cline

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// An entry is one thing that a task showed its user. On a tool, "say" means that it
// was approved automatically, and "ask" only that the user was asked.
type entry struct {
	Time      jsonl.Text `json:"ts"`
	Type      string     `json:"type"`
	Say       string     `json:"say"`
	Ask       string     `json:"ask"`
	Text      string     `json:"text"`
	Partial   bool       `json:"partial"`
	Index     *int       `json:"conversationHistoryIndex"`
	ModelInfo modelInfo  `json:"modelInfo"`

	claimed bool
}

func entryOf(item span) (*entry, bool) {
	var e entry
	return &e, jsonl.Decode(item.text, &e) == nil && e.kind() != ""
}

func (e *entry) kind() string { return cmp.Or(e.Say, e.Ask) }

// details is the JSON in the text of some entries.
type details struct {
	Tool     string `json:"tool"`
	Path     string `json:"path"`
	ToolName string `json:"toolName"`
	URI      string `json:"uri"`
	Question string `json:"question"`
	Response string `json:"response"`

	TokensIn     jsonl.Count `json:"tokensIn"`
	TokensOut    jsonl.Count `json:"tokensOut"`
	CacheReads   jsonl.Count `json:"cacheReads"`
	CacheWrites  jsonl.Count `json:"cacheWrites"`
	CancelReason string      `json:"cancelReason"`
}

func (e *entry) details() (d details) {
	_ = jsonl.Decode([]byte(e.Text), &d) // plain text has none
	return d
}

// subject returns the command, path or address of an entry that shows a call.
func (e *entry) subject() string {
	switch e.kind() {
	case "command":
		return strings.TrimSuffix(e.Text, "REQ_APP")
	case "browser_action_launch":
		return e.Text
	case "tool", "use_mcp_server":
		d := e.details()
		return cmp.Or(d.Path, d.ToolName, d.URI)
	}
	return ""
}

// claim returns the entry that shows a call. The screen has a path relative to the
// task's folder, however the model wrote it.
func claim(in input, shown ...[]*entry) *entry {
	want := strings.ReplaceAll(in.summary(), `\`, "/")
	for _, e := range slices.Concat(shown...) {
		got := strings.ReplaceAll(e.subject(), `\`, "/")
		if got != "" && !e.claimed && !e.Partial && (got == want || e.kind() == "tool" && strings.HasSuffix(want, "/"+got)) {
			e.claimed = true
			return e
		}
	}
	return nil
}

// readScreen reads what only the screen knows: tokens and failed requests. In a task
// that has no history it stands in for that too.
func readScreen(path string, doc *document) *transcript {
	t, answered := newTask(path), true
	history, err := load(otherHalf(path))
	if err == nil {
		t.locate(history)
		var last message
		answered = len(history.items) > 0 && jsonl.Decode(history.items[len(history.items)-1].text, &last) == nil && last.Role == "assistant"
	}
	entries, latest := make([]*entry, len(doc.items)), -1
	for i, item := range doc.items {
		if e, ok := entryOf(item); ok {
			if entries[i] = e; e.Say == "api_req_started" {
				latest = i
			}
		}
	}
	for i, e := range entries {
		if e == nil {
			t.gap(doc.items[i], "not a message")
			continue
		}
		t.identity, t.at, t.model = string(e.Time), cmp.Or(e.Time.Time(), t.at), e.ModelInfo.InTask
		switch {
		case e.Partial:
		case e.Say == "api_req_started" || e.Say == "subagent_usage":
			// The counts of the latest request grow until its reply is in the history.
			if d := e.details(); i != latest || answered || d.CancelReason != "" {
				t.usage(capsule.Tokens{Input: int64(d.TokensIn), Output: int64(d.TokensOut), CacheRead: int64(d.CacheReads), CacheWrite: int64(d.CacheWrites)})
			}
		case e.Ask == "api_req_failed":
			t.note("the request to the model failed", e.Text).Status = capsule.StatusFailure
		case e.Say == "task":
			if err != nil || len(history.items) == 0 {
				t.taskPrompt(e.Text, true)
			}
		case errors.Is(err, fs.ErrNotExist):
			t.standIn(e)
		}
	}
	return t
}

// standIn adds an entry's part of the conversation. The screen does not say how a call
// ended, or whether the user agreed to it, so each stays pending.
func (t *transcript) standIn(e *entry) {
	switch kind := e.kind(); kind {
	case "user_feedback":
		t.say(capsule.KindPrompt, e.Text)
	case "text", "completion_result":
		t.say(capsule.KindReply, e.Text)
	case "followup", "plan_mode_respond":
		d := e.details()
		t.say(capsule.KindReply, cmp.Or(d.Question, d.Response, e.Text))
	case "reasoning":
		t.say(capsule.KindThinking, e.Text)
	case "command":
		t.shownCall("execute_command", map[string]string{"command": e.subject()})
	case "browser_action_launch":
		t.shownCall("browser_action", map[string]string{"url": e.Text})
	case "tool", "use_mcp_server":
		t.shownCall(cmp.Or(e.details().Tool, kind), inputOf(kind, agent.Raw(e.Text)).args)
	}
}

func (t *transcript) shownCall(tool string, args any) {
	t.Specs[t.call("", tool, agent.Raw(args))].Fingerprint = "" // these are not the arguments that a hook gets
}
