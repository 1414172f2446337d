// Package cli is the command line: one file for each command, flags in, text or JSON out.
//
// Data goes to stdout, progress and errors to stderr. The exit status is 0 if all is
// well, 1 if a check said no, and 2 if the command could not run.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/term"
)

// errNo ends a command whose check said no, and which has said why.
var errNo = errors.New("the check failed")

// exitStatus ends a command with the status of a program that it ran.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// app is what every command shares: the streams and the global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	home           string
	json           bool
	began          bool // the command line was understood
	hookStatus     int  // 0, unless an [agent.Aide] has another
}

// Main runs one command, and returns its exit status.
func Main(args []string) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	if a.runHook(args) {
		return a.hookStatus
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	root := a.root()
	root.SetArgs(args)
	failed, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errNo):
		return 1
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case !a.began:
		err = hint.Wrap(err, "see `%s --help`", failed.CommandPath())
	}
	a.warn(err)
	return 2
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "purser",
		Short:         "Keep the books on AI agents",
		Long:          "purser seals what AI agents did into signed chains that anyone can verify,\nand gates each tool call before it runs.",
		Version:       thisBuild().String(),
		Example:       firstSteps,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := checkFlags(cmd)
			a.began = err == nil
			return err
		},
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringVar(&a.home, "home", "", "keep the ledger, keys and settings in `DIR` (default $PURSER_HOME or ~/.purser)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	cobra.EnableCommandSorting = false
	a.addCommands(root)
	a.addCompletions(root)
	tidyHelp(root)
	return root
}

// ballast makes the collector wait for 16 MB more garbage, for a command that streams
// much through a small heap. Its own pages are never touched, and unlike a higher GOGC
// it adds no more to a heap that is large.
func ballast() []byte { return make([]byte, 16<<20) }

// warn prints an error with its hint.
func (a *app) warn(err error) {
	fmt.Fprintf(a.stderr, "purser: %s\n", term.Clean(config.HideTokens(strings.TrimSpace(err.Error()))))
	if traced, ok := errors.AsType[interface {
		error
		Trace() string
	}](err); ok && traced.Trace() != "" {
		fmt.Fprintln(a.stderr, term.Clean(strings.TrimSpace(traced.Trace())))
	}
	if next := hint.Of(err); next != "" {
		fmt.Fprintf(a.stderr, "hint: %s\n", term.Clean(strings.ReplaceAll(next, "`purser ", "`"+a.command(""))))
	}
}

// command returns a purser command as the user must type it to reach the same home.
func (a *app) command(args string) string {
	if a.home == "" {
		return "purser " + args
	}
	return "purser --home " + term.Quote(a.home) + " " + args
}

func (a *app) config() (*config.Config, error) { return config.Load(a.home) }

// write runs fn on the ledger, which is created if there is none.
func (a *app) write(ctx context.Context, fn func(*config.Config, *ledger.Ledger) error) error {
	cfg, err := a.config()
	if err != nil {
		return err
	} else if err := onlyLocal(cfg, "this command"); err != nil {
		return err
	}
	l, err := ledger.Open(ctx, cfg.Home, cfg.DB)
	if err != nil {
		return err
	}
	return errors.Join(fn(cfg, l), l.Close())
}

// errNoLedger is what read returns where nothing was recorded yet.
var errNoLedger = errors.New("there is no ledger")

// read runs fn on a snapshot of the ledger, and creates nothing.
func (a *app) read(ctx context.Context, fn func(*config.Config, *ledger.Reader) error) error {
	cfg, err := a.config()
	if err != nil {
		return err
	} else if err := onlyLocal(cfg, "this command"); err != nil {
		return err
	}
	l, err := ledger.OpenReadOnly(ctx, cfg.DB)
	if errors.Is(err, fs.ErrNotExist) {
		return hint.Wrap(fmt.Errorf("%w at %s", errNoLedger, ledger.Describe(cfg.DB)), "`purser record` makes one")
	} else if err != nil {
		return err
	}
	defer l.Close()
	return l.View(ctx, func(r *ledger.Reader) error { return fn(cfg, r) })
}
