package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/checkout"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hook"
	"github.com/purser-project/purser/internal/install"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [AGENT...]",
		Short: "Check that the installed hooks work",
		Long: `Run each installed hook as its agent would, and say when it last fired and what would
keep it from firing in this folder. It exits 1 on a problem, or if there are no hooks.`,
		Example:           "  purser doctor\n  purser doctor --json",
		ValidArgsFunction: completeHookers,
		RunE:              func(cmd *cobra.Command, names []string) error { return a.doctor(cmd.Context(), names) },
	}
}

type doctorReport struct {
	hooksReport
	Runs      bool        `json:"runs"`
	LastFired time.Time   `json:"last_fired,omitzero"`
	Talk      *talkReport `json:"talk,omitzero"`
	title     string
}

func (a *app) doctor(ctx context.Context, names []string) error {
	cfg, err := a.config()
	if cfg == nil { // a fault in the settings is a finding, further on
		return err
	}
	agents, err := hookers(cfg, names)
	if err != nil {
		return err
	}
	d := install.Doctor{Installer: installer(cfg, false), Environ: os.Environ()}
	project := checkout.Project(d.Dir, cfg.Machine.Home)
	d.FailClosed = func(home string) (bool, error) { return failClosed(ctx, home, project) }

	var reports []doctorReport
	installed, faulty := false, false
	for _, h := range agents {
		r := examine(ctx, d, h)
		installed = installed || r.Installed
		faulty = faulty || len(r.Problems) > 0 || len(names) > 0 && !r.Installed
		reports = append(reports, r)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ok := installed && !faulty
	if a.json {
		err = a.printJSON(map[string]any{"ok": ok, "agents": reports})
	} else {
		a.printDiagnoses(reports)
	}
	if err == nil && !ok {
		return errNo
	}
	return err
}

func examine(ctx context.Context, d install.Doctor, h agent.Hooker) doctorReport {
	found, info := d.Examine(ctx, h), h.Info()
	r := doctorReport{hooksReport: newHooksReport(h, found.Hooks, found.Problems, found.Notes), Runs: found.Runs, title: info.Title}
	r.Files, r.Talk = found.Files, examineTalker(h)
	if !r.Installed {
		if len(r.Problems) == 0 {
			r.Notes = append(r.Notes, strings.TrimSpace("`purser install "+info.Name+"` adds them. "+info.Retention))
		}
		return r
	}
	r.LastFired = hook.LastFired(r.Home, info.Name)
	theirs, err := config.Load(r.Home)
	if err != nil {
		r.Problems = append(r.Problems, fmt.Sprintf("the hook seals nothing while its settings cannot be read: %v", err))
	} else if theirs.Remote() {
		r.examineServer(ctx, theirs)
	}
	// An error is worth telling for a day, or for as long as nothing has fired since.
	if at, text := hook.LastError(r.Home, info.Name); time.Since(at) < 24*time.Hour || text != "" && r.LastFired.Sub(at) < time.Minute {
		r.Notes = append(r.Notes, fmt.Sprintf("Its last error, %s, is in %s: %s", humanize.Time(at), theirs.LogPath(), text))
	}
	return r
}

func (a *app) printDiagnoses(reports []doctorReport) {
	if len(reports) == 0 {
		fmt.Fprintf(a.stdout, "Found no agent on this machine. purser has hooks for: %s.\n", strings.Join(hookerNames(), ", "))
	}
	for _, r := range reports {
		fmt.Fprintf(a.stdout, "%s: %s\n", r.title, r.state())
		if r.Installed {
			runs, fired := "does not run", "has not fired yet"
			if r.Runs {
				runs = "runs"
			}
			if !r.LastFired.IsZero() {
				fired = "last fired " + humanize.Time(r.LastFired)
			}
			files := strings.Join(r.Files, " and ")
			if len(r.Files) > 2 { // some agents have one for each event
				files = fmt.Sprintf("%s and %d more files", r.Files[0], len(r.Files)-1)
			}
			fmt.Fprintf(a.stdout, "  The hook in %s %s, and %s.\n", term.Clean(files), runs, fired)
		}
		a.printRemarks(r.hooksReport)
		if r.Talk != nil {
			fmt.Fprintf(a.stdout, "  %s\n", r.Talk.note)
		}
	}
}
