package codex

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

const stateVersion = 1

// How much the saved state remembers.
const (
	maxOpenCalls = 256
	maxRunning   = 64
	maxScripts   = 64
)

// A parser reads one rollout. Its exported fields are the saved state.
type parser struct {
	Thread thread `json:"thread,omitzero"`
	// Begun says that a row has given a spec, and Answered that the model has.
	Begun    bool `json:"begun,omitzero"`
	Answered bool `json:"answered,omitzero"`

	Dir      string `json:"dir,omitzero"`
	Cwd      string `json:"cwd,omitzero"`
	Branch   string `json:"branch,omitzero"`
	Version  string `json:"version,omitzero"`
	Model    string `json:"model,omitzero"`
	Approval string `json:"approval,omitzero"`
	Sandbox  string `json:"sandbox,omitzero"`

	// Turn is the id of the current turn, if it has one that is unique. Seen counts
	// its specs that have no id of their own, by kind.
	Turn string               `json:"turn,omitzero"`
	Seen map[capsule.Kind]int `json:"seen,omitempty"`
	Echo echo                 `json:"echo,omitzero"`

	// Total is the thread's running total of tokens. Itemised says that the rollout
	// also has a record for each response.
	Total    tokenUsage `json:"total,omitzero"`
	Itemised bool       `json:"itemised,omitzero"`

	// Open has the calls that wait for a result, and Running the keys of those whose
	// command went on after it. Both go by call id, as do Scripts.
	Open    jsonl.Recent[openCall] `json:"open,omitempty"`
	Running jsonl.Recent[string]   `json:"running,omitempty"`
	Keys    jsonl.CallKeys         `json:"keys,omitzero"`
	Scripts jsonl.Recent[script]   `json:"scripts,omitempty"`
	// Processes has the scripts that left a command running, by the id of its process.
	Processes jsonl.Recent[string] `json:"processes,omitempty"`
	// StandIns has the interrupted scripts that count as a call, by its key.
	StandIns jsonl.Recent[span] `json:"stand_ins,omitempty"`
	// Unclaimed counts what ran while several scripts were open, and fits none.
	Unclaimed int `json:"unclaimed,omitzero"`

	path string
	row  row
	env  map[string]any
}

// Session implements [jsonl.Parser].
func (p *parser) Session() (id, dir string, known bool) {
	if p.Thread.Session == "" {
		return threadOf(p.path), p.Dir, false
	}
	return p.Thread.Session, p.Dir, p.Dir != "" || p.Begun
}

// Parse implements [jsonl.Parser].
func (p *parser) Parse(record jsonl.Record, specs []capsule.Spec) ([]capsule.Spec, error) {
	r := &p.row
	if err := decodeRow(record.Text, r); err != nil {
		return nil, err
	}
	if r.Type == "response_item" && r.Payload.Type == "" {
		return nil, errors.New("a row without its item")
	}
	r.offset = record.Offset

	before := len(specs)
	specs = p.follow(r, specs)
	switch {
	case p.Thread.copied(r):
		p.skip(r)
	case r.Type == "response_item":
		specs = p.item(r, specs)
	case r.Type == "event_msg":
		specs = p.event(r, specs)
	case r.Type == "token_usage_record":
		specs = p.usageRecord(r, specs)
	case r.Type == "compacted":
		specs = append(specs, p.note("compacted the conversation", jsonl.String(r.Payload.Message)))
	}
	if len(specs) > before {
		p.stamp(r, specs[before:])
	} else if !p.Begun && !p.Thread.copied(r) && !opening(r) {
		return nil, jsonl.ErrUnknownType
	}
	return specs, nil
}

// opening reports whether a row is one that Codex writes before the first prompt.
func opening(r *row) bool {
	switch r.Type {
	case "session_meta", "turn_context", "world_state", "event_msg", "token_usage_record", "inter_agent_communication_metadata":
		return true
	case "response_item":
		return r.Payload.Type == "message"
	}
	return r.RecordType == "state"
}

// stamp gives a row's specs their time and surroundings.
func (p *parser) stamp(r *row, specs []capsule.Spec) {
	if !p.Begun {
		if p.Begun = true; p.Thread.Session == "" {
			p.Thread.Session = threadOf(p.path)
		}
		specs[0].ParentKey = cmp.Or(specs[0].ParentKey, p.Thread.Spawn)
		// The oldest rollouts have no time but that of their header.
		if r.at.IsZero() && p.Thread.Start != 0 {
			r.at = time.UnixMilli(p.Thread.Start).UTC()
		}
	}
	if p.env == nil {
		p.env = jsonl.Env("cwd", p.Cwd, "git_branch", p.Branch, "version", p.Version, "forked_from", p.Thread.ForkedFrom)
	}
	for i := range specs {
		s := &specs[i]
		s.Timestamp, s.AgentID, s.Env = cmp.Or(s.Timestamp, r.at), p.Thread.agent(), p.env
	}
}

// follow keeps what a row says of its surroundings.
func (p *parser) follow(r *row, specs []capsule.Spec) []capsule.Spec {
	switch v := &r.Payload; {
	case r.Type == "session_meta":
		p.meta(r)
	case r.Type == "turn_context":
		if v.TurnID != p.Turn && v.TurnID != "" {
			p.beginTurn(v.TurnID)
		}
		p.moveTo(v.Cwd)
		p.Model, p.Approval = cmp.Or(v.Model, p.Model), cmp.Or(v.Approval, p.Approval)
		p.Sandbox = cmp.Or(v.Sandbox, p.Sandbox)
	case r.Type == "event_msg" && (v.Type == "task_started" || v.Type == "turn_started"):
		specs = p.abandonScripts(r, specs)
		p.beginTurn(v.TurnID)
		// Only this row is sure to come ahead of a turn's prompt.
		p.Thread.ParentsTurn = p.Thread.ParentKept && older(v.TurnID, p.Thread.ID)
	}
	return specs
}

func (p *parser) moveTo(cwd string) {
	if cwd = localPath(cwd); cwd != "" && cwd != p.Cwd {
		p.Dir, p.Cwd, p.env = cmp.Or(p.Dir, cwd), cwd, nil
	}
}

func (p *parser) beginTurn(id string) {
	p.Thread.ParentsTurn = p.Thread.ParentsTurn && older(id, p.Thread.ID)
	// After a turn that is only numbered, the count goes on under the last unique id.
	if jsonl.Random(id) {
		p.Turn, p.Seen = id, nil
	}
}

func (p *parser) item(r *row, specs []capsule.Spec) []capsule.Spec {
	v := &r.Payload
	switch v.Type {
	case "function_call_output", "custom_tool_call_output", "local_shell_call_output":
		return p.output(r, specs)
	case "agent_message":
		return p.mail(v, specs)
	case "message":
		if v.Role == "user" {
			return p.userMessage(r, specs)
		}
		if v.Role != "assistant" {
			if bytes.Contains(v.Content, []byte("<command_sessions>")) {
				p.commandsGoOn(partsOf(v.Content).text())
			}
			return specs
		}
	}
	specs = p.settleScripts(specs)
	before := len(specs)
	switch v.Type {
	case "message":
		specs = p.reply(r, specs)
	case "reasoning":
		specs = p.thinking(v, specs)
	case "function_call", "custom_tool_call", "local_shell_call":
		specs = append(specs, p.call(r))
	case "web_search_call":
		specs = p.webSearch(v, specs)
	case "tool_search_call":
		s := p.note("searched for tools", "")
		s.Structured = argumentsOf(v)
		specs = append(specs, s)
	case "image_generation_call":
		specs = append(specs, p.note("the provider generated an image", v.ImagePrompt))
	}
	for i := before; i < len(specs); i++ {
		specs[i].Model, p.Answered = p.Model, true
	}
	return specs
}

// event reads what only Codex's events tell. Most of them repeat an item.
func (p *parser) event(r *row, specs []capsule.Spec) []capsule.Spec {
	switch v := &r.Payload; v.Type {
	case "token_count":
		return p.tokenCount(r, specs)
	case "user_message":
		return p.typed(r, specs)
	case "exec_command_end", "patch_apply_end", "mcp_tool_call_end":
		return p.ran(r, &v.action, specs)
	case "item_completed":
		p.Thread.Items = p.Thread.Items || v.Item.Type == "UserMessage"
		return p.ran(r, &v.Item, specs)
	case "task_complete", "turn_complete":
		specs = p.abandonScripts(r, specs)
		if v.Error.Kind() == '{' || v.Error.Kind() == '"' {
			specs = append(specs, p.failure(errorMessage(v.Error)))
		}
	case "error":
		specs = append(specs, p.failure(jsonl.String(v.Message)))
	case "turn_aborted":
		specs = append(p.abandonScripts(r, specs), p.note("the turn was cut short ("+cmp.Or(v.Reason, "no reason given")+")", ""))
	case "thread_rolled_back":
		specs = append(specs, p.note("took back the last turns ("+strconv.FormatInt(v.Turns, 10)+")", ""))
	}
	return specs
}

// scope names the stretch of history that a row is in, in the same way in the
// rollout that it was written to and in every fork's copy.
func (p *parser) scope() string {
	if id := cmp.Or(p.Turn, p.Thread.Origin); id != "" {
		return id
	}
	return threadOf(p.path)
}

// textSpec returns a spec for something that has no id of its own. A fork's copy
// has a new time and line, but the same place in its turn.
func (p *parser) textSpec(kind capsule.Kind, text ...string) capsule.Spec {
	if p.Seen == nil {
		p.Seen = map[capsule.Kind]int{}
	}
	p.Seen[kind]++
	key := string(kind) + ":" + agent.Digest(append([]string{p.scope(), strconv.Itoa(p.Seen[kind])}, text...)...)
	return capsule.Spec{Kind: kind, Key: key, GlobalID: key}
}

func (p *parser) note(summary, text string) capsule.Spec {
	s := p.textSpec(capsule.KindNote, summary, text)
	s.Summary, s.Response = summary, text
	return s
}

func (p *parser) failure(message string) capsule.Spec {
	s := p.note("the turn failed", message)
	s.Status = capsule.StatusFailure
	return s
}
