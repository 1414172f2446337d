package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/token"
)

const (
	pollEvery = 100 * time.Millisecond
	pollRest  = 10 * time.Millisecond  // between two looks, so that many appends wake each listener once
	recheck   = 400 * time.Millisecond // how often a listener's token is looked at again
	heartbeat = 15 * time.Second       // for proxies, which drop a silent connection
)

// A watch tells listeners when the log has grown, whoever wrote to it: this server,
// another, or a hook that opened the file itself.
type watch struct {
	poked     chan struct{}
	listeners atomic.Int64
	mu        sync.Mutex
	grown     chan struct{}
}

func newWatch() *watch { return &watch{poked: make(chan struct{}, 1), grown: make(chan struct{})} }

// next returns a channel that is closed once the log has grown. Take it before reading.
func (w *watch) next() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.grown
}

// poke has the watch look at once.
func (w *watch) poke() {
	if w.listeners.Load() > 0 {
		select {
		case w.poked <- struct{}{}:
		default:
		}
	}
}

func (w *watch) run(ctx context.Context, l *ledger.Ledger) {
	for seen := int64(-1); ; time.Sleep(pollRest) {
		select {
		case <-ctx.Done():
			return
		case <-w.poked:
		case <-time.After(pollEvery - pollRest):
		}
		if w.listeners.Load() == 0 {
			continue
		}
		if size, err := logSize(ctx, l); err == nil && size != seen { // after an error, the next look catches up
			w.mu.Lock()
			close(w.grown)
			seen, w.grown = size, make(chan struct{})
			w.mu.Unlock()
		}
	}
}

func logSize(ctx context.Context, l *ledger.Ledger) (size int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err = l.View(ctx, func(r *ledger.Reader) error {
		log, err := r.Log()
		size = log.Size
		return err
	})
	return size, err
}

// await returns when the log has grown, the time is up or the server stops. It fails if
// the caller has gone, or its token has.
func (s *Server) await(ctx context.Context, who *caller, grown <-chan struct{}, limit time.Duration) error {
	s.watch.listeners.Add(1)
	defer s.watch.listeners.Add(-1)
	for up, done := time.After(limit), false; !done; {
		done = true
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(recheck):
			done = false
		case <-grown:
		case <-up:
		case <-s.closing.Done():
		}
		if _, err := s.tokens.Identify(ctx, who.secret); err != nil {
			return err
		}
	}
	return nil
}

type eventsQuery struct {
	LastID  string `header:"Last-Event-ID" doc:"The leaf after which to go on. It wins over from"`
	From    int64  `query:"from" minimum:"-1" default:"-1" doc:"The first leaf to send; -1 for the next that is sealed"`
	Agent   string `query:"agent"`
	Session string `query:"session"`
	Bare    bool   `query:"bare" doc:"Leave canonical out"`
}

func (s *Server) events(ctx context.Context, who *caller, in *eventsQuery) (sender, error) {
	span := ledger.Span{From: in.From, Agent: in.Agent, Session: in.Session, Owner: who.only(), Bare: in.Bare}
	size, err := logSize(ctx, s.Ledger)
	if err != nil {
		return nil, err
	}
	if in.LastID != "" {
		last, err := strconv.ParseUint(in.LastID, 10, 62)
		if err != nil {
			return nil, invalid(errors.New("the Last-Event-ID is not the number of a leaf"))
		}
		span.From = int64(last) + 1
	} else if span.From < 0 {
		span.From = size
	}
	if span.From > size {
		return nil, problem(http.StatusConflict, "the log has %d leaves, so leaf %d is from another ledger or a later copy", size, span.From-1)
	}
	return func(w http.ResponseWriter) error {
		w.Header().Set("X-Accel-Buffering", "no")
		opening := "retry: 1000\n"
		if span.From > 0 { // the id lets a client that has had no event yet resume without a gap
			opening += fmt.Sprintf("id: %d\n", span.From-1)
		}
		if _, err := fmt.Fprintln(w, opening); err != nil {
			return err
		}
		err := s.follow(ctx, who, span)
		if ctx.Err() != nil || errors.Is(err, token.ErrInvalid) {
			return nil
		}
		return err
	}, nil
}

// follow sends the span's capsules as they come. Each listener reads the ledger at its own
// pace, so a slow one costs no memory and misses nothing.
func (s *Server) follow(ctx context.Context, who *caller, span ledger.Span) error {
	const stride = 20_000 // leaves to look through at once
	var text bytes.Buffer
	for sent := time.Now(); s.closing.Err() == nil; text.Reset() {
		grown, size := s.watch.next(), int64(0)
		page, err := view(ctx, s, func(r *ledger.Reader, page *api.Capsules) error {
			log, err := r.Log()
			size, span.To = log.Size, max(min(log.Size, span.From+stride), span.From)
			return cmp.Or(err, r.Span(span, pager(page, 500, byLeaf)))
		})
		if err != nil {
			return err
		}
		for i := range page.Capsules {
			c := &page.Capsules[i]
			if c.Agent == format.OwnAgent && span.Owner != "" {
				continue
			}
			fmt.Fprintf(&text, "id: %d\nevent: capsule\ndata: ", c.Leaf)
			if err := encode(&text, c); err != nil {
				return err
			}
			text.WriteByte('\n')
		}
		if text.Len() == 0 && time.Since(sent) >= heartbeat {
			text.WriteString(":\n\n")
		}
		if text.Len() > 0 {
			sent = time.Now()
		}
		if err := who.push(text.Bytes()); err != nil {
			return err
		}
		idle := heartbeat - time.Since(sent)
		if span.From = *cmp.Or(page.Next, &span.To); span.From < size {
			idle = 0
		}
		if err := s.await(ctx, who, grown, idle); err != nil {
			return err
		}
	}
	return nil
}

// push sends a part of a stream at once.
func (c *caller) push(text []byte) error {
	if _, err := c.Write(text); err != nil {
		return err
	} else if err := c.control.Flush(); err != nil {
		return err
	}
	_ = c.control.SetWriteDeadline(time.Time{}) // HTTP/2 would end even an idle stream at it
	return nil
}
