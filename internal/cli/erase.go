package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/erase"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/term"
)

type eraseFlags struct {
	erase.Request
	reason             string
	match, yes, dryRun bool
}

func (a *app) eraseCommand() *cobra.Command {
	var flags eraseFlags
	var sequence int64
	cmd := &cobra.Command{
		Use:   "erase [SESSION] --reason WHY",
		Short: "Remove a leaked secret or a person's data after sealing",
		Long: `Remove the text of capsules for good. Their hashes, signatures and places remain, with a
signed note of who erased them, when and why, so the ledger still verifies. It lists
what will go, capsules that quote it too, and asks first.`,
		Example: `  purser erase 4f2a --seq 17 --reason 'printed a password'
  purser erase --match --reason 'leaked token' < token.txt
  purser erase --before 2026-01-01 --reason 'retention'`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				flags.Session = sessionName(args[0])
			}
			if cmd.Flags().Changed("seq") {
				flags.Sequence = &sequence
			}
			if strings.TrimSpace(flags.reason) == "" && !flags.dryRun {
				return hint.Wrap(errors.New("an erasure needs a reason"), "give one with --reason; it is sealed for good")
			}
			if flags.match {
				if flags.Text, err = a.readText(); err != nil {
					return err
				} else if strings.Contains(flags.reason, flags.Text) {
					return errors.New("the reason holds the text, and would seal it again")
				}
			}
			return a.erase(cmd.Context(), flags)
		},
	}
	cmd.Flags().Int64Var(&sequence, "seq", 0, "only capsule `N` of the session")
	cmd.Flags().BoolVar(&flags.match, "match", false, "only capsules that hold the text on standard input")
	cmd.Flags().Var(timeFlag{at: &flags.Before}, "before", "only capsules from before then: 2026-01-01, 90d")
	cmd.Flags().StringVar(&flags.reason, "reason", "", "`WHY`, for the signed note")
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "only list what would go")
	return cmd
}

// readText reads the text to erase. As an argument it would end up in the shell's history.
func (a *app) readText() (string, error) {
	var text []byte
	var err error
	if term.Is(a.stdin) {
		text, err = term.ReadHidden(a.stdin, a.stderr, "Text to erase: ")
	} else if text, err = io.ReadAll(io.LimitReader(a.stdin, 64<<10+1)); len(text) > 64<<10 {
		err = errors.New("the text to erase has over 64 KiB; a part of it will do")
	}
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); err == nil && len(text) == 0 {
		err = errors.New("there is no text on standard input")
	}
	return string(text), err
}

func (a *app) erase(ctx context.Context, flags eraseFlags) error {
	plan, err := a.planErasure(ctx, flags.Request)
	if err != nil {
		return err
	}
	if !a.json {
		printPlan(a.stdout, plan)
	} else if !flags.yes && !flags.dryRun {
		printPlan(a.stderr, plan)
	}
	erased := 0
	if !flags.dryRun {
		if plan.Size() > 0 && !flags.yes {
			if err := a.confirm(ctx, "Erase them for good?"); err != nil {
				return err
			}
		}
		// With nothing to erase it still clears the files, which an earlier run may have failed to.
		erased, err = a.carryErasure(ctx, plan, flags.reason)
	}
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(struct {
			*erase.Plan
			Erased int `json:"erased"`
		}{plan, erased})
	case erased > 0:
		fmt.Fprintf(a.stdout, "Erased %s. Backups, exports and the agents' own transcripts still have the text.\n", term.Count(erased, "capsule"))
	}
	return nil
}

func (a *app) planErasure(ctx context.Context, request erase.Request) (plan *erase.Plan, err error) {
	err = a.either(func(_ *config.Config, c *client.Client) error {
		c.Patience, plan = longJob, &erase.Plan{}
		return c.Post(ctx, "/v1/erasures/plan", request, plan)
	}, func() error {
		return a.read(ctx, func(_ *config.Config, r *ledger.Reader) (err error) {
			plan, err = erase.Find(r, request)
			return err
		})
	})
	return plan, err
}

func (a *app) carryErasure(ctx context.Context, plan *erase.Plan, reason string) (erased int, err error) {
	cfg, server, err := a.server()
	if err != nil {
		return 0, err
	}
	cleaner, err := record.NewCleaner(cfg)
	if err != nil {
		return 0, err
	}
	if reason = cleaner.Text(reason); server != nil {
		var result api.EraseResult
		server.Patience = longJob
		err = server.Post(ctx, "/v1/erasures", api.EraseOrder{Plan: *plan, Reason: reason}, &result)
		return result.Erased, err
	}
	err = a.write(ctx, func(_ *config.Config, l *ledger.Ledger) (err error) {
		erased, err = erase.Carry(ctx, l, plan, localUser(), reason)
		return err
	})
	return erased, err
}

// confirm asks at the terminal, also when standard input has carried data.
func (a *app) confirm(ctx context.Context, question string) error {
	in := a.stdin
	if !term.Is(in) {
		name := "/dev/tty"
		if runtime.GOOS == "windows" {
			name = "CONIN$"
		}
		tty, err := os.Open(name)
		if err != nil || !term.Is(a.stderr) {
			return hint.Wrap(errors.New("there is no terminal to ask at, so nothing was changed"), "pass --yes to go ahead")
		}
		defer tty.Close()
		in = tty
	}
	if !term.Confirm(in, a.stderr, question) || ctx.Err() != nil {
		fmt.Fprintln(a.stderr, "Nothing was changed.")
		return errNo
	}
	return nil
}

func printPlan(w io.Writer, plan *erase.Plan) {
	const maxSessions, maxCapsules = 20, 10
	if plan.Size() == 0 {
		fmt.Fprintln(w, "Nothing to erase.")
	} else {
		fmt.Fprintf(w, "To erase: %s in %s\n", term.Count(plan.Size(), "capsule"), term.Count(len(plan.Sessions), "session"))
	}
	for _, s := range plan.Sessions[:min(len(plan.Sessions), maxSessions)] {
		fmt.Fprintf(w, "  %s/%s\n", term.Clean(s.Agent), term.Clean(s.Session))
		for _, c := range s.Capsules[:min(len(s.Capsules), maxCapsules)] {
			note := ""
			if c.Quotes {
				note = " (quotes it)"
			}
			fmt.Fprintf(w, "  %6d  %s  %s%s\n", c.Sequence, c.At.Local().Format("2006-01-02 15:04"), term.Clean(string(c.Kind)), note)
		}
		if more := len(s.Capsules) - maxCapsules; more > 0 {
			fmt.Fprintf(w, "          and %d more\n", more)
		}
	}
	if more := len(plan.Sessions) - maxSessions; more > 0 {
		fmt.Fprintf(w, "  and %s more; --dry-run --json lists all\n", term.Count(more, "session"))
	}
	for _, sequence := range plan.Kept {
		fmt.Fprintf(w, "Capsule %d of purser/ledger holds the text too, and that chain is never erased.\n", sequence)
	}
}
