package gate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/durable"
	"github.com/purser-project/purser/internal/policy"
)

// While its server is away a client needs the policy, and the project of each session,
// whose own rules a `cd` must not shake off. Both are in the home, which the gate guards.

// cachePath names the copy by the token, since each may have a policy of its own.
func (c *Client) cachePath() string {
	return filepath.Join(c.Config.CacheDir(), "policy-"+c.Server.MAC("policy")[:16]+".json")
}

func policyOf(wire api.Policy) *policy.File {
	if wire.Text == "" {
		return nil
	}
	return &policy.File{Name: "the server's policy", Text: []byte(wire.Text)}
}

// cached returns the copy. Its digest tells an empty policy from a file that was cut.
func (c *Client) cached() (wire api.Policy, err error) {
	text, err := checkout.ReadSmall(c.cachePath(), 8*checkout.MaxPolicy)
	if errors.Is(err, fs.ErrNotExist) {
		return wire, errors.New("this machine has no copy of the server's policy yet")
	} else if err != nil || api.Unmarshal(text, &wire) != nil || FileDigest(policyOf(wire)) != wire.Digest {
		return api.Policy{}, errors.New("this machine's copy of the server's policy is damaged")
	}
	return wire, nil
}

// Fetch returns the policy file by which the server judges the token, nil for the default,
// and keeps a copy.
func (c *Client) Fetch(ctx context.Context) (*policy.File, error) {
	var wire api.Policy
	if err := c.Server.Get(ctx, "/v1/policy", nil, &wire); err != nil {
		return nil, err
	} else if FileDigest(policyOf(wire)) != wire.Digest {
		return nil, fmt.Errorf("the policy from %s does not have the digest that came with it", c.Config.Server)
	}
	if have, _ := c.cached(); have != wire && !c.KeepNothing {
		if os.MkdirAll(c.Config.CacheDir(), 0o700) != nil || durable.WriteFile(c.cachePath(), agent.Raw(wire), 0o600) != nil {
			_ = os.Remove(c.cachePath()) // no copy refuses calls, where an old one might let them run
		}
	}
	return policyOf(wire), nil
}

// renew fetches the policy if the server has judged by another than the copy.
func (c *Client) renew(ctx context.Context, digest string) {
	if have, err := c.cached(); err == nil && have.Digest == digest {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, Reach)
	defer cancel()
	if _, err := c.Fetch(ctx); err != nil {
		_ = os.Remove(c.cachePath())
	}
}

// CachedPolicy returns the copy of the server's policy, with a project's own rules.
func (c *Client) CachedPolicy(project string) (*policy.Policy, error) {
	wire, err := c.cached()
	if err != nil {
		return nil, err
	}
	return c.withProject(policyOf(wire), project)
}

func (c *Client) withProject(user *policy.File, project string) (*policy.Policy, error) {
	own, err := projectPolicy(project, c.Config.PolicyPath())
	if err != nil {
		return nil, err
	}
	return policy.Load(user, own)
}

// Policies fetches the server's policy, and returns what adds a project's rules to it.
// If the server is away the copy serves, and stale says why.
func (c *Client) Policies(ctx context.Context) (load func(project string) (*policy.Policy, error), stale, err error) {
	ctx, cancel := context.WithTimeout(ctx, Reach)
	defer cancel()
	user, err := c.Fetch(ctx)
	if _, missing := c.cached(); errors.Is(err, api.ErrAway) && missing == nil {
		return c.CachedPolicy, err, nil
	}
	return func(project string) (*policy.Policy, error) { return c.withProject(user, project) }, nil, err
}

// An origin is a session's project, and the folder of its first decision.
type origin struct {
	project, first string
	stored         bool
}

func (c *Client) sessionsDir() string { return filepath.Join(c.Config.CacheDir(), "sessions") }

func (c *Client) originPath(r *Request) string {
	return filepath.Join(c.sessionsDir(), agent.Digest(r.Agent, r.Session))
}

func (c *Client) recall(r *Request) origin {
	text, _ := checkout.ReadSmall(c.originPath(r), 128<<10)
	if project, first, ok := strings.Cut(string(text), "\x00"); ok {
		return origin{project, first, true}
	}
	return origin{project: checkout.Project(r.Dir, c.Config.Machine.Home), first: r.Dir}
}

// remember may fail: the server knows the project too, and names it if the next call is wrong.
func (c *Client) remember(r *Request, at origin) {
	if os.MkdirAll(c.sessionsDir(), 0o700) == nil {
		_ = durable.WriteFile(c.originPath(r), []byte(at.project+"\x00"+at.first), 0o600)
	}
}

func (c *Client) forgetOldSessions() {
	entries, _ := os.ReadDir(c.sessionsDir())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 90*24*time.Hour {
			_ = os.Remove(filepath.Join(c.sessionsDir(), entry.Name()))
		}
	}
}
