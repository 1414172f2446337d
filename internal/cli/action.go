package cli

import "github.com/spf13/cobra"

func (a *app) actionCommand() *cobra.Command {
	return parent("action", "Seal and check action capsules, which hold digests and no content",
		a.actionSealCommand(),
		a.actionTrailCommand(),
		a.actionOpenCommand(),
		a.actionVerifyCommand(),
	)
}
