package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/runner/builtin"
	"github.com/purser-project/purser/internal/runner/child"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/vault"
)

const pythonHelp = "look for Python's harnesses with `PYTHON` (default: $PURSER_PYTHON or python3)"

func newFinder(cfg *config.Config) *child.Finder {
	f := &child.Finder{BuiltIn: builtin.All(cfg.Machine.Getenv), Env: os.Environ()}
	f.Secret = func() (func(string) bool, error) {
		secrets, err := vault.Load(cfg.Home)
		scrubber := secrets.Scrubber()
		return func(value string) bool {
			return value == cfg.DB || cfg.Token != "" && strings.Contains(value, cfg.Token) || config.HideTokens(value) != value || scrubber.Scrub(value) != value
		}, err
	}
	if cfg.Machine.Getenv("PURSER_HARNESS_STDERR") != "" {
		f.Stderr = cleanStderr{}
	}
	return f
}

// cleanStderr keeps what a harness prints from steering the terminal.
type cleanStderr struct{}

func (cleanStderr) Write(p []byte) (int, error) {
	_, err := os.Stderr.WriteString(term.Clean(string(p)))
	return len(p), err
}

func specOf(a *runner.Agent) child.Spec {
	return child.Spec{Name: a.Harness, Python: a.Python, Entry: a.Entry, Dir: a.EntryDir}
}

func harnesses(cfg *config.Config) func(context.Context, *runner.Agent) (harness.Harness, error) {
	f := newFinder(cfg)
	return func(ctx context.Context, a *runner.Agent) (harness.Harness, error) { return f.Open(ctx, specOf(a)) }
}

func (a *app) harnessCommand() *cobra.Command {
	return parent("harness", "List the loops that can run an agent, and test one", a.harnessListCommand(), a.harnessTestCommand(), a.harnessServeCommand())
}

func (a *app) harnessListCommand() *cobra.Command {
	var python string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the harnesses that can be found, and why one cannot be used",
		Long: `Load every harness: those built in, the programs named purser-harness-NAME on the
PATH, and the entry points in Python's group purser.adapters. A name is looked for
in that order.`,
		Example: "  purser harness list\n  purser harness list --python .venv/bin/python",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			found := newFinder(cfg).List(cmd.Context(), python)
			if err := cmd.Context().Err(); err != nil {
				return err
			} else if a.json {
				return a.printJSON(found)
			}
			return a.printHarnesses(found)
		},
	}
	cmd.Flags().StringVar(&python, "python", "", pythonHelp)
	return cmd
}

func (a *app) printHarnesses(found child.Listing) error {
	screen := term.NewScreen(a.stdout)
	nameWidth, versionWidth := 0, 0
	for _, e := range found.Harnesses {
		nameWidth, versionWidth = max(nameWidth, term.Width(term.Line(e.Name, 40))), max(versionWidth, term.Width(term.Line(e.Version, 20)))
	}
	for _, e := range found.Harnesses {
		mark := screen.Paint(term.Good, "✓")
		if e.Error != "" || e.Conflict != "" {
			mark = screen.Paint(term.Bad, "✗")
		}
		screen.Println(fmt.Sprintf("%s %s  %s  %s", mark, term.Pad(term.Line(e.Name, 40), nameWidth), term.Pad(term.Line(e.Version, 20), versionWidth),
			screen.Paint(term.Faint, term.Line(e.Kind+" "+e.Source, 300))))
		for _, why := range []string{e.Error, e.Conflict} {
			if why != "" {
				screen.Paragraph(term.Warn, "    ", term.Clean(why))
			}
		}
	}
	if found.PythonError != "" {
		screen.Paragraph(term.Faint, "", "Python's harnesses are not listed: "+term.Clean(found.PythonError))
	}
	return screen.Flush()
}
