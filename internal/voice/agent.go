package voice

import (
	"context"

	"github.com/purser-project/purser/internal/agent"
)

// An Agent is the running coding agent, as a call needs it. It tells the [Companion] what
// it does through Observe and Received.
type Agent interface {
	// Deliver passes a request to the agent, and is called once for each id. Nil means
	// that it was sent. After [ErrUncertain] it may have been; after any other error it was not.
	Deliver(ctx context.Context, id, text string) error
}

// ErrUncertain is wrapped by an error after which a request may still have arrived.
var ErrUncertain = agent.ErrUncertain

// A Profile describes the agent to the voice and to the page.
type Profile struct {
	// Name is the agent's in the ledger, and Product what people call it.
	Name    string `json:"name"`
	Product string `json:"product"`
	// TurnEnd is the agent's own name for the event that ends a turn.
	TurnEnd string `json:"-"`
	// Steers says that a running turn takes requests.
	Steers bool `json:"steers"`
}

// A Record is one of the agent's events, after the filter.
type Record struct {
	// Session is the id of the chain to which the agent's work goes, once that is known.
	Session string
	// State is the turn's state after the event: unknown, working, needs_operator,
	// turn_finished, failed or exited.
	State string
	// Text is one line of JSON with no secret in it, or empty if the filter removed the event.
	Text string
	// Tool says that it tells of a call that went well; many of them may be told as a count.
	Tool bool
	// Urgent says that it should not wait for others: a prompt, a failure, a turn's end.
	Urgent bool
}
