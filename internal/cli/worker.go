package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/sandbox"
)

const noSandboxHelp = "let agents' commands run with your own rights"

func newRunner(cfg *config.Config, l *ledger.Ledger, role runner.Role, noSandbox bool, log *slog.Logger) (*runner.Runner, error) {
	return runner.New(runner.Options{
		Config: cfg, Ledger: l, Adapters: all.Adapters(), Harness: harnesses(cfg), Role: role, NoSandbox: noSandbox, Log: log,
	})
}

func (a *app) workerCommand() *cobra.Command {
	var noSandbox bool
	var level string
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the turns that a server or `run --detach` has queued",
		Long: `Run queued turns until stopped. Any number of workers may share a ledger, and
take over each other's turns. Each needs the ledger's keys and the workspaces.`,
		Example: "  PURSER_DB=postgres://purser@db/purser purser worker",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			log, err := a.logger(level)
			if err == nil && !noSandbox {
				err = sandbox.Probe(ctx)
			}
			if err != nil {
				return err
			}
			return a.own(ctx, func(cfg *config.Config, l *ledger.Ledger) error {
				if err := gate.CheckPolicy(cfg, ""); err != nil {
					return hint.Wrap(err, "every call would be denied; mend the policy first")
				} else if err := l.Check(ctx); err != nil {
					return err
				}
				r, err := newRunner(cfg, l, runner.Worker, noSandbox, log)
				if err != nil {
					return err
				}
				defer r.Close()
				if err := r.Open(); err != nil {
					return err
				}
				log.Info("working", "ledger", ledger.Describe(cfg.DB), "version", version())
				<-ctx.Done()
				log.Info("stopping")
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&noSandbox, "no-sandbox", false, noSandboxHelp)
	cmd.Flags().StringVar(&level, "log", "info", "log from `LEVEL` up: debug, info, warn or error")
	return cmd
}
