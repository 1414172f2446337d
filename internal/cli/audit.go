package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/audit"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Say which recorded calls the gate would have stopped",
		Long: `Judge the recorded calls under a policy, and list by rule what it would have stopped.
Use it before you switch the gate on, or to try a change of policy. It writes nothing.`,
		Example: "  purser audit --since 7d\n  purser audit --policy strict\n  purser audit --policy draft.yaml --rule git.discard",
		Args:    takes(0, 0),
	}
	filter := filterFlags(cmd)
	cmd.Flags().Lookup("since").Usage = "only calls made since then: 7d, 12h, today, 2026-03-01"
	cmd.Flags().Lookup("until").Usage = "only calls made by then"
	name := cmd.Flags().String("policy", "", "use this `FILE`, or default or strict, in place of your policy")
	only := cmd.Flags().String("rule", "", "list only the rule with this `ID`")
	examples := cmd.Flags().Uint16("examples", 0, "show `N` different calls for each rule (default 3, or 20 with --rule)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		job := audit.Audit{Adapters: all.Adapters(), Filter: filter(), Examples: 3}
		if cmd.Flags().Changed("examples") {
			job.Examples = int(*examples)
		} else if *only != "" {
			job.Examples = 20
		}
		return a.view(cmd.Context(), func(cfg *config.Config, r ledger.Source) (err error) {
			job.Config = cfg
			if job.Policy, err = a.policies(cmd.Context(), cfg, *name); err != nil {
				return err
			}
			finish := a.auditProgress(&job)
			report, err := job.Run(cmd.Context(), r)
			if finish(); err != nil {
				return err
			}
			for _, problem := range report.Problems {
				a.warn(fmt.Errorf("%s; that project's own rules were left out", problem))
			}
			report.Rules = slices.DeleteFunc(report.Rules, func(rule *audit.Rule) bool { return *only != "" && rule.ID != *only })
			if a.json {
				return a.printJSON(report)
			}
			sessions, err := r.Sessions(ledger.Filter{})
			if err != nil {
				return err
			}
			view := auditView{Screen: term.NewScreen(a.stdout), names: newShortNames(sessions), only: *only}
			return a.printAudit(view, report)
		})
	}
	return cmd
}

// auditProgress draws a bar at a terminal, and returns what clears it.
func (a *app) auditProgress(job *audit.Audit) (finish func()) {
	if !term.Is(a.stderr) {
		return func() {}
	}
	bar := progressbar.NewOptions(100, progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription("Judging"),
		progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(100*time.Millisecond))
	job.Progress = func(done, total int64) { _ = bar.Set64(100 * done / max(total, 1)) }
	return func() { _ = bar.Finish() }
}

type auditView struct {
	*term.Screen
	names shortNames
	only  string
}

func (a *app) printAudit(v auditView, report *audit.Report) error {
	v.summary(report)
	var flagged [][]term.Cell
	next := ""
	for _, rule := range report.Rules {
		if rule.Verdict == policy.Flag && v.only == "" {
			flagged = append(flagged, []term.Cell{{Text: term.Line(rule.ID, 60)}, {Text: term.Count(rule.Calls, "call")}})
			continue
		}
		v.rule(rule)
		if len(rule.Examples) > 0 && next == "" {
			next = fmt.Sprintf("show %s --seq %d", term.Quote(v.name(rule.Examples[0])), rule.Examples[0].Sequence)
		}
	}
	if len(flagged) > 0 {
		v.Println()
		v.Table([]term.Column{{Title: "ONLY FLAGGED BY"}, {}}, flagged)
	}
	if v.only != "" && len(report.Rules) == 0 {
		v.Println("\nNo call was decided by a rule named ", term.Line(v.only, 80), ".")
	}
	if err := v.Flush(); err != nil {
		return err
	}
	if next != "" {
		fmt.Fprintf(a.stderr, "\nNext: %s\n", a.command(next))
	}
	return nil
}

func (v auditView) summary(r *audit.Report) {
	text := "Judged " + term.Count(r.Calls, "call") + " in " + term.Count(r.Sessions, "session") + "."
	switch stopped := r.Ask + r.Deny; {
	case r.Calls == 0:
		text = "No recorded call fits, so none was judged."
	case stopped == 0:
		text += "\nNone would have been stopped."
	default:
		text += fmt.Sprintf("\n%s would have been stopped (%s%%): %s denied, %s held for a person.", humanize.Comma(int64(stopped)),
			humanize.FtoaWithDigits(100*float64(stopped)/float64(r.Calls), 2), humanize.Comma(int64(r.Deny)), humanize.Comma(int64(r.Ask)))
	}
	if r.Unjudged > 0 {
		text += "\nLeft out " + term.Count(r.Unjudged, "call") + " whose arguments are missing or cut."
	}
	if r.Unseen > 0 {
		text += "\nLeft out " + term.Count(r.Unseen, "call") + " that no hook is shown."
	}
	v.Paragraph(term.Plain, "", text)
}

func (v auditView) name(e audit.Example) string {
	return v.names.of(format.Chain{Agent: e.Agent, Session: e.Session})
}

func (v auditView) rule(rule *audit.Rule) {
	tone := map[policy.Verdict]term.Tone{policy.Deny: term.Bad, policy.Ask: term.Warn}[rule.Verdict]
	counts := term.Count(rule.Calls, "call") + " in " + term.Count(rule.Sessions, "session")
	if rule.Refused > 0 {
		counts += ", " + humanize.Comma(int64(rule.Refused)) + " refused at the time"
	}
	v.Println("\n", v.Paint(tone, term.Pad(string(rule.Verdict), 4)), " ", v.Paint(term.Strong, term.Line(rule.ID, 60)), "  ", counts)
	const indent = "     "
	room := cmp.Or(v.Room(len(indent)), pipedLine)
	for _, e := range rule.Examples {
		v.Println(indent, term.Command(e.Tool+" "+e.Subject, room))
		// A command may be cut before the part that the rule is about; the reason quotes it.
		v.Paragraph(term.Faint, indent+"  ", term.Line(e.Reason, 2*room-8))
		v.Println(indent, "  ", v.Paint(term.Faint, fmt.Sprintf("%s, %s --seq %d", e.At.Local().Format("2006-01-02 15:04"), v.name(e), e.Sequence)))
	}
	if rule.Safer != "" {
		v.Paragraph(term.Good, indent, "Safer: "+rule.Safer)
	}
}
