package cli

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/ledger"
)

// timeFlag is a point in time: an age such as 7d, a date, or a date with a time.
type timeFlag struct {
	at *time.Time
	// end makes a bare date mean the end of that day.
	end bool
}

func (f timeFlag) Type() string   { return "TIME" }
func (f timeFlag) String() string { return "" }

func (f timeFlag) Set(text string) (err error) {
	*f.at, err = parseTime(text, time.Now(), f.end)
	return err
}

func parseTime(text string, now time.Time, end bool) (time.Time, error) {
	day := func(t time.Time) (time.Time, error) {
		year, month, day := t.Date()
		if end {
			return time.Date(year, month, day+1, 0, 0, 0, -1, now.Location()), nil
		}
		return time.Date(year, month, day, 0, 0, 0, 0, now.Location()), nil
	}
	switch text {
	case "today":
		return day(now)
	case "yesterday":
		return day(now.AddDate(0, 0, -1))
	}
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return day(t)
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	for unit, days := range map[string]int{"d": 1, "w": 7, "y": 365} {
		if n, err := strconv.ParseUint(strings.TrimSuffix(text, unit), 10, 16); err == nil && strings.HasSuffix(text, unit) {
			return now.AddDate(0, 0, -int(n)*days), nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	return time.Time{}, errors.New("give an age such as 90m, 12h or 7d, or a time such as 2026-03-01 or 2026-03-01T09:30")
}

// filterFlags adds the flags that select sessions. Call the result once they are parsed.
func filterFlags(cmd *cobra.Command) func() ledger.Filter {
	var f ledger.Filter
	cmd.Flags().StringVar(&f.Agent, "agent", "", "only this `AGENT`'s sessions")
	cmd.Flags().StringVar(&f.Project, "project", "", "only sessions in this `DIR`, or in a folder of this name")
	cmd.Flags().Var(timeFlag{at: &f.Since}, "since", "only sessions active since then: 7d, 12h, today, 2026-03-01")
	cmd.Flags().Var(timeFlag{at: &f.Until, end: true}, "until", "only sessions begun by then")
	return func() ledger.Filter {
		f.Agent = all.Name(f.Agent)
		if first, _, _ := strings.Cut(filepath.ToSlash(f.Project), "/"); first == "." || first == ".." {
			if abs, err := filepath.Abs(f.Project); err == nil {
				f.Project = abs
			}
		}
		return f
	}
}

// sessionName resolves an agent's alias in agent/id.
func sessionName(name string) string {
	if agent, id, ok := strings.Cut(name, "/"); ok {
		return all.Name(agent) + "/" + id
	}
	return name
}
