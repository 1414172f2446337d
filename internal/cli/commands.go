package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// addCommands lists the commands in the order of the help page.
func (a *app) addCommands(root *cobra.Command) {
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Record",
		a.recordCommand(),
		a.sessionsCommand(),
		a.showCommand(),
		a.searchCommand(),
		a.whyCommand(),
		a.sealCommand(),
		a.installCommand(),
		a.uninstallCommand(),
		a.doctorCommand(),
		a.hookCommand(),
	)
	group("Prove",
		a.verifyCommand(),
		a.exportCommand(),
		a.checkpointCommand(),
		a.keysCommand(),
		a.eraseCommand(),
	)
	group("Gate",
		a.checkCommand(),
		a.policyCommand(),
		a.auditCommand(),
		a.approvalsCommand(),
		a.approveCommand(),
		a.rejectCommand(),
		a.mcpCommand(),
	)
	group("Attest", a.actionCommand())
	group("Run",
		a.runCommand(),
		a.workerCommand(),
		a.artifactCommand(),
		a.harnessCommand(),
		a.vaultCommand(),
	)
	group("Talk",
		a.talkCommand(),
		a.usageCommand(),
	)
	group("Serve",
		a.withPrivate(a.serveCommand()),
		a.tokenCommand(),
		a.migrateCommand(),
	)
	root.AddCommand(a.versionCommand())
}

// parent returns a command that only holds others, and shows their first examples.
func parent(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	var examples []string
	for _, child := range commands {
		if example, _, _ := strings.Cut(child.Example, "\n"); example != "" {
			examples = append(examples, example)
		}
	}
	cmd.Example = strings.Join(examples, "\n")
	return cmd
}
