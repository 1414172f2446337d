// Package redact replaces secrets with a marker, [REDACTED:<kind>], before they
// are sealed.
//
// A chain cannot be edited, so a wrong replacement is as lasting as a leak.
// Every rule therefore needs evidence: a provider's prefix, a private key's
// armour, or a name that says what the value is. Randomness alone is never
// enough, which is what spares ids, hashes, signatures and images.
package redact

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
)

const (
	markerOpen = "[REDACTED:"
	maxKind    = 32

	// Kinds that say only where a secret stood. A provider's kind wins over them.
	kindPassword = "password"
	kindSecret   = "secret"
	kindAuth     = "authorization"
	kindDotenv   = "dotenv"
	kindCustom   = "custom"

	// A marker can give its neighbours the boundary that they lacked, so changed
	// text is scanned again. The bound keeps the work linear.
	maxPasses = 8
)

// A Redactor applies the built-in rules and the user's own patterns. It is safe
// for concurrent use. A nil *Redactor applies the built-in rules.
type Redactor struct {
	patterns []*regexp.Regexp
}

// New returns a Redactor that also replaces what the regular expressions match.
// Of a pattern with capture groups, only the groups are replaced.
func New(patterns []string) (*Redactor, error) {
	r := &Redactor{}
	for _, pattern := range patterns {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("redact pattern %q: %w", pattern, err)
		}
		r.patterns = append(r.patterns, re)
	}
	return r, nil
}

// Text returns s with its secrets replaced, and their number. It never changes
// s, and returns s itself when it holds none.
func (r *Redactor) Text(s []byte) ([]byte, int) {
	return r.redact(s, false)
}

// Dotenv is Text for a call that names a .env file: the value of every
// NAME=value line is a secret too.
func (r *Redactor) Dotenv(s []byte) ([]byte, int) {
	return r.redact(s, true)
}

// Field is Text for the decoded string value of a JSON member. Where the key
// names a secret, the whole value is one.
func (r *Redactor) Field(key, value []byte) ([]byte, int) {
	class := classify(key)
	if class == notSecret {
		return r.Text(value)
	}
	from := 0
	if class == authorization {
		from = schemeLen(value)
	}
	if !isSecretLiteral(class, key, value[from:]) {
		return r.Text(value)
	}
	out, n := replace(value, append(scan(value), span{from, len(value), class.kind()}))
	out, more := r.Text(out)
	return out, n + more
}

func (r *Redactor) redact(s []byte, dotenv bool) ([]byte, int) {
	total := 0
	for range maxPasses {
		spans := scan(s)
		if dotenv {
			spans = appendDotenv(spans, s)
		}
		if r != nil {
			spans = r.appendCustom(spans, s)
		}
		if len(spans) == 0 {
			break
		}
		var n int
		s, n = replace(s, spans)
		total += n
	}
	return s, total
}

// A span is the place of one secret.
type span struct {
	from, to int
	kind     string
}

func (r *Redactor) appendCustom(spans []span, s []byte) []span {
	for _, re := range r.patterns {
		for _, match := range re.FindAllSubmatchIndex(s, -1) {
			if len(match) > 2 {
				match = match[2:]
			}
			for ; len(match) > 0; match = match[2:] {
				if from, to := match[0], match[1]; from < to && markerAround(s, from) == 0 {
					spans = append(spans, span{from, max(to, markerAround(s, to-1)), kindCustom})
				}
			}
		}
	}
	return spans
}

// replace writes one marker for each group of overlapping spans.
func replace(s []byte, spans []span) ([]byte, int) {
	slices.SortStableFunc(spans, func(a, b span) int {
		return cmp.Or(a.from-b.from, vagueness(a.kind)-vagueness(b.kind))
	})
	out := make([]byte, 0, len(s)+len(markerOpen)+maxKind)
	done, count := 0, 0
	for _, sp := range spans {
		if sp.from >= done {
			out = append(out, s[done:sp.from]...)
			out = append(append(append(out, markerOpen...), sp.kind...), ']')
			count++
		}
		done = max(done, sp.to)
	}
	return append(out, s[done:]...), count
}

func vagueness(kind string) int {
	switch kind {
	case kindDotenv, kindCustom:
		return 2
	case kindPassword, kindSecret, kindAuth:
		return 1
	}
	return 0
}

// markerLen returns the length of the marker that s starts with, or 0.
func markerLen(s []byte) int {
	if !hasPrefix(s, markerOpen) {
		return 0
	}
	for i := len(markerOpen); i <= len(markerOpen)+maxKind; i++ {
		if c := at(s, i); c == ']' {
			return i + 1
		} else if !is(c, lower|digit|dash) {
			break
		}
	}
	return 0
}

// markerAround returns the end of the marker that s[i] is part of, or 0.
func markerAround(s []byte, i int) int {
	floor := max(0, i-len(markerOpen)-maxKind)
	open := bytes.LastIndexByte(s[floor:i+1], '[')
	if open < 0 {
		return 0
	}
	if end := floor + open + markerLen(s[floor+open:]); end > i {
		return end
	}
	return 0
}
