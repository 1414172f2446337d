// Package filter turns an agent's event into the one line that the voice gets.
package filter

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/redact"
)

const (
	// oversize is about 1,200 tokens, in bytes.
	oversize = 4800
	// minBase64 is the shortest run that is taken for data.
	minBase64 = 1000
	echoMark  = "(the user's request, passed on from this call)"
)

// A Filter applies one agent's rows. It serves one goroutine.
type Filter struct {
	Rows     []agent.Row
	Redactor *redact.Redactor
	// Secrets are removed wherever they stand, whatever they look like.
	Secrets []string

	dotenv bool // the last call named a .env file, and its result may come without that name
}

// Line returns the event as a line of JSON, or "" if a row removes it. state is the turn's
// if the event has changed it, and echo the text of a request that it shows back.
func (f *Filter) Line(o agent.Observation, state agent.State, echo string) (string, error) {
	event, err := parse(o.JSON)
	if err != nil {
		return "", fmt.Errorf("the event %s cannot be read: %w", o.Name, err)
	}
	dotenv := false
	if o.Kind == agent.Tool || o.Kind == agent.ToolFailure {
		named := redact.NamesDotenv(o.JSON)
		dotenv, f.dotenv = named || f.dotenv, named
	}
	if !f.trim(o.Name, event) {
		return "", nil
	}
	// Secrets go before anything is cut: half of one would match no pattern.
	event.each(func(n *node) {
		if n.key = f.hide("", n.key, false); n.kind == '"' {
			if echo != "" && strings.Contains(n.text, echo) {
				n.text = echoMark
			}
			n.text = f.hide(n.key, dropBase64(n.text), dotenv)
		}
		if n.keep > 0 {
			if text := n.plain(); utf8.RuneCountInString(text) > n.keep {
				n.kind, n.text, n.kids = '"', cut(text, n.keep), nil
			}
		}
	})
	line := quote([]byte(`{"event":`), o.Name)
	if state != "" {
		line = quote(append(line, `,"state":`...), string(state))
	}
	if o.Child {
		line = append(line, `,"subagent":true`...)
	}
	data := event.write(nil)
	if len(data) > oversize {
		line = fmt.Appendf(line, `,"oversize":"about %d tokens"`, len(data)/4)
	}
	if len(event.kids) > 0 {
		line = append(append(line, `,"data":`...), data...)
	}
	return string(append(line, '}')), nil
}

// trim removes keys and marks those to cut. It reports whether the event stays.
func (f *Filter) trim(name string, event *node) bool {
	var rows []agent.Row
	for _, row := range f.Rows {
		applies := row.Event == "" || row.Event == name
		for path, want := range row.Where {
			applies = applies && event.has(path, want)
		}
		if applies && len(row.Keys) == 0 {
			return false
		} else if applies {
			rows = append(rows, row)
		}
	}
	for _, row := range rows {
		for _, path := range row.Keys {
			event.visit(path, func(n *node) bool {
				if n.keep == 0 || row.Keep < n.keep {
					n.keep = row.Keep
				}
				return row.Keep <= 0
			})
		}
	}
	return true
}

func (f *Filter) hide(key, text string, dotenv bool) string {
	for _, secret := range f.Secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	clean, _ := f.Redactor.Field([]byte(key), []byte(text))
	if dotenv {
		clean, _ = f.Redactor.Dotenv(clean)
	}
	return string(clean)
}

// cut keeps both ends of a text that has more than keep characters.
func cut(text string, keep int) string {
	head, tail := 0, len(text)
	for range keep - keep/2 {
		_, size := utf8.DecodeRuneInString(text[head:])
		head += size
	}
	for range keep / 2 {
		_, size := utf8.DecodeLastRuneInString(text[head:tail])
		tail -= size
	}
	return fmt.Sprintf("%s…(%d characters cut)…%s", text[:head], utf8.RuneCountInString(text[head:tail]), text[tail:])
}

// dropBase64 replaces long runs of either alphabet, also where they are wrapped as
// base64(1) and PEM wrap them.
func dropBase64(text string) string {
	var out strings.Builder
	done := 0
	for start := 0; start+minBase64 <= len(text); {
		end, line := start, start
		for ; end < len(text); end++ {
			if width := end - line; text[end] == '\n' && (width == 64 || width == 76) {
				line = end + 1
			} else if !inBase64(text[end]) {
				break
			}
		}
		// Lists of hashes and rows of dashes are as long, but have no capitals.
		if run := text[start:end]; len(run) >= minBase64 && strings.ToLower(run) != run {
			fmt.Fprintf(&out, "%s(%d bytes of base64)", text[done:start], len(run))
			done = end
		}
		start = end + 1
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

func inBase64(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("+/=-_", c) >= 0
}
