package timeline

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
)

// A header is as much of a capsule as it takes to place it.
type header struct {
	ID       string `json:"id"`
	ParentID string `json:"parent_id"`
	Context  struct {
		AgentID     string `json:"agent_id"`
		Environment struct {
			Meta format.Meta `json:"purser"`
		} `json:"environment"`
	} `json:"context"`
	Execution struct {
		DurationMS int64 `json:"duration_ms"`
	} `json:"execution"`
	Outcome struct {
		Status capsule.Status `json:"status"`
	} `json:"outcome"`
}

// content is as much of a capsule as an entry shows.
type content struct {
	ID      string          `json:"id"`
	Trigger capsule.Trigger `json:"trigger"`
	Context struct {
		Environment struct {
			Meta format.Meta `json:"purser"`
			// Whoever wrote the spec chose the types of these.
			Dir    jsontext.Value `json:"cwd"`
			Branch jsontext.Value `json:"git_branch"`
		} `json:"environment"`
	} `json:"context"`
	Reasoning struct {
		Analysis  string `json:"analysis"`
		Reasoning string `json:"reasoning"`
		Model     string `json:"model"`
	} `json:"reasoning"`
	Authority capsule.Authority `json:"authority"`
	Execution struct {
		ToolCalls  []capsule.ToolCall `json:"tool_calls"`
		DurationMS int64              `json:"duration_ms"`
	} `json:"execution"`
	Outcome struct {
		Status      capsule.Status `json:"status"`
		Result      jsontext.Value `json:"result"`
		Summary     string         `json:"summary"`
		SideEffects []string       `json:"side_effects"`
	} `json:"outcome"`
}

func unmarshal(text []byte, into any) error {
	return json.Unmarshal(text, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// decode reads a row's text. If it cannot, it returns the kind of entry that says so.
func decode(row format.Row, into any) capsule.Kind {
	switch {
	case row.Canonical == nil:
		return KindErased
	case unmarshal(row.Canonical, into) != nil:
		return KindUnreadable
	}
	return ""
}

// Entry reads entry i.
func (t *Timeline) Entry(i int) (*Entry, error) {
	g := t.groups[i]
	e, err := t.load(g)
	if err != nil || g.agent == nil {
		return e, err
	}
	if a := g.agent; !a.named && a.starter != nil {
		starter, err := t.load(a.starter)
		if err != nil {
			return nil, err
		}
		a.Task, a.named = strings.Clone(capsule.Quote(starter.Summary)), true
	}
	e.SubAgent = &g.agent.SubAgent
	return e, nil
}

func (t *Timeline) load(g *group) (*Entry, error) {
	e := &Entry{Kind: g.kind, At: time.UnixMicro(g.at).UTC(), Sequences: slices.Sorted(slices.Values(g.sequences)), Aside: g.aside}
	e.Sequence = e.Sequences[0]
	var parts callParts
	for _, sequence := range e.Sequences {
		row, found, err := t.source.Capsule(t.chain, sequence)
		if err != nil {
			return nil, err
		} else if !found {
			return nil, fmt.Errorf("capsule %d is gone from the chain", sequence)
		}
		c := new(content)
		switch failure := decode(row, c); {
		case failure != "" || g.kind == KindUnreadable:
			return &Entry{Kind: cmp.Or(failure, g.kind), At: e.At, Sequence: sequence, Sequences: e.Sequences, Summary: string(row.Kind)}, nil
		case g.kind == capsule.KindCall:
			parts.add(sequence, c)
		case sequence != e.Sequence:
			e.EchoID = c.ID
		default:
			e.describe(sequence, c)
		}
	}
	if g.kind == capsule.KindCall {
		parts.join(e, g.script)
	}
	return e, nil
}

// describe fills in what the entry's main capsule says.
func (e *Entry) describe(sequence int64, c *content) {
	env := &c.Context.Environment
	e.Sequence, e.ID, e.Origin = sequence, c.ID, env.Meta.Origin
	e.PromptID, e.Request = c.Trigger.CorrelationID, c.Trigger.Request
	e.Status, e.Summary, e.SideEffects = c.Outcome.Status, c.Outcome.Summary, c.Outcome.SideEffects
	e.Model, e.Dir, e.Branch = c.Reasoning.Model, Text(stdjson.RawMessage(env.Dir)), Text(stdjson.RawMessage(env.Branch))
	e.Text, e.Thinking = c.Reasoning.Analysis, c.Reasoning.Reasoning
	var sent format.Request
	if e.Origin == format.FromVoice {
		_ = unmarshal(c.Outcome.Result, &sent) // a remark on a request has no body
		e.Source, e.Sender = sent.Source, env.Meta.Sender
	}
	switch e.Kind {
	case capsule.KindPrompt:
		e.Text, e.Request = e.Request, ""
	case capsule.KindThinking:
		e.Text, e.Thinking = e.Thinking, ""
	case capsule.KindCall, capsule.KindGap:
	case format.KindAction:
		var a format.Action
		_ = unmarshal(c.Outcome.Result, &a) // the summary has its id
		e.Text = strings.TrimPrefix(a.Effect.Type+": "+a.State(), ": ")
	case format.KindLink:
		var link format.Link
		_ = unmarshal(c.Outcome.Result, &link) // the summary names the session too
		e.Link = link.Session
	default:
		if body := Text(stdjson.RawMessage(c.Outcome.Result)); e.Source != "" {
			e.Text = sent.Delivered
		} else if e.Text == "" {
			e.Text = body
		} else if body != "" {
			e.Text += "\n\n" + body
		}
	}
}

type part struct {
	sequence int64
	*content
}

// callParts collects the capsules of one call, in the order of the chain.
type callParts struct {
	call, result, decision part
	decisions              []Decision
	answers                []*Answer
	mismatch               *Mismatch
	actions                []format.Action
}

func (p *callParts) add(sequence int64, c *content) {
	// purser wrote these bodies. One that does not decode leaves its fields empty.
	body, at := c.Outcome.Result, c.Trigger.Timestamp
	switch c.Context.Environment.Meta.Kind {
	case capsule.KindCall:
		p.call = part{sequence, c}
	case capsule.KindResult:
		p.result = part{sequence, c}
	case format.KindDecision:
		d := Decision{Sequence: sequence, At: at, Effect: effectOf(c)}
		_ = unmarshal(body, &d.Decision)
		p.decision, p.decisions = part{sequence, c}, append(p.decisions, d)
	case format.KindApproval:
		a := &Answer{Sequence: sequence, At: at, By: c.Authority.Approver}
		_ = unmarshal(body, &a.Approval)
		p.answers = append(p.answers, a)
	case format.KindAction:
		var a format.Action
		_ = unmarshal(body, &a)
		p.actions = append(p.actions, a)
	case format.KindMismatch:
		p.mismatch = &Mismatch{Sequence: sequence, Summary: c.Outcome.Summary}
		_ = unmarshal(body, &p.mismatch.Mismatch)
	}
}

func effectOf(c *content) Effect {
	switch blocked := c.Outcome.Status == capsule.StatusBlocked; {
	case blocked && c.Authority.Type == capsule.Escalated:
		return Held
	case blocked && c.Authority.Approver != "":
		return Rejected
	case blocked:
		return Denied
	case c.Outcome.Status == capsule.StatusPending:
		return Asked
	case c.Authority.Type == capsule.HumanApproved:
		return Approved
	}
	return Passed
}

func (p part) toolCall() capsule.ToolCall {
	if len(p.Execution.ToolCalls) == 0 {
		return capsule.ToolCall{}
	}
	return p.Execution.ToolCalls[0]
}

func (p *callParts) join(e *Entry, script bool) {
	main, end := cmp.Or(p.call, p.decision, p.result), cmp.Or(p.result, p.call)
	if script { // its text is in a note, and what it tried says more
		main = p.decision
	}
	e.describe(main.sequence, main.content)
	e.Call = &Call{
		Tool: main.toolCall().Tool, Arguments: main.toolCall().Arguments, Authority: main.Authority,
		Reported: p.call.content != nil && !script, Decisions: p.decisions, Mismatch: p.mismatch, Actions: p.actions,
	}
	for i := range p.decisions {
		for _, answer := range p.answers {
			if answer.Hold == p.decisions[i].Hold {
				p.decisions[i].Answer = answer
			}
		}
	}
	if end.content == nil {
		// Leave to run is no proof that it ran.
		if e.Status != capsule.StatusBlocked {
			e.Status = capsule.StatusPending
		}
		return
	}
	e.Status, e.Call.Result = end.Outcome.Status, end.toolCall().Result
	e.Call.Duration = time.Duration(end.Execution.DurationMS) * time.Millisecond
	if end.Authority.Type == capsule.HumanApproved {
		e.Call.Authority = end.Authority
	}
	if len(end.Outcome.SideEffects) > 0 || e.Status == capsule.StatusFailure || e.Status == capsule.StatusBlocked {
		e.SideEffects = end.Outcome.SideEffects // a pending call lists what it meant to do
	}
}
