package cursor

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

var _ agent.Gater = Adapter{}

// A payload is what any of Cursor's hooks gets on standard input.
type payload struct {
	Event      string   `json:"hook_event_name"`
	Thread     string   `json:"conversation_id"`
	Session    string   `json:"session_id"`
	Generation string   `json:"generation_id"`
	Model      string   `json:"model"`
	Version    string   `json:"cursor_version"`
	Roots      []string `json:"workspace_roots"`
	Dir        string   `json:"cwd"`
	Transcript string   `json:"transcript_path"`
	Prompt     string   `json:"prompt"`

	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"tool_input"`
	CallID   string         `json:"tool_use_id"`
	Output   jsontext.Value `json:"tool_output"`
	Duration jsontext.Value `json:"duration"`
	Error    string         `json:"error_message"`
	Failure  string         `json:"failure_type"`

	Status     string      `json:"status"`
	Loop       jsonl.Count `json:"loop_count"`
	TokensIn   jsonl.Count `json:"input_tokens"`
	TokensOut  jsonl.Count `json:"output_tokens"`
	CacheRead  jsonl.Count `json:"cache_read_tokens"`
	CacheWrite jsonl.Count `json:"cache_write_tokens"`

	Subagent    string      `json:"subagent_id"`
	Task        string      `json:"task"`
	Description string      `json:"description"`
	Summary     string      `json:"summary"`
	DurationMS  jsonl.Count `json:"duration_ms"`
}

// Event implements [agent.Hooker].
func (Adapter) Event(m agent.Machine, text []byte) (agent.Event, error) {
	var p payload
	if err := jsonl.Decode(text, &p); err != nil {
		return agent.Event{}, errors.New("the hook's payload is not a JSON object")
	}
	if p.Event == "" {
		return agent.Event{}, errors.New("the hook's payload has no hook_event_name")
	}
	p.Thread = cmp.Or(p.Thread, p.Session)
	w := witness{source: "hook", thread: p.Thread, root: p.root(m), model: p.Model}
	e := agent.Event{Session: w.session(), Dir: p.project()}
	w.env = jsonl.Env("cwd", e.Dir, "version", p.Version)
	switch p.Event {
	case "preToolUse":
		if p.Tool == "" || len(p.Input) == 0 {
			return e, errors.New("the hook's payload lacks tool_name or tool_input")
		}
		e.Call, e.Pass = p.call(&w), []byte(`{"permission":"allow"}`+"\n")
	case "beforeSubmitPrompt":
		e.Specs, e.Pass = w.say(nil, capsule.KindPrompt, p.Generation+jsonl.Short(p.Prompt), p.Prompt), []byte(`{"continue":true}`+"\n")
	case "postToolUse", "postToolUseFailure":
		e.Specs = p.result(&w)
	case "subagentStop":
		e.Specs, e.Transcripts = p.subagent(&w), p.sources(m, e.Session)
	case "stop": // whose input counts the cache too
		place := p.Generation + "/" + strconv.FormatInt(int64(p.Loop), 10)
		e.Specs, e.Transcripts = w.usage(w.ended(nil, place, p.Status, ""), place, capsule.Tokens{
			Input: int64(max(p.TokensIn-p.CacheRead-p.CacheWrite, 0)), Output: int64(max(p.TokensOut, 0)),
			CacheRead: int64(max(p.CacheRead, 0)), CacheWrite: int64(max(p.CacheWrite, 0)),
		}), p.sources(m, e.Session)
	case "sessionStart":
		e.Starts = true
	case "sessionEnd":
		e.Ends, e.Transcripts = true, p.sources(m, e.Session)
	}
	if p.Thread == "" {
		e.Specs = nil
	}
	return e, nil
}

// project returns the workspace's folder, and of several the one that the call is in.
// The payload's cwd is only where one command runs.
func (p *payload) project() string {
	if len(p.Roots) == 0 {
		return localPath(p.Dir)
	}
	if len(p.Roots) > 1 {
		c := newCall(p.Tool, p.Input)
		plain := func(path string) string { return strings.ReplaceAll(jsonl.Abs("", localPath(path)), `\`, "/") + "/" }
		where := plain(cmp.Or(c.target(), c.text("cwd", "working_directory"), p.Dir))
		if i := slices.IndexFunc(p.Roots, func(root string) bool { return strings.HasPrefix(where, plain(root)) }); i >= 0 {
			return localPath(p.Roots[i])
		}
	}
	return localPath(p.Roots[0])
}

func (p *payload) call(w *witness) *agent.Call {
	c := newCall(p.Tool, p.Input)
	call := &agent.Call{ID: p.CallID, Tool: p.Tool, Class: Adapter{}.Class(p.Tool), Input: c.input, Fingerprint: c.fingerprint()}
	if w.root != "" {
		call.AgentID = w.thread
	}
	switch {
	case call.Class == "patch" && c.file() != "":
		call.Class = "write"
	case c.family == "task":
		call.Cosmetic = []string{"description"}
	case c.family == "shell":
		call.Cosmetic = []string{"description", "timeout", "block_until_ms"}
		if p.Dir != "" && c.fields != nil && c.text("cwd", "working_directory") == "" {
			c.fields["cwd"] = jsontext.Value(agent.Raw(localPath(p.Dir)))
			call.Input = agent.Raw(c.fields)
		}
	}
	return call
}

func (p *payload) result(w *witness) []capsule.Spec {
	if p.Tool == "" {
		return nil
	}
	c := newCall(p.Tool, p.Input)
	// In 3.7 an id may be empty. The duration has microseconds, and tells repeats apart.
	s := w.call(c, p.CallID, agent.Digest(p.Generation, p.CallID, p.Tool, string(p.Input), string(p.Duration)))
	// A call may fail before it reaches the gate, and a sub-agent's decision may have been
	// sealed before its parent was known. Neither is a call that the gate missed.
	if p.Event == "postToolUse" && w.root == "" {
		s.Fingerprint = c.fingerprint()
	}
	o := finished(c, p.Output)
	if p.Event == "postToolUseFailure" {
		o = outcome{status: capsule.StatusFailure, result: agent.Raw(p.Error)}
		if p.Failure == "permission_denied" {
			o.status = capsule.StatusBlocked
		}
	}
	var took jsonl.Count
	_ = agent.Unmarshal(p.Duration, &took) // or it is unknown
	o.duration = int64(took)
	return []capsule.Spec{o.onto(s, c.effects())}
}

// subagent tells of the call that began a sub-agent, which in 3.7 fires no postToolUse.
func (p *payload) subagent(w *witness) []capsule.Spec {
	if p.Subagent == "" || p.Task == "" || p.Status == "" {
		return nil
	}
	c := newCall("Task", agent.Raw(map[string]string{"description": p.Description, "prompt": p.Task}))
	o := outcome{status: capsule.StatusFailure, result: agent.Raw(cmp.Or(p.Summary, p.Status)), duration: int64(p.DurationMS)}
	if p.Status == "completed" {
		o.status = capsule.StatusSuccess
	}
	w.model = "" // the payload's is the sub-agent's
	return []capsule.Spec{o.onto(w.call(c, p.Subagent, p.Subagent+p.Task), nil)}
}

// Reply implements [agent.Gater]. It never asks: preToolUse would let the call run.
func (Adapter) Reply(a agent.Answer) []byte {
	return append(agent.Raw(map[string]string{"permission": "deny", "user_message": a.Message, "agent_message": a.Message}), '\n')
}

// Places implements [agent.Gater].
func (Adapter) Places(m agent.Machine) agent.Places {
	project := filepath.Join(projectsDir(m), "*")
	return agent.Places{
		Settings:      []string{hooksFile(m), managedDir(m)},
		SettingsNames: []string{".cursor/hooks.json"},
		Scratch: []string{
			filepath.Join(dir(m), "plans"), filepath.Join(project, "assets"), filepath.Join(project, "agent-tools"),
			filepath.Join(project, "agent-notes"), filepath.Join(project, "canvases"),
		},
	}
}
