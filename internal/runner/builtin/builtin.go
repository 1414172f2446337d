// Package builtin has the harnesses that come with purser: echo, anthropic and openai.
//
// The last two share one loop (loop.go), which reads the conversation from the log
// (conversation.go) and leaves the wire format to a file for each API.
package builtin

import (
	"context"
	"time"

	"github.com/purser-project/purser/harness"
)

const (
	// A model may be silent for long while it reasons, or while a local server reads the prompt.
	stallLimit = 5 * time.Minute
	// Reasoning and arguments stream with no delta, and the runtime takes a harness that
	// yields nothing for a hung one. So an empty delta goes out this often meanwhile.
	pulseInterval = 30 * time.Second
)

// All returns the built-in harnesses. They read their keys and addresses through getenv.
func All(getenv func(string) string) []harness.Harness {
	return []harness.Harness{
		echo{},
		&loop{provider: anthropicProvider(), getenv: getenv, stall: stallLimit, pulse: pulseInterval},
		&loop{provider: openAIProvider(), getenv: getenv, stall: stallLimit, pulse: pulseInterval},
	}
}

func info(name string) harness.Info {
	return harness.Info{Name: name, Version: "0.1.0", Compatibility: harness.Compatibility}
}

// stateless is the Lifecycle of a harness that keeps nothing between steps.
type stateless struct{}

func (stateless) Lifecycle(context.Context, harness.Session, harness.Lifecycle) error { return nil }
