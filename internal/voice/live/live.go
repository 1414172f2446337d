// Package live speaks to GPT Live over its primary WebSocket.
package live

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/purser-project/purser/internal/agent"
)

// Audio is mono, 16-bit and little-endian, both ways.
const (
	Rate           = 24_000
	BytesPerSecond = 2 * Rate
)

// MaxAppend is the most bytes in one append. The service takes 500 tokens, by a tokenizer
// that it does not publish; no token is shorter than a byte.
const MaxAppend = 500

// Settings say whom to call.
type Settings struct {
	// BaseURL is the API's address; empty means OpenAI's.
	BaseURL, Key, Model, Voice string
}

// A Message is history with which a session begins. Its role is user or assistant.
type Message struct{ Role, Text string }

// An Event is what the service sends, with the fields of all types side by side.
type Event struct {
	Type       string `json:"type"`
	ClientID   string `json:"client_event_id"`
	Delta      string `json:"delta"`
	Start      int64  `json:"start_ms"`
	End        int64  `json:"end_ms"`
	Offset     int64  `json:"offset_ms"`
	Reason     string `json:"reason"`
	Delegation struct {
		ID string `json:"id"`
	} `json:"delegation"`
	Session struct {
		ExpiresAt int64 `json:"expires_at"`
	} `json:"session"`
	Usage struct {
		Seconds float64 `json:"seconds"`
	} `json:"usage"`
	Error struct {
		Code     string `json:"code"`
		Message  string `json:"message"`
		ClientID string `json:"client_event_id"`
	} `json:"error"`
}

// A RefusedError says that the service will not have the call, so that trying again is no use.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// A Conn is one session. One goroutine may read while others write.
type Conn struct {
	socket *websocket.Conn
	// Expires is when the service ends the session; zero if it did not say.
	Expires time.Time
}

const (
	startTime = 20 * time.Second
	writeTime = 5 * time.Second
)

// Dial starts a session, which the service is asked not to store.
func Dial(ctx context.Context, s Settings, instructions string, history []Message) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	address := strings.TrimSuffix(cmp.Or(s.BaseURL, "https://api.openai.com/v1"), "/") + "/live/sessions"
	socket, response, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + s.Key}}}) //nolint:bodyclose // Dial has
	switch {
	case err == nil:
	case response != nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden):
		return nil, &RefusedError{"OpenAI refused the key in OPENAI_API_KEY. It must be an API key; a ChatGPT sign-in does not work"}
	case response != nil && response.StatusCode < 500:
		return nil, &RefusedError{"OpenAI refused the call (" + response.Status + ")"}
	default:
		return nil, fmt.Errorf("OpenAI cannot be reached: %w", err)
	}
	socket.SetReadLimit(4 << 20)
	c := &Conn{socket: socket}
	if err := c.start(ctx, s, instructions, history); err != nil {
		c.Abort()
		return nil, err
	}
	return c, nil
}

type object = map[string]any

func (c *Conn) start(ctx context.Context, s Settings, instructions string, history []Message) error {
	input := []object{}
	for _, m := range history {
		part := map[string]string{"user": "input_text", "assistant": "output_text"}[m.Role]
		input = append(input, object{"type": "message", "role": m.Role, "content": []object{{"type": part, "text": m.Text}}})
	}
	err := c.send(object{"type": "session.start", "session": object{
		"model": s.Model, "instructions": instructions, "input": input, "store": false, "delegation": object{"type": "client"},
		"audio": object{"format": object{"type": "audio/pcm", "rate": Rate}, "output": object{"voice": s.Voice}},
	}})
	for err == nil {
		var e Event
		switch e, err = c.Read(ctx); e.Type {
		case "session.started":
			if e.Session.ExpiresAt > 0 {
				c.Expires = time.Unix(e.Session.ExpiresAt, 0)
			}
			return nil
		case "error":
			return &RefusedError{refusal(&e, s)}
		}
	}
	return fmt.Errorf("OpenAI did not start the call: %w", err)
}

func refusal(e *Event, s Settings) string {
	switch e.Error.Code {
	case "model_not_found":
		return "OpenAI does not offer the model " + s.Model + " to this key; name another with --model"
	case "credit_balance_exhausted":
		return "The OpenAI account has no credit left"
	}
	return "OpenAI refused the call: " + strings.ReplaceAll(e.Error.Message, s.Key, "…")
}

// Read returns the next event. It passes over any that it cannot read, as new types may come.
func (c *Conn) Read(ctx context.Context) (Event, error) {
	for {
		var e Event
		_, text, err := c.socket.Read(ctx)
		if err != nil || agent.Unmarshal(text, &e) == nil {
			return e, err
		}
	}
}

func (c *Conn) write(text []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), writeTime)
	defer cancel()
	return c.socket.Write(ctx, websocket.MessageText, text)
}

func (c *Conn) send(event object) error { return c.write(agent.Raw(event)) }

// Audio sends whole samples. The session's clock moves only with them.
func (c *Conn) Audio(samples []byte) error {
	text := append(make([]byte, 0, 64+len(samples)*4/3), `{"type":"session.input_audio.append","audio":"`...)
	return c.write(append(base64.StdEncoding.AppendEncode(text, samples), `"}`...))
}

// A Channel is a way to give the model text. There is none for instructions: they are fixed
// at the start, so that nothing which an agent wrote can become one.
type Channel string

// The channels.
const (
	Thinking   Channel = "thinking"   // silent context
	Commentary Channel = "commentary" // to be spoken
)

// Append gives the model up to [MaxAppend] bytes. The delegation may be empty.
func (c *Conn) Append(channel Channel, id, delegation, content string) error {
	if len(content) > MaxAppend {
		return errors.New("an append is too long")
	}
	event := object{"type": "session." + string(channel) + ".append", "event_id": id, "content": content, "delegation_id": nil}
	if delegation != "" {
		event["delegation_id"] = delegation
	}
	return c.send(event)
}

// Mute has the service ignore the audio, or heed it again.
func (c *Conn) Mute(muted bool) error {
	if muted {
		return c.send(object{"type": "session.input_audio.mute"})
	}
	return c.send(object{"type": "session.input_audio.unmute"})
}

// Close asks for the end. The final usage comes with the event session.closed.
func (c *Conn) Close() error { return c.send(object{"type": "session.close"}) }

// Abort drops the connection.
func (c *Conn) Abort() { _ = c.socket.CloseNow() }
