package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/term"
)

// policyFlags adds the flags that choose a policy and a place. Call the result
// once they are parsed. It creates nothing, and the folder need not exist.
func (a *app) policyFlags(cmd *cobra.Command) func() (*policy.Policy, policy.Place, error) {
	cwd := cmd.Flags().String("cwd", ".", "judge as if in `DIR`")
	name := cmd.Flags().String("policy", "", "use this `FILE`, or default or strict, in place of your policy")
	return func() (*policy.Policy, policy.Place, error) {
		cfg, err := a.config()
		if err != nil {
			return nil, policy.Place{}, err
		}
		dir, err := filepath.Abs(*cwd)
		if err != nil {
			return nil, policy.Place{}, err
		}
		project := checkout.Project(dir, cfg.Machine.Home)
		load, err := a.policies(cmd.Context(), cfg, *name)
		if err != nil {
			return nil, policy.Place{}, err
		}
		p, err := load(project)
		return p, gate.PlaceOf(cfg, all.Adapters(), dir, project), err
	}
}

// policies returns what loads a project's policy: the one named, or else the one in force.
func (a *app) policies(ctx context.Context, cfg *config.Config, name string) (func(project string) (*policy.Policy, error), error) {
	if name != "" || !cfg.Remote() {
		return func(project string) (*policy.Policy, error) { return namedPolicy(cfg, name, project) }, nil
	}
	server, err := client.New(cfg)
	if err != nil {
		return nil, err
	}
	// Only the hooks' own token needs a copy for when the server is away.
	load, stale, err := (&gate.Client{Config: cfg, Server: server, KeepNothing: cfg.Token != cfg.Stored().Token}).Policies(ctx)
	if stale != nil {
		a.warn(fmt.Errorf("this is by the cached policy, as %s", stale.Error()))
	}
	return load, err
}

// namedPolicy loads a built-in rule set alone, or else the named file or the
// user's, with the project's rules.
func namedPolicy(cfg *config.Config, name, project string) (*policy.Policy, error) {
	switch name {
	case "":
	case "default":
		return policy.Load(nil, nil)
	case "strict":
		return policy.Load(&policy.File{Name: name, Text: []byte("extends: strict\n")}, nil)
	default:
		if _, err := os.Stat(name); err != nil {
			return nil, hint.Wrap(fmt.Errorf("%s: %w", name, errors.Unwrap(err)), "--policy takes a file, or default or strict")
		}
	}
	p, err := gate.LoadPolicy(cmp.Or(name, cfg.PolicyPath()), project)
	if err != nil {
		return nil, hint.Wrap(err, "docs/policy.md describes the file")
	}
	return p, nil
}

func (a *app) policyCommand() *cobra.Command {
	return parent("policy", "List the gate's rules, or test your own", a.policyShowCommand(), a.policyTestCommand())
}

func (a *app) policyShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "List the rules in force",
		Example: "  purser policy show\n  purser policy show --policy strict",
		Args:    takes(0, 0),
	}
	load := a.policyFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		p, _, err := load()
		if err != nil {
			return err
		}
		mode, failMode := "enforce", "open"
		if p.Observe() {
			mode = "observe"
		}
		if p.FailClosed() {
			failMode = "closed"
		}
		if a.json {
			return a.printJSON(map[string]any{
				"extends": p.Base(), "mode": mode, "fail_mode": failMode, "approval_ttl": p.ApprovalTTL().String(),
				"digest": p.Digest(), "rules": p.Rules(),
			})
		}
		fmt.Fprintf(a.stdout, "extends: %s, mode: %s, fail_mode: %s, approval_ttl: %s\n%s\n\n", p.Base(), mode, failMode, p.ApprovalTTL(), p.Digest())
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "VERDICT\tRULE\tFROM\tWHY")
		for _, r := range p.Rules() {
			why := r.Reason
			if r.Match != "" {
				why += " (" + r.Match + ")"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.Verdict, term.Line(r.ID, 60), r.Origin, term.Line(why, 400))
		}
		return table.Flush()
	}
	return cmd
}

func (a *app) policyTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "test",
		Short:   "Check the policy files, and run their rules' examples",
		Example: "  purser policy test\n  purser policy test --policy draft.yaml",
		Args:    takes(0, 0),
	}
	load := a.policyFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		p, at, err := load()
		if err != nil {
			return err
		}
		results := p.Test(at)
		failed := slices.DeleteFunc(slices.Clone(results), func(r policy.Result) bool { return r.OK })
		if a.json {
			err = a.printJSON(results)
		} else {
			a.printExamples(len(results), failed)
		}
		if err == nil && len(failed) > 0 {
			return errNo
		}
		return err
	}
	return cmd
}

func (a *app) printExamples(total int, failed []policy.Result) {
	for _, r := range failed {
		should := "should not match"
		if r.Match {
			should = "should match"
		}
		fmt.Fprintln(a.stdout, term.Line(fmt.Sprintf("%s:%d: rule %s %s: %s (verdict: %s)", r.File, r.Line, r.Rule, should, r.Example, r.Verdict), 600))
	}
	if total == 0 {
		fmt.Fprintln(a.stdout, "The policy is valid, and no rule has examples.")
	} else {
		fmt.Fprintf(a.stdout, "%s, %d failed\n", term.Count(total, "example"), len(failed))
	}
}
