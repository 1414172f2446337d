package cli

import (
	"context"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/attest"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) actionOpenCommand() *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:     "open",
		Short:   "List what was held and never closed, or dispatched and never confirmed",
		Example: "  purser action open\n  purser action open --only held",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			open, err := a.openActions(cmd.Context(), only)
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(open)
			case len(open.Statements) == 0:
				fmt.Fprintln(a.stdout, "Nothing is open.")
			}
			screen := term.NewScreen(a.stdout)
			for _, s := range open.Statements {
				screen.Println(screen.Paint(term.Strong, term.Line(s.Action+": "+s.State, 200)),
					screen.Paint(term.Faint, "  "+term.Line(s.Developer, 80)+", "+s.At.Local().Format("2006-01-02 15:04")))
				screen.Println("  ", term.Line(s.ID, 64))
			}
			if open.More > 0 {
				screen.Println(fmt.Sprintf("%d later ones are not shown.", open.More))
			}
			return screen.Flush()
		},
	}
	cmd.Flags().StringVar(&only, "only", "", "list only what is in this `STATE`: held or dispatched")
	return cmd
}

func (a *app) openActions(ctx context.Context, only string) (open api.Statements, err error) {
	err = a.either(func(_ *config.Config, c *client.Client) error {
		return c.Get(ctx, "/v1/actions/open", url.Values{"only": {only}, "limit": {"10000"}}, &open)
	}, func() error {
		return a.read(ctx, func(_ *config.Config, r *ledger.Reader) (err error) {
			open.Statements, err = attest.Open(r, only, "")
			return err
		})
	})
	return open, err
}
