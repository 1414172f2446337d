package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/install"
	"github.com/purser-project/purser/internal/term"
)

// hooksReport is the state of one agent's hooks, for --json.
type hooksReport struct {
	Agent      string   `json:"agent"`
	Installed  bool     `json:"installed"`
	Gate       bool     `json:"gate"`
	FailClosed bool     `json:"fail_closed"`
	Notify     bool     `json:"notify"`
	Program    string   `json:"program,omitzero"`
	Home       string   `json:"home,omitzero"`
	Files      []string `json:"files"`
	Problems   []string `json:"problems"`
	Notes      []string `json:"notes"`
}

func newHooksReport(h agent.Hooker, hooks *agent.Hooks, problems, notes []string) hooksReport {
	r := hooksReport{Agent: h.Info().Name, Problems: problems, Notes: notes}
	if hooks != nil {
		r.Installed, r.Gate, r.FailClosed, r.Notify = true, hooks.Gate, hooks.Strict, hooks.Notify
		r.Program, r.Home = hooks.Program, hooks.Home
	}
	return r
}

func (r hooksReport) state() string {
	switch {
	case len(r.Problems) > 0:
		return term.Count(len(r.Problems), "problem")
	case r.FailClosed:
		return "recorded and gated, failing closed"
	case r.Gate:
		return "recorded and gated"
	case r.Notify:
		return "recorded through notify"
	case r.Installed:
		return "recorded"
	}
	return "no hooks"
}

// printRemarks prints a report's problems and notes under its heading.
func (a *app) printRemarks(r hooksReport) {
	line := func(label, text string) {
		fmt.Fprintf(a.stdout, "  %s%s\n", label, term.Clean(strings.ReplaceAll(text, "`purser ", "`"+a.command(""))))
	}
	for _, problem := range r.Problems {
		line("problem: ", problem)
	}
	for _, note := range r.Notes {
		line("", note)
	}
}

type changeReport struct {
	hooksReport
	DryRun bool   `json:"dry_run"`
	Diff   string `json:"diff,omitzero"`
	Error  string `json:"error,omitzero"`
}

// changeEach changes each agent's settings and says so. One agent's broken file does
// not hold up the others.
func (a *app) changeEach(agents []agent.Hooker, dryRun bool, do func(agent.Hooker) (install.Change, error)) (changed bool, err error) {
	var reports []changeReport
	var failures []error
	for _, h := range agents {
		change, err := do(h)
		if err != nil {
			failures = append(failures, err)
			reports = append(reports, changeReport{hooksReport: hooksReport{Agent: h.Info().Name}, DryRun: dryRun, Error: err.Error()})
			continue
		}
		r := changeReport{hooksReport: newHooksReport(h, change.Hooks, change.Problems, change.Notes), DryRun: dryRun}
		for _, edit := range change.Edits {
			r.Files, changed = append(r.Files, edit.Path), true
			if dryRun {
				r.Diff += string(diff.Diff(edit.Path, edit.Before, edit.Path, edit.After))
			}
		}
		if reports = append(reports, r); !a.json {
			a.printChange(h.Info().Title, r, change.Edits)
		}
	}
	if a.json {
		if err := a.printJSON(reports); err != nil {
			return changed, err
		}
	}
	for i, err := range failures {
		if i == len(failures)-1 {
			return changed, err
		}
		a.warn(err)
	}
	if slices.ContainsFunc(reports, func(r changeReport) bool { return len(r.Problems) > 0 }) {
		return changed, errNo
	}
	return changed, nil
}

func (a *app) printChange(title string, r changeReport, edits []agent.Edit) {
	switch {
	case len(edits) == 0:
		fmt.Fprintf(a.stdout, "%s: %s; nothing to change\n", title, r.state())
	case r.DryRun:
		fmt.Fprintf(a.stdout, "%s: %s, after this change (nothing was written)\n%s", title, r.state(), term.Clean(r.Diff))
	default:
		fmt.Fprintf(a.stdout, "%s: %s\n", title, r.state())
		for _, edit := range edits {
			verb := "edited"
			if edit.Before == nil {
				verb = "created"
			} else if edit.After == nil {
				verb = "removed"
			}
			fmt.Fprintf(a.stdout, "  %s %s\n", verb, term.Clean(edit.Path))
		}
	}
	a.printRemarks(r.hooksReport)
}
