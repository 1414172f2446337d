package record

import (
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"reflect"
	"unsafe"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/redact"
)

// Limits on what a capsule keeps, in characters.
const (
	ResultLimit = 200_000
	labelLimit  = 2_000    // names, paths and other single lines
	maxDepth    = 200      // deeper JSON is kept as text, since other verifiers recurse
	maxLabels   = 64 << 10 // bytes of side effects, of env and of usage, each
)

// A Cleaner redacts specs and then cuts them to size. Nothing else does either, and
// every spec from outside passes through one. It serves one goroutine.
type Cleaner struct {
	Redactor *redact.Redactor
	// Env is added to each spec's own, which wins.
	Env map[string]any
	// Wrap, if set, stands between each text and its redaction.
	Wrap func(text []byte, redact func([]byte) []byte) []byte

	rewriter canon.Rewriter
	dotenv   bool
	found    int
	// Adapters share one Env among many specs. Holding on to it keeps its address ours.
	lastEnv, cleanEnv map[string]any
}

// Identity returns the user and the host that this process runs as and on.
func Identity() map[string]any {
	identity := map[string]any{}
	if name := User(); name != "" {
		identity["user"] = name
	}
	if host, err := os.Hostname(); err == nil {
		identity["host"] = host
	}
	return identity
}

// User returns the name of this process's user, or "".
func User() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return os.Getenv("USER")
}

// Clean changes the spec's fields, never the memory that they point to, and returns
// how many secrets it replaced. dotenv says that the spec tells of a .env file.
func (c *Cleaner) Clean(s *capsule.Spec, dotenv bool) int {
	c.dotenv, c.found = dotenv, 0
	for _, text := range []*string{&s.Prompt, &s.Narrative, &s.Thinking, &s.Response} {
		*text = c.text(*text)
	}
	s.Arguments, s.Result = c.json(s.Arguments), CutJSON(c.json(s.Result), ResultLimit)
	found := c.found // the other fields repeat what these hold
	s.Structured = c.json(s.Structured)
	if s.EffectiveKind() == capsule.KindCall || s.Kind == capsule.KindResult {
		s.Structured = CutJSON(s.Structured, ResultLimit)
	}
	s.Summary = capsule.Quote(c.text(s.Summary))
	c.dotenv = false
	for _, label := range []*string{&s.Model, &s.Tool, &s.AgentID, &s.PermissionMode, &s.PolicyReference, &s.Approver} {
		*label = c.label(*label)
	}
	s.SideEffects = c.labels(s.SideEffects)
	if c.cleanEnv == nil || reflect.ValueOf(s.Env).UnsafePointer() != reflect.ValueOf(c.lastEnv).UnsafePointer() {
		c.lastEnv, c.cleanEnv = s.Env, c.values(c.Env, s.Env)
	}
	s.Env = c.cleanEnv
	if len(s.Usage) > 0 {
		s.Usage = c.values(s.Usage)
	}
	fit(s)
	return found
}

// Text returns text with its secrets replaced.
func (c *Cleaner) Text(text string) string {
	c.dotenv = false
	return c.text(text)
}

func (c *Cleaner) label(text string) string { return cutText(c.text(text), labelLimit) }

func (c *Cleaner) text(text string) string {
	if text == "" {
		return ""
	}
	raw := unsafe.Slice(unsafe.StringData(text), len(text)) // the redactor only reads it
	if clean := c.edit(nil, raw); len(clean) != len(raw) || &clean[0] != &raw[0] {
		return string(clean)
	}
	return text
}

func (c *Cleaner) edit(key, text []byte) []byte {
	if note := describeImage(text); note != nil {
		return note
	}
	if c.Wrap != nil {
		return c.Wrap(text, func(part []byte) []byte { return c.redact(key, part) })
	}
	return c.redact(key, text)
}

func (c *Cleaner) redact(key, text []byte) []byte {
	var n int
	if key != nil {
		text, n = c.Redactor.Field(key, text)
		c.found += n
	}
	if c.dotenv {
		text, n = c.Redactor.Dotenv(text)
		c.found += n
	} else if key == nil {
		text, n = c.Redactor.Text(text)
		c.found += n
	}
	return text
}

func (c *Cleaner) json(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 {
		return nil
	}
	if c.rewriter.Edit == nil {
		c.rewriter.Edit = c.edit
	}
	clean, err := c.rewriter.Append(make([]byte, 0, len(raw)), raw)
	switch {
	case err != nil:
		return canon.AppendBytes(nil, c.edit(nil, raw))
	case c.rewriter.Depth > maxDepth:
		return canon.AppendBytes(nil, clean)
	}
	return clean
}

func (c *Cleaner) labels(all []string) (clean []string) {
	size := 0
	for i, text := range all {
		if i == len(all)-1 && len(text) < 32 { // as a marker is, from an earlier cleaning
			size = 0
		}
		text = c.label(text)
		if size += len(text); size > maxLabels {
			return append(clean, fmt.Sprintf("[CUT: %d more]", len(all)-i))
		}
		clean = append(clean, text)
	}
	return clean
}

// values merges maps into a clean one.
func (c *Cleaner) values(all ...map[string]any) map[string]any {
	clean, size := map[string]any{}, 0
	for _, values := range all {
		for name, value := range values {
			switch v := value.(type) {
			case nil, bool, int, int64, float64:
			case string:
				text := cutText(string(c.redact([]byte(name), []byte(v))), labelLimit)
				value, size = text, size+len(text)
			case json.Number:
				raw := CutJSON(c.json(json.RawMessage(v)), labelLimit)
				if value, size = raw, size+len(raw); raw[0] != '"' {
					value = json.Number(raw)
				}
			default:
				raw := CutJSON(c.json(agent.Raw(v)), labelLimit)
				value, size = raw, size+len(raw)
			}
			if size += len(name) + 8; size > maxLabels {
				clean["[CUT]"] = "there were more"
				return clean
			}
			clean[c.label(name)] = value
		}
	}
	return clean
}

// fit cuts the largest fields until the capsule is within its limit.
func fit(s *capsule.Spec) {
	const room = format.MaxCapsule - 3*6*maxLabels - 256<<10 // less the other fields, all escaped
	texts := []*string{&s.Prompt, &s.Narrative, &s.Thinking, &s.Response}
	values := []*json.RawMessage{&s.Arguments, &s.Result, &s.Structured}
	size := func(s *capsule.Spec, exact bool) (n int) {
		for _, text := range []string{s.Prompt, s.Narrative, s.Thinking, s.Response} {
			if exact {
				n += len(canon.AppendString(nil, text))
			} else {
				n += 6 * len(text)
			}
		}
		return n + len(s.Arguments) + len(s.Result) + len(s.Structured)
	}
	if size(s, false) <= room {
		return
	}
	whole := *s
	for limit := format.MaxCapsule; size(s, true) > room; limit = limit * 3 / 4 {
		*s = whole
		for _, text := range texts {
			*text = cutText(*text, limit)
		}
		for _, value := range values {
			*value = CutJSON(*value, limit)
		}
	}
}
