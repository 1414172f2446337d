package plugin

import (
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/settings"
)

// Event reads what bridge.ts sends. A call's class and fingerprint are left to the adapter.
func Event(payload []byte) (agent.Event, error) {
	var p struct {
		settings.Payload
		CanAsk bool `json:"can_ask"`
	}
	if err := settings.Decode(payload, &p); err != nil {
		return agent.Event{}, err
	}
	e, err := p.Basics()
	e.Starts, e.Ends = p.Event == "start", p.Event == "end"
	if err != nil || p.Event != "call" {
		return e, err
	}
	if e.Call, err = p.Call(); err != nil {
		return e, err
	}
	// Such a call meets its decision by its arguments. Nor could its result answer a question.
	if Reusable(e.Call.ID) {
		e.Call.ID = ""
	}
	e.Call.CanAsk = p.CanAsk && e.Call.ID != ""
	return e, nil
}

// Reusable reports whether a session may give a call id twice. Both agents pass on the
// model's ids, and some models count from call_0 in every reply.
func Reusable(id string) bool { return id == "" || jsonl.Numbered(id) }

// Reply implements [agent.Gater.Reply].
func Reply(a agent.Answer) []byte {
	verdict := "deny"
	if a.Ask {
		verdict = "ask"
	}
	return append(agent.Raw(map[string]string{"verdict": verdict, "message": a.Message}), '\n')
}

// Refusal reports whether a call's error is the gate's message.
func Refusal(text string) bool {
	text = strings.TrimPrefix(text, "Error: ")
	return strings.HasPrefix(text, "purser denied this call") || strings.HasPrefix(text, "purser refused this call") ||
		strings.HasPrefix(text, "purser is holding this call")
}
