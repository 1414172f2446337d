package cursor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

const userBubble = 1

// A bubble is one message in the editor's database.
type bubble struct {
	Type     jsonl.Count    `json:"type"`
	Text     string         `json:"text"`
	Thinking jsontext.Value `json:"thinking"` // an object with a text, or the text
	Created  jsonl.Text     `json:"createdAt"`
	Model    struct {
		Name string `json:"modelName"`
	} `json:"modelInfo"`
	Tokens struct {
		Input  jsonl.Count `json:"inputTokens"`
		Output jsonl.Count `json:"outputTokens"`
	} `json:"tokenCount"`
	Tool         toolData   `json:"toolFormerData"`
	Capabilities []struct { // where old versions keep calls
		Data struct {
			Calls jsontext.Value `json:"bubbleDataMap"`
		} `json:"data"`
	} `json:"capabilities"`
}

// toolData is a call with its result. Arguments and results are JSON inside strings.
type toolData struct {
	Name     string         `json:"name"`
	ID       jsonl.Text     `json:"toolCallId"`
	Status   string         `json:"status"`
	Decision string         `json:"userDecision"`
	RawArgs  jsontext.Value `json:"rawArgs"`
	Params   jsontext.Value `json:"params"`
	Result   jsontext.Value `json:"result"`
	Error    jsontext.Value `json:"error"`
	More     struct {
		Status string `json:"status"`
	} `json:"additionalData"`
}

func (m *bubble) specs(specs []capsule.Spec, w *witness, id string) []capsule.Spec {
	if at := m.Created.Time(); !at.IsZero() {
		w.at = at
	}
	if m.Type == userBubble { // an edited prompt may keep its id
		return w.say(specs, capsule.KindPrompt, id+jsonl.Short(m.Text), m.Text)
	}
	var thought struct {
		Text string `json:"text"`
	}
	decode(m.Thinking, &thought)
	specs = w.say(specs, capsule.KindThinking, id, cmp.Or(thought.Text, jsonl.String(m.Thinking)))
	specs = w.say(specs, capsule.KindReply, id, m.Text)
	specs = m.Tool.specs(specs, w, id)
	for _, capability := range m.Capabilities {
		var calls map[string]toolData
		decode(unquoted(capability.Data.Calls), &calls)
		for _, own := range slices.Sorted(maps.Keys(calls)) {
			specs = new(calls[own]).specs(specs, w, own)
		}
	}
	return w.usage(specs, id, capsule.Tokens{Input: max(int64(m.Tokens.Input), 0), Output: max(int64(m.Tokens.Output), 0)})
}

func (t *toolData) ended() bool {
	return t.Decision == "rejected" || slices.Contains([]string{"completed", "error", "failed", "cancelled"}, t.Status)
}

func (t *toolData) specs(specs []capsule.Spec, w *witness, place string) []capsule.Spec {
	if t.Name == "" {
		return specs
	}
	c := newCall(t.Name, first(t.RawArgs, t.Params))
	if t.Params != nil && c.summary() == "" { // some tools' rawArgs are a fragment
		c = newCall(t.Name, first(t.Params, t.RawArgs))
	}
	s := w.call(c, string(t.ID), place)
	if c.family == "shell" && w.root == "" {
		s.Fingerprint = c.fingerprint()
	}
	if specs = append(specs, s); !t.ended() {
		return specs
	}
	// Only a refusal counts: nothing shows that "accepted" was a person's answer and not a setting's.
	o := finished(c, first(t.Result, t.Error))
	switch {
	case t.Decision == "rejected", o.status == capsule.StatusBlocked:
		o.status = capsule.StatusBlocked
	case t.Status != "completed" || t.More.Status == "error" || t.More.Status == "cancelled":
		o.status, o.result = capsule.StatusFailure, unquoted(first(t.Error, t.Result))
	}
	return append(specs, o.of(s, c.effects()))
}
