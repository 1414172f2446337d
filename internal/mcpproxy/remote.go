package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// patience is how long the client's next line waits for the server to take one, and
	// how long requests may go on after the client has closed its end.
	patience = 30 * time.Second

	sessionHeader = "Mcp-Session-Id"
)

var errSessionEnded = errors.New("the server has ended the session; connect again")

// A remote is a server that speaks Streamable HTTP.
type remote struct {
	*proxy
	url    *url.URL
	header http.Header
	client http.Client
	ctx    context.Context
	stop   context.CancelCauseFunc

	exchanges, answers sync.WaitGroup // all that run; those that will end by themselves
	reached, failed    atomic.Bool
	listening          sync.Once

	state            sync.Mutex
	session, version string
	hangUp           map[string]func() // by idKey; ends a request's exchange
}

// RunURL stands in front of the server at u until the client closes its end or ctx ends.
// Every request carries header.
func RunURL(ctx context.Context, o Options, u *url.URL, header http.Header) error {
	r := &remote{proxy: newProxy(&o, u.String()), url: u, header: header, hangUp: map[string]func(){}}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	r.send, r.client.CheckRedirect = r.post, sameOrigin
	stopped := errors.New("the proxy stopped before the server answered")
	go func() {
		r.readClient()
		time.AfterFunc(patience, func() { r.stop(stopped) })
		r.answers.Wait()
		r.stop(stopped)
	}()
	<-r.ctx.Done()
	r.state.Lock() // after which post starts no exchange
	session := r.session
	r.state.Unlock()
	r.exchanges.Wait()
	r.close(stopped)

	switch {
	case errors.Is(context.Cause(r.ctx), errSessionEnded):
		return errSessionEnded
	case r.failed.Load() && !r.reached.Load():
		return fmt.Errorf("the server at %s accepted no message", u.Host)
	case session != "":
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if reply, err := r.do(ctx, http.MethodDelete, nil, nil); err == nil { // a server may refuse
			_ = reply.Body.Close()
		}
	}
	return nil
}

// sameOrigin keeps tokens and calls from going anywhere but where the user said.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

// do names only the host in its errors, as the rest of a URL may hold a token.
func (r *remote) do(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the server's URL is not valid")
	}
	request.Header.Set("Accept", "application/json, text/event-stream")
	r.state.Lock()
	for name, value := range map[string]string{sessionHeader: r.session, "Mcp-Protocol-Version": r.version} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	r.state.Unlock()
	for _, more := range []http.Header{header, r.header} {
		for name, values := range more {
			request.Header[name] = values
		}
	}
	request.Host = cmp.Or(r.header.Get("Host"), request.Host)
	reply, err := r.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no answer from the server at %s: %w", r.url.Host, failure.Err)
	}
	return reply, err
}

// headerFor returns the headers that repeat parts of a message.
func (r *remote) headerFor(m *message) http.Header {
	header := http.Header{"Content-Type": {"application/json"}}
	version := m.version()
	if version == "" {
		return header
	}
	header.Set("Mcp-Protocol-Version", version)
	header.Set("Mcp-Method", m.method)
	switch m.method {
	case methodCall:
		r.schemaOf(m).setHeaders(header, m.params.object("arguments"))
		fallthrough
	case "prompts/get":
		header.Set("Mcp-Name", headerValue(m.params.text("name")))
	case "resources/read":
		header.Set("Mcp-Name", headerValue(m.params.text("uri")))
	}
	return header
}

// post sends a line. To keep lines in order it returns once a request is on its way,
// a notification is accepted or the handshake is answered.
func (r *remote) post(line []byte, messages []*message) {
	only := &message{}
	if len(messages) == 1 {
		only = messages[0]
	}
	var keys []string
	for _, m := range messages {
		if m.isRequest() {
			keys = append(keys, idKey(m.id))
		}
	}
	ctx, cancel := context.WithCancel(r.ctx)
	sent := make(chan struct{})
	markSent := sync.OnceFunc(func() { close(sent) })
	if len(keys) > 0 && only.method != methodInitialize {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { markSent() }})
	}

	r.state.Lock()
	if hangUp := r.hangUp[idKey(only.params.get("requestId"))]; only.method == methodCancelled && hangUp != nil {
		defer hangUp()
	}
	// With no handshake, as from protocol 2026-07-28 on, hanging up is how to cancel.
	if r.ctx.Err() != nil || only.method == methodCancelled && r.version == "" {
		r.state.Unlock()
		cancel()
		return
	}
	if only.method == methodInitialize {
		r.session, r.version = "", ""
	}
	if only.isRequest() {
		r.hangUp[keys[0]] = cancel
	}
	awaited := len(keys) > 0 && only.method != methodListen
	if awaited {
		r.answers.Add(1)
	}
	r.exchanges.Go(func() {
		r.conclude(ctx, only, keys, r.exchange(ctx, line, only, keys))
		cancel()
		if markSent(); awaited {
			r.answers.Done()
		}
	})
	r.state.Unlock()
	select {
	case <-sent:
	case <-time.After(patience):
	}
}

// conclude sees to it that each request of an exchange has had an answer.
func (r *remote) conclude(ctx context.Context, only *message, keys []string, err error) {
	if only.isRequest() {
		r.state.Lock()
		delete(r.hangUp, keys[0])
		r.state.Unlock()
	}
	if err != nil && ctx.Err() == nil {
		r.failed.Store(true)
		r.Warn(err)
	}
	if r.ctx.Err() == nil {
		r.abandon(keys, cmp.Or(err, errors.New("the server ended its reply before it answered")))
	}
	if errors.Is(err, errSessionEnded) {
		r.stop(err)
	} else if err == nil && only.method == methodInitialized {
		r.listening.Do(func() { r.exchanges.Go(r.listen) })
	}
}
