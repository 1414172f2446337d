package cline

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A history reads the conversation of a task folder. Without native tool calling, a
// call is XML in the model's text, and its result is text in the next message.
type history struct {
	*transcript
	screen map[int][]*entry // by the index of the last message before each was shown
	open   []openCall       // of the latest reply
	asked  bool             // the first prompt is behind us
}

type openCall struct {
	id, tool string
	index    int    // in Specs; -1 if the tool only talks to the user
	shown    *entry // nil if the screen has no trace of it
}

func newTask(path string) *transcript {
	t := newTranscript(path, filepath.Base(filepath.Dir(path)))
	t.at = jsonl.Text(t.Session).Time() // a task is named for its start
	return t
}

func readHistory(path string, doc *document) *transcript {
	h := history{transcript: newTask(path), screen: map[int][]*entry{}}
	h.locate(doc)
	if screen, err := load(otherHalf(path)); err == nil {
		for _, item := range screen.items {
			if e, ok := entryOf(item); ok && e.Index != nil {
				h.screen[*e.Index] = append(h.screen[*e.Index], e)
			}
		}
	}
	for i, item := range doc.items {
		m, ok := h.begin(item)
		if !ok {
			continue
		}
		if shown := h.screen[i-1]; !h.dated && len(shown) > 0 { // older versions keep times only there
			h.at = cmp.Or(shown[len(shown)-1].Time.Time(), h.at)
		}
		if m.Role == "assistant" {
			h.assistant(blocksOf(m.Content), i)
		} else {
			// Resuming a task writes the last of these again, at a new time.
			h.identity, h.dated = "", false
			h.user(blocksOf(m.Content))
		}
	}
	return h.transcript
}

// locate finds a task's folder in what Cline adds to the first message of its history.
func (t *transcript) locate(doc *document) {
	var first message
	if len(doc.items) == 0 || jsonl.Decode(doc.items[0].text, &first) != nil {
		return
	}
	for _, b := range blocksOf(first.Content) {
		if !strings.HasPrefix(b.Text, "<environment_details>") {
			continue
		}
		for line := range strings.Lines(b.Text) {
			rest, found := strings.CutPrefix(line, "# Current Working Directory (")
			if end := strings.LastIndex(rest, ") Files"); found && end > 0 && jsonl.IsAbs(rest[:end]) {
				t.Dir, t.env = rest[:end], jsonl.Env("cwd", rest[:end])
				return
			}
		}
	}
}

func (h *history) assistant(blocks []block, index int) {
	h.open = nil
	for _, b := range blocks {
		switch b.Type {
		case "thinking":
			h.say(capsule.KindThinking, b.Thinking)
		case "tool_use":
			h.use(string(b.ID), b.Name, b.Input, index)
		case "text":
			for text := b.Text; text != ""; {
				prose, tool, args, rest := nextCall(text)
				if thought, found := between(prose, "thinking"); found {
					h.say(capsule.KindThinking, thought)
					prose = strings.Replace(prose, "<thinking>"+thought+"</thinking>", "", 1)
				}
				h.say(capsule.KindReply, prose)
				if text = rest; tool != "" {
					h.use("", tool, agent.Raw(args), index)
				}
			}
		}
	}
}

// speech names the argument in which a tool that only talks to the user has its words.
func speech(tool string) string {
	switch tool {
	case "attempt_completion":
		return "result"
	case "ask_followup_question":
		return "question"
	case "plan_mode_respond", "plan_mode_response", "act_mode_respond":
		return "response"
	}
	return ""
}

func (h *history) use(id, tool string, arguments []byte, index int) {
	in, call := inputOf(tool, arguments), openCall{id: id, tool: tool, index: -1}
	if key := speech(tool); key != "" {
		h.say(capsule.KindReply, in.text(key))
		if in.text("command") == "" { // a completion may run one, to show its work
			h.open = append(h.open, call)
			return
		}
	}
	call.index, call.shown = h.call(id, tool, arguments), claim(in, h.screen[index-1], h.screen[index])
	if speech(tool) != "" {
		h.Specs[call.index].Fingerprint = "" // no hook is called for it
	}
	h.open = append(h.open, call)
}

func (h *history) user(blocks []block) {
	for i := 0; i < len(blocks); i++ {
		b := &blocks[i]
		tool, body, isResult := cutHeader(b.Text)
		switch {
		case b.Type == "tool_result":
			var texts []string
			for _, part := range blocksOf(b.Content) {
				texts = append(texts, part.Text)
			}
			_, body, _ = cutHeader(strings.Join(texts, "\n"))
			h.answer(func(c openCall) bool { return c.id == string(b.ToolUseID) }, body, b.IsError)
		case b.Type != "text":
		case isResult:
			if body == "" && i+1 < len(blocks) { // older versions give the output a block of its own
				i++
				body = blocks[i].Text
			}
			known := isTaskTool(tool) // a few headers have another name than their tool
			h.answer(func(c openCall) bool { return c.tool == tool || !known }, body, false)
		case hasPrefix(b.Text, "Skipping tool [", "Tool [", "Tool was interrupted and not executed"):
			_, rest, _ := strings.Cut(b.Text, "[")
			h.answer(func(c openCall) bool { return rest == "" || hasPrefix(rest, c.tool+" ", c.tool+"]") }, b.Text, false)
		case hasPrefix(strings.TrimSpace(b.Text), "<task>", "<user_message>", "<feedback>", "The user ", "New ", "[TASK RESUMPTION]", "You seem to be"):
			h.words(b.Text)
		}
	}
}

// cutHeader splits "[read_file for 'a'] Result:" from what follows it.
func cutHeader(text string) (tool, body string, found bool) {
	header, body, found := strings.Cut(text, "] Result:\n")
	if !found {
		header, found = strings.CutSuffix(text, "] Result:")
	}
	if !found || !strings.HasPrefix(header, "[") {
		return "", text, false
	}
	tool, _, _ = strings.Cut(header[1:], " ")
	return tool, body, true
}

// answer gives a result to the first open call that it fits.
func (h *history) answer(fits func(openCall) bool, body string, isError bool) {
	at := slices.IndexFunc(h.open, fits)
	if at < 0 {
		return
	}
	call, status := h.open[at], taskOutcome(body, isError)
	h.open = slices.Delete(h.open, at, at+1)
	if call.index >= 0 && status != capsule.StatusPending {
		faulted := isError || strings.HasPrefix(body, toolError)
		if faulted { // perhaps before the user was asked or the hook called
			h.Specs[call.index].Fingerprint = ""
		}
		s := h.result(call.index, agent.Raw(body), status)
		switch {
		case call.shown == nil || faulted || status == capsule.StatusBlocked:
		case call.shown.Type == "ask": // and it ran, so the answer was yes
			s.AuthorityType, s.Approver = capsule.HumanApproved, "user"
		default:
			s.AuthorityType, s.PolicyReference = capsule.ByPolicy, "auto-approve"
		}
	}
	// Any other result may quote a file, whose tags are not the user's.
	if speech(call.tool) != "" || strings.HasPrefix(body, userDenied) {
		h.words(body)
	}
}

// words adds what the user wrote, which Cline wraps in a tag.
func (h *history) words(text string) {
	for _, tag := range []string{"task", "user_message", "feedback", "answer"} {
		if words, found := between(text, tag); found {
			h.taskPrompt(words, tag == "task" && !h.asked)
			h.asked = true
			return
		}
	}
}

// taskPrompt adds a prompt. The first has a fixed key, because it is on the screen,
// in other words perhaps, before there is a history.
func (t *transcript) taskPrompt(text string, first bool) {
	before := len(t.Specs)
	if t.say(capsule.KindPrompt, text); first && len(t.Specs) > before {
		t.Specs[before].Key, t.Specs[before].GlobalID = "task", ""
	}
}

const (
	userDenied = "The user denied this operation"
	toolError  = "The tool execution failed with the following error"
)

func taskOutcome(body string, isError bool) capsule.Status {
	switch {
	case hasPrefix(body, "Task was interrupted before this tool call"):
		return capsule.StatusPending
	case hasPrefix(body, userDenied, "Skipping tool ", "Tool was interrupted and not executed"),
		strings.HasPrefix(body, "Tool [") && strings.Contains(body, "was not executed"):
		return capsule.StatusBlocked
	case isError || hasPrefix(body, toolError, "Command failed", "Command terminated"):
		return capsule.StatusFailure
	case hasPrefix(body, "Command is still running", "Command is running in the background", "Command execution timed out"):
		return capsule.StatusPartial
	}
	return capsule.StatusSuccess
}
