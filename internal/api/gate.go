package api

import (
	"encoding/json"
	"time"

	"github.com/purser-project/purser/internal/ledger/format"
)

// A Question is the body of POST /v1/decisions: may this call run?
type Question struct {
	Agent     string          `json:"agent"`
	Session   string          `json:"session"`
	Dir       string          `json:"cwd,omitzero"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitzero" doc:"Raw, as the tool will get them; they are redacted before sealing"`
	CallID    string          `json:"call_id,omitzero" doc:"For an SDK the server makes one if none is given"`
	AgentID   string          `json:"agent_id,omitzero" doc:"Names a sub-agent"`
	Class     string          `json:"class,omitzero" enum:"shell,read,write,delete,patch,fetch,sql,mcp"`
	Wait      bool            `json:"wait,omitzero" doc:"If the call is held, the caller will wait for the answer and then decide again"`
	Seal      bool            `json:"seal,omitzero" doc:"Also seal the call: pending if it may run or waits, and otherwise blocked"`
	Place     *Place          `json:"place,omitzero" doc:"Without it, cwd stands for the project, in the server's own home"`

	Origin      format.Origin `json:"origin,omitzero" enum:"hook,sdk" doc:"sdk unless given. For an SDK the server works out the fingerprint"`
	Fingerprint string        `json:"fingerprint,omitzero"`
	Cosmetic    []string      `json:"cosmetic,omitzero" doc:"Members of the arguments that do not change what the call does"`
	Mode        string        `json:"permission_mode,omitzero"`
	CanAsk      bool          `json:"can_ask,omitzero" doc:"The agent will put a held call to its own user"`
}

// A Place is what the gate would otherwise read from the caller's disk.
type Place struct {
	Project       string   `json:"project" doc:"The repository that holds cwd, or else cwd; empty for a home or above"`
	ProjectPolicy string   `json:"project_policy,omitzero" doc:"The text of the project's .purser/policy.yaml"`
	Worktrees     []string `json:"worktrees,omitzero"`
	Home          string   `json:"home,omitzero"`
	Gate          []string `json:"gate,omitzero" doc:"Files and folders that are the gate itself"`
	GateNames     []string `json:"gate_names,omitzero" doc:"Path endings that hold hook settings in any folder"`
	Scratch       []string `json:"scratch,omitzero"`
	Excluded      bool     `json:"excluded,omitzero" doc:"The caller's settings keep this project out of the record"`
	Redact        []string `json:"redact,omitzero" doc:"The caller's own patterns of secrets. They do not apply to a held call, which its approver must see"`
	User          string   `json:"user,omitzero"`
	Host          string   `json:"host,omitzero"`
}

// A Decision answers a [Question].
type Decision struct {
	Run      bool     `json:"run" doc:"The call may run. Nothing else says so"`
	Verdict  string   `json:"verdict" enum:"allow,flag,ask,deny"`
	Rules    []string `json:"rules"`
	Reason   string   `json:"reason,omitzero"`
	Safer    string   `json:"safer,omitzero"`
	Message  string   `json:"message,omitzero" doc:"For the agent or its user"`
	CallID   string   `json:"call_id,omitzero"`
	Hold     string   `json:"hold,omitzero" doc:"The id under which the call waits, or was answered"`
	Pending  bool     `json:"pending,omitzero" doc:"The hold waits for a person, as the caller does"`
	Ask      bool     `json:"ask,omitzero" doc:"Put the call to the agent's user"`
	Project  string   `json:"project,omitzero" doc:"The project to which the session is fixed"`
	Policy   string   `json:"policy,omitzero" doc:"The digest of the token's policy file; see GET /v1/policy"`
	Unsealed string   `json:"unsealed,omitzero" doc:"Why the decision is not in the ledger. Its verdict holds all the same"`
}

// A Completion is the body of POST /v1/completions: a call that has ended.
type Completion struct {
	Agent      string          `json:"agent"`
	Session    string          `json:"session"`
	Dir        string          `json:"cwd,omitzero"`
	CallID     string          `json:"call_id" doc:"As the decision has it"`
	AgentID    string          `json:"agent_id,omitzero"`
	Tool       string          `json:"tool"`
	Arguments  json.RawMessage `json:"arguments,omitzero" doc:"Those with which it ran"`
	Result     json.RawMessage `json:"result,omitzero"`
	Status     string          `json:"status,omitzero" enum:"success,failure,partial,blocked" doc:"success unless given; blocked if it never ran"`
	DurationMS float64         `json:"duration_ms,omitzero"`
}

// Gating is the body of POST /v1/gated: from now on each call should have a decision.
type Gating struct {
	Agent   string `json:"agent"`
	Session string `json:"session"`
	Dir     string `json:"cwd,omitzero"`
	User    string `json:"user,omitzero"`
	Host    string `json:"host,omitzero"`
}

// Policy is the answer of GET /v1/policy: the file by which the token's calls are judged.
type Policy struct {
	Name   string `json:"name,omitzero" doc:"Empty for the server's own policy.yaml"`
	Text   string `json:"text" doc:"Empty for the built-in default"`
	Digest string `json:"digest"`
}

// A Hold is a call that needs a person, as its signed decision tells of it.
type Hold struct {
	ID        string          `json:"id"`
	State     string          `json:"state" enum:"waiting,approved,rejected,used,expired"`
	Agent     string          `json:"agent"`
	Session   string          `json:"session"`
	Sequence  int64           `json:"sequence"`
	Sender    string          `json:"sender,omitzero"`
	At        time.Time       `json:"held_at"`
	Expires   time.Time       `json:"expires_at"`
	Tool      string          `json:"tool"`
	Class     string          `json:"class,omitzero"`
	Subject   string          `json:"subject"`
	Arguments json.RawMessage `json:"arguments"`
	Dir       string          `json:"cwd"`
	Project   string          `json:"project"`
	Rules     []string        `json:"rules"`
	Reason    string          `json:"reason"`
	By        string          `json:"answered_by,omitzero"`
	Note      string          `json:"note,omitzero"`

	CallerWaits bool `json:"caller_waits,omitzero" doc:"The call that made the hold goes on by itself once it is approved, and need not be made again"`
}

// Holds is the answer of GET /v1/holds.
type Holds struct {
	Holds []Hold `json:"holds" doc:"Those that wait, oldest first"`
}

// An Answer is the body of POST /v1/holds/{id}/answer.
type Answer struct {
	Approve *bool  `json:"approve"`
	Note    string `json:"note,omitzero"`
}
