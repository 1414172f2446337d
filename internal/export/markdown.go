package export

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/timeline"
)

// How many characters a page shows of prose, and of a call's arguments or result.
const (
	proseLength  = 8_000
	outputLength = 1_500
)

// A document holds Markdown. All recorded text goes into code, the one place where no
// renderer makes links, mentions, images or HTML of it.
type document struct{ bytes.Buffer }

func (p *document) printf(layout string, args ...any) { fmt.Fprintf(p, layout, args...) }

func (p *document) block(text string, keep int) {
	if text = strings.Trim(term.Clean(shorten(text, keep)), "\n"); text != "" {
		fence := fenceFor(text, 3)
		p.printf("%stext\n%s\n%s\n\n", fence, text, fence)
	}
}

func code(text string) string {
	if text = term.Line(text, 300); strings.TrimSpace(text) == "" {
		return ""
	}
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// fenceFor returns more backticks in a row than text has.
func fenceFor(text string, least int) string {
	run := 0
	for _, c := range []byte(text) {
		if run++; c != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// writeMarkdown writes each session's timeline for people to read.
func (e *Export) writeMarkdown(ctx context.Context, w io.Writer) error {
	var p document
	for _, s := range e.sessions {
		if err := e.each(ctx, s, func(*item) error { return nil }); err != nil {
			return err
		}
		t, err := timeline.Read(ctx, e.r, s.Chain)
		if err != nil {
			return err
		}
		p.heading(s.Chain)
		for i := range t.Len() {
			entry, err := t.Entry(i)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			p.entry(entry)
			if _, err := p.WriteTo(w); err != nil {
				return err
			}
		}
	}
	p.printf("---\n\nThis page is not signed, and long texts are cut. It was made from a ledger with the key %s, "+
		"at this checkpoint. Ask for `purser export` to check it.\n\n", code(e.Key))
	p.block(e.manifest.Checkpoint, proseLength)
	_, err := p.WriteTo(w)
	return err
}

func (p *document) heading(c format.Chain) {
	p.printf("# Session %s\n\n", code(c.Agent+"/"+c.Session))
	for _, fact := range [][2]string{{"Title", c.Title}, {"Folder", c.Dir}, {"Head", c.Head}} {
		if fact[1] != "" {
			p.printf("- %s: %s\n", fact[0], code(fact[1]))
		}
	}
	p.printf("- From %s to %s UTC\n", c.StartedAt.Format(time.DateTime), c.EndedAt.Format(time.DateTime))
	p.printf("- %s in %s: %d failed, %d with no result, %d denied, %d held, %d without the gate's leave; %s\n\n",
		term.Count(c.ToolCalls, "tool call"), term.Count(c.Length, "capsule"), c.Failed, c.NoResult, c.Denied, c.Held,
		c.Mismatches, term.Count(c.Gaps, "gap"))
}

func (p *document) entry(e *timeline.Entry) {
	where := fmt.Sprintf("%s, capsule %d", e.At.Format(time.TimeOnly), e.Sequence)
	if e.SubAgent != nil {
		where += fmt.Sprintf(", sub-agent %d", e.SubAgent.Number)
	}
	switch e.Kind {
	case capsule.KindPrompt:
		if e.Manner() != "" {
			where += ", " + e.Source
		}
		p.printf("## Prompt (%s)\n\n", where)
		p.block(e.Text, proseLength)
	case capsule.KindReply:
		p.printf("**Reply** (%s)\n\n", where)
		p.block(e.Text, proseLength)
	case capsule.KindCall:
		p.call(e, where)
	case capsule.KindThinking:
	case timeline.KindErased:
		p.printf("**Erased** %s (%s)\n\n", code(e.Summary), where)
	default:
		if !e.Aside {
			p.printf("**%s** %s (%s)\n\n", code(string(e.Kind)), code(e.Summary), where)
		}
	}
}

func (p *document) call(e *timeline.Entry, where string) {
	p.block(e.Text, proseLength)
	p.printf("**Call** %s %s: %s (%s)\n\n", code(e.Call.Tool), code(e.Subject()), code(string(e.Status)), where)
	for _, d := range e.Call.Decisions {
		if d.Verdict == "allow" {
			continue
		}
		p.printf("> Gate: %s, %s. %s", code(d.Verdict), d.Effect, code(d.Reason))
		if d.Answer != nil {
			p.printf(" Answered by %s.", code(d.Answer.By))
		}
		p.printf("\n\n")
	}
	if m := e.Call.Mismatch; m != nil {
		p.printf("> **Mismatch:** %s\n\n", code(m.Summary))
	}
	p.printf("<details><summary>Arguments and result</summary>\n\n")
	p.block(string(e.Call.Arguments), outputLength)
	p.block(timeline.Text(e.Call.Result), outputLength)
	p.printf("</details>\n\n")
}
