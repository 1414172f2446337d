package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/verify"
)

func (a *app) migrateCommand() *cobra.Command {
	var to, owner string
	cmd := &cobra.Command{
		Use:   "migrate --to URL",
		Short: "Move the ledger from SQLite to PostgreSQL",
		Long: `Copy the ledger into an empty PostgreSQL database, with the same hashes and the same
log, and verify it there. The old file can still be read, and takes no more capsules.`,
		Example: "  purser migrate --to postgres://purser@db.example.com/purser --owner ada",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.migrate(cmd.Context(), to, owner) },
	}
	cmd.Flags().StringVar(&to, "to", "", "the database's `URL`")
	cmd.Flags().StringVar(&owner, "owner", "", "let `PERSON`'s agent tokens go on with the sessions that were recorded without a server")
	_ = cmd.MarkFlagRequired("to")
	return cmd
}

func (a *app) migrate(ctx context.Context, to, owner string) error {
	if !postgres.Is(to) {
		return hint.Wrap(errors.New("--to is not a PostgreSQL address"), "write it as postgres://USER@HOST/DATABASE")
	}
	cfg, err := a.config()
	if err != nil {
		return err
	} else if err := onlyLocal(cfg, "migrate"); err != nil {
		return err
	}
	if _, err := verified(ctx, cfg.DB); err != nil {
		return hint.Wrap(err, "nothing was moved; `purser verify` says more")
	}
	if err := a.own(ctx, func(_ *config.Config, l *ledger.Ledger) error { return l.MoveTo(ctx, to, owner, nil) }); err != nil {
		return err
	}
	report, err := verified(ctx, to)
	if err != nil {
		return hint.Wrap(err, "the old file is whole; docs/deploy.md says how to go back to it")
	} else if a.json {
		return a.printJSON(map[string]any{"to": ledger.Describe(to), "sessions": report.Chains, "capsules": report.Capsules, "log_size": report.LogSize})
	}
	fmt.Fprintf(a.stdout, "Moved %s in %s to %s, and verified them there.\nNothing is recorded until `db` in %s, or PURSER_DB, has the address that you gave to --to.\n",
		term.Count(report.Capsules, "capsule"), term.Count(report.Chains, "session"), term.Clean(ledger.Describe(to)), term.Clean(cfg.Path()))
	return nil
}

// verified returns the report on a ledger that is valid.
func verified(ctx context.Context, location string) (report *verify.Report, err error) {
	l, err := ledger.OpenReadOnly(ctx, location)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	err = l.View(ctx, func(r *ledger.Reader) error { report, err = verify.Ledger(ctx, r, verify.Options{}); return err })
	if err == nil && !report.Valid {
		err = fmt.Errorf("the ledger at %s does not verify", ledger.Describe(location))
	}
	return report, err
}
