package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) sealCommand() *cobra.Command {
	w := ledger.Write{Origin: format.FromSDK}
	cmd := &cobra.Command{
		Use:   "seal --agent NAME --session ID",
		Short: "Seal specs from standard input",
		Long: `Seal specs, given as JSON Lines on standard input, into one session's chain.
A key that the chain already has is passed over, so sending a spec twice is safe.
With --json it prints a receipt for each spec once that is on disk.`,
		Example: `  echo '{"key":"1","tool":"deploy","arguments":{"to":"staging"},"result":"ok"}' |
    purser seal --agent release-bot --session 2026-03-01`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			w.Agent = all.Name(w.Agent)
			if err := ledger.CheckChain(w.Agent, w.Session, w.Origin); err != nil {
				return err
			}
			if term.Is(a.stdin) {
				return hint.Wrap(errors.New("seal reads specs from standard input"), "see `purser seal --help`")
			}
			return a.sink(cmd.Context(), func(cfg *config.Config, l record.Sink) error { return a.seal(cmd.Context(), cfg, l, w) })
		},
	}
	cmd.Flags().StringVar(&w.Agent, "agent", "", "the agent's `NAME`")
	cmd.Flags().StringVar(&w.Session, "session", "", "the session's `ID`")
	_ = cmd.MarkFlagRequired("agent")
	_ = cmd.MarkFlagRequired("session")
	return cmd
}

func (a *app) seal(ctx context.Context, cfg *config.Config, l record.Sink, w ledger.Write) error {
	recorder, err := record.New(cfg, l)
	if err != nil {
		return err
	}
	var summary record.Summary
	given := 0
	err = record.ReadSpecs(a.stdin, func(specs []capsule.Spec) error {
		w.Specs = specs
		receipts, err := recorder.Seal(ctx, w, &summary)
		given += len(receipts)
		for i := 0; a.json && err == nil && i < len(receipts); i++ {
			err = a.printJSONLine(struct {
				Key string `json:"key"`
				ledger.Receipt
			}{specs[i].Key, receipts[i]})
		}
		return err
	})
	switch {
	case err != nil && given > 0:
		return hint.Wrap(err, "what came before it (%s) is sealed; sending everything again is safe", term.Count(given, "spec"))
	case err != nil:
		return err
	case summary.Excluded > 0:
		fmt.Fprintf(a.stderr, "Left out %s of an excluded project.\n", term.Count(summary.Excluded, "spec"))
	}
	if a.json {
		return nil
	}
	if summary.Capsules == 0 {
		fmt.Fprintf(a.stdout, "Found nothing new in %s.\n", term.Count(given, "spec"))
	} else {
		fmt.Fprintf(a.stdout, "Sealed %s in %s/%s, %s redacted.\n", term.Count(summary.Capsules, "capsule"),
			term.Clean(w.Agent), term.Clean(w.Session), term.Count(summary.Redacted, "secret"))
	}
	return nil
}
