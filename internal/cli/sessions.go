package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
)

// screenful is how many sessions a terminal gets unless --limit says otherwise.
const screenful = 30

func (a *app) sessionsCommand() *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:     "sessions",
		Short:   "List the recorded sessions",
		Long:    "List the recorded sessions, the last active first.",
		Example: "  purser sessions --since 7d\n  purser sessions --project . --json",
		Args:    takes(0, 0),
	}
	filter := filterFlags(cmd)
	cmd.Flags().UintVarP(&limit, "limit", "n", 0, "list at most `N` sessions, or with 0 all (default 30 at a terminal)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var everything []format.Chain
		err := a.view(cmd.Context(), func(_ *config.Config, r ledger.Source) (err error) {
			everything, err = r.Sessions(ledger.Filter{})
			for i := range everything {
				if c := &everything[i]; c.Title == "" && !a.json && err == nil {
					var erased bool
					if erased, err = r.PromptErased(*c); erased {
						c.Title = "(erased)"
					}
				}
			}
			return err
		})
		if err != nil && !errors.Is(err, errNoLedger) {
			return err
		}
		f := filter()
		selected := slices.DeleteFunc(slices.Clone(everything), func(c format.Chain) bool { return !f.Selects(c) })
		if !cmd.Flags().Changed("limit") && !a.json && term.Is(a.stdout) {
			limit = screenful
		}
		listed := selected
		if limit > 0 {
			listed = selected[:min(uint(len(selected)), limit)]
		}
		switch {
		case a.json:
			return a.printJSON(listed)
		case len(everything) == 0:
			fmt.Fprintf(a.stdout, "Nothing is recorded yet. `%s` seals your agents' sessions.\n", a.command("record"))
		case len(selected) == 0:
			fmt.Fprintf(a.stdout, "No session fits. The ledger has %s, of %s.\n", term.Count(len(everything), "session"), agentsOf(everything))
		default:
			return a.printSessions(listed, selected, newShortNames(everything))
		}
		return nil
	}
	return cmd
}

func (a *app) printSessions(listed, selected []format.Chain, names shortNames) error {
	screen, now := term.NewScreen(a.stdout), time.Now()
	count := func(n int64, tone term.Tone) term.Cell {
		if n == 0 {
			return term.Cell{}
		}
		return term.Cell{Text: humanize.Comma(n), Tone: tone}
	}
	var rows [][]term.Cell
	for _, s := range listed {
		active, project, tokens := term.When(s.EndedAt, now), term.Line(folderName(s.Dir), max(screen.Width/7, 12)), ""
		if screen.Width == 0 { // a file is read on another day
			active, project = s.EndedAt.Local().Format("2006-01-02 15:04"), term.Line(folderName(s.Dir), 80)
		}
		if sum := s.Tokens.Input + s.Tokens.Output + s.Tokens.CacheRead + s.Tokens.CacheWrite; sum > 0 {
			tokens = term.Short(sum)
		}
		rows = append(rows, []term.Cell{
			{Text: names.of(s), Tone: term.Accent}, {Text: term.Line(s.Agent, 20)}, {Text: active}, {Text: project},
			{Text: humanize.Comma(s.ToolCalls)}, count(s.Failed, term.Plain), count(s.Denied+s.Held, term.Warn),
			count(s.Mismatches, term.Bad), count(s.Gaps, term.Warn), {Text: tokens, Tone: term.Faint}, {Text: term.Line(s.Title, 120)},
		})
	}
	screen.Table([]term.Column{
		{Title: "SESSION"}, {Title: "AGENT", Spare: 4}, {Title: "ACTIVE", Spare: 1}, {Title: "PROJECT", Sparse: true, Spare: 2},
		{Title: "CALLS", Right: true, Spare: 3}, {Title: "FAILED", Right: true, Sparse: true, Spare: 5},
		{Title: "STOPPED", Right: true, Sparse: true}, {Title: "MISMATCH", Right: true, Sparse: true},
		{Title: "GAPS", Right: true, Sparse: true, Spare: 6}, {Title: "TOKENS", Right: true, Sparse: true, Spare: 7}, {Title: "TITLE"},
	}, rows)
	if err := screen.Flush(); err != nil {
		return err
	}
	var totals format.Totals
	for _, s := range selected {
		totals.Add(s.Totals)
	}
	remarks := term.NewScreen(a.stderr)
	remarks.Println()
	remarks.Paragraph(term.Plain, "", term.Count(len(selected), "session")+", "+describeTotals(totals)+".")
	if len(listed) < len(selected) {
		remarks.Println(fmt.Sprintf("These are the latest %d; --limit 0 lists all.", len(listed)))
	}
	remarks.Println("Next: ", a.command("show "+term.Quote(names.of(listed[0]))))
	return remarks.Flush()
}

// describeTotals names the calls, and each other count that is not zero.
func describeTotals(t format.Totals) string {
	parts := []string{term.Count(t.ToolCalls, "tool call")}
	add := func(n int64, text string) {
		if n > 0 {
			parts = append(parts, text)
		}
	}
	add(t.Failed, humanize.Comma(t.Failed)+" failed")
	add(t.NoResult, humanize.Comma(t.NoResult)+" with no result")
	add(t.Denied, humanize.Comma(t.Denied)+" denied")
	add(t.Held, humanize.Comma(t.Held)+" held")
	add(t.Mismatches, term.Count(t.Mismatches, "mismatch"))
	add(t.Gaps, term.Count(t.Gaps, "gap"))
	return strings.Join(parts, ", ")
}

func agentsOf(chains []format.Chain) string {
	var agents []string
	for _, c := range chains {
		agents = append(agents, c.Agent)
	}
	slices.Sort(agents)
	return term.Line(strings.Join(slices.Compact(agents), ", "), 200)
}

// folderName returns the last element of a path from any system.
func folderName(dir string) string {
	trimmed := strings.TrimRight(dir, `/\`)
	if trimmed == "" {
		return dir
	}
	return trimmed[strings.LastIndexAny(trimmed, `/\`)+1:]
}

// shortNames holds the ids of all sessions, sorted.
type shortNames []string

func newShortNames(chains []format.Chain) shortNames {
	ids := make(shortNames, len(chains))
	for i, c := range chains {
		ids[i] = c.Session
	}
	slices.Sort(ids)
	return ids
}

// of returns a short name by which `show` finds the session. A generated id is cut to
// a unique prefix; one that a person chose stays whole.
func (ids shortNames) of(c format.Chain) string {
	id := c.Session
	at, _ := slices.BinarySearch(ids, id)
	if at+1 < len(ids) && ids[at+1] == id || id == "last" || strings.Contains(id, "/") || strings.HasPrefix(id, "-") {
		return term.Command(c.Agent+"/"+id, 400)
	}
	if len(id) < 32 || strings.Trim(id, "0123456789abcdefABCDEF-") != "" {
		return term.Command(id, 400)
	}
	length := 8
	for _, i := range []int{at - 1, at + 1} {
		for i >= 0 && i < len(ids) && length < len(id) && (strings.HasPrefix(ids[i], id[:length]) || id[length-1] == '-') {
			length++
		}
	}
	return id[:length]
}
