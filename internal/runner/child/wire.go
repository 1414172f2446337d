package child

import (
	"encoding/json"
	"errors"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/rpc"
)

// One goroutine at a time is the reader: read's, or a step's from its first message to its end.
// The reader never waits for a write, since the child may itself be waiting to write.

const (
	pageSize = 1 << 20
	maxOpen  = 10_000
)

var errNoStep = &rpc.Error{Code: rpc.Over, Message: "no step is running"}

func (h *Harness) read() {
	for m := h.next(); m != nil; m = h.next() {
		if m.Method == "" {
			continue
		}
		if s := h.step.Load(); s != nil {
			select {
			case s.inbox <- m:
				<-s.done
				continue
			case <-s.done:
			}
		}
		go h.answer(m.ID, nil, errNoStep)
	}
}

// next returns an answer, which has been delivered, or a message for a step. Once the
// child is gone it returns nil, and whoever waits has been told.
func (h *Harness) next() *rpc.Message {
	for {
		m, err := h.conn.Read()
		broken, isBroken := errors.AsType[*rpc.BrokenError](err)
		switch {
		case isBroken && !h.greeted:
			_, _ = h.stderr.Write(broken.Line)
		case isBroken || errors.Is(err, rpc.ErrTooLong):
			_ = h.fail("sent %w", err)
			return nil
		case err != nil:
			_ = h.hungUp()
			return nil
		case m.Method == "":
			h.greeted = true
			return m
		case m.ID != nil && h.open.Add(1) > maxOpen:
			_ = h.fail("has over %d requests open", maxOpen)
			return nil
		case m.Method == "emit" || m.Method == "execute":
			return m
		default:
			go h.answer(m.ID, nil, &rpc.Error{Code: rpc.NoMethod, Message: "purser has no such method"})
		}
	}
}

// answer may block.
func (h *Harness) answer(id json.RawMessage, result any, failure *rpc.Error) {
	if id != nil {
		h.send(rpc.Answer(id, result, failure))
		h.open.Add(-1)
	}
}

// answerNow is answer for the reader. What the pipe does not take at once is left to another
// goroutine. It reports whether the child has all of it.
func (h *Harness) answerNow(id json.RawMessage, failure *rpc.Error) bool {
	if !h.sending.TryLock() {
		go h.answer(id, nil, failure)
		return false
	}
	m := rpc.Answer(id, nil, failure)
	p := h.pieceOf(m)
	if p.text = p.text[writeNow(h.stdin, p.text):]; p.err == nil && p.last && len(p.text) == 0 {
		h.sending.Unlock()
		h.open.Add(-1)
		return true
	}
	go func() {
		h.sendFrom(p, m)
		h.open.Add(-1)
	}()
	return false
}

// send brings the child's copy of the log up to date, and writes a message with the last page.
func (h *Harness) send(m rpc.Outgoing) {
	h.sending.Lock()
	h.sendFrom(h.pieceOf(m), m)
}

// sendFrom writes p and the pieces after it, and unlocks sending.
func (h *Harness) sendFrom(p piece, m rpc.Outgoing) {
	defer h.sending.Unlock()
	for ; p.err == nil; p = h.pieceOf(m) {
		if _, p.err = h.stdin.Write(p.text); p.err != nil || p.last {
			break
		}
	}
	if errors.Is(p.err, rpc.ErrTooLong) {
		_ = h.fail("cannot be sent %w", p.err) // whoever waits is told
	} else if p.err != nil {
		_ = h.hungUp()
	}
}

// A piece is the next page of the log that the child lacks. The last ends with the message.
type piece struct {
	text []byte
	last bool
	err  error
}

func (h *Harness) pieceOf(m rpc.Outgoing) (p piece) {
	var log []harness.Event
	if h.events != nil {
		log = h.events()
	}
	batch := make([]rpc.Outgoing, 0, 2)
	if h.mirrored < len(log) {
		from := max(h.mirrored, 0)
		events := page(log[from:])
		batch, h.mirrored = append(batch, rpc.Outgoing{Method: "log", Params: logParams{from, events}}), from+len(events)
	}
	if p.last = h.mirrored >= len(log); p.last {
		batch = append(batch, m)
	}
	p.text, p.err = rpc.Encode(batch...)
	return p
}

type logParams struct {
	From   int             `json:"from"`
	Events []harness.Event `json:"events"`
}

func page(events []harness.Event) []harness.Event {
	size := 0
	for i, e := range events {
		if size += len(e.Payload) + len(e.Metadata) + 256; size > pageSize && i > 0 {
			return events[:i]
		}
	}
	return append([]harness.Event{}, events...)
}
