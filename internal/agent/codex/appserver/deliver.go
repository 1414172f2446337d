package appserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
)

// ourID begins the JSON of our requests' ids, whose answers the terminal must not get.
const ourID = `"purser-`

// A failure is the server's answer to a request that it did not carry out.
type failure struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data"`
}

func (f *failure) Error() string { return "Codex refused it: " + f.Message }

// definite reports whether the server turned the request down before acting on it: as
// invalid, unknown, malformed, or for being overloaded.
func (f *failure) definite() bool {
	return f.Code == -32600 || f.Code == -32601 || f.Code == -32602 || f.Code == -32001
}

// occupied reports a turn that takes no input, such as a review or a compaction. To turn/start,
// 0.177 gives that as an internal error.
func (f *failure) occupied() bool {
	return strings.Contains(f.Message, "ActiveTurnNotSteerable") || bytes.Contains(f.Data, []byte("activeTurnNotSteerable"))
}

// Deliver adds the user's text to the current thread, and returns as [agent.Run.Deliver] does.
// Codex does not notice a repeat, so a second try follows only a definite refusal.
func (b *Bridge) Deliver(ctx context.Context, text string) error {
	patient, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	for excuse := "no session is open in Codex's terminal"; ; excuse = "Codex takes no request during a review or a compaction" {
		c, thread, turn := b.await(patient)
		if c == nil {
			return errors.New(excuse)
		}
		err := b.submit(ctx, c, thread, turn, text)
		if refusal, refused := errors.AsType[*failure](err); !refused || !refusal.occupied() {
			return err
		}
		select {
		case <-patient.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func (b *Bridge) submit(ctx context.Context, c *connection, thread, turn, text string) error {
	input := []any{map[string]string{"type": "text", "text": text}}
	if turn != "" {
		err := b.call(ctx, c, "turn/steer", map[string]any{"threadId": thread, "expectedTurnId": turn, "input": input})
		if refusal, refused := errors.AsType[*failure](err); !refused || refusal.occupied() {
			return err
		}
	}
	// If another turn has begun meanwhile, 0.177 adds the text to it.
	return b.call(ctx, c, "turn/start", map[string]any{"threadId": thread, "input": input})
}

// await returns the current thread and its running turn, once there is such a thread. The
// connection is nil if that does not come about.
func (b *Bridge) await(ctx context.Context) (c *connection, thread, turn string) {
	for ctx.Err() == nil && b.closing.Err() == nil {
		b.mu.Lock()
		c, thread, turn = b.via, b.current, b.turns[b.current]
		changed := b.changed
		b.mu.Unlock()
		if c != nil && c.open() {
			return c, thread, turn
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-b.closing.Done():
		}
	}
	return nil, "", ""
}

func (c *connection) open() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

// call sends one request on the terminal's connection, so that whatever the turn asks the user
// goes to the terminal. Its error is a definite *failure, or else uncertain.
func (b *Bridge) call(ctx context.Context, c *connection, method string, params any) error {
	answer := make(chan *failure, 1)
	b.mu.Lock()
	b.calls++
	id := fmt.Sprintf(`%s%d"`, ourID, b.calls)
	c.waiting[id] = answer
	b.mu.Unlock()
	data := agent.Raw(map[string]any{"id": jsontext.Value(id), "method": method, "params": params})
	// Not under ctx: a write that is cut short would close the terminal's connection.
	go c.server.Write(b.closing, data, false) //nolint:errcheck // it ends the connection
	var f *failure
	select {
	case f = <-answer:
	case <-ctx.Done():
		return fmt.Errorf("no answer from Codex, so %w", agent.ErrUncertain)
	case <-c.ended:
		select {
		case f = <-answer:
		default:
			return fmt.Errorf("the connection to Codex was lost, so %w", agent.ErrUncertain)
		}
	}
	switch {
	case f == nil:
		return nil
	case f.definite(), f.occupied():
		return f
	}
	return fmt.Errorf("an error in Codex (%s), so %w", f.Message, agent.ErrUncertain)
}
