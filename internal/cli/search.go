package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/search"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) searchCommand() *cobra.Command {
	var q search.Query
	var kinds []string
	var limit uint
	var reindex bool
	cmd := &cobra.Command{
		Use:   "search QUERY",
		Short: "Find text in prompts, replies, commands, paths and output",
		Long: `Find the capsules that have all the words of QUERY, in any case and also inside longer
words, the newest first. Words within double quotes must occur together. Nothing else
is special. The exit status is 1 if nothing was found.`,
		Example: `  purser search flaky login test
  purser search --kind call --since 7d -- push --force
  purser search --exact 'connection refused' --project .`,
	}
	filter := filterFlags(cmd)
	cmd.Flag("since").Usage, cmd.Flag("until").Usage = "only what happened since then: 7d, 12h, today, 2026-03-01", "only what happened by then"
	cmd.Flags().StringVar(&q.Session, "session", "", "only this `SESSION`")
	cmd.Flags().StringSliceVar(&kinds, "kind", nil, "only these `KINDS` of text: "+strings.ReplaceAll(strings.Trim(fmt.Sprint(search.Kinds()), "[]"), " ", ","))
	cmd.Flags().StringVar(&q.Tool, "tool", "", "only calls of this `TOOL`")
	cmd.Flags().BoolVarP(&q.Exact, "exact", "e", false, "take all of QUERY for one phrase")
	cmd.Flags().UintVarP(&limit, "limit", "n", 20, "show at most `N` hits, or with 0 all")
	cmd.Flags().BoolVar(&reindex, "reindex", false, "build the index anew first")
	cmd.Args = func(cmd *cobra.Command, words []string) error {
		for _, kind := range kinds {
			q.Kinds = append(q.Kinds, search.Kind(kind))
		}
		if len(words) == 0 && cmd.Flags().NFlag() == 0 {
			return errors.New("search needs something to look for")
		}
		return q.Check()
	}
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		q.Text, q.Filter, q.Session, q.Limit = strings.Join(words, " "), filter(), sessionName(q.Session), int(min(limit, 1<<30))
		var result *search.Hits
		names := sessionNames{}
		err := a.indexed(cmd.Context(), reindex, func(_ *config.Config, x search.Searcher, r ledger.Source) (err error) {
			result, err = x.Search(cmd.Context(), q)
			for i := 0; err == nil && !a.json && i < len(result.Hits); i++ {
				names.add(r, result.Hits[i].Agent, result.Hits[i].Session)
			}
			return err
		})
		switch {
		case err != nil:
		case a.json:
			err = a.printJSON(result)
		case len(result.Hits) == 0:
			fmt.Fprintln(a.stderr, "Nothing was found.")
		default:
			err = a.printHits(result, names)
		}
		if err == nil && len(result.Hits) == 0 {
			return errNo
		}
		return err
	}
	return cmd
}

// indexed is [app.view] with the search index, which it first brings up to date if it can.
func (a *app) indexed(ctx context.Context, rebuild bool, fn func(*config.Config, search.Searcher, ledger.Source) error) error {
	defer runtime.KeepAlive(ballast())
	cfg, server, err := a.server()
	switch {
	case err != nil:
		return err
	case server != nil && rebuild:
		return onlyLocal(cfg, "--reindex")
	case server != nil:
		r := server.Reader(ctx)
		return fn(cfg, search.On(server, r), r)
	}
	l, err := ledger.OpenReadOnly(ctx, cfg.DB)
	if errors.Is(err, fs.ErrNotExist) {
		return hint.Wrap(fmt.Errorf("%w at %s", errNoLedger, ledger.Describe(cfg.DB)), "`purser record` makes one")
	} else if err != nil {
		return err
	}
	defer l.Close()
	if rebuild {
		if err := search.Clear(ctx, cfg.DB); err != nil {
			return err
		}
	}
	x := search.New(l)
	defer x.Close()
	var bar *progressbar.ProgressBar
	err = x.Update(ctx, func(done, total int64) {
		if bar == nil && total > 4096 && term.Is(a.stderr) {
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription("Indexing"),
				progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(100*time.Millisecond))
		}
		if bar != nil {
			_ = bar.Set64(done) // a bar that cannot be drawn is no reason to stop
		}
	})
	if bar != nil {
		_ = bar.Finish()
	}
	if err != nil && ctx.Err() == nil {
		a.warn(fmt.Errorf("the index cannot be updated, so this may be slow: %s", err.Error()))
	}
	err = l.View(ctx, func(r *ledger.Reader) error { return fn(cfg, x.In(r), r) })
	_ = x.Mend(ctx) // else the next search meets the damage too, and is as right as this one
	return err
}

// sessionNames holds short names for a few sessions, without listing all the others.
type sessionNames map[[2]string]string

func (names sessionNames) add(r ledger.Source, agent, session string) {
	if names[[2]string{agent, session}] != "" {
		return
	}
	finds := func(name string) bool {
		found, err := r.Find(name)
		return err == nil && found.Agent == agent && found.Session == session
	}
	name := shortNames{session}.of(format.Chain{Agent: agent, Session: session})
	for name != session && strings.HasPrefix(session, name) && (strings.HasSuffix(name, "-") || !finds(name)) {
		name = session[:len(name)+1]
	}
	if name == session && !finds(name) {
		name = agent + "/" + session
	}
	name = term.Command(name, 400)
	names[[2]string{agent, session}] = name
}

func (names sessionNames) of(agent, session string) string { return names[[2]string{agent, session}] }

// stamp returns a time briefly for a screen, and whole for a file that is read on another day.
func stamp(screen *term.Screen, t time.Time) string {
	if screen.Width == 0 {
		return t.Local().Format("2006-01-02 15:04")
	}
	return term.When(t, time.Now())
}

// printHits lists each session once, at the place of its newest hit.
func (a *app) printHits(result *search.Hits, names sessionNames) error {
	screen := term.NewScreen(a.stdout)
	var sessions [][]search.Hit
	places := map[string]int{}
	for _, h := range result.Hits {
		name := names.of(h.Agent, h.Session)
		if _, known := places[name]; !known {
			places[name], sessions = len(sessions), append(sessions, nil)
		}
		sessions[places[name]] = append(sessions[places[name]], h)
	}
	for i, hits := range sessions {
		if i > 0 {
			screen.Println()
		}
		h := hits[0]
		name := names.of(h.Agent, h.Session)
		about := strings.TrimRight("  "+term.Line(h.Agent, 20)+"  "+term.Line(folderName(h.Dir), 30), " ") + "  "
		heading := screen.Paint(term.Accent, name) + about + screen.Paint(term.Faint, term.Line(h.Title, 120))
		screen.Println(ansi.Truncate(strings.TrimRight(heading, " "), max(room(screen, 0, 1000), term.Width(name)+1), "…"))
		for _, h := range hits {
			printHit(screen, h)
		}
	}
	if err := screen.Flush(); err != nil {
		return err
	}
	first := result.Hits[0]
	summary := term.Count(len(result.Hits), "hit") + " in " + term.Count(len(sessions), "session") + "."
	if result.More {
		summary += " These are the newest; --limit 0 lists all."
	}
	fmt.Fprintf(a.stderr, "\n%s\nNext: %s\n", summary,
		a.command(fmt.Sprintf("show %s --seq %d", term.Quote(names.of(first.Agent, first.Session)), first.Sequence)))
	return nil
}

// room returns the columns left beside used ones, or piped where the screen has no width.
func room(screen *term.Screen, used, piped int) int {
	if screen.Width == 0 {
		return piped
	}
	return screen.Room(used)
}

func printHit(screen *term.Screen, h search.Hit) {
	label := term.Line(string(h.Kind), 20)
	if h.Kind == capsule.KindCall && h.Tool != "" {
		label = term.Command(h.Tool, 40)
	}
	state := map[capsule.Status]string{capsule.StatusFailure: " failed", capsule.StatusBlocked: " refused"}[h.Status]
	lead := fmt.Sprintf("%6d  %s  ", h.Sequence, stamp(screen, h.At))
	subject := ""
	if h.Tool != "" && !slices.ContainsFunc(h.Excerpts, func(e search.Excerpt) bool { return plainExcerpt(e) == h.Summary }) {
		subject = strings.TrimRight(" "+term.Command(within(h.Dir, h.Summary), room(screen, term.Width(lead+label+state)+1, 120)), " ")
	}
	screen.Println(ansi.Truncate(screen.Paint(term.Faint, lead)+screen.Paint(term.Strong, label)+screen.Paint(term.Warn, state)+subject, room(screen, 0, 1000), "…"))
	for _, e := range h.Excerpts {
		lead := "        "
		if h.Tool != "" && e.Kind != search.Call && e.Kind != search.Gate {
			lead += string(e.Kind) + ": "
		}
		screen.Println(screen.Paint(term.Faint, lead), highlight(screen, e, room(screen, len(lead), 400)))
	}
}

// within drops a folder from the start of a path.
func within(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, dir); ok && len(dir) > 1 && len(rest) > 1 && (rest[0] == '/' || rest[0] == '\\') {
		return rest[1:]
	}
	return path
}

func plainExcerpt(e search.Excerpt) (text string) {
	for _, span := range e.Spans {
		text += span.Text
	}
	return text
}

// highlight fits an excerpt to a width, with its first match in view.
func highlight(screen *term.Screen, e search.Excerpt, width int) (line string) {
	blanks := strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")
	whole := term.Width(term.Visible(blanks.Replace(plainExcerpt(e))))
	for i, span := range e.Spans {
		text := term.Visible(blanks.Replace(span.Text))
		if over := min(term.Width(text)-width/4, whole-width); i == 0 && !span.Match && len(e.Spans) > 1 && over > 0 {
			text = ansi.TruncateLeft(text, over+1, "…")
		}
		if span.Match {
			text = screen.Paint(term.Warn, screen.Paint(term.Strong, text))
		}
		line += text
	}
	return ansi.Truncate(line, width, "…")
}
