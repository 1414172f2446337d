package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/runner/builtin"
	"github.com/purser-project/purser/internal/runner/child"
	"github.com/purser-project/purser/internal/runner/suite"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) harnessTestCommand() *cobra.Command {
	var o suite.Options
	var python string
	cmd := &cobra.Command{
		Use:   "test NAME|PATH [-- ARGS...]",
		Short: "Run a harness through the ten scenarios of the conformance suite",
		Long: `Run a harness on a throwaway ledger, against a scripted model: no key is needed.
The suite counts the runs of each tool, interrupts a turn, and kills the harness
to see it resume. The exit status is 1 if a scenario fails.`,
		Example: `  purser harness test anthropic
  purser harness test langgraph --entry app:graph
  purser harness test ./my-harness --only resume`,
		Args: takes(1, many),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			var agent runner.Agent
			placeCode(&agent, &runner.Agent{Harness: args[0], Entry: o.Entry, Python: python}, ".")
			agent.Harness = args[0]
			o.Start = func(ctx context.Context, env []string) (*child.Harness, error) {
				f := newFinder(cfg)
				f.Env = append(f.Env, env...)
				return startAlone(ctx, f, specOf(&agent), args[1:])
			}
			if o.Provider == "" && args[0] == "anthropic" {
				o.Provider = args[0]
			}
			o.Provider = cmp.Or(o.Provider, "openai")
			return a.testHarness(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Entry, "entry", "", "give a framework's harness an agent, as `MODULE:NAME`")
	flags.StringVar(&python, "python", "", pythonHelp)
	flags.StringVar(&o.Provider, "provider", "", "name the scripted model as one of `API`: openai or anthropic (default: openai, but for that harness)")
	flags.StringSliceVar(&o.Only, "only", nil, "run only the scenarios in `LIST`")
	flags.DurationVar(&o.Timeout, "timeout", time.Minute, "fail a turn that takes longer than `DURATION`")
	return cmd
}

// startAlone starts a harness in a process of its own, even if it is built in.
func startAlone(ctx context.Context, f *child.Finder, s child.Spec, args []string) (*child.Harness, error) {
	switch {
	case s.Name != filepath.Base(s.Name):
		program, err := filepath.Abs(s.Name)
		if err == nil {
			program, err = exec.LookPath(program)
		}
		if err != nil {
			return nil, fmt.Errorf("%s cannot be run: %w", s.Name, cmp.Or(errors.Unwrap(err), err))
		}
		return f.StartProgram(ctx, filepath.Base(program), ".", append([]string{program}, args...)...)
	case len(args) > 0:
		return nil, errors.New("arguments go only with the path of a program, such as ./" + s.Name)
	case slices.ContainsFunc(f.BuiltIn, func(h harness.Harness) bool { return h.Info().Name == s.Name }):
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		return f.StartProgram(ctx, s.Name, "", self, "harness", "serve", s.Name)
	}
	return f.Start(ctx, s)
}

func (a *app) testHarness(ctx context.Context, o suite.Options) error {
	screen := term.NewScreen(a.stdout)
	if !a.json {
		o.Each = func(s suite.Outcome) { printScenario(screen, s) }
	}
	report, err := suite.Run(ctx, o)
	if err != nil {
		return err
	} else if a.json {
		err = a.printJSON(report)
	} else {
		screen.Println()
		screen.Println(fmt.Sprintf("%s: %d passed, %d failed, %d unsupported",
			term.Line(report.Harness.Name+" "+report.Harness.Version, 80), report.Passed, report.Failed, report.Unsupported))
		err = screen.Flush()
	}
	if err == nil && !report.OK {
		return errNo
	}
	return err
}

func printScenario(screen *term.Screen, s suite.Outcome) {
	mark, tone := "✓", term.Good
	switch s.Status {
	case suite.Failed:
		mark, tone = "✗", term.Bad
	case suite.Unsupported:
		mark, tone = "-", term.Warn
	}
	screen.Println(screen.Paint(tone, mark) + " " + term.Pad(s.Name, 16) + screen.Paint(tone, s.Status))
	if s.Message != "" {
		screen.Paragraph(term.Plain, "    ", term.Clean(s.Message))
	}
	if lines := strings.Split(strings.TrimSpace(s.Trace), "\n"); s.Trace != "" {
		for _, line := range lines[max(0, len(lines)-8):] {
			screen.Println("    " + screen.Paint(term.Faint, term.Clean(line)))
		}
	}
	_ = screen.Flush() // the last flush reports a failure
}

// harnessServeCommand gives a built-in harness a process of its own, which the suite can kill.
func (a *app) harnessServeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve NAME", Hidden: true, Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := (&child.Finder{BuiltIn: builtin.All(os.Getenv)}).Open(cmd.Context(), child.Spec{Name: args[0]})
			if err != nil {
				return err
			}
			return harness.Serve(h)
		},
	}
}
