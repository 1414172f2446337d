// Package gate decides whether a tool call may run, holds it for a person where the
// policy asks for one, and seals each decision and approval in the session's chain.
package gate

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/term"
)

// Patience is how long a decision waits for the ledger before it is given unsealed.
const Patience = time.Second

// A Gate judges calls under one home's policy. It is safe for concurrent use.
type Gate struct {
	Config   *config.Config
	Adapters []agent.Adapter
	// Ledger is nil if it could not be opened, and Unavailable then says why.
	Ledger      *ledger.Ledger
	Unavailable error
	// Now is the clock; nil means time.Now.
	Now func() time.Time

	kept kept
}

// A Request asks whether a call may run.
type Request struct {
	Agent, Session string
	Dir            string
	Sender         string
	Call           agent.Call
	// Wait says that the caller will wait for the answer to a hold, and then ask again.
	Wait bool
	// Remote is set if the call is made on another machine, or as another user.
	Remote *Remote
	// Lease fences the decision, as it does a [ledger.Write].
	Lease ledger.Register
	// Doubt, if set, is a reason to hold the call whatever the policy lets through.
	Doubt string
	// Patience replaces [Patience], for a caller that does nothing until the decision is sealed.
	Patience time.Duration
	// With, if set, gives writes to commit with the decision. It is passed over when the
	// decision's own write has conditions, which might fail while these stood.
	With func(Outcome) ([]ledger.Write, error)
}

func (r *Request) owner() string {
	if r.Remote == nil {
		return ""
	}
	return r.Remote.Owner
}

// An Outcome is the gate's answer.
type Outcome struct {
	policy.Decision
	// Run lets the call go on. Otherwise Ask puts it to the agent's user, and with
	// neither it is refused. Message then tells the agent or its user why.
	Run, Ask bool
	Message  string
	// Hold is the id under which the call waits, or was approved.
	Hold string
	// Pending says that the hold waits for a person, as the caller does.
	Pending bool
	// Joined says that the writes of [Request.With] were stored.
	Joined bool
	// Project is the session's. PolicyFile is the [FileDigest] of a remote caller's policy.
	Project, PolicyFile string
	// Unsealed is why the decision is not in the ledger, if it should be.
	Unsealed error
	// NotifyErr is why the user's notify command could not be started.
	NotifyErr error
}

func (g *Gate) now() time.Time {
	if g.Now != nil {
		return g.Now().UTC()
	}
	return time.Now().UTC()
}

// A ruling is a verdict on its way into the ledger.
type ruling struct {
	Request
	policy.Decision
	policy   *policy.Policy // nil if it could not be read
	project  ledger.Register
	excluded bool
	file     string // the digest of a remote caller's policy file
	moved    error  // an [OtherProjectError]
}

func (r *ruling) enforced() bool { return r.policy == nil || !r.policy.Observe() || r.Doubt != "" }

// origin returns the session's project, and the folder of its first decision. The
// register's value has a mark before them, so that "no project" is a value too.
func (r *ruling) origin() (project, first string) {
	project, first, _ = strings.Cut(string(r.project.Value[1:]), "\x00")
	return project, first
}

func (r *ruling) projectDir() string {
	project, _ := r.origin()
	return project
}

// Decide judges a call and seals the decision. It always answers: a verdict holds
// whatever else has failed.
func (g *Gate) Decide(ctx context.Context, request Request) Outcome {
	request.Call.ID = record.ShortID(request.Call.ID)
	r := g.judge(ctx, request)
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(request.Patience, Patience))
	defer cancel()
	for {
		if r.moved != nil {
			return Outcome{Decision: policy.Decision{Verdict: policy.Deny}, Message: Refusal(r.moved), Unsealed: r.moved}
		}
		outcome, err := g.seal(ctx, r)
		if errors.Is(err, record.ErrConflict) && ctx.Err() == nil { // another hook was quicker
			if r.project.Version == 0 {
				r = g.judge(ctx, request)
			}
			continue
		}
		if err != nil {
			outcome = r.unsealed(err)
		}
		outcome.Project, outcome.PolicyFile = r.projectDir(), r.file
		return outcome
	}
}

func (g *Gate) judge(ctx context.Context, request Request) *ruling {
	r := &ruling{Request: request, project: ledger.Register{Name: "project/" + request.Agent + "/" + request.Session}}
	if request.Remote != nil { // or a stranger could fix the project before the session begins
		r.project.Name = "project/" + agent.Digest(request.Agent, request.Session, request.Sender)
	}
	if fixed, ok := g.kept.projects.Get(r.project.Name); ok {
		r.project = fixed
	} else if g.Ledger != nil {
		ctx, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		_ = g.Ledger.View(ctx, func(view *ledger.Reader) (err error) { // sealing will meet the same error
			if r.project, err = view.Register(r.project.Name); r.project.Version > 0 && request.Remote != nil {
				g.kept.projects.Put(r.project.Name, r.project, maxProjects)
			}
			return err
		})
	}
	if r.project.Version == 0 || len(r.project.Value) == 0 {
		var project string
		if request.Remote != nil {
			project = request.Remote.claimed(request.Dir)
		} else {
			project = checkout.Project(request.Dir, g.Config.Machine.Home)
		}
		r.project.Value = []byte("=" + project + "\x00" + request.Dir)
	}
	project, first := r.origin()
	r.excluded = slices.ContainsFunc([]string{request.Dir, project, first}, g.Config.Excluded)
	var err error
	var at policy.Place
	if request.Remote != nil {
		at, err = g.judgeRemote(r)
	} else {
		at = PlaceOf(g.Config, g.Adapters, request.Dir, project)
		r.policy, err = LoadPolicy(g.Config.PolicyPath(), project)
	}
	if err != nil {
		r.Decision = policy.Decision{Verdict: policy.Deny, Rules: []string{"gate.policy-unreadable"}, Reason: "the policy cannot be read: " + err.Error()}
		return r
	}
	r.Decision = r.policy.Judge(r.call(), at)
	if r.Doubt != "" && (r.Verdict != policy.Deny || r.policy.Observe()) {
		r.Decision = policy.Decision{Verdict: policy.Ask, Rules: append([]string{"run.outcome-unknown"}, r.Rules...), Reason: r.Doubt}
	}
	return r
}

func (r *Request) call() policy.Call {
	return policy.Call{Tool: r.Call.Tool, Class: policy.Class(r.Call.Class), Input: r.Call.Input}
}

// unsealed is the answer when the ledger is out of reach. No approval can be given or
// used without it, and the cross-check will mark a call that runs.
func (r *ruling) unsealed(cause error) Outcome {
	out := Outcome{Decision: r.Decision, Unsealed: cause}
	switch {
	case !r.enforced():
		out.Run = true
	case r.Verdict == policy.Deny:
		out.Message = r.denied()
	case r.Verdict == policy.Ask:
		out.Message = r.cannotHold(cause)
	case r.policy.FailClosed():
		out.Message = Refusal(errors.New("its policy lets no call run unrecorded, and " + cause.Error()))
	default:
		out.Run = true
	}
	return out
}

// Begin notes that a session's calls are gated from now on, so that one which runs
// with no decision shows.
func (g *Gate) Begin(ctx context.Context, agentName, session, dir string) error {
	return g.BeginFor(ctx, Request{Agent: agentName, Session: session, Dir: dir})
}

// BeginFor is Begin for the session of a request, whose call is not looked at.
func (g *Gate) BeginFor(ctx context.Context, r Request) error {
	if g.Ledger == nil || g.Config.Excluded(r.Dir) {
		return g.Unavailable
	}
	cleaner, done, err := g.cleaner(r.Remote)
	if err != nil {
		return err
	}
	defer done()
	spec := capsule.Spec{
		Key: "gated", Kind: format.KindGated, Type: capsule.TypeAuth, Timestamp: g.now(),
		Summary: "calls are gated from here on", Env: map[string]any{"cwd": r.Dir},
	}
	cleaner.Clean(&spec, false)
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	_, err = g.Ledger.Append(ctx, ledger.Write{
		Agent: r.Agent, Session: r.Session, Origin: format.FromGate, Sender: r.Sender, Owner: r.owner(), Specs: []capsule.Spec{spec},
	})
	return err
}

// command returns a purser command as the user must type it to reach this gate's home.
func (g *Gate) command(args string) string {
	usual := cmp.Or(g.Config.Machine.Getenv("PURSER_HOME"), filepath.Join(g.Config.Machine.Home, ".purser"))
	if g.Config.Serving || filepath.Clean(usual) == g.Config.Home {
		return "purser " + args
	}
	return "purser --home " + term.Quote(g.Config.Home) + " " + args
}
