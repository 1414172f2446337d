package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/timeline"
)

type showFlags struct {
	sequence       int64
	tail           uint
	full, problems bool
}

func (a *app) showCommand() *cobra.Command {
	var flags showFlags
	cmd := &cobra.Command{
		Use:   "show SESSION",
		Short: "Show what happened in a session",
		Long: `Show a session as a timeline. A call is one entry, with the gate's decision, a
person's answer and its result. The number beside an entry is for --seq.

SESSION is an id, a unique prefix of one, agent/id, or "last". With --json it prints
every capsule as it was signed, in the order of the chain.`,
		Example: "  purser show last\n  purser show last --problems\n  purser show 4f2a --seq 12\n  purser show 4f2a --json > session.json",
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) != 1 {
				return fmt.Errorf(`show needs one session, such as "last", and got %d`, len(names))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.view(cmd.Context(), func(_ *config.Config, r ledger.Source) error {
				chain, err := r.Find(sessionName(names[0]))
				switch {
				case err != nil:
					return err
				case cmd.Flags().Changed("seq"):
					return a.showCapsule(r, chain, flags.sequence)
				case a.json && (flags.problems || flags.tail > 0):
					return hint.Wrap(errors.New("--json prints the whole chain, since a part would not verify"), "leave out --problems and --tail, or pick a capsule with --seq")
				case a.json:
					return a.printChainJSON(cmd.Context(), r, chain)
				}
				return a.showTimeline(cmd.Context(), r, chain, flags)
			})
		},
	}
	cmd.Flags().Int64Var(&flags.sequence, "seq", 0, "show capsule `N` whole")
	cmd.Flags().BoolVar(&flags.full, "full", false, "cut nothing, and add arguments and results")
	cmd.Flags().BoolVar(&flags.problems, "problems", false, "only what failed, is missing, or drew the gate's notice")
	cmd.Flags().UintVar(&flags.tail, "tail", 0, "only the last `N` entries")
	cmd.MarkFlagsMutuallyExclusive("seq", "problems")
	cmd.MarkFlagsMutuallyExclusive("seq", "tail")
	return cmd
}

func (f showFlags) shows(e *timeline.Entry) bool {
	return e.Remarkable() || !f.problems && (f.full || !e.Aside)
}

func (a *app) showTimeline(ctx context.Context, r ledger.Source, chain format.Chain, flags showFlags) error {
	t, err := timeline.Read(ctx, r, chain)
	if err != nil {
		return err
	}
	first := 0
	if flags.tail > 0 {
		first = t.Len()
		for left := flags.tail; left > 0 && first > 0 && ctx.Err() == nil; {
			first--
			if e, err := t.Entry(first); err != nil {
				return err
			} else if flags.shows(e) {
				left--
			}
		}
	}
	view := newTimelineView(term.NewScreen(a.stdout), chain, t.SubAgents(), flags.full)
	view.heading()
	var models []string
	var erased []int64
	shown := 0
	for i := first; i < t.Len(); i++ {
		e, err := t.Entry(i)
		if err != nil {
			return err
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		if e.Kind == timeline.KindErased {
			erased = append(erased, e.Sequence)
		}
		if e.Model != "" && len(models) < 8 && !slices.Contains(models, e.Model) {
			models = append(models, e.Model)
		}
		if flags.shows(e) {
			view.entry(e)
			shown++
		}
	}
	if shown == 0 && flags.problems {
		view.Println("\nNothing failed, is missing, or drew the gate's notice.")
	}
	if len(erased) > 0 {
		erasures, err := ledger.Erasures(r, chain)
		if err != nil {
			return err
		}
		view.erasures(erased, erasures)
	}
	view.footing(models)
	return view.Flush()
}
