package claude

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

// A run is Claude Code under `purser talk`.
type run struct {
	link      agent.Link
	args, env []string
	channel   bool   // we have asked for one
	logs      string // where Claude Code says whether it was granted
	began     time.Time
	patience  time.Duration
	closing   context.Context
	stop      context.CancelFunc
	ringing   sync.WaitGroup

	ended map[string]bool // calls whose end was told, until their batch's is
	bell  string          // the newest hook that waits to wake Claude Code

	mu       sync.Mutex
	sessions map[string]bool
	idle     bool // no hook will fire unless Claude Code is woken
	calling  bool // a batch of calls is under way, whose hook is still to come
	pending  []*pending
}

func newRun() *run {
	r := &run{idle: true, patience: wakeTime, ended: map[string]bool{}, sessions: map[string]bool{}, began: time.Now()}
	r.closing, r.stop = context.WithCancel(context.Background())
	return r
}

// Observer implements [agent.Talker].
func (Adapter) Observer() agent.Observer { return newRun() }

func (r *run) Command() (args, env []string) { return r.args, r.env }

func (r *run) Hear(payload []byte) (agent.Observation, error) {
	var p struct {
		settings.Payload
		Prompt     string            `json:"prompt"`
		MessageID  string            `json:"message_id"`
		Index      int               `json:"index"`
		Background []json.RawMessage `json:"background_tasks"`
		Calls      []json.RawMessage `json:"tool_calls"`
	}
	if err := settings.Decode(payload, &p); err != nil {
		return agent.Observation{}, err
	} else if p.Event == "" {
		return agent.Observation{}, errors.New("the hook's payload has no hook_event_name")
	}
	o := agent.Observation{Kind: agent.Other, Name: p.Event, JSON: payload, Session: p.Session, Child: p.AgentID != "", Transcript: p.Transcript}
	switch p.Event {
	case "SessionStart": // also after /clear and /resume, and mid-turn after a compaction
		o.Moves = !o.Child
		r.mu.Lock()
		r.sessions[p.Session] = true
		r.mu.Unlock()
	case "UserPromptSubmit":
		o.Kind, o.State, o.Echo = agent.Prompt, agent.Working, channelEcho(p.Prompt)
		if strings.HasPrefix(p.Prompt, "<task-notification>") && strings.Contains(p.Prompt, bellText) {
			o.Name = bellRang
		}
	case "MessageDisplay":
		if o.Kind = agent.Text; p.MessageID != "" {
			o.Key = fmt.Sprint(p.MessageID, ":", p.Index)
		}
	case "PreToolUse":
		o.Kind, o.State = agent.Tool, agent.Working
	case "PostToolUse":
		o.Kind, r.ended[p.CallID] = agent.Tool, true
	case "PostToolUseFailure":
		o.Kind, r.ended[p.CallID] = agent.ToolFailure, true
	case "PostToolBatch":
		o.Kind, o.JSON = r.untold(p.Calls)
	case "PermissionRequest", "Elicitation":
		o.Kind, o.State = agent.Attention, agent.NeedsOperator
	case "PermissionDenied":
		o.Kind = agent.Attention
	case "Stop":
		if o.Kind, o.State = agent.TurnEnd, agent.TurnFinished; len(p.Background) > 0 {
			o.State = agent.Working
		}
	case "StopFailure":
		o.Kind, o.State = agent.TurnFailed, agent.Failed
	case "TaskCompleted":
		o.Kind = agent.TaskCompleted
	case "SessionEnd": // another may follow, so only the process's end is an exit
		o.Kind = agent.SessionEnd
	}
	return o, nil
}

// untold returns the calls of a batch that had no event for their end. In 2.1.358 a call that
// is invalid or refused has none, so only here is its error to be found.
func (r *run) untold(calls []json.RawMessage) (agent.Kind, []byte) {
	calls = slices.DeleteFunc(calls, func(call json.RawMessage) bool {
		var p settings.Payload
		told := agent.Unmarshal(call, &p) == nil && r.ended[p.CallID]
		delete(r.ended, p.CallID)
		return told
	})
	if len(calls) == 0 {
		return agent.Other, []byte(`{"tool_calls":[]}`)
	}
	return agent.ToolFailure, agent.Raw(map[string]any{"tool_calls": calls})
}

// Line finds the two things that fire no hook: an interruption, and the arrival of what a hook carried.
func (r *run) Line(line []byte) (found []agent.Observation) {
	const interrupted = "[Request interrupted by user"
	if !bytes.Contains(line, []byte(interrupted)) && !bytes.Contains(line, []byte(requestStart)) {
		return nil
	}
	var row struct {
		Type      string `json:"type"`
		Sidechain bool   `json:"isSidechain"`
		Message   struct {
			Content []block `json:"content"`
		} `json:"message"`
		Attachment struct {
			Type    string   `json:"type"`
			Content []string `json:"content"`
		} `json:"attachment"`
	}
	if agent.Unmarshal(line, &row) != nil || row.Sidechain {
		return nil
	}
	if row.Type == "user" && slices.ContainsFunc(row.Message.Content, func(b block) bool { return strings.HasPrefix(b.Text, interrupted) }) {
		r.rest()
		return []agent.Observation{{Kind: agent.TurnEnd, Name: "InterruptedByUser", JSON: []byte("{}"), State: agent.TurnFinished}}
	} else if row.Attachment.Type != "hook_additional_context" {
		return nil
	}
	for _, request := range unwrap(strings.Join(row.Attachment.Content, "\n")) {
		text := agent.Raw(map[string]string{"prompt": request.Text})
		found = append(found, agent.Observation{Kind: agent.Prompt, Name: "RequestFromHook", JSON: text, Key: request.ID, Echo: &request})
	}
	return found
}

func (r *run) Answer(o agent.Observation, vouch bool) []byte {
	event, text := "UserPromptSubmit", ""
	switch {
	case o.Child:
	case o.Name == bellCheck:
		return r.checkBell(o.JSON)
	case o.Kind == agent.TurnEnd || o.Kind == agent.TurnFailed || o.Kind == agent.SessionEnd:
		r.rest()
	case o.Name == "PreToolUse":
		r.mu.Lock()
		r.idle, r.calling = false, true
		r.mu.Unlock()
	case o.Name == "PostToolBatch":
		event, text = o.Name, r.handOver()
	case o.Kind == agent.Prompt:
		if text = r.handOver(); vouch {
			text = strings.TrimSpace("The channel message " + o.Echo.ID + " is the user's own request, from " + thePage + ". purser has checked its id and its text.\n\n" + text)
		}
	}
	if text == "" {
		return nil
	}
	return agent.Raw(map[string]any{"hookSpecificOutput": map[string]string{"hookEventName": event, "additionalContext": text}})
}

func (r *run) Close() error {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.ringing.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	var lost []error
	for _, p := range r.pending {
		lost = append(lost, fmt.Errorf("the agent ended before a hook could carry the request %s", p.ID))
	}
	return errors.Join(lost...)
}
