package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/voice"
)

func (a *app) usageCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "usage",
		Short:   "Show what voice calls have cost",
		Example: "  purser usage\n  purser usage --json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var all struct {
				Days    []voice.Day `json:"days"`
				Seconds float64     `json:"seconds"`
				Dollars float64     `json:"dollars"`
			}
			err := a.read(cmd.Context(), func(_ *config.Config, r *ledger.Reader) (err error) { all.Days, err = voice.Usage(r); return err })
			if err != nil && !errors.Is(err, errNoLedger) {
				return err
			}
			for _, day := range all.Days {
				all.Seconds, all.Dollars = all.Seconds+day.Seconds, all.Dollars+day.Dollars
			}
			if a.json {
				return a.printJSON(all)
			} else if len(all.Days) == 0 {
				_, err := fmt.Fprintf(a.stdout, "No calls yet. `%s` starts one.\n", a.command("talk AGENT"))
				return err
			}
			for _, day := range append(all.Days, voice.Day{Date: "in all", Seconds: all.Seconds, Dollars: all.Dollars}) {
				fmt.Fprintf(a.stdout, "%-10s  %8s  %7s\n", day.Date, term.Span(time.Duration(day.Seconds)*time.Second), fmt.Sprintf("$%.2f", day.Dollars))
			}
			_, err = fmt.Fprintf(a.stdout, "\nReckoned at $%.2f a minute; OpenAI's own bill decides.\n", voice.Price)
			return err
		},
	}
}
