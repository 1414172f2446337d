// Package tracer gates and records an agent that is written in Go.
//
//	t, err := tracer.New(ctx, tracer.Options{Agent: "my-agent"})
//	if err != nil { ... }
//	defer t.Close()
//
//	shell := tracer.Wrap(t, "Bash", runShell)
//	out, err := shell(ctx, "ls") // a *RefusedError if it may not run, and then it has not
//
// The package is thin: policy, redaction and signing are the purser binary's. With
// PURSER_SERVER set it uses that server. Otherwise it starts the binary as a private child,
// which ends with the program. Rules go by a tool's name, so call a shell tool Bash.
//
// It sees only the calls that pass through it. Package mcptracer has middleware for an MCP client.
package tracer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/capsule"
)

// Options set up a [Tracer]. None is required.
type Options struct {
	// Agent names the agent. The default is the program's name.
	Agent string
	// Session names the session to begin or go on with. The default is a random one.
	Session string
	// Dir is the folder in which the tools work, and decides the project and its policy.
	// The default is the current one.
	Dir string
	// Server and Token stand in for PURSER_SERVER and PURSER_TOKEN.
	Server, Token string
	// FailOpen lets calls run, ungated, while the server is unavailable. A gap that
	// counts them is sealed on its return.
	FailOpen bool
	// HoldTimeout is how long a held call waits for a person. The default is five minutes.
	// If it is negative the call is refused at once, and runs if it is made again once approved.
	HoldTimeout time.Duration
	// Log hears of each held call, with the command that approves it, and of what could
	// not be gated or recorded. The default is [slog.Default].
	Log *slog.Logger
}

// A Tracer gates and records one agent's work in one session. It is safe for concurrent use.
//
// What has already happened is recorded without an error to handle. While the server is
// unavailable it waits in memory, and [Tracer.Close] reports what never arrived.
type Tracer struct {
	session *session
	agentID string // empty for the main agent
}

type session struct {
	Options
	server  *server
	backlog backlog
	close   func() error
}

// New begins a session. It fails if the binary is missing or the server refuses the token,
// and unless [Options.FailOpen] is set, if the server is unavailable.
func New(ctx context.Context, o Options) (_ *Tracer, err error) {
	o.Agent = cmp.Or(o.Agent, strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"))
	o.Session, o.HoldTimeout, o.Log = cmp.Or(o.Session, newID()), cmp.Or(o.HoldTimeout, 5*time.Minute), cmp.Or(o.Log, slog.Default())
	s := &session{Options: o}
	if s.Dir, err = filepath.Abs(o.Dir); err == nil {
		s.server, err = connect(ctx, &o)
	}
	if err != nil {
		return nil, fmt.Errorf("purser: %w", err)
	}
	s.close = sync.OnceValue(func() error {
		defer s.server.close()
		return s.settle()
	})
	err = s.server.post(ctx, "/v1/gated", map[string]string{"agent": s.Agent, "session": s.Session, "cwd": s.Dir}, nil)
	if err != nil && (!o.FailOpen || !errors.Is(err, ErrUnavailable)) {
		s.server.close()
		return nil, fmt.Errorf("purser: %w", err)
	}
	return &Tracer{session: s}, nil
}

func newID() string { return strings.ToLower(rand.Text()) }

// Session returns the session's id, as `purser show` takes it.
func (t *Tracer) Session() string { return t.session.Session }

// Close sends what still waits and ends a private server. It fails if something is missing
// from the record with no gap to say so. Later calls are refused, and running ones stay pending.
func (t *Tracer) Close() error { return t.session.close() }

func (t *Tracer) tell(ctx context.Context, spec capsule.Spec) {
	spec.Key, spec.AgentID, spec.Timestamp = newID(), t.agentID, time.Now()
	t.session.record(ctx, t.session.specRecord(spec))
}

// Prompt records what the agent was asked. What follows is tied to it.
func (t *Tracer) Prompt(ctx context.Context, text string) {
	t.tell(ctx, capsule.Spec{Kind: capsule.KindPrompt, Prompt: text})
}

// Say records what the agent said.
func (t *Tracer) Say(ctx context.Context, text string) {
	t.tell(ctx, capsule.Spec{Kind: capsule.KindReply, Response: text})
}

// A ModelCall is one answer of a model. Any field may be left out.
type ModelCall struct {
	Model          string
	Text, Thinking string
	// Tokens add to the session's totals. Their Input leaves out both cache figures.
	Tokens   capsule.Tokens
	Duration time.Duration
	// Err is why the call failed, if it did.
	Err error
}

// Model records a call to a model. Its text counts as said.
func (t *Tracer) Model(ctx context.Context, m ModelCall) {
	spec := capsule.Spec{
		Kind: capsule.KindUsage, Model: m.Model, Response: m.Text, Thinking: m.Thinking,
		Usage: m.Tokens.Usage(), DurationMS: max(m.Duration.Milliseconds(), 0),
	}
	switch {
	case m.Err != nil:
		spec.Kind, spec.Status = capsule.KindNote, capsule.StatusFailure
		spec.Summary = fmt.Sprintf("the call to %s failed: %v", cmp.Or(m.Model, "the model"), m.Err)
	case m.Text != "":
		spec.Kind = capsule.KindReply
	case m.Thinking != "":
		spec.Kind = capsule.KindThinking
	}
	t.tell(ctx, spec)
}

// Subagent runs a sub-agent of some kind, such as "researcher", with a tracer of its own in
// the same session. The task is its prompt. Starting it is a call of the tool Agent, which
// the policy may refuse.
func (t *Tracer) Subagent(ctx context.Context, kind, task string, work func(context.Context, *Tracer) (string, error)) (string, error) {
	call, err := t.Begin(ctx, "Agent", map[string]string{"subagent_type": kind, "description": task})
	if err != nil {
		return "", err
	}
	sub := &Tracer{t.session, kind + "-" + newID()[:8]}
	sub.tell(ctx, capsule.Spec{Kind: capsule.KindPrompt, Prompt: task, ParentKey: call.subject.CallID})
	return run(ctx, call, work, sub)
}
