package cli

import (
	"context"
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/term"
)

// A holder keeps held calls: the gate here, or a server's.
type holder interface {
	Waiting(ctx context.Context) ([]*gate.Hold, error)
	Hold(ctx context.Context, id string) (*gate.Hold, error)
	Answer(ctx context.Context, id string, answer gate.Answer) (*gate.Hold, error)
}

// withGate runs fn on the gate of a ledger that exists.
func (a *app) withGate(ctx context.Context, fn func(holder) error) error {
	if cfg, server, err := a.server(); err != nil {
		return err
	} else if server != nil {
		return fn(&gate.Client{Config: cfg, Server: server})
	}
	if err := a.read(ctx, func(*config.Config, *ledger.Reader) error { return nil }); errors.Is(err, errNoLedger) {
		return err
	}
	return a.write(ctx, func(cfg *config.Config, l *ledger.Ledger) error {
		return fn(&gate.Gate{Config: cfg, Adapters: all.Adapters(), Ledger: l})
	})
}

func (a *app) approvalsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "approvals [ID]",
		Short:   "List the calls that wait for a person, or show one",
		Example: "  purser approvals\n  purser approvals k3m9x2qa",
		Args:    takes(0, 1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			if len(ids) == 1 {
				return a.withGate(cmd.Context(), func(g holder) error {
					h, err := g.Hold(cmd.Context(), ids[0])
					if err != nil {
						return err
					} else if a.json {
						return a.printJSON(h)
					}
					printHold(a.stdout, h)
					return nil
				})
			}
			var holds []*gate.Hold
			err := a.withGate(cmd.Context(), func(g holder) (err error) {
				holds, err = g.Waiting(cmd.Context())
				return err
			})
			if err != nil && !errors.Is(err, errNoLedger) {
				return err
			}
			return a.printHolds(holds)
		},
	}
}

func (a *app) printHolds(holds []*gate.Hold) error {
	if a.json {
		return a.printJSON(holds)
	}
	if len(holds) == 0 {
		fmt.Fprintln(a.stdout, "Nothing waits for approval.")
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tHELD\tAGENT\tTOOL\tCALL")
	for _, h := range holds {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", term.Line(h.ID, 20), humanize.Time(h.At), term.Line(h.Agent, 20), term.Line(h.Tool, 30), term.Line(h.Subject, 70))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Next: %s, or reject\n", a.command("approve "+holds[0].ID))
	return nil
}
