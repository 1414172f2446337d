package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/search"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/why"
)

func (a *app) whyCommand() *cobra.Command {
	var q why.Query
	var limit uint
	cmd := &cobra.Command{
		Use:   "why FILE[:LINE]",
		Short: "Name the sessions that wrote a file or a line",
		Long: `List the calls that wrote a file, or one line of it as it is now, the newest first: each
with its prompt, its edit and who allowed it. The repository's other worktrees count,
and failed or refused calls do not. The exit status is 1 if no such call is known.`,
		Example: "  purser why src/cart.py\n  purser why src/cart.py:42",
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 1 || args[0] == "" {
				return errors.New("why needs one file, such as src/cart.py or src/cart.py:42")
			}
			q.Path, q.Line, err = fileAndLine(args[0])
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if q.Dir, err = os.Getwd(); err != nil {
				return err
			}
			var answer *why.Answer
			names := sessionNames{}
			err = a.indexed(cmd.Context(), false, func(cfg *config.Config, x search.Searcher, r ledger.Source) (err error) {
				q.Home, q.Limit = cfg.Machine.Home, int(min(limit, 1<<30))
				answer, err = why.Ask(cmd.Context(), x, r, q)
				for i := 0; err == nil && i < len(answer.Changes); i++ {
					names.add(r, answer.Changes[i].Agent, answer.Changes[i].Session)
				}
				return err
			})
			if err == nil && a.json {
				err = a.printJSON(answer)
			} else if err == nil {
				err = a.printWhy(q, answer, names)
			}
			if err == nil && len(answer.Changes) == 0 {
				return errNo
			}
			return err
		},
	}
	cmd.Flags().UintVarP(&limit, "limit", "n", 10, "show at most `N` changes, or with 0 all")
	return cmd
}

// fileAndLine splits FILE:LINE, also with a column after it, as compilers print it.
func fileAndLine(arg string) (file string, line int, err error) {
	file, number := arg, ""
	if _, err := os.Lstat(arg); err != nil {
		file = strings.TrimSuffix(file, ":")
	}
	for range 2 {
		i := strings.LastIndexByte(file, ':')
		if _, err := os.Lstat(file); err == nil || i < 1 || file[i+1:] == "" || strings.Trim(file[i+1:], "0123456789-") != "" {
			break
		}
		file, number = file[:i], file[i+1:]
	}
	if number == "" {
		return file, 0, nil
	} else if line, err = strconv.Atoi(number); err != nil || line < 1 {
		return "", 0, fmt.Errorf("%s is no line: give one number, from 1 on", number)
	}
	return file, line, nil
}

func (a *app) printWhy(q why.Query, answer *why.Answer, names sessionNames) error {
	screen, subject := term.NewScreen(a.stdout), "file"
	if q.Line > 0 {
		place := term.Command(fmt.Sprintf("%s:%d", q.Path, q.Line), 400)
		screen.Println(screen.Paint(term.Strong, place), "  ", term.Command(answer.Text, room(screen, term.Width(place)+2, 400)))
		screen.Println()
		subject = "line"
	}
	for _, c := range answer.Changes {
		printChange(screen, c, names.of(c.Agent, c.Session))
		screen.Println()
	}
	var remarks []string
	if len(answer.Changes) == 0 {
		remarks = append(remarks, "Not known: no recorded call wrote this "+subject+". A person, a program that an agent ran, or a session that was not recorded or was erased may have.")
	}
	if answer.More {
		remarks = append(remarks, fmt.Sprintf("These are the newest %d; --limit 0 lists all.", len(answer.Changes)))
	} else if answer.Failed > 0 {
		remarks = append(remarks, "Left out: "+term.Count(answer.Failed, "failed or refused call")+".")
	}
	for _, remark := range remarks {
		screen.Paragraph(term.Plain, "", remark)
	}
	if err := screen.Flush(); err != nil {
		return err
	}
	switch {
	case len(answer.Changes) > 0:
		c := answer.Changes[0]
		fmt.Fprintln(a.stderr, "Next:", a.command(fmt.Sprintf("show %s --seq %d", term.Quote(names.of(c.Agent, c.Session)), c.Sequence)))
	case answer.Others > 0:
		fmt.Fprintf(a.stderr, "The file has %s: %s\n", term.Count(answer.Others, "recorded change"), a.command("why "+term.Quote(term.Clean(q.Path))))
	case len(answer.Elsewhere) > 0:
		fmt.Fprintln(a.stderr, "Agents did write files whose paths end the same:")
		for _, path := range answer.Elsewhere {
			fmt.Fprintln(a.stderr, " ", a.command("why "+term.Quote(term.Command(path, 400))))
		}
	}
	return nil
}

func printChange(screen *term.Screen, c why.Change, name string) {
	if c.Part {
		c.Action = "wrote a part of it"
	}
	screen.Println(screen.Paint(term.Accent, name), "  ", term.Line(c.Agent, 20), "  ", stamp(screen, c.At), "  ",
		screen.Paint(term.Strong, c.Action), " with ", term.Command(cmp.Or(c.Tool, "a tool"), 40), screen.Paint(term.Faint, fmt.Sprintf("  --seq %d", c.Sequence)))
	const indent = 13
	width := room(screen, indent, 400)
	field := func(label string, tone term.Tone, lines ...string) {
		for _, line := range lines {
			screen.Println(screen.Paint(term.Faint, term.Pad("  "+label, indent)), screen.Paint(tone, line))
			label = ""
		}
	}
	prose := func(label string, tone term.Tone, text string) {
		if text != "" {
			field(label, tone, term.Wrap(term.Line(text, min(3*width-20, 400)), screen.Room(indent))...)
		}
	}
	for _, doubt := range c.Doubts {
		prose("less sure", term.Warn, string(doubt))
	}
	prose("worktree", term.Plain, c.Worktree)
	prose("prompt", term.Plain, cmp.Or(c.Prompt, "(not recorded)"))
	prose("sub-agent", term.Plain, cmp.Or(c.Task, c.SubAgent))
	prose("allowed by", map[string]term.Tone{"person": term.Good, "nobody": term.Bad}[c.Allowed.By], c.Allowed.Text)

	const most = 8
	code := func(text string) string {
		return ansi.Truncate(term.Visible(strings.ReplaceAll(text[:min(len(text), 4096)], "\t", "    ")), width, "…")
	}
	label, omitted := "edit", c.Omitted+max(len(c.Edit)-most, 0)
	for _, line := range c.Edit[:min(len(c.Edit), most)] {
		tone := map[string]term.Tone{"+": term.Good, "-": term.Bad, " ": term.Faint}[line.Op]
		if line.Asked {
			label = term.Pad(label, indent-4) + ">"
		}
		field(label, tone, code(line.Op+" "+line.Text))
		label = ""
	}
	if c.Command != "" {
		lines := slices.Collect(strings.Lines(c.Command))
		label, omitted = "command", max(len(lines)-most, 0)
		for _, line := range lines[:len(lines)-omitted] {
			field(label, term.Plain, code(strings.TrimRight(line, "\r\n")))
			label = ""
		}
	}
	if omitted > 0 {
		field("", term.Faint, "… "+term.Count(omitted, "more line"))
	}
}
