package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hook"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/verify"
)

type recordFlags struct {
	agent, session   string
	since            time.Time
	dryRun, finalize bool
}

func (a *app) recordCommand() *cobra.Command {
	var flags recordFlags
	cmd := &cobra.Command{
		Use:   "record [PATH...]",
		Short: "Seal what agents' transcripts hold",
		Long: `Seal what is new in agents' transcripts. Running it again is always safe.

With no PATH it searches every agent's own folder. With a file or a folder it tells
the agent from the content, and in a folder it passes over other files.`,
		Example: "  purser record\n  purser record --since 7d\n  purser record --home .try examples",
		RunE:    func(cmd *cobra.Command, paths []string) error { return a.record(cmd.Context(), paths, flags) },
	}
	cmd.Flags().StringVar(&flags.agent, "agent", "", "only this `AGENT`'s transcripts")
	cmd.Flags().StringVar(&flags.session, "session", "", "only the session whose `ID` begins so")
	cmd.Flags().Var(timeFlag{at: &flags.since}, "since", "only transcripts changed since then: 7d, 12h, today, 2026-03-01")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "say what would be sealed, and write nothing")
	cmd.Flags().BoolVar(&flags.finalize, "finalize", false, "verify the ledger afterwards")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "finalize")
	return cmd
}

func (a *app) record(ctx context.Context, paths []string, flags recordFlags) error {
	defer runtime.KeepAlive(ballast())
	cfg, err := a.config()
	if err != nil {
		return err
	}
	finder, err := findTranscripts(cfg, paths, flags.agent)
	if err != nil {
		return err
	}
	summary := &record.Summary{}
	if len(finder.Sources) > 0 || cfg.Remote() {
		summary, err = a.recordSources(ctx, cfg, finder.Sources, flags)
	}
	if err != nil {
		if summary != nil && summary.Capsules > 0 {
			fmt.Fprintf(a.stderr, "Sealed %s, and then stopped.\n", describeSummary(summary))
		}
		return err
	}
	summary.Problems = append(finder.Problems, summary.Problems...)
	for _, problem := range summary.Problems {
		a.warn(problem)
	}
	var verified *verify.Report
	var verifyErr error
	if flags.finalize {
		verified, verifyErr = a.verify(ctx, nil, verify.Options{})
	}
	if err := errors.Join(a.printRecorded(summary, verified, finder.Looked, flags), verifyErr); err != nil {
		return err
	}
	if verified != nil && !a.json {
		a.printVerified(verified)
	}
	if verified != nil && !verified.Valid {
		return errNo
	}
	if len(paths) == 0 && summary.Capsules > 0 && !a.json && !flags.dryRun {
		a.suggestHooks(cfg, finder.Sources)
	}
	if len(paths) > 0 && len(summary.Problems) > 0 {
		return fmt.Errorf("%s could not be recorded", term.Count(len(summary.Problems), "file"))
	}
	return nil
}

func findTranscripts(cfg *config.Config, paths []string, only string) (*record.Finder, error) {
	adapters, finder := all.Adapters(), &record.Finder{}
	if only != "" {
		adapter, err := all.Find(only)
		if err != nil {
			return nil, err
		}
		adapters = []agent.Adapter{adapter}
	}
	if len(paths) == 0 {
		finder.Discover(adapters, cfg.Machine)
	}
	for _, path := range paths {
		if err := finder.Named(adapters, path); err != nil {
			return nil, err
		}
	}
	return finder, nil
}

func (a *app) recordSources(ctx context.Context, cfg *config.Config, sources []record.Source, flags recordFlags) (*record.Summary, error) {
	var sink record.Sink
	switch {
	case cfg.Remote():
		c, err := client.New(cfg)
		if err != nil {
			return nil, err
		}
		sink = c
	case flags.dryRun:
		l, err := ledger.OpenReadOnly(ctx, cfg.DB)
		if err == nil {
			defer l.Close()
			sink = l
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	default:
		l, err := ledger.Open(ctx, cfg.Home, cfg.DB)
		if err != nil {
			return nil, err
		}
		defer l.Close()
		sink = l
	}
	if flags.dryRun {
		sink = &record.Dry{Ledger: sink}
	}
	recorder, err := record.New(cfg, sink)
	if err != nil {
		return nil, err
	}
	recorder.Session, recorder.Since = flags.session, flags.since
	if term.Is(a.stderr) {
		var bar *progressbar.ProgressBar
		recorder.Progress = func(done, total int64) {
			if bar == nil {
				bar = progressbar.NewOptions64(max(total, 1), progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription("Sealing"),
					progressbar.OptionShowBytes(true), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(100*time.Millisecond))
			}
			_ = bar.Set64(done) // a bar that cannot be drawn is no reason to stop
		}
		defer func() {
			if bar != nil {
				_ = bar.Finish()
			}
		}()
	}
	summary, err := recorder.Record(ctx, sources)
	if err == nil && !flags.dryRun {
		err = recorder.Resend(ctx, summary)
	}
	return summary, err
}

func (a *app) printRecorded(s *record.Summary, verified *verify.Report, looked []string, flags recordFlags) error {
	if a.json {
		problems := []string{}
		for _, problem := range s.Problems {
			problems = append(problems, problem.Error())
		}
		return a.printJSON(struct {
			*record.Summary
			DryRun   bool           `json:"dry_run"`
			Looked   []string       `json:"looked"`
			Errors   []string       `json:"problems"`
			Verified *verify.Report `json:"verify,omitzero"`
		}{s, flags.dryRun, looked, problems, verified})
	}
	switch {
	case s.Transcripts == 0 && s.Capsules == 0 && len(looked) > 0 && flags.since.IsZero():
		whose := ""
		if flags.agent != "" {
			whose = " of " + term.Clean(flags.agent)
		}
		fmt.Fprintf(a.stdout, "Found no transcripts%s. Looked in:\n  %s\n", whose, term.Clean(strings.Join(looked, "\n  ")))
		fmt.Fprintf(a.stderr, "If they are elsewhere, name the folder: %s\n", a.command("record PATH"))
		return nil
	case s.Capsules == 0 && flags.session != "":
		fmt.Fprintf(a.stdout, "Found nothing new of a session whose id begins with %q in %s.\n", flags.session, term.Count(s.Transcripts, "transcript"))
	case s.Capsules == 0:
		fmt.Fprintf(a.stdout, "Found nothing new in %s.\n", term.Count(s.Transcripts, "transcript"))
	case flags.dryRun:
		fmt.Fprintf(a.stdout, "Would seal %s.\n", describeSummary(s))
	default:
		fmt.Fprintf(a.stdout, "Sealed %s.\n", describeSummary(s))
	}
	if s.Excluded > 0 {
		fmt.Fprintf(a.stdout, "Left out %s of excluded projects.\n", term.Count(s.Excluded, "transcript"))
	}
	if s.Mismatches > 0 {
		fmt.Fprintf(a.stdout, "%s ran without the gate's leave.\n", term.Count(s.Mismatches, "call"))
	}
	if s.Capsules > 0 && !flags.dryRun && !flags.finalize {
		fmt.Fprintf(a.stdout, "Next: %s\n", a.command("sessions"))
	}
	return nil
}

// suggestHooks speaks up if the hooks of an agent in use have never fired.
func (a *app) suggestHooks(cfg *config.Config, sources []record.Source) {
	var retention []string
	asked, missing := map[string]bool{}, false
	for _, source := range sources {
		if info := source.Adapter.Info(); !asked[info.Name] {
			if asked[info.Name] = true; hook.LastFired(cfg.Home, info.Name).IsZero() {
				missing, retention = true, append(retention, info.Retention)
			}
		}
	}
	if missing {
		fmt.Fprintf(a.stderr, "To seal new turns as they happen: %s\n", a.command("install"))
	}
	for _, warning := range retention {
		if warning != "" {
			fmt.Fprintln(a.stderr, warning)
		}
	}
}

func describeSummary(s *record.Summary) string {
	return fmt.Sprintf("%s, %s (%d failed), %s, %s redacted", term.Count(s.Sessions, "session"),
		term.Count(s.ToolCalls, "tool call"), s.Failed, term.Count(s.Gaps, "gap"), term.Count(s.Redacted, "secret"))
}
