package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) uninstallCommand() *cobra.Command {
	var gate, dryRun bool
	cmd := &cobra.Command{
		Use:   "uninstall [AGENT...]",
		Short: "Take purser's hooks out of agents' settings",
		Long: `Take purser's hooks out of the settings of the named agents, or of all that are on
this machine. The files go back to what they were. The ledger stays.`,
		Example:           "  purser uninstall\n  purser uninstall --gate",
		ValidArgsFunction: completeHookers,
		RunE: func(_ *cobra.Command, names []string) error {
			cfg, err := a.config()
			if cfg == nil { // a fault in purser's own settings must not trap the user
				return err
			}
			agents, err := hookers(cfg, names)
			if err != nil {
				return err
			}
			if len(agents) == 0 && !a.json {
				fmt.Fprintln(a.stdout, "Found no agent on this machine.")
			}
			in := installer(cfg, dryRun)
			remove := in.Uninstall
			if gate {
				remove = in.Ungate
			}
			_, err = a.changeEach(agents, dryRun, remove)
			return err
		},
	}
	cmd.Flags().BoolVar(&gate, "gate", false, "take out only the gate, and keep recording")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the changes, and write nothing")
	return cmd
}
