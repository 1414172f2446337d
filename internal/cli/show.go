package cli

import (
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
)

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show SESSION", Short: "Show what happened in a session", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.read(cmd.Context(), func(_ *config.Config, r *ledger.Reader) error {
				chain, err := r.Find(sessionName(names[0]))
				if err != nil {
					return err
				}
				return a.printChainJSON(cmd.Context(), r, chain)
			})
		},
	}
}
