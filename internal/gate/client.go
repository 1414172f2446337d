package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/record"
)

// Reach is how long a decision waits for the server before the cached policy gives it.
// The server itself waits [Patience] for its ledger.
const Reach = 2 * time.Second

// A Judge is a [Gate] or a [Client].
type Judge interface {
	Begin(ctx context.Context, agentName, session, dir string) error
	Decide(ctx context.Context, request Request) Outcome
}

// A Server is package client's way to one. A hook must be able to do without that package,
// which needs net/http.
type Server interface {
	Get(ctx context.Context, path string, query url.Values, out any) error
	Post(ctx context.Context, path string, in, out any) error
	Do(ctx context.Context, method, path string, in, out any) error
	MAC(parts ...string) string
}

// A Client is the gate of a server, as a machine whose agents it judges sees it.
type Client struct {
	Config   *config.Config
	Adapters []agent.Adapter
	// Server is nil if the settings are at fault.
	Server Server
	// Unavailable, if set, is why the server is not to be asked.
	Unavailable error
	// KeepNothing leaves the cached policy as it is, for a dry run.
	KeepNothing bool
}

// Begin is [Gate.Begin]. It also renews the cached policy.
func (c *Client) Begin(ctx context.Context, agentName, session, dir string) error {
	if c.Unavailable != nil {
		return c.Unavailable
	}
	c.forgetOldSessions()
	ctx, cancel := context.WithTimeout(ctx, Reach)
	defer cancel()
	if _, err := c.Fetch(ctx); err != nil || c.Config.Excluded(dir) {
		return err
	}
	user, host := identity()
	return c.Server.Post(ctx, "/v1/gated", api.Gating{Agent: agentName, Session: session, Dir: dir, User: user, Host: host}, nil)
}

func identity() (user, host string) {
	names := record.Identity()
	user, _ = names["user"].(string)
	host, _ = names["host"].(string)
	return user, host
}

// Decide is [Gate.Decide]. If the server gives no verdict, the cached policy does, as if
// the ledger were busy. Without that copy, or if the server refuses the token, no call runs.
func (c *Client) Decide(ctx context.Context, request Request) Outcome {
	if c.Server == nil {
		return refuse(c.Unavailable)
	}
	at := c.recall(&request)
	defer func(known origin) {
		if at != known || !at.stored {
			c.remember(&request, at)
		}
	}(at)
	err := c.Unavailable
	if err == nil {
		var d api.Decision
		if d, err = c.ask(ctx, &request, &at); err == nil {
			c.renew(ctx, d.Policy)
			return outcomeOf(d)
		}
	}
	if status := api.Status(err); status == 401 || status == 403 {
		return refuse(err)
	}
	r := &ruling{Request: request}
	var fault error
	if r.policy, fault = c.CachedPolicy(at.project); fault != nil {
		return refuse(fmt.Errorf("%w, and %w", fault, err))
	}
	r.Decision = r.policy.Judge(r.call(), PlaceOf(c.Config, c.Adapters, request.Dir, at.project))
	outcome := r.unsealed(err)
	outcome.Project = at.project
	return outcome
}

func refuse(cause error) Outcome {
	return Outcome{Decision: policy.Decision{Verdict: policy.Deny}, Message: Refusal(cause), Unsealed: cause}
}

// ask puts a call to the server, whose word on the session's project stands.
func (c *Client) ask(ctx context.Context, r *Request, at *origin) (d api.Decision, err error) {
	ctx, cancel := context.WithTimeout(ctx, Reach)
	defer cancel()
	q := api.Question{
		Agent: r.Agent, Session: r.Session, Dir: r.Dir, Wait: r.Wait, Origin: format.FromHook,
		Tool: r.Call.Tool, Arguments: r.Call.Input, CallID: r.Call.ID, AgentID: r.Call.AgentID, Class: r.Call.Class,
		Fingerprint: r.Call.Fingerprint, Cosmetic: r.Call.Cosmetic, Mode: r.Call.Mode, CanAsk: r.Call.CanAsk,
	}
	for range 2 {
		if q.Place, err = c.place(r.Dir, *at); err != nil {
			return d, err
		}
		err = c.Server.Post(ctx, "/v1/decisions", q, &d)
		p, _ := errors.AsType[*api.Problem](err)
		if p == nil || p.Project == nil {
			break
		}
		at.project = *p.Project
	}
	if err == nil && d.Verdict == "" {
		err = fmt.Errorf("what answers at %s gave no verdict", c.Config.Server)
	}
	return d, err
}

func (c *Client) place(dir string, at origin) (*api.Place, error) {
	told, err := describe(c.Config, machinePlace(c.Config, c.Adapters), at.project)
	told.Excluded, told.Redact = slices.ContainsFunc([]string{dir, at.project, at.first}, c.Config.Excluded), c.Config.Redact
	told.User, told.Host = identity()
	return told, err
}

func outcomeOf(d api.Decision) Outcome {
	o := Outcome{
		Decision: policy.Decision{Verdict: policy.Verdict(d.Verdict), Rules: d.Rules, Reason: d.Reason, Safer: d.Safer},
		Run:      d.Run, Ask: d.Ask, Message: d.Message, Hold: d.Hold, Pending: d.Pending, Project: d.Project, PolicyFile: d.Policy,
	}
	if !o.Run {
		o.Message = cmp.Or(o.Message, Refusal(errors.New("the server gave no reason")))
	}
	if d.Unsealed != "" {
		o.Unsealed = errors.New(d.Unsealed)
	}
	return o
}

// Waiting is [Gate.Waiting], for the holds that the token may see.
func (c *Client) Waiting(ctx context.Context) (holds []*Hold, err error) {
	var answer api.Holds
	err = c.Server.Get(ctx, "/v1/holds", nil, &answer)
	for _, wire := range answer.Holds {
		holds = append(holds, holdOf(wire))
	}
	return holds, err
}

// Hold is [Gate.Hold].
func (c *Client) Hold(ctx context.Context, id string) (*Hold, error) {
	return c.hold(ctx, "GET", id, "", nil)
}

// Answer is [Gate.Answer], by the token's person.
func (c *Client) Answer(ctx context.Context, id string, answer Answer) (*Hold, error) {
	return c.hold(ctx, "POST", id, "/answer", api.Answer{Approve: &answer.Approve, Note: answer.Note})
}

func (c *Client) hold(ctx context.Context, method, id, rest string, body any) (*Hold, error) {
	if id == "" || id[0] == '.' {
		return nil, fmt.Errorf("%w %q", ErrNoHold, id)
	}
	var wire api.Hold
	if err := c.Server.Do(ctx, method, "/v1/holds/"+url.PathEscape(id)+rest, body, &wire); err != nil {
		return nil, err
	}
	return holdOf(wire), nil
}

// holdOf is the reverse of [Hold.Wire].
func holdOf(h api.Hold) *Hold {
	return &Hold{
		ID: h.ID, State: State(h.State), Agent: h.Agent, Session: h.Session, Sequence: h.Sequence, Sender: h.Sender,
		At: h.At, Expires: h.Expires, Tool: h.Tool, Class: h.Class, Subject: h.Subject, Arguments: h.Arguments,
		Dir: h.Dir, Project: h.Project, Rules: h.Rules, Reason: h.Reason, By: h.By, Note: h.Note, CallerWaits: h.CallerWaits,
	}
}
