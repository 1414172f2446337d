package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) artifactCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "artifact SESSION [NAME]",
		Short: "List the files that a session's harness has kept, or print one",
		Example: `  purser artifact last
  purser artifact last report.pdf > report.pdf`,
		Args: takes(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.read(cmd.Context(), func(_ *config.Config, view *ledger.Reader) error {
				session, err := runner.Find(view, args[0])
				if err != nil {
					return err
				} else if len(args) == 1 {
					files, err := runner.Artifacts(view, session)
					if err != nil {
						return err
					}
					return a.listArtifacts(files)
				}
				file, err := runner.Artifact(view, session, args[1])
				switch {
				case err != nil:
				case a.json:
					err = a.printJSON(file)
				case term.Is(a.stdout):
					_, err = fmt.Fprint(a.stdout, term.Clean(string(file.Data)))
				default:
					_, err = a.stdout.Write(file.Data)
				}
				return err
			})
		},
	}
}

func (a *app) listArtifacts(files []harness.File) error {
	if a.json {
		return a.printJSON(files)
	}
	screen := term.NewScreen(a.stdout)
	if len(files) == 0 {
		screen.Println("The session has no artifacts.")
	}
	for _, file := range files {
		about := fmt.Sprintf("%s, SHA-256 %s", term.Count(int(file.Size), "byte"), file.SHA256)
		if file.SHA256 == "" {
			about = "not kept here: " + file.URI
		}
		screen.Println(term.Line(file.Name, 255) + "  " + screen.Paint(term.Faint, term.Line(about, 2000)))
	}
	return screen.Flush()
}
