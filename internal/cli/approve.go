package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/term"
)

type answerFlags struct {
	gate.Answer
	always, yes bool
}

func (a *app) approveCommand() *cobra.Command {
	flags := answerFlags{Answer: gate.Answer{Approve: true}}
	cmd := &cobra.Command{
		Use:     "approve ID",
		Short:   "Let a held call run once",
		Long:    "Show a held call and approve it. The same call, in the same session and folder,\nthen passes once. At a terminal it asks first.",
		Example: "  purser approve k3m9x2qa\n  purser approve k3m9x2qa --always --note 'only touches staging'",
		Args:    takes(1, 1),
		RunE:    func(cmd *cobra.Command, ids []string) error { return a.answer(cmd.Context(), ids[0], flags) },
	}
	cmd.Flags().BoolVar(&flags.always, "always", false, "also add a rule that allows exactly this call in this project")
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	cmd.Flags().StringVar(&flags.Note, "note", "", "seal this `TEXT` with the approval")
	return cmd
}

func (a *app) rejectCommand() *cobra.Command {
	flags := answerFlags{yes: true}
	cmd := &cobra.Command{
		Use:     "reject ID",
		Short:   "Refuse a held call",
		Example: "  purser reject k3m9x2qa --note 'use the staging database'",
		Args:    takes(1, 1),
		RunE:    func(cmd *cobra.Command, ids []string) error { return a.answer(cmd.Context(), ids[0], flags) },
	}
	cmd.Flags().StringVar(&flags.Note, "note", "", "tell the agent this `TEXT` if it tries again")
	return cmd
}

func (a *app) answer(ctx context.Context, id string, flags answerFlags) error {
	return a.withGate(ctx, func(g holder) error {
		own, local := g.(*gate.Gate)
		if flags.always && !local {
			return hint.Wrap(errors.New("--always does not work against a server"), "approve it once, or add an allow rule to the server's policy")
		}
		h, err := g.Hold(ctx, id)
		if err != nil {
			return err
		} else if err := h.Answerable(); err != nil {
			return err
		}
		rule, saveRule := "", func() error { return nil }
		if flags.always {
			if rule, saveRule, err = own.PlanAlways(h); err != nil {
				return err
			}
		}
		if !flags.yes && term.Is(a.stdin) {
			if printHold(a.stderr, h); !term.Confirm(a.stdin, a.stderr, "\nApprove it?") || ctx.Err() != nil {
				fmt.Fprintln(a.stderr, "It still waits.")
				return errNo
			}
		} else if !a.json {
			printHold(a.stdout, h)
			fmt.Fprintln(a.stdout)
		}
		flags.By = cmp.Or(record.User(), "the local user")
		if h, err = g.Answer(ctx, id, flags.Answer); err != nil {
			return err
		}
		if err := saveRule(); err != nil {
			return fmt.Errorf("the call is approved once, but the rule was not saved: %w", err)
		}
		switch {
		case a.json:
			return a.printJSON(struct {
				*gate.Hold
				Rule string `json:"rule,omitzero"`
			}{h, rule})
		case flags.always:
			fmt.Fprintf(a.stdout, "Approved. Rule %s in %s allows this call from now on.\n", rule, own.Config.PolicyPath())
		case flags.Approve && h.CallerWaits:
			fmt.Fprintf(a.stdout, "Approved. The call was waiting, and goes on by itself. If its caller has stopped, the approval lasts until %s.\n", h.Expires.Local().Format("Jan 2 15:04"))
		case flags.Approve:
			fmt.Fprintf(a.stdout, "Approved. Tell the agent to try again: the same call passes once, until %s.\n", h.Expires.Local().Format("Jan 2 15:04"))
		default:
			fmt.Fprintln(a.stdout, "Rejected.")
		}
		return nil
	})
}

// printHold shows a call whole, with nothing in it that a terminal would hide.
func printHold(w io.Writer, h *gate.Hold) {
	fmt.Fprintf(w, "Hold %s (%s, held %s)\n", h.ID, h.State, humanize.Time(h.At))
	field := func(indent, name, text string) {
		if text != "" {
			// A line of the call can never pass for one of ours.
			text = strings.ReplaceAll(term.Visible(text), "\n", "\n"+indent+"        | ")
			fmt.Fprintf(w, "%s%-9s %s\n", indent, term.Visible(strings.ReplaceAll(name, "\n", " "))+":", text)
		}
	}
	field("  ", "session", h.Agent+"/"+h.Session)
	field("  ", "folder", h.Dir)
	field("  ", "why", strings.TrimSpace(h.Reason+" ("+strings.Join(h.Rules, ", ")+")"))
	field("  ", "tool", h.Tool)
	var members map[string]json.RawMessage
	if json.Unmarshal(h.Arguments, &members) != nil {
		field("    ", "input", string(h.Arguments))
	} else if len(members) == 0 {
		field("    ", "input", h.Subject)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		if json.Unmarshal(members[name], &text) != nil || text == "" {
			text = string(members[name])
		}
		field("    ", name, text)
	}
}
