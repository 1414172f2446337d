package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/runner/tools"
	"github.com/purser-project/purser/internal/sandbox"
)

// A Session is one conversation as it stands.
type Session struct {
	ID           string            `json:"id"`
	AgentID      string            `json:"agent_id"`
	AgentVersion int               `json:"agent_version"`
	Status       Status            `json:"status" enum:"idle,running,rescheduling,terminated"`
	Workspace    string            `json:"workspace_path"`
	Metadata     map[string]string `json:"metadata"`
	Owner        string            `json:"owner"`
	Holds        []string          `json:"holds,omitzero" doc:"The holds for which it waits"`
	CreatedAt    time.Time         `json:"created_at"`
	UpdatedAt    time.Time         `json:"updated_at"`
	Agent        Agent             `json:"-"`
}

// A Plan is a session to be made.
type Plan struct {
	Agent   Agent
	Version int // of a stored agent
	// Workspace is an existing folder. Without one, the session gets a new one.
	Workspace     string
	Owner, Policy string
	Metadata      map[string]string
}

// Check reports why this process could not run an agent: a key or a sandbox is missing, say.
func (r *Runner) Check(ctx context.Context, a *Agent) error {
	h, err := r.harnessOf(ctx, a)
	if err != nil {
		return InvalidError{err}
	}
	defer release(h)
	if checker, ok := h.(harness.Checker); ok {
		err = checker.Check(ctx, a.ForHarness())
	}
	if err == nil && !r.NoSandbox && a.NeedsSandbox() {
		err = sandbox.Probe(ctx)
	}
	if err != nil {
		return InvalidError{err}
	}
	return nil
}

// Create makes an idle session.
func (r *Runner) Create(ctx context.Context, p Plan) (Session, error) {
	if err := r.admit(&p.Agent); err != nil {
		return Session{}, err
	} else if len(agent.Raw(p.Metadata)) > maxMetadata {
		return Session{}, invalid("the metadata has over 64 KiB")
	}
	s := &state{Agent: p.Agent.Name, Owner: p.Owner, Status: Idle, session: uuid.NewString()}
	o := &opening{Agent: p.Agent, Version: p.Version, Workspace: cmp.Or(p.Workspace, filepath.Join(r.Config.Workspaces, s.session)), Policy: p.Policy}
	clean, err := r.cleaner()
	if err != nil {
		return Session{}, err
	}
	_ = agent.Unmarshal(clean.json(agent.Raw(p.Metadata)), &o.Metadata) // redacting keeps the shape
	if !filepath.IsAbs(o.Workspace) {
		return Session{}, invalid("the workspace %.200q is not an absolute path", o.Workspace)
	} else if r.Config.Excluded(o.Workspace) {
		return Session{}, InvalidError{hint.Wrap(fmt.Errorf("%s is never recorded, and a session cannot run without its log", o.Workspace), "see exclude in %s", r.Config.Path())}
	}
	if r.Role != Front { // a front may have neither keys nor workspaces
		if err := r.Check(ctx, &p.Agent); err != nil {
			return Session{}, err
		} else if err := r.checkWorkspace(&p); err != nil {
			return Session{}, InvalidError{err}
		}
	}
	first := newEntry("", nil, capsule.Spec{
		Kind: capsule.KindNote, Model: p.Agent.Model.ID, Env: map[string]any{"cwd": o.Workspace},
		Summary: "purser runs this session, with the harness " + p.Agent.Harness,
	})
	first.Opening = o
	if _, err := r.append(ctx, s.write("", first)); err != nil {
		return Session{}, err
	}
	return r.Session(ctx, s.session)
}

// checkWorkspace tries a workspace that the caller has named, without starting MCP servers.
func (r *Runner) checkWorkspace(p *Plan) error {
	if p.Workspace == "" {
		return nil
	} else if info, err := os.Stat(p.Workspace); err != nil || !info.IsDir() {
		return fmt.Errorf("the workspace %s is no folder on this machine", p.Workspace)
	}
	o := r.toolOptions(&p.Agent, p.Workspace)
	o.MCPServers, o.Tools = nil, nil
	set, err := tools.Open(r.closing, o)
	if err != nil {
		return err
	}
	return set.Close()
}

// Session returns a session by its whole id.
func (r *Runner) Session(ctx context.Context, id string) (s Session, err error) {
	err = r.Ledger.View(ctx, func(view *ledger.Reader) error { s, err = ReadSession(view, id); return err })
	return s, err
}

// ReadSession is [Runner.Session] within a snapshot.
func ReadSession(view *ledger.Reader, id string) (Session, error) {
	s, err := readState(view, id)
	if err != nil {
		return Session{}, err
	}
	chain, _, err := view.Chain(s.Agent, id)
	if err != nil {
		return Session{}, err
	}
	out := Session{ID: id, AgentID: s.Agent, Status: s.Status, Owner: s.Owner, Holds: s.Waits, CreatedAt: chain.StartedAt, UpdatedAt: chain.EndedAt}
	row, _, err := view.Capsule(chain, 0)
	if first, _ := entryOf(&row); first != nil && first.Opening != nil { // unless it was erased
		o := first.Opening
		out.Agent, out.AgentVersion, out.Workspace, out.Metadata = o.Agent, o.Version, o.Workspace, o.Metadata
	}
	return out, err
}

// ErrElsewhere refuses to resume a session that a live process is running.
var ErrElsewhere = errors.New("another process is running it")

// Resume makes a Solo take up a session's unfinished turn, and reports whether there is one.
func (r *Runner) Resume(ctx context.Context, session string) (unfinished bool, err error) {
	for {
		s, err := r.state(ctx, session)
		if err != nil || !s.active() {
			return false, err
		}
		if dead, err := r.awaitDeath(ctx, s.Worker); err != nil {
			return true, err
		} else if !dead {
			return true, fmt.Errorf("session %s cannot be resumed here: %w", session, ErrElsewhere)
		}
		s.Solo = true
		if done, err := r.commit(ctx, s, s.takeOver(), true); done || err != nil {
			return true, err
		}
	}
}

func (r *Runner) own(session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mine[session] = true
}

// Busy reports whether a session has a turn that is not finished.
func (r *Runner) Busy(ctx context.Context, session string) (bool, error) {
	s, err := r.state(ctx, session)
	return err == nil && s.active(), err
}

// Find returns the session that a user named. "last" passes over those that purser did not run.
func Find(view *ledger.Reader, name string) (s Session, err error) {
	var chains []format.Chain
	if name == "last" {
		chains, err = view.Sessions(ledger.Filter{})
	} else {
		chains = make([]format.Chain, 1)
		chains[0], err = view.Find(name)
	}
	for i := 0; i < len(chains) && err == nil; i++ {
		if s, err = ReadSession(view, chains[i].Session); !errors.Is(err, ledger.ErrNoSession) {
			return s, err
		}
		err = nil
	}
	return s, cmp.Or(err, NoSession(name))
}
