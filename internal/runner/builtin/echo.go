package builtin

import (
	"context"
	"iter"

	"github.com/purser-project/purser/harness"
)

// echo answers each message with its own text.
type echo struct{ stateless }

func (echo) Info() harness.Info { return info("echo") }

func (echo) Step(_ context.Context, _ harness.Session, events harness.Events, _ harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		prompt, asked := events.Latest(harness.UserMessage)
		answer, answered := events.Latest(harness.AssistantMessage)
		if !asked || answered && answer.Seq > prompt.Seq {
			return
		}
		var message harness.Message
		if err := prompt.Decode(&message); err != nil {
			yield(harness.Event{}, err)
			return
		}
		content := harness.TextBlocks("echo: " + harness.TextOf(message.Content))
		yield(harness.NewEvent(harness.AssistantMessage, harness.Message{Content: content, StopReason: "end_turn"}), nil)
	}
}
