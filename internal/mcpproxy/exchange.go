package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/purser-project/purser/internal/term"
)

// maxResumes is how often in a row a broken stream is asked for in vain.
const maxResumes = 3

// exchange never sends a line twice: the first call might have run.
func (r *remote) exchange(ctx context.Context, line []byte, only *message, keys []string) error {
	reply, err := r.do(ctx, http.MethodPost, line, r.headerFor(only))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return r.refused(reply, keys)
	}
	r.reached.Store(true)
	if only.method == methodInitialize {
		r.state.Lock()
		r.session = reply.Header.Get(sessionHeader)
		r.state.Unlock()
	}
	handle := func(f *frame) bool {
		if only.method == methodInitialize {
			r.state.Lock()
			r.version = cmp.Or(r.version, objectOf(f.text).object("result").text("protocolVersion"))
			r.state.Unlock()
		}
		r.deliver(f)
		return r.awaits(keys...)
	}
	switch kind := mediaType(reply); {
	case len(keys) == 0:
	case kind == "text/event-stream":
		events := eventStream{retry: time.Second}
		if events.read(reply.Body, handle); events.lastID != "" {
			r.follow(ctx, &events, handle, func() bool { return r.awaits(keys...) })
		}
	case kind == "application/json":
		var f frame
		if _, err := io.Copy(&f, reply.Body); err != nil {
			return fmt.Errorf("the server's reply broke off: %w", err)
		} else if f.size > 0 {
			handle(&f)
		}
	default:
		return fmt.Errorf("the server at %s answered %s with %q, which is not MCP", r.url.Host, reply.Status, kind)
	}
	return nil
}

func mediaType(reply *http.Response) string {
	kind, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type")) // empty if it is none
	return kind
}

func (r *remote) deliver(f *frame) {
	f.text = oneLine(f.text)
	r.fromServer(f)
}

// refused returns the cause of an HTTP error, or nil if its body is the request's answer.
func (r *remote) refused(reply *http.Response, keys []string) error {
	if reply.StatusCode == http.StatusNotFound && reply.Request.Header.Get(sessionHeader) != "" {
		return errSessionEnded
	}
	body, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<20)) // the status is enough
	fields := objectOf(body)
	if len(keys) == 1 && fields.get("error") != nil && idKey(fields.get("id")) == keys[0] {
		r.reached.Store(true)
		r.deliver(&frame{text: body})
		return nil
	}
	text := fmt.Sprintf("the server at %s answered %s", r.url.Host, reply.Status)
	if detail := term.Line(cmp.Or(fields.object("error").text("message"), string(body)), 200); detail != "" && mediaType(reply) != "text/html" {
		text += ": " + detail
	}
	if reply.StatusCode == http.StatusUnauthorized {
		text += " (give a token with --header)"
	}
	return errors.New(text)
}

// listen reads what the server sends of its own accord.
func (r *remote) listen() {
	events, handle := eventStream{retry: time.Second}, func(f *frame) bool { r.deliver(f); return true }
	for {
		if _, final := r.get(r.ctx, &events, handle); final || !events.pause(r.ctx) {
			return
		}
	}
}

// follow resumes a request's stream for as long as it is wanted and to be had.
func (r *remote) follow(ctx context.Context, events *eventStream, handle func(*frame) bool, wanted func() bool) {
	for vain := 0; vain < maxResumes && wanted() && events.pause(ctx); vain++ {
		if opened, final := r.get(ctx, events, handle); final {
			return
		} else if opened {
			vain = -1
		}
	}
}

// get reads a stream from its last event on. It is final if the server offers none.
func (r *remote) get(ctx context.Context, events *eventStream, handle func(*frame) bool) (opened, final bool) {
	header := http.Header{}
	if events.lastID != "" {
		header.Set("Last-Event-ID", events.lastID)
	}
	reply, err := r.do(ctx, http.MethodGet, nil, header)
	if err != nil {
		return false, false
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK || mediaType(reply) != "text/event-stream" {
		// A conflict is the server still holding the stream that broke.
		return false, reply.StatusCode < 500 && reply.StatusCode != http.StatusConflict
	}
	events.read(reply.Body, handle)
	return true, false
}
