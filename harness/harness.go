// Package harness is the contract between purser's runtime and an agent's loop.
//
// The runtime owns the log, the gate, the sandbox and the vault. A [Harness] decides
// what happens next: it reads the session's events, asks a model, runs tools through
// [Tools.Execute], and yields the events that came of it.
//
// The log is a harness's only memory. After a crash or a held call, Step is called again,
// perhaps in another process, and must go on from where the events end.
package harness

import (
	"context"
	"iter"
	"time"
)

// A Harness runs the turns of any number of sessions, also at once.
type Harness interface {
	Info() Info
	// Step carries a turn on until the model has answered. Each event is on disk, and in
	// events, when yield returns true; only deltas may lag. When yield returns false or ctx
	// ends, Step must return. A yielded error ends the turn, unless it is a [RetryError].
	Step(ctx context.Context, session Session, events Events, tools Tools) iter.Seq2[Event, error]
	// Lifecycle tells of a change in a session. It is not called during that session's Step.
	Lifecycle(ctx context.Context, session Session, change Lifecycle) error
}

// A Checker is a [Harness] that can tell, before a session is made, that an agent
// could not run: its key is missing, say.
type Checker interface {
	Check(ctx context.Context, agent Agent) error
}

// A Limited is a [Harness] whose framework cannot support every scenario of the conformance suite.
type Limited interface {
	// Unsupported returns the reasons, by the names of the scenarios.
	Unsupported() map[string]string
}

// Info names a harness.
type Info struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Compatibility is the range of this contract that the harness was written for. Use [Compatibility].
	Compatibility string `json:"compatibility"`
}

// A Lifecycle is a change in a session.
type Lifecycle string

// The changes of which a harness is told.
const (
	Created     Lifecycle = "created"     // before the session's first step
	Resumed     Lifecycle = "resumed"     // before each later step
	Interrupted Lifecycle = "interrupted" // after a step was cancelled by the user
	Terminated  Lifecycle = "terminated"  // no step will follow
)

// A Session is one conversation with one version of an agent.
type Session struct {
	ID           string `json:"session_id"`
	AgentID      string `json:"agent_id"`
	AgentVersion int    `json:"agent_version"`
	Agent        Agent  `json:"agent_config"`
	// Workspace is the folder in which the tools work.
	Workspace string            `json:"workspace_path"`
	Metadata  map[string]string `json:"metadata"`
}

// An Agent is what a harness needs of an agent's settings.
type Agent struct {
	Name   string `json:"name"`
	System string `json:"system"`
	Model  Model  `json:"model"`
	// Entry names the user's own graph, crew or agent for a framework's harness, as in app:graph.
	Entry    string            `json:"entry,omitzero"`
	Metadata map[string]string `json:"metadata"`
}

// A Model says which model to ask, and how.
type Model struct {
	ID       string `json:"id"`
	Provider string `json:"provider,omitzero"`
	// BaseURL replaces the provider's address.
	BaseURL string `json:"base_url,omitzero"`
	// MaxTokens limits one reply; 0 leaves it to the harness.
	MaxTokens int `json:"max_tokens,omitzero"`
	// Thinking is "off", "low", "medium" or "high"; empty leaves it to the model.
	Thinking string `json:"thinking,omitzero"`
}

// A RetryError is a failure that may pass, such as an overloaded model. The runtime
// waits, for at least After, and calls Step again.
type RetryError struct {
	Err   error
	After time.Duration
}

func (e *RetryError) Error() string { return e.Err.Error() }

// Unwrap returns the failure.
func (e *RetryError) Unwrap() error { return e.Err }
