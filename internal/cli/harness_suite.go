package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/runner/builtin"
	"github.com/purser-project/purser/internal/runner/child"
)

// harnessServeCommand gives a built-in harness a process of its own, which the suite can kill.
func (a *app) harnessServeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve NAME", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := (&child.Finder{BuiltIn: builtin.All(os.Getenv)}).Open(cmd.Context(), child.Spec{Name: args[0]})
			if err != nil {
				return err
			}
			return harness.Serve(h)
		},
	}
}
