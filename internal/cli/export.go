package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/export"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) exportCommand() *cobra.Command {
	var (
		name, out   string
		sequence    int64
		checkpoints []string
	)
	cmd := &cobra.Command{
		Use:   "export [SESSION...]",
		Short: "Write sessions to a file that others can check",
		Long: `Write the sessions that are named or selected, or else all, and say what that discloses.

  bundle    a folder of chains, with the checkpoint and proofs that they are in the log
  html      one page that shows and verifies a bundle in a browser, offline
  db        a bundle with one SQLite file for each session, as agent-capsule keeps them
  cps       one session as the JSON array that qp-capsule verifies; a folder if PATH ends in / or .zip
  jsonl     a capsule to a line, with the checkpoint and proofs
  csv       a capsule to a row, not signed
  markdown  the timeline for people to read, not signed
  aac       the action capsules alone, as a ledger.jsonl: digests and no content

Without --format, a PATH that ends in .html, .jsonl, .csv or .md gives that format.
A folder becomes one archive if PATH ends in .zip, or goes to standard output.`,
		Example: "  purser export last --out review.zip\n  purser export --project . --since 7d --format csv --out week.csv\n" +
			"  purser export 4f2a --seq 17 --out one.zip",
	}
	filter := filterFlags(cmd)
	cmd.Flags().StringVarP(&name, "format", "f", string(export.Bundle), "the `FORMAT`: bundle, html, db, cps, jsonl, csv, markdown or aac")
	cmd.Flags().StringVarP(&out, "out", "o", "", "write to this new `PATH` (default standard output)")
	cmd.Flags().Int64Var(&sequence, "seq", 0, "prove only capsule `N` of the session")
	cmd.Flags().StringArrayVar(&checkpoints, "checkpoint", nil, "prove that the log extends the checkpoint in `FILE`")
	cmd.RunE = func(cmd *cobra.Command, sessions []string) (err error) {
		options := export.Options{Folder: export.IsArchive(out) || out != "" && os.IsPathSeparator(out[len(out)-1])}
		if !cmd.Flags().Changed("format") {
			name = cmp.Or(formatOf(out), name)
		}
		if options.Format, err = export.ParseFormat(name); err != nil {
			return err
		}
		if cmd.Flags().Changed("seq") {
			if options.Sequence = &sequence; len(sessions) != 1 {
				return errors.New("--seq needs one SESSION")
			}
		}
		earlier, err := readCheckpoints(checkpoints)
		if err != nil {
			return err
		}
		for _, checkpoint := range earlier {
			options.Checkpoints = append(options.Checkpoints, checkpoint.Note)
		}
		defer runtime.KeepAlive(ballast())
		return a.view(cmd.Context(), func(_ *config.Config, r ledger.Source) (err error) {
			if options.Sessions, err = selectSessions(r, sessions, filter()); err != nil {
				return err
			}
			e, err := export.New(cmd.Context(), r, options)
			switch {
			case errors.Is(err, export.ErrDiverged):
				a.warn(err)
				return errNo
			case err != nil:
				return err
			case out != "" && out != "-":
				err = e.Save(cmd.Context(), out)
			case a.json || e.IsFolder() && (out == "" || term.Is(a.stdout)):
				return hint.Wrap(errors.New("the export needs a place"), "add --out PATH")
			default:
				out, err = "", e.Stream(cmd.Context(), a.stdout)
			}
			if err != nil {
				return err
			}
			return a.printExported(&e.Summary, out)
		})
	}
	return cmd
}

// formatOf returns the format that a file's name asks for, if it is plain which.
func formatOf(path string) string {
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".csv", ".jsonl", ".html":
		return extension[1:]
	case ".md":
		return string(export.Markdown)
	}
	return ""
}

// selectSessions returns those of the named sessions, or of all, that pass a filter.
func selectSessions(r ledger.Source, names []string, f ledger.Filter) (chains []format.Chain, err error) {
	if len(names) == 0 {
		return r.Sessions(f)
	}
	for _, name := range names {
		c, err := r.Find(sessionName(name))
		if err != nil {
			return nil, err
		}
		if f.Selects(c) || c.Agent == format.OwnAgent { // the latter is refused, with the reason
			chains = append(chains, c)
		}
	}
	return chains, nil
}

// printExported reports on stderr if the export itself took stdout.
func (a *app) printExported(s *export.Summary, path string) error {
	if a.json {
		return a.printJSON(struct {
			Path string `json:"path"`
			*export.Summary
		}{path, s})
	}
	w, to, file := a.stderr, "", "FILE"
	if path != "" {
		w, to, file = a.stdout, " to "+term.Line(path, 400), term.Quote(path)
	}
	if s.Format == export.AAC {
		fmt.Fprintf(w, "Exported %s%s.\nIt discloses times, verdicts, digests, and the names of operators, agents and actions.\n", term.Count(s.Capsules, "action capsule"), to)
		for _, warning := range s.Warnings {
			fmt.Fprintf(w, "Warning: %s.\n", term.Clean(warning))
		}
		fmt.Fprintf(w, "To check it: purser action verify %s --store --key %s\n", term.Clean(file), term.Clean(strings.Join(append([]string{s.Key}, s.LaterKeys...), " --key ")))
		return nil
	}
	fmt.Fprintf(w, "Exported %s of %s%s.\nIt discloses:\n", term.Count(s.Capsules, "capsule"), term.Count(s.Sessions, "session"), to)
	fmt.Fprintf(w, "  - their text as it was sealed, with prompts, arguments, results, paths and names (%s)\n", describeKinds(s.Kinds))
	if s.Excerpt && s.Erased == 0 && s.Kinds[capsule.KindPrompt] == 0 {
		fmt.Fprintln(w, "  - up to 280 characters of the prompt that led to it, which a capsule quotes")
	}
	if s.Erased > 0 {
		fmt.Fprintf(w, "  - that %d of them had their text erased\n", s.Erased)
	}
	if s.Proved {
		fmt.Fprintf(w, "  - of the ledger's own chain: %s\n", describeKinds(s.Own))
		if s.Own[format.KindPolicy] > 0 {
			fmt.Fprintln(w, "  - the whole text of those policies")
		}
		if s.Own[format.KindErasure]+s.Own[format.KindHandover] > 0 {
			fmt.Fprintln(w, "  - the reasons given for those erasures or key changes, and who erased")
		}
		fmt.Fprintf(w, "  - that the log has %s, and where these stand in it; of any others, only hashes\n", term.Count(s.LogSize, "capsule"))
	}
	for _, warning := range s.Warnings {
		fmt.Fprintf(w, "Warning: %s.\n", term.Clean(warning))
	}
	if s.Format == export.CSV || s.Format == export.Markdown {
		fmt.Fprintln(w, "It is not signed, so nobody can check it; --format bundle is.")
	} else {
		fmt.Fprintf(w, "To check it: purser verify %s --key %s\n", term.Clean(file), term.Clean(strings.Join(append([]string{s.Key}, s.LaterKeys...), " --key ")))
	}
	return nil
}

func describeKinds(counts map[capsule.Kind]int64) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", term.Line(string(kind), 40), counts[kind]))
	}
	return strings.Join(parts, ", ")
}
