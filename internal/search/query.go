package search

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A Query selects capsules. Those that meet all of its conditions are hits.
type Query struct {
	// Text is words that must all occur, each anywhere and in any case. Words within
	// double quotes must occur together. Nothing else in it is special, and no words fit all.
	Text string
	// Exact takes the whole text for one phrase, quotes and all.
	Exact bool
	// Filter's times bound those of the capsules, not of their sessions.
	ledger.Filter
	// Session is a name that [ledger.Reader.Find] takes.
	Session string
	// Kinds, if any, are those of the text to look in.
	Kinds []Kind
	// Tool is a tool's name, in any case.
	Tool string
	// Offset is the number of hits to pass over, and Limit the most to return: 0 is no limit.
	Offset, Limit int
}

// Terms returns the words and phrases that the query looks for.
func (q *Query) Terms() (terms []string) {
	if q.Exact {
		return slices.DeleteFunc([]string{q.Text}, func(text string) bool { return text == "" })
	}
	for text := q.Text; ; {
		if text = strings.TrimLeftFunc(text, unicode.IsSpace); text == "" {
			return terms
		}
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 {
			end = len(text)
		}
		term, rest := text[:end], text[end:]
		// Quotes mark a phrase only at the edges of words, so pasted code stays as it is.
		if text[0] == '"' {
			if phrase, after, closed := strings.Cut(text[1:], `"`); closed && phrase != "" &&
				(after == "" || strings.TrimLeftFunc(after, unicode.IsSpace) != after) {
				term, rest = phrase, after
			}
		}
		terms, text = append(terms, term), rest
	}
}

// Check returns an error if the query asks for a kind that there is not.
func (q *Query) Check() error {
	for _, kind := range q.Kinds {
		if kind.bit() == 0 {
			return fmt.Errorf("%q is no kind of text; the kinds are %s", kind, strings.Trim(fmt.Sprint(Kinds()), "[]"))
		}
	}
	return nil
}

// A matcher is a query made ready for one snapshot. It serves one goroutine.
type matcher struct {
	terms        []string // folded
	phrase       string   // all of them in a row
	phrases      [][][]byte
	lowered      []byte // room for rulesOut
	kinds        kinds
	tool         string
	toolDigest   uint16
	since, until int64
	// sessions is nil if all will do.
	sessions map[[2]string]bool
	digests  map[uint32]bool
}

func newMatcher(r *ledger.Reader, q Query) (*matcher, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	m := &matcher{tool: fold(q.Tool), toolDigest: uint16(digest(fold(q.Tool))), since: -1 << 62, until: 1 << 62}
	for _, term := range q.Terms() {
		m.terms = append(m.terms, fold(term))
	}
	m.phrase = strings.Join(m.terms, " ")
	m.terms = slices.Compact(slices.Sorted(slices.Values(m.terms)))
	m.phrases = plainPhrases(m.terms)
	if len(q.Kinds) == 0 {
		q.Kinds = Kinds()
	}
	for _, kind := range q.Kinds {
		m.kinds |= kind.bit()
	}
	if !q.Since.IsZero() {
		m.since = q.Since.UnixMicro()
	}
	if !q.Until.IsZero() {
		m.until = q.Until.UnixMicro()
	}
	var chains []format.Chain
	var err error
	filter := ledger.Filter{Agent: q.Agent, Project: q.Project}
	switch {
	case q.Session != "":
		chains = make([]format.Chain, 1)
		chains[0], err = r.Find(q.Session)
	case filter != ledger.Filter{}:
		chains, err = r.Sessions(filter)
	default:
		return m, nil
	}
	m.sessions, m.digests = map[[2]string]bool{}, map[uint32]bool{}
	for _, c := range chains {
		if filter.Selects(c) {
			m.sessions[[2]string{c.Agent, c.Session}], m.digests[digest(c.Agent, c.Session)] = true, true
		}
	}
	return m, err
}

// admits reports whether an entry's capsule can be a hit.
func (m *matcher) admits(e entry) bool {
	return e.kinds&m.kinds != 0 && m.since <= e.at && e.at <= m.until &&
		(m.tool == "" || e.tool == m.toolDigest) && (m.sessions == nil || m.digests[e.session])
}

// confirm returns a row's capsule if it is a hit, with only the text that was asked for.
func (m *matcher) confirm(row format.Row) *Capsule {
	if at := row.At.UnixMicro(); at < m.since || at > m.until || m.sessions != nil && !m.sessions[[2]string{row.Agent, row.Session}] {
		return nil
	} else if m.rulesOut(row.Canonical) {
		return nil
	}
	c := read(row)
	if c == nil || m.tool != "" && fold(c.Tool) != m.tool {
		return nil
	}
	if c.fields = slices.DeleteFunc(c.fields, func(f field) bool { return f.kind.bit()&m.kinds == 0 }); len(c.fields) == 0 {
		return nil
	}
	for _, term := range m.terms {
		if !slices.ContainsFunc(c.fields, func(f field) bool { return strings.Contains(f.folded, term) }) {
			return nil
		}
	}
	return c
}
