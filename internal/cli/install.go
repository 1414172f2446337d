package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/install"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/term"
)

type installFlags struct{ gate, notify, dryRun bool }

func (a *app) installCommand() *cobra.Command {
	var flags installFlags
	cmd := &cobra.Command{
		Use:   "install [AGENT...]",
		Short: "Make agents seal each turn as it ends",
		Long: `Add purser's hooks to the settings of the named agents, or of all that are on this
machine. Every other byte of the settings stays. Running it again is always safe.`,
		Example:           "  purser install\n  purser install --gate\n  purser install --dry-run",
		ValidArgsFunction: completeHookers,
		RunE:              func(cmd *cobra.Command, names []string) error { return a.install(cmd.Context(), names, flags) },
	}
	cmd.Flags().BoolVar(&flags.gate, "gate", false, "also judge each tool call before it runs")
	cmd.Flags().BoolVar(&flags.notify, "notify", false, "use the agent's older notify setting, where it has one")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show the changes, and write nothing")
	return cmd
}

func (a *app) install(ctx context.Context, names []string, flags installFlags) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	agents, err := hookers(cfg, names)
	if err != nil {
		return err
	}
	if len(agents) == 0 {
		return hint.Wrap(errors.New("found no agent on this machine"), "name one to install regardless: %s", strings.Join(hookerNames(), ", "))
	}
	closed := func() (bool, error) { return failClosed(ctx, cfg.Home, "") }
	if cfg.Remote() {
		if closed, err = a.connectHooks(ctx, cfg, flags.dryRun); err != nil {
			return err
		}
	}
	in := installer(cfg, flags.dryRun)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, copied, err := in.Program(self)
	if err != nil {
		return err
	}
	changed, err := a.changeEach(agents, flags.dryRun, func(h agent.Hooker) (install.Change, error) {
		// Asking for a gate everywhere is no error where an agent can only be recorded.
		_, gates := h.(agent.Gater)
		gated := flags.gate && (gates || len(names) > 0)
		change, err := in.Install(h, install.Request{Program: program, Gate: gated, Notify: flags.notify, FailClosed: closed})
		if flags.gate && !gated {
			change.Notes = append(change.Notes, "It has no hook that can stop a tool call.")
		}
		return change, err
	})
	if cfg.Machine.Getenv("PURSER_DB") != "" && !cfg.Remote() {
		a.warn(hint.Wrap(errors.New("the hooks will use PURSER_DB only where an agent is started with it"), "set db in %s instead", cfg.Path()))
	}
	if a.json || flags.dryRun {
		return err
	}
	if copied {
		fmt.Fprintf(a.stdout, "This purser is in a temporary folder, so the hooks run a copy: %s\n", term.Clean(program))
	}
	if changed {
		fmt.Fprintf(a.stdout, "Restart agents that are running.\nNext: `%s` seals earlier sessions, and `%s` checks the hooks.\n",
			a.command("record"), a.command("doctor"))
	}
	return err
}

func installer(cfg *config.Config, dryRun bool) install.Installer {
	dir, _ := os.Getwd() // without one, no project's settings are examined
	return install.Installer{Machine: cfg.Machine, Home: cfg.Home, Dir: dir, DryRun: dryRun}
}

// failClosed reads the policy that a hook with this home would apply in a project.
func failClosed(ctx context.Context, home, project string) (bool, error) {
	load := func(project string) (*policy.Policy, error) {
		return gate.LoadPolicy((&config.Config{Home: home}).PolicyPath(), project)
	}
	if cfg, err := config.Load(home); err == nil && cfg.Stored().Remote() {
		server, err := client.New(cfg.Stored())
		if err == nil {
			load, _, err = (&gate.Client{Config: cfg, Server: server}).Policies(ctx)
		}
		if err != nil {
			return false, err
		}
	}
	p, err := load(project)
	return err == nil && p.FailClosed(), err
}

// hookers returns the named agents, or with no name those on this machine.
func hookers(cfg *config.Config, names []string) ([]agent.Hooker, error) {
	if len(names) == 0 {
		return install.Present(all.Adapters(), cfg.Machine), nil
	}
	var found []agent.Hooker
	seen := map[string]bool{}
	for _, name := range names {
		adapter, err := all.Find(name)
		if err != nil {
			return nil, err
		}
		h, ok := adapter.(agent.Hooker)
		if !ok {
			return nil, hint.Wrap(fmt.Errorf("%s has no hooks", adapter.Info().Title), "`purser record` seals its sessions")
		}
		if !seen[h.Info().Name] {
			seen[h.Info().Name], found = true, append(found, h)
		}
	}
	return found, nil
}

func hookerNames() []string {
	var names []string
	for _, adapter := range all.Adapters() {
		if _, ok := adapter.(agent.Hooker); ok {
			names = append(names, adapter.Info().Name)
		}
	}
	return names
}

func completeHookers(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return hookerNames(), cobra.ShellCompDirectiveNoFileComp
}
