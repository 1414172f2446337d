package search

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An Excerpt is a part of one line of a hit. Its spans, put together, are its text.
type Excerpt struct {
	Kind  Kind   `json:"kind"`
	Spans []Span `json:"spans"`
}

// A Span is a run of text that is all match or all context. An ellipsis marks a cut.
type Span struct {
	Text  string `json:"text"`
	Match bool   `json:"match,omitzero"`
}

const (
	maxExcerpts = 3
	// The most characters before the match that an excerpt is about, and from its start on.
	lead, trail = 60, 180
)

// excerpts shows the terms in a row if they occur so, and else each where it first occurs.
func (m *matcher) excerpts(c *Capsule) (excerpts []Excerpt) {
	var shown []string
	for _, term := range append([]string{m.phrase}, m.terms...) {
		if len(excerpts) == maxExcerpts || slices.ContainsFunc(shown, func(text string) bool { return strings.Contains(text, term) }) {
			continue
		}
		for _, f := range c.fields {
			if at := strings.Index(f.folded, term); at >= 0 {
				from, to := around(f.text, at, at+len(term))
				excerpts, shown = append(excerpts, Excerpt{f.kind, m.spans(f, from, to)}), append(shown, f.folded[from:to])
				break
			}
		}
	}
	return excerpts
}

// around widens a match towards the ends of its line, in whole characters.
func around(text string, start, end int) (from, to int) {
	for start > 0 && !utf8.RuneStart(text[start]) {
		start--
	}
	if end == 0 { // nothing was looked for
		start = len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	}
	from, to = start, start
	for n := 0; n < lead && from > 0 && text[from-1] != '\n'; n++ {
		_, size := utf8.DecodeLastRuneInString(text[:from])
		from -= size
	}
	for n := 0; n < trail && to < len(text) && (to < end || text[to] != '\n' && text[to] != '\r'); n++ {
		_, size := utf8.DecodeRuneInString(text[to:])
		to += size
	}
	for from < start && (text[from] == ' ' || text[from] == '\t') {
		from++
	}
	return from, to
}

func (m *matcher) spans(f field, from, to int) (spans []Span) {
	marked := make([]bool, to-from)
	for _, term := range m.terms {
		window := f.folded[from:min(to+len(term)-1, len(f.folded))] // a match may run past the cut
		for at := 0; ; at++ {
			i := strings.Index(window[at:], term)
			if i < 0 {
				break
			}
			at += i
			for j := at; j < min(at+len(term), len(marked)); j++ {
				marked[j] = true
			}
		}
	}
	add := func(text string, match bool) {
		if last := len(spans) - 1; last >= 0 && spans[last].Match == match {
			spans[last].Text += text
		} else {
			spans = append(spans, Span{text, match})
		}
	}
	if before := strings.TrimRight(f.text[:from], " \t"); before != "" && before[len(before)-1] != '\n' {
		add("…", false)
	}
	for i, r := range f.text[from:to] {
		add(string(r), marked[i])
	}
	if to < len(f.text) && f.text[to] != '\n' && f.text[to] != '\r' {
		add("…", false)
	}
	return spans
}
