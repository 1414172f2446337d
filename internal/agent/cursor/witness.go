package cursor

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A witness makes the specs of one conversation, as one source tells it.
type witness struct {
	source string
	thread string // the conversation's id
	root   string // the id of the conversation whose sub-agent it is, if it is one
	env    map[string]any
	model  string
	at     time.Time
}

func (w *witness) session() string { return cmp.Or(w.root, w.thread) }

// spec begins a spec. The place tells it from the source's others of its kind.
func (w *witness) spec(kind capsule.Kind, place, likeness string) capsule.Spec {
	s := capsule.Spec{
		Key: string(kind) + ":" + agent.Digest(w.source, w.thread, place), Kind: kind, Timestamp: w.at, Env: w.env, Model: w.model,
		Account: &capsule.Account{Thread: w.thread, Witness: w.source, Likeness: likeness},
	}
	if w.root != "" {
		s.AgentID = w.thread
	}
	return s
}

// say appends a prompt, a reply or a thought, unless it is empty.
func (w *witness) say(specs []capsule.Spec, kind capsule.Kind, place, text string) []capsule.Spec {
	if text = strings.TrimSpace(text); text == "" {
		return specs
	}
	// A transcript runs a reply and the thought after it together.
	opening, _, _ := strings.Cut(text, "\n")
	s := w.spec(kind, place, agent.Digest(string(kind), strings.TrimSpace(opening)))
	switch kind {
	case capsule.KindPrompt:
		s.Prompt, s.Model = text, ""
		s.Account.Likeness = agent.Digest(string(kind), strings.Join(strings.Fields(text), " "))
	case capsule.KindThinking:
		s.Thinking = text
	default:
		s.Response = text
	}
	return append(specs, s)
}

// ended appends a note on a turn that did not complete.
func (w *witness) ended(specs []capsule.Spec, place, status, cause string) []capsule.Spec {
	if status != "error" && status != "aborted" {
		return specs
	}
	s := w.spec(capsule.KindNote, place, "ended")
	s.Summary, s.Response = "the turn was interrupted", cause
	if status == "error" {
		s.Summary = "the turn ended with an error"
	}
	return append(specs, s)
}

func (w *witness) usage(specs []capsule.Spec, place string, tokens capsule.Tokens) []capsule.Spec {
	if tokens == (capsule.Tokens{}) {
		return specs
	}
	s := w.spec(capsule.KindUsage, place, "usage "+strconv.FormatInt(tokens.Output, 10))
	s.Usage = tokens.Usage()
	return append(specs, s)
}

// call returns a call with no outcome. Without an id that is its alone, its place is its key.
func (w *witness) call(c *call, id, place string) capsule.Spec {
	s := w.spec(capsule.KindCall, place, c.likeness())
	s.Tool, s.CallID, s.Arguments, s.Summary = c.tool, id, c.input, c.summary()
	if id != "" && !jsonl.Numbered(id) {
		s.Key = id
		if c.family == "read" { // an edit may read its file first, under the edit's id
			s.Key = "read:" + id
		}
	}
	// This also joins a sub-agent's call that a hook could not place in its parent's session.
	if s.GlobalID = s.Key; !jsonl.Random(id) {
		s.GlobalID = agent.Digest(w.thread, s.Key)
	}
	return s
}

// An outcome is how a call ended.
type outcome struct {
	status   capsule.Status
	result   json.RawMessage
	duration int64
}

// finished returns the outcome of a call that ran to its end, which its result may
// yet show to be a failure.
func finished(c *call, result []byte) outcome {
	o := outcome{status: capsule.StatusSuccess, result: unquoted(result)}
	var r struct {
		ExitCode   jsonl.Count `json:"exitCode"`
		ExitCodeV2 jsonl.Count `json:"exitCodeV2"`
		Rejected   bool        `json:"rejected"`
		IsError    bool        `json:"isError"`
	}
	_ = jsonl.Decode(o.result, &r) // a result that is no object has none of them
	code, exited := strings.CutPrefix(jsonl.String(jsontext.Value(o.result)), "Exit code: ")
	switch {
	case r.Rejected && c.family != "mcp":
		o.status = capsule.StatusBlocked
	case r.IsError, c.family == "shell" && (r.ExitCode != 0 || r.ExitCodeV2 != 0 || exited && !strings.HasPrefix(code, "0")):
		o.status = capsule.StatusFailure
	}
	return o
}

// onto returns a call's spec with the outcome in it.
func (o outcome) onto(s capsule.Spec, effects []string) capsule.Spec {
	s.Status, s.Success, s.Result, s.DurationMS = o.status, new(o.status == capsule.StatusSuccess), o.result, max(o.duration, 0)
	if o.status == capsule.StatusSuccess {
		s.SideEffects = effects
	}
	return s
}

// of returns the result that goes with a call's spec.
func (o outcome) of(call capsule.Spec, effects []string) capsule.Spec {
	call.Kind, call.Arguments, call.Fingerprint = capsule.KindResult, nil, ""
	call.Account = &capsule.Account{Thread: call.Account.Thread, Witness: call.Account.Witness}
	return o.onto(call, effects)
}

// between returns the text inside a tag. The last closing tag counts, as a prompt may quote one.
func between(text, tag string) (inner, before string, found bool) {
	before, rest, found := strings.Cut(text, "<"+tag+">")
	end := strings.LastIndex(rest, "</"+tag+">")
	if !found || end < 0 {
		return "", text, false
	}
	return rest[:end], before, true
}

// query returns what the user wrote in a message for the model, and when.
func query(text string) (prompt string, at time.Time, found bool) {
	prompt, context, found := between(text, "user_query")
	if !found {
		return text, at, false
	}
	stamp, _, _ := between(context, "timestamp")
	return prompt, promptTime(stamp), true
}

// promptTime reads "Tuesday, Jun 9, 2026, 8:54 AM (UTC-7)".
func promptTime(stamp string) time.Time {
	clock, zone, _ := strings.Cut(strings.Join(strings.Fields(stamp), " "), " (UTC")
	at, err := time.Parse("Monday, Jan 2, 2006, 3:04 PM", clock)
	hours, minutes, _ := strings.Cut(strings.TrimSuffix(zone, ")"), ":")
	offset, bad := time.ParseDuration(cmp.Or(hours, "0") + "h" + cmp.Or(minutes, "0") + "m")
	if err != nil || bad != nil || at.Year() < 2000 || at.Year() > 9000 {
		return time.Time{}
	}
	return at.Add(-offset)
}
