package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/record"
)

// request begins a request to the gate. Its chain is checked as an outsider's, since the
// gate itself may write to the ledger's own.
func (c *caller) request(agentName, session, dir string, place *api.Place) (gate.Request, error) {
	err := ledger.CheckChain(agentName, session, format.FromSDK)
	paths := []string{dir}
	if place != nil {
		paths = slices.Concat(paths, []string{place.Project, place.Home}, place.Worktrees, place.Gate, place.GateNames, place.Scratch)
	}
	if len(paths) > 2000 || slices.ContainsFunc(paths, func(path string) bool { return len(path) > 32<<10 || strings.Contains(path, "\x00") }) {
		err = errors.New("a place has up to 2,000 paths, each of up to 32 KiB and with no NUL")
	}
	if place != nil && len(strings.Join(place.Redact, "|")) > 16<<10 {
		err = errors.New("a place has up to 16 KiB of patterns")
	}
	return gate.Request{
		Agent: agentName, Session: session, Dir: dir, Sender: c.Person,
		Remote: &gate.Remote{Place: place, Policy: c.Policy, Owner: c.only()},
	}, invalid(err)
}

func (s *Server) gated(ctx context.Context, who *caller, in *body[api.Gating]) (none, error) {
	request, err := who.request(in.Body.Agent, in.Body.Session, in.Body.Dir, &api.Place{User: in.Body.User, Host: in.Body.Host})
	if err != nil {
		return none{}, err
	}
	defer s.watch.poke()
	return none{}, s.gate.BeginFor(context.WithoutCancel(ctx), request)
}

// cosmetic keeps the names that an approval may leave open. If the caller could name any,
// an answer to one command would be sealed as the approval of another.
func cosmetic(names []string) []string {
	known := []string{"description", "timeout", "block_until_ms", "wait_for_previous", "task_progress", "requires_approval"}
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(known, name) })
}

func (s *Server) decide(ctx context.Context, who *caller, in *body[api.Question]) (api.Decision, error) {
	q := &in.Body
	request, err := who.request(q.Agent, q.Session, q.Dir, q.Place)
	switch {
	case err != nil:
		return api.Decision{}, err
	case q.Tool == "":
		return api.Decision{}, invalid(errors.New(`"tool" is missing`))
	case !slices.Contains([]string{"", "shell", "read", "write", "delete", "patch", "fetch", "sql", "mcp"}, q.Class):
		return api.Decision{}, invalid(fmt.Errorf("the class %.40q is not one of shell, read, write, delete, patch, fetch, sql, mcp", q.Class))
	case q.Origin == "" || q.Origin == format.FromSDK:
		if q.Arguments = agent.OrEmpty(q.Arguments); q.Fingerprint == "" {
			q.Fingerprint = agent.Fingerprint(q.Tool, q.Arguments)
		}
		if q.CallID == "" {
			q.CallID = uuid.NewString()
		}
	case q.Seal:
		return api.Decision{}, invalid(errors.New(`"seal" is only for the origin sdk`))
	case q.Origin != format.FromHook:
		return api.Decision{}, invalid(fmt.Errorf("the origin %.40q is neither hook nor sdk", q.Origin))
	}
	request.Wait, request.Call = q.Wait, agent.Call{
		ID: q.CallID, AgentID: q.AgentID, Tool: q.Tool, Class: q.Class, Input: q.Arguments,
		Cosmetic: cosmetic(q.Cosmetic), Fingerprint: q.Fingerprint, Mode: q.Mode, CanAsk: q.CanAsk,
	}
	var o gate.Outcome
	if ctx := context.WithoutCancel(ctx); q.Seal {
		o = s.judgeAndSeal(ctx, who, request, q)
	} else {
		o = s.judge(ctx, request)
	}
	s.watch.poke()
	out := api.Decision{
		Run: o.Run, Verdict: string(o.Verdict), Rules: o.Rules, Reason: o.Reason, Safer: o.Safer, Message: o.Message,
		CallID: q.CallID, Hold: o.Hold, Pending: o.Pending, Ask: o.Ask, Project: o.Project, Policy: o.PolicyFile,
	}
	if who.err = cmp.Or(o.Unsealed, o.NotifyErr); o.Unsealed != nil {
		p := problemOf(o.Unsealed)
		if p.Code == api.CodeNotOwner || p.Code == api.CodeOtherProject {
			return api.Decision{}, o.Unsealed
		}
		out.Unsealed = p.Detail
	}
	s.metrics.decision(out)
	return out, nil
}

func (s *Server) complete(ctx context.Context, who *caller, in *body[api.Completion]) (api.Sealed, error) {
	c, status := &in.Body, cmp.Or(capsule.Status(in.Body.Status), capsule.StatusSuccess)
	switch {
	case c.CallID == "" || c.Tool == "":
		return api.Sealed{}, invalid(errors.New(`a completion needs "call_id" and "tool"`))
	case status == capsule.StatusPending:
		return api.Sealed{}, invalid(errors.New("a call that has ended cannot be pending"))
	case c.DurationMS < 0 || c.DurationMS > 1e12:
		return api.Sealed{}, invalid(errors.New(`"duration_ms" is not a number from 0 to 1e12`))
	}
	spec := capsule.Spec{
		Key: record.ShortID(c.CallID), Kind: capsule.KindCall, AgentID: c.AgentID, Tool: c.Tool, Arguments: agent.OrEmpty(c.Arguments),
		Fingerprint: agent.Fingerprint(c.Tool, agent.OrEmpty(c.Arguments)), Result: c.Result, Status: status, Success: new(status == capsule.StatusSuccess),
		DurationMS: int64(math.Round(c.DurationMS)), Timestamp: time.Now(),
	}
	if c.Dir != "" {
		spec.Env = map[string]any{"cwd": c.Dir}
	}
	return s.seal(ctx, who, ledger.Write{Agent: c.Agent, Session: c.Session, Dir: c.Dir, Specs: []capsule.Spec{spec}})
}

func (s *Server) policy(_ context.Context, who *caller, _ *none) (api.Policy, error) {
	file, err := gate.PolicyFile(s.Config, who.Policy)
	out := api.Policy{Name: who.Policy, Digest: gate.FileDigest(file)}
	if file != nil {
		out.Text = string(file.Text)
	}
	return out, err
}

func (c *caller) sees(h *gate.Hold) bool { return c.only() == "" || h.Sender == c.Person }

func (s *Server) holds(ctx context.Context, who *caller, _ *none) (out api.Holds, err error) {
	waiting, err := s.gate.Waiting(ctx)
	for _, h := range waiting {
		if who.sees(h) {
			out.Holds = append(out.Holds, h.Wire())
		}
	}
	return out, err
}

type holdQuery struct {
	ID   string  `path:"id"`
	Wait float64 `query:"wait" minimum:"0" maximum:"300" doc:"Seconds to wait for an answer. If none comes, the hold is given as it is"`
}

func (s *Server) hold(ctx context.Context, who *caller, in *holdQuery) (api.Hold, error) {
	until := time.Now().Add(time.Duration(in.Wait * float64(time.Second)))
	for {
		grown := s.watch.next()
		h, err := s.gate.Hold(ctx, in.ID)
		if err != nil {
			return api.Hold{}, err
		} else if !who.sees(h) {
			return api.Hold{}, fmt.Errorf("%w %q", gate.ErrNoHold, in.ID)
		}
		left := min(time.Until(until), time.Until(h.Expires))
		if h.State != gate.Waiting || !time.Now().Before(until) || s.closing.Err() != nil {
			return h.Wire(), nil
		}
		if err := s.await(ctx, who, grown, left); err != nil {
			return api.Hold{}, err
		}
	}
}

type answerInput struct {
	ID   string `path:"id"`
	Body api.Answer
}

func (s *Server) answer(ctx context.Context, who *caller, in *answerInput) (api.Hold, error) {
	if in.Body.Approve == nil {
		return api.Hold{}, invalid(errors.New(`"approve" is missing; give true or false`))
	}
	ctx, cancel := writing(ctx)
	defer cancel()
	h, err := s.gate.Answer(ctx, in.ID, gate.Answer{Approve: *in.Body.Approve, By: who.Person, Note: in.Body.Note})
	if err != nil {
		return api.Hold{}, err
	}
	s.watch.poke()
	return h.Wire(), nil
}
