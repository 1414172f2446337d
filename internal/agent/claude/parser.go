package claude

import (
	"cmp"
	"errors"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

const stateVersion = 1

// How much the saved state remembers.
const (
	maxOpenCalls = 256
	maxMessages  = 32
	maxSidechain = 64
)

// A parser reads one transcript. Its exported fields are the saved state.
type parser struct {
	ID      string `json:"session,omitzero"`
	Dir     string `json:"dir,omitzero"`
	Cwd     string `json:"cwd,omitzero"`
	Branch  string `json:"branch,omitzero"`
	Version string `json:"version,omitzero"`
	Mode    string `json:"mode,omitzero"`
	// SideModel is the model of the latest request outside the conversation.
	SideModel string `json:"side_model,omitzero"`
	// Begun says that a row has given a spec.
	Begun bool `json:"begun,omitzero"`

	// Open has the calls that wait for a result, and Early whether each result that
	// came before its call was a success. Both go by call id.
	Open  jsonl.Recent[openCall] `json:"open,omitempty"`
	Early jsonl.Recent[bool]     `json:"early,omitempty"`
	Keys  jsonl.CallKeys         `json:"keys,omitzero"`
	// Messages has the usage counted so far for the latest replies of the model.
	Messages jsonl.Recent[counted] `json:"messages,omitempty"`
	// Sidechain gives the sub-agent of the latest rows that do not name theirs.
	Sidechain jsonl.Recent[string] `json:"sidechain,omitempty"`

	file place
	env  map[string]any
}

// Session implements [jsonl.Parser].
func (p *parser) Session() (id, dir string, known bool) {
	return cmp.Or(p.ID, p.file.session), p.Dir, p.Begun
}

// Parse implements [jsonl.Parser].
func (p *parser) Parse(record jsonl.Record, specs []capsule.Spec) ([]capsule.Spec, error) {
	r := row{record: record}
	if err := jsonl.Walk(record.Text, r.read); err != nil {
		return nil, err
	}
	if (r.Type == "user" || r.Type == "assistant") && !r.hasMessage() {
		return nil, errors.New("a row without its message")
	}
	r.at = r.Timestamp.Time()
	p.follow(&r)

	before := len(specs)
	switch {
	case p.file.side:
		specs = p.sideRequest(&r, specs)
	case r.Type == "assistant":
		specs = p.assistant(&r, specs)
	case r.Type == "user":
		specs = p.user(&r, specs)
	case r.Type == "attachment":
		specs = queued(&r, specs)
	case r.Type == "system":
		specs = system(&r, specs)
	case !bookkeeping(r.Type):
		return nil, jsonl.ErrUnknownType
	}
	for i := before; i < len(specs); i++ {
		specs[i].Timestamp, specs[i].AgentID, specs[i].Env = r.at, r.actor, p.environment()
	}
	if len(specs) > before && !p.Begun {
		p.Begun, p.ID = true, cmp.Or(p.ID, p.file.session)
		if p.file.agent != "" {
			specs[before].ParentKey = p.file.spawningCall()
		}
	}
	return specs, nil
}

// bookkeeping reports whether rows of a type are known to hold nothing to seal.
func bookkeeping(kind string) bool {
	switch kind {
	case "summary", "file-history-snapshot", "queue-operation", "progress", "permission-mode", "mode", "last-prompt",
		"custom-title", "ai-title", "agent-name", "agent-color", "agent-setting", "tag", "pr-link", "worktree-state", "cost-state", "atis-latch":
		return true
	}
	return false
}

// follow keeps what a row says of its surroundings.
func (p *parser) follow(r *row) {
	if p.ID == "" && r.SessionID != "" {
		p.ID = p.file.sessionOf(r.SessionID)
	}
	p.Dir, p.Mode = cmp.Or(p.Dir, r.Cwd), cmp.Or(r.PermissionMode, p.Mode)
	cwd, branch, version := cmp.Or(r.Cwd, p.Cwd), p.Branch, cmp.Or(r.Version, p.Version)
	if r.Cwd != "" || r.GitBranch != "" {
		branch = r.GitBranch
	}
	if cwd != p.Cwd || branch != p.Branch || version != p.Version {
		p.Cwd, p.Branch, p.Version, p.env = cwd, branch, version, nil
	}
	if r.actor = cmp.Or(string(r.AgentID), p.file.agent); p.file.side {
		r.actor = ""
	} else if r.actor == "" && r.IsSidechain {
		r.actor = p.sidechain(r)
	}
}

// sidechain names the sub-agent of a row in 1.0, which writes sub-agents into the
// main file, at once and with no id. Each is a chain of rows from its own root.
func (p *parser) sidechain(r *row) string {
	name := "sidechain"
	if parent := p.Sidechain.Get(jsonl.Short(r.ParentUUID)); parent != nil {
		name = *parent
	} else if r.UUID != "" {
		name = jsonl.Short(r.UUID)[:8]
	}
	p.Sidechain.Put(jsonl.Short(r.UUID), name, maxSidechain)
	return name
}

func (p *parser) environment() map[string]any {
	if p.env == nil {
		p.env = jsonl.Env("cwd", p.Cwd, "git_branch", p.Branch, "version", p.Version)
	}
	return p.env
}

// textSpec returns a spec for something that has no id of its own. A replay may
// give a row a new uuid but keeps its time. A fork keeps both, also when it is a
// sub-agent that starts from its parent's history.
func (r *row) textSpec(kind capsule.Kind, text string) capsule.Spec {
	when := cmp.Or(string(r.Timestamp), r.UUID)
	if when == "" {
		when = r.record.ID()
	}
	what := agent.Digest(string(kind), when, text)
	s := capsule.Spec{Kind: kind, Key: string(kind) + ":" + agent.Digest(r.actor, what)}
	if r.UUID != "" {
		s.GlobalID = agent.Digest(r.UUID, what)
	}
	return s
}

func (r *row) note(summary, text string) capsule.Spec {
	s := r.textSpec(capsule.KindNote, summary+text)
	s.Summary, s.Response = summary, text
	return s
}
