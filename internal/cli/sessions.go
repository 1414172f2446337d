package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) sessionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "sessions", Short: "List the recorded sessions", Args: cobra.NoArgs}
	filter := filterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var sessions []format.Chain
		err := a.read(cmd.Context(), func(_ *config.Config, r *ledger.Reader) (err error) {
			sessions, err = r.Sessions(filter())
			return err
		})
		if err != nil && !errors.Is(err, errNoLedger) {
			return err
		} else if a.json {
			return a.printJSON(sessions)
		}
		for _, s := range sessions {
			fmt.Fprintln(a.stdout, term.Line(s.Agent+"/"+s.Session+" "+s.Title, 120))
		}
		return nil
	}
	return cmd
}
