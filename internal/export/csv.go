package export

import (
	"context"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/timeline"
)

// cellLength keeps a cell within Excel's 32,767 UTF-16 units, whatever its characters.
const cellLength = 16_000

// writeCSV writes a row for each capsule.
func (e *Export) writeCSV(ctx context.Context, w io.Writer) error {
	// Without the byte-order mark Excel takes the file for the local code page.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	table := csv.NewWriter(w)
	err := table.Write([]string{
		"agent", "session", "sequence", "time", "kind", "status", "hash", "agent_id", "call_id", "tool", "summary", "text",
		"arguments", "result", "duration_ms", "authority", "approver", "model", "cwd", "side_effects",
	})
	for _, p := range e.sessions {
		if err == nil {
			err = e.each(ctx, p, func(it *item) error { return table.Write(cells(it.Row)) })
		}
	}
	if err != nil {
		return err
	}
	table.Flush()
	return table.Error()
}

func cells(row *format.Row) []string {
	c, meta, err := row.Decode(nil)
	if err != nil {
		c = &capsule.Capsule{Outcome: capsule.Outcome{Status: capsule.Status(timeline.KindUnreadable)}}
	}
	if row.Canonical == nil {
		c.Outcome.Status = capsule.Status(timeline.KindErased)
	}
	var call capsule.ToolCall
	if len(c.Execution.ToolCalls) > 0 {
		call = c.Execution.ToolCalls[0]
	}
	texts := []string{c.Reasoning.Reasoning, c.Reasoning.Analysis, timeline.Text(c.Outcome.Result)}
	if row.Kind == capsule.KindPrompt {
		texts = []string{c.Trigger.Request}
	}
	dir, _ := c.Context.Environment["cwd"].(string)
	all := []string{
		row.Agent, row.Session, strconv.FormatInt(row.Sequence, 10), canon.Time(row.At), string(row.Kind), string(c.Outcome.Status),
		row.Hash, c.Context.AgentID, meta.CallID, call.Tool, c.Outcome.Summary, paragraphs(texts...),
		string(call.Arguments), timeline.Text(call.Result), strconv.FormatInt(c.Execution.DurationMS, 10), c.Authority.Type,
		c.Authority.Approver, c.Reasoning.Model, dir, strings.Join(c.Outcome.SideEffects, "\n"),
	}
	for i := range all {
		all[i] = cell(all[i])
	}
	return all
}

// cell makes text stay text in a spreadsheet.
func cell(text string) string {
	text = term.Clean(shorten(text, cellLength))
	first := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	if strings.IndexAny(first, "=+-@＝＋－＠") == 0 || strings.HasPrefix(text, "\t") {
		return "'" + text
	}
	return text
}

// shorten keeps a number of characters, and says how many more there were.
func shorten(text string, keep int) string {
	if len(text) <= keep {
		return text
	}
	runes := []rune(text)
	if len(runes) <= keep {
		return text
	}
	return string(runes[:keep]) + "… [" + term.Count(len(runes)-keep, "more character") + "]"
}

func paragraphs(texts ...string) (joined string) {
	for _, text := range texts {
		if joined != "" && text != "" {
			joined += "\n\n"
		}
		joined += text
	}
	return joined
}
