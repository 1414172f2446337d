package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/record"
)

// longJob is how long a server may be silent while it works through its whole ledger.
const longJob = 15 * time.Minute

// server returns the settings, with a client if they name a server.
func (a *app) server() (*config.Config, *client.Client, error) {
	cfg, err := a.config()
	if err != nil || !cfg.Remote() {
		return cfg, nil, err
	}
	c, err := client.New(cfg)
	return cfg, c, err
}

// either runs remote if the settings name a server, and otherwise local.
func (a *app) either(remote func(*config.Config, *client.Client) error, local func() error) error {
	cfg, c, err := a.server()
	if err != nil {
		return err
	} else if c != nil {
		return remote(cfg, c)
	}
	return local()
}

// onlyLocal refuses what would open a ledger here, on a machine that has a server.
func onlyLocal(cfg *config.Config, what string) error {
	if !cfg.Remote() {
		return nil
	}
	return hint.Wrap(fmt.Errorf("%s does not work against a server", what), "run it in the server's own home, with no PURSER_SERVER set")
}

// view is [app.read] for a ledger that may be a server's.
func (a *app) view(ctx context.Context, fn func(*config.Config, ledger.Source) error) error {
	return a.either(func(cfg *config.Config, c *client.Client) error { return fn(cfg, c.Reader(ctx)) }, func() error {
		return a.read(ctx, func(cfg *config.Config, r *ledger.Reader) error { return fn(cfg, r) })
	})
}

// sink is [app.write] for a ledger that may be a server's.
func (a *app) sink(ctx context.Context, fn func(*config.Config, record.Sink) error) error {
	return a.either(func(cfg *config.Config, c *client.Client) error { return fn(cfg, c) }, func() error {
		return a.write(ctx, func(cfg *config.Config, l *ledger.Ledger) error { return fn(cfg, l) })
	})
}

// hooksToken describes a token that hooks are to use, and says why they cannot or should not.
func hooksToken(ctx context.Context, cfg *config.Config) (me api.Token, err error) {
	c, err := client.New(cfg)
	if err != nil {
		return me, err
	}
	c.Patience = 5 * time.Second
	if err := c.Get(ctx, "/v1/me", nil, &me); err != nil {
		return me, err
	} else if me.Role != api.Agent {
		return me, hint.Wrap(fmt.Errorf("the hooks' token has the role %s, and an agent can read it", me.Role), "give the hooks one with the role agent")
	}
	return me, nil
}

// connectHooks sees to it that hooks with no environment reach the server, and that
// they have its policy before they first need it.
func (a *app) connectHooks(ctx context.Context, cfg *config.Config, dryRun bool) (failClosed func() (bool, error), err error) {
	stored := cfg.Stored()
	if stored.Remote() && stored.Token != "" {
		if cfg.Server != stored.Server || cfg.Token != stored.Token {
			fmt.Fprintf(a.stderr, "Hooks that get no environment use the server and the token in %s.\n", cfg.Path())
		}
		cfg = stored
	}
	if _, err := hooksToken(ctx, cfg); err != nil && (cfg != stored || !errors.Is(err, api.ErrAway)) {
		return nil, err
	}
	if cfg != stored && !dryRun {
		if err := cfg.StoreServer(); err != nil {
			return nil, err
		}
		fmt.Fprintf(a.stderr, "The server and the token are now in %s, as hooks often get no environment.\n", cfg.Path())
	}
	c, err := client.New(cfg)
	return func() (bool, error) {
		load, _, err := (&gate.Client{Config: cfg, Server: c, KeepNothing: dryRun}).Policies(ctx)
		if err != nil {
			return false, err
		}
		p, err := load("")
		return err == nil && p.FailClosed(), err
	}, err
}

// examineServer adds what hooks with these settings would meet at their server.
func (r *doctorReport) examineServer(ctx context.Context, cfg *config.Config) {
	stored := cfg.Stored()
	if !stored.Remote() {
		r.Problems = append(r.Problems, "the server is named only in the environment, which hooks often do not get; run `purser install` again")
		return
	}
	me, err := hooksToken(ctx, stored)
	if err != nil {
		problem := err.Error()
		if next := hint.Of(err); next != "" {
			problem += "; " + next
		}
		r.Problems = append(r.Problems, problem)
		return
	}
	r.Notes = append(r.Notes, fmt.Sprintf("It reaches the server at %s as %s.", stored.Server, me.Person))
	if !me.Expires.IsZero() && time.Until(me.Expires) < 7*24*time.Hour {
		r.Notes = append(r.Notes, "Its token expires on "+me.Expires.Local().Format("2006-01-02 15:04")+", and the gate then refuses every call.")
	}
}
