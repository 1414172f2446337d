package search

import (
	"bytes"
	stdjson "encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/timeline"
)

// A change to what this file takes from a capsule, or to how it folds it, needs a new indexVersion.

// A Kind is a kind of text. One capsule may have several: a call has its output too.
type Kind string

// The kinds.
const (
	Prompt   Kind = "prompt"
	Reply    Kind = "reply" // also the prose that goes with a call
	Thinking Kind = "thinking"
	Call     Kind = "call" // a tool's name and arguments: commands, paths, edits
	Output   Kind = "output"
	Gate     Kind = "gate" // decisions, approvals and mismatches
	Note     Kind = "note" // all else, such as compactions and gaps
)

// Kinds lists the kinds.
func Kinds() []Kind { return []Kind{Prompt, Reply, Thinking, Call, Output, Gate, Note} }

// kinds is a set, with a bit for each of [Kinds].
type kinds uint8

func (k Kind) bit() kinds {
	for i, known := range Kinds() {
		if k == known {
			return 1 << i
		}
	}
	return 0
}

// A Capsule is as much of a stored capsule as a search reads.
type Capsule struct {
	format.Row
	Tool, Summary, Dir string
	Status             capsule.Status
	Arguments          stdjson.RawMessage
	SideEffects        []string

	callID, fingerprint string
	fields              []field
}

type field struct {
	kind         Kind
	text, folded string
}

type stored struct {
	Trigger struct {
		Request       string `json:"request"`
		CorrelationID string `json:"correlation_id"`
	} `json:"trigger"`
	Context struct {
		Environment struct {
			Dir  jsontext.Value `json:"cwd"` // whoever wrote the spec chose its type
			Meta struct {
				CallID      string `json:"call_id"`
				Fingerprint string `json:"fingerprint"`
			} `json:"purser"`
		} `json:"environment"`
	} `json:"context"`
	Reasoning struct {
		Analysis  string `json:"analysis"`
		Reasoning string `json:"reasoning"`
	} `json:"reasoning"`
	Execution struct {
		ToolCalls []struct {
			Tool      string         `json:"tool"`
			Arguments jsontext.Value `json:"arguments"`
			Result    value          `json:"result"`
		} `json:"tool_calls"`
	} `json:"execution"`
	Outcome struct {
		Status      capsule.Status `json:"status"`
		Result      value          `json:"result"`
		Summary     string         `json:"summary"`
		SideEffects []string       `json:"side_effects"`
	} `json:"outcome"`
}

// A value is any JSON, as the text that a person would read in it.
type value string

func (v *value) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() == '"' {
		token, err := d.ReadToken()
		if err == nil {
			*v = value(token.String())
		}
		return err
	}
	raw, err := d.ReadValue()
	text := timeline.Text(stdjson.RawMessage(raw))
	if text == string(raw) {
		text = flatten(raw, true)
	}
	*v = value(text)
	return err
}

// flatten returns the strings and numbers in a JSON value without their escapes, one to a line.
func flatten(raw jsontext.Value, names bool) string {
	if len(raw) == 0 {
		return ""
	}
	var text strings.Builder
	d := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := d.ReadToken()
		if err != nil {
			return strings.TrimSuffix(text.String(), "\n")
		}
		switch within, n := d.StackIndex(d.StackDepth()); {
		case strings.IndexByte("{}[]n", byte(token.Kind())) >= 0:
		case within != '{' || n%2 == 0:
			text.WriteString(token.String())
			text.WriteByte('\n')
		case names:
			text.WriteString(token.String())
			text.WriteString(": ")
		}
	}
}

// read returns nil for a row that has nothing to find.
func read(row format.Row) *Capsule {
	if row.Canonical == nil || row.Agent == format.OwnAgent || row.Kind == capsule.KindUsage || row.Kind == format.KindEvent {
		return nil
	}
	var s stored
	c := &Capsule{Row: row}
	if json.Unmarshal(row.Canonical, &s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		c.add(Note, string(row.Canonical)) // damage must not hide it
		return c
	}
	env := &s.Context.Environment
	c.Status, c.Summary, c.SideEffects = s.Outcome.Status, s.Outcome.Summary, s.Outcome.SideEffects
	c.Dir, c.callID, c.fingerprint = timeline.Text(stdjson.RawMessage(env.Dir)), env.Meta.CallID, env.Meta.Fingerprint

	input, output, prose := Note, Note, Note
	switch row.Kind {
	case capsule.KindPrompt:
		input, output, prose = Prompt, Prompt, Prompt
	case capsule.KindReply:
		input, output, prose = Reply, Reply, Reply
	case capsule.KindThinking:
		input, output, prose = Thinking, Reply, Reply
	case capsule.KindCall, capsule.KindResult:
		input, output, prose = Call, Output, Reply
	case format.KindDecision, format.KindApproval, format.KindMismatch:
		input, output, prose = Gate, Gate, Gate
		s.Outcome.Result = value(remarks(row))
	}
	if row.Kind == capsule.KindPrompt || s.Trigger.CorrelationID == "" { // else it only quotes a prompt
		c.add(Prompt, s.Trigger.Request)
	}
	for _, call := range s.Execution.ToolCalls {
		c.Tool, c.Arguments = call.Tool, stdjson.RawMessage(call.Arguments)
		c.add(input, flatten(call.Arguments, false))
		c.add(output, uncoloured(string(call.Result)))
	}
	c.add(output, uncoloured(string(s.Outcome.Result)))
	c.add(prose, s.Reasoning.Analysis)
	c.add(Thinking, s.Reasoning.Reasoning)
	c.add(input, c.Summary)
	c.add(input, strings.Join(c.SideEffects, "\n"))
	c.add(input, c.Tool)
	return c
}

// remarks returns the words in a body of the gate's, without its digests.
func remarks(row format.Row) string {
	var c struct {
		Outcome struct {
			Result struct {
				Rules  []string `json:"rules"`
				Reason string   `json:"reason"`
				Note   string   `json:"note"`
				Hold   string   `json:"hold"`
			} `json:"result"`
		} `json:"outcome"`
	}
	_ = json.Unmarshal(row.Canonical, &c) // the summary says much the same
	body := c.Outcome.Result
	return strings.TrimSpace(strings.Join(append(body.Rules, body.Reason, body.Note, body.Hold), "\n"))
}

// uncoloured lets a phrase be found although a program coloured one of its words.
func uncoloured(text string) string {
	if strings.IndexByte(text, 0x1b) < 0 {
		return text
	}
	return term.Clean(text)
}

func (c *Capsule) add(kind Kind, text string) {
	if text != "" {
		c.fields = append(c.fields, field{kind, text, fold(text)})
	}
}

func (c *Capsule) kinds() (set kinds) {
	for _, f := range c.fields {
		set |= f.kind.bit()
	}
	return set
}

// fold removes case, and turns tabs and line ends into spaces. Each character keeps
// its length, so that a place in the result is the same place in the text.
func fold(text string) string {
	out := []byte(text)
	for i := 0; i < len(out); i++ {
		switch b := out[i]; {
		case b-'A' < 26:
			out[i] = b + 'a' - 'A'
		case b-'\t' < 5:
			out[i] = ' '
		case b >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(out[i:])
			if lower := unicode.ToLower(unicode.ToUpper(r)); size > 1 && utf8.RuneLen(lower) == size {
				utf8.EncodeRune(out[i:], lower)
			}
			i += size - 1
		}
	}
	return string(out)
}
