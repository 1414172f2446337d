package server

import (
	"context"
	"slices"
	"time"

	"github.com/purser-project/purser/internal/runner"
)

// A list has the form that Wake's clients expect.
type list[T any] struct {
	Data []T `json:"data"`
}

// agentSettings shows the schema of an agent, and keeps the text: some settings have a short form.
type agentSettings struct {
	runner.Agent
	text []byte
}

func (a *agentSettings) UnmarshalJSON(text []byte) error {
	a.text = slices.Clone(text)
	return nil
}

// AgentPath names a stored agent. It is exported so that huma can fill it in.
type AgentPath struct {
	ID string `path:"id" doc:"The agent's name"`
}

func (s *Server) addAgent(ctx context.Context, who *caller, in *body[agentSettings]) (runner.StoredAgent, error) {
	var a runner.Agent
	if err := a.Merge(in.Body.text); err != nil {
		return runner.StoredAgent{}, err
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	return s.Runner.AddAgent(ctx, a, who.Person)
}

func (s *Server) agents(ctx context.Context, _ *caller, _ *none) (out list[runner.StoredAgent], err error) {
	out.Data, err = s.Runner.Agents(ctx, "")
	return out, err
}

func (s *Server) agentVersions(ctx context.Context, _ *caller, in *AgentPath) (out list[runner.StoredAgent], err error) {
	out.Data, err = s.Runner.Agents(ctx, in.ID)
	return out, err
}

type agentQuery struct {
	AgentPath
	Version int `query:"version" minimum:"0" doc:"The latest if left out"`
}

func (s *Server) agent(ctx context.Context, _ *caller, in *agentQuery) (runner.StoredAgent, error) {
	return s.Runner.Agent(ctx, in.ID, in.Version)
}

type agentPatch struct {
	AgentPath
	Body agentSettings
}

func (s *Server) changeAgent(ctx context.Context, who *caller, in *agentPatch) (runner.StoredAgent, error) {
	ctx, cancel := writing(ctx)
	defer cancel()
	return s.Runner.ChangeAgent(ctx, in.ID, who.Person, func(a *runner.StoredAgent) error { return a.Merge(in.Body.text) })
}

func (s *Server) archiveAgent(ctx context.Context, who *caller, in *AgentPath) (runner.StoredAgent, error) {
	ctx, cancel := writing(ctx)
	defer cancel()
	return s.Runner.ChangeAgent(ctx, in.ID, who.Person, func(a *runner.StoredAgent) error {
		if a.ArchivedAt == nil {
			a.ArchivedAt = new(time.Now().UTC())
		}
		return nil
	})
}
