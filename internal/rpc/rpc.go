// Package rpc is what both ends of the harness protocol share: lines of JSON-RPC 2.0, and
// the codes of its errors. docs/harness-protocol.md describes the methods.
package rpc

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"unicode/utf8"
)

// MaxMessage is the most bytes in a line.
const MaxMessage = 16 << 20

// The codes of errors.
const (
	Failed    = -32000
	Over      = -32001
	Held      = -32002
	Retry     = -32003
	NoHarness = -32004
	NoMethod  = -32601
	BadParams = -32602
)

// An Error is the answer to a request that failed.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    Detail `json:"data,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Trace returns where the other end failed, if it said.
func (e *Error) Trace() string { return e.Data.Trace }

// Detail is what an error may add.
type Detail struct {
	Trace        string  `json:"trace,omitzero"`
	RetryAfterMS float64 `json:"retry_after_ms,omitzero"`
}

// UnmarshalJSON passes over data of another form, since JSON-RPC allows any.
func (d *Detail) UnmarshalJSON(text []byte) error {
	type plain Detail
	_ = json.Unmarshal(text, (*plain)(d))
	return nil
}

// A Message is a request, a notification (which has no ID) or an answer (which has no Method).
type Message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   *Error          `json:"error"`
}

// Decode reads an answer's result into v, or returns its error.
func (m *Message) Decode(v any) error {
	if m.Error != nil {
		return m.Error
	} else if v != nil && json.Unmarshal(m.Result, v) != nil {
		return &BrokenError{m.Result}
	}
	return nil
}

// ErrTooLong refuses a message in either direction.
var ErrTooLong = errors.New("a message of over 16 MiB")

// A BrokenError is a line that is no message. Reading may go on after it.
type BrokenError struct{ Line []byte }

func (e *BrokenError) Error() string {
	return fmt.Sprintf("a broken message: %.200q", bytes.TrimSpace(e.Line))
}

// A Conn is one end of a connection. One goroutine may read, and any number may write.
type Conn struct {
	lines *bufio.Scanner
	ahead int   // bytes that were read past the latest line
	ended error // a Scanner must not be used past its end

	writing sync.Mutex
	w       io.Writer

	mu      sync.Mutex
	last    int64
	waiting map[string]chan *Message
}

// New returns a connection over two streams.
func New(r io.Reader, w io.Writer) *Conn {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), MaxMessage)
	c := &Conn{lines: lines, w: w, waiting: map[string]chan *Message{}}
	searched := 0 // bufio.ScanLines would search a long line anew after each read
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.IndexByte(data[searched:], '\n'); i >= 0 {
			line := data[:searched+i+1]
			searched, c.ahead = 0, len(data)-len(line)
			return len(line), line, nil
		}
		searched = len(data)
		return 0, nil, nil // at the end, half a line is what a dying process leaves
	})
	return c
}

// Buffered tells the goroutine that reads whether more has come than it has been given.
func (c *Conn) Buffered() bool { return c.ahead > 0 }

// Read returns the next message. An answer is also given to the request that waits for it.
// Any error but a [BrokenError] is final, and is returned from then on.
func (c *Conn) Read() (*Message, error) {
	for c.ended == nil && c.lines.Scan() {
		line := c.lines.Bytes()
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		m := &Message{}
		if !utf8.Valid(line) || json.Unmarshal(line, m) != nil || m.Version != "2.0" || m.Method == "" && !c.deliver(m) {
			return nil, &BrokenError{bytes.Clone(line)}
		}
		if string(m.ID) == "null" {
			m.ID = nil
		}
		return m, nil
	}
	if c.ended = cmp.Or(c.lines.Err(), io.EOF); errors.Is(c.ended, bufio.ErrTooLong) {
		c.ended = ErrTooLong
	}
	return nil, c.ended
}

func (c *Conn) deliver(m *Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[string(m.ID)]
	if answer == nil || m.Result == nil && m.Error == nil {
		return false
	}
	delete(c.waiting, string(m.ID))
	answer <- m
	return true
}

// Expect returns an id for a request, and where its answer will come.
func (c *Conn) Expect() (json.RawMessage, <-chan *Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	id, answer := strconv.FormatInt(c.last, 10), make(chan *Message, 1)
	c.waiting[id] = answer
	return json.RawMessage(id), answer
}

// An Outgoing is a message to send.
type Outgoing struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitzero"`
	Method  string          `json:"method,omitzero"`
	Params  any             `json:"params,omitzero"`
	Result  any             `json:"result,omitzero"`
	Error   *Error          `json:"error,omitzero"`
}

// Answer returns the answer to a request.
func Answer(id json.RawMessage, result any, failure *Error) Outgoing {
	if failure != nil {
		return Outgoing{ID: id, Error: failure}
	} else if result == nil {
		result = struct{}{}
	}
	return Outgoing{ID: id, Result: result}
}

// Encode returns messages as lines.
func Encode(messages ...Outgoing) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, m := range messages {
		before := text.Len()
		m.Version = "2.0"
		if err := encoder.Encode(m); err != nil {
			return nil, err
		} else if text.Len()-before > MaxMessage {
			return nil, ErrTooLong
		}
	}
	return text.Bytes(), nil
}

// Send writes messages in one piece, or none of them.
func (c *Conn) Send(messages ...Outgoing) error {
	text, err := Encode(messages...)
	if err != nil {
		return err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err = c.w.Write(text)
	return err
}
