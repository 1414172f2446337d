package builtin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/term"
)

const (
	maxStream = 128 << 20 // with framing, which is most of it
	maxQuote  = 1000
)

// A server is where a model is asked.
type server struct {
	base        *url.URL
	official    bool // the provider's own
	key         string
	keyVariable string
	stall       time.Duration
	heard       func() error // is called before each event is read
}

// A reader puts a reply together from the events of a stream.
type reader interface {
	// read takes the data of one event, and reports whether it was the last.
	read(data []byte) (last bool, err error)
	// whole reports whether the model has finished, so that the stream may end.
	whole() bool
}

// stream posts a request and feeds r its events. It tries once: the runtime does the retrying.
func (s server) stream(parent context.Context, address *url.URL, header http.Header, request any, r reader) error {
	body, err := json.Marshal(request)
	if err != nil {
		return fmt.Errorf("encoding the request to the model: %w", err)
	}
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.stall, func() { cancel(fmt.Errorf("nothing came for %s", s.stall)) })
	defer watchdog.Stop()
	broken := func(what string, err error) error {
		if parent.Err() != nil {
			return parent.Err()
		}
		if full, ok := errors.AsType[*url.Error](err); ok {
			err = full.Err // the address may have a secret in its query
		}
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		failure := fmt.Errorf("%s %s: %s", what, s.base.Host, s.quote(cmp.Or(context.Cause(ctx), err).Error()))
		if untrusted || errors.Is(err, http.ErrSchemeMismatch) {
			return failure
		}
		return &harness.RetryError{Err: failure}
	}

	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return broken("cannot ask", err)
	}
	req.Header = header
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", "purser")
	// llama.cpp closes connections that look reusable. This header is not sent, but lets
	// net/http take a new connection when an old one turns out to be closed.
	header["Idempotency-Key"] = nil
	if s.key != "" {
		header.Set("Authorization", "Bearer "+s.key)
	}
	// A redirect would take the conversation to a server that the user did not name.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return broken("no answer from", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return s.refused(resp)
	}

	limited := &io.LimitedReader{R: watched{resp.Body, watchdog, s.stall}, N: maxStream}
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(limited)})
	streamed := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	for last := false; !last && events.Next(); {
		data := bytes.TrimSpace(events.Event().Data)
		if len(data) == 0 {
			continue
		}
		streamed = true
		if err := s.heard(); err != nil {
			return err
		}
		if last, err = r.read(data); err != nil {
			return s.failed(err)
		}
	}
	switch {
	case r.whole() && events.Err() == nil:
		watchdog.Reset(time.Second)
		_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, 1<<10)) // only a body read to its end keeps the connection
		return nil
	case limited.N == 0:
		return fmt.Errorf("the reply from %s is longer than %d MiB", s.base.Host, maxStream>>20)
	case !streamed && events.Err() == nil:
		return hint.Wrap(fmt.Errorf("%s answered %s with %q, not with a stream of events", s.base.Host, address.Path, s.quote(resp.Header.Get("Content-Type"))),
			"check the base URL")
	}
	return broken("the reply broke off at", cmp.Or(events.Err(), io.ErrUnexpectedEOF))
}

// watched runs a watchdog only during reads, so that a slow consumer is not a slow server.
type watched struct {
	body     io.Reader
	watchdog *time.Timer
	limit    time.Duration
}

func (w watched) Read(p []byte) (int, error) {
	w.watchdog.Reset(w.limit)
	defer w.watchdog.Stop()
	return w.body.Read(p)
}

// refused explains a status other than 200.
func (s server) refused(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	var answer struct{ Error fault }
	_ = json.Unmarshal(body, &answer) // a proxy's page is quoted as it is
	status := resp.StatusCode
	err := fmt.Errorf("%s answered %d: %s", s.base.Host, status, cmp.Or(s.quote(cmp.Or(answer.Error.Message, string(body))), http.StatusText(status)))
	switch {
	case passing(status) && !answer.Error.lasting():
		return &harness.RetryError{Err: err, After: retryAfter(resp.Header, time.Now())}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return hint.Wrap(err, "check %s", s.keyVariable)
	case status == http.StatusNotFound || status < http.StatusBadRequest:
		return hint.Wrap(err, "check the model's name and the base URL")
	}
	return err
}

// failed explains an error in the middle of a stream.
func (s server) failed(err error) error {
	if errors.Is(err, errStopped) {
		return err
	}
	explained := fmt.Errorf("the reply from %s failed: %s", s.base.Host, s.quote(err.Error()))
	if f, ok := errors.AsType[*fault](err); ok && f.lasting() {
		return explained
	}
	return &harness.RetryError{Err: explained}
}

// quote makes a server's words fit for an error: one short line, without the key.
func (s server) quote(text string) string {
	if len(s.key) >= 8 { // a shorter one is a placeholder, such as "ollama"
		text = strings.ReplaceAll(text, s.key, "[key]")
	}
	return term.Line(strings.Join(strings.Fields(text), " "), maxQuote)
}

// A fault is the error object of either API. Some servers send a string in its place.
type fault struct {
	Message string
	Type    string
	Code    any
}

func (f *fault) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &f.Message) == nil {
		return nil
	}
	type plain fault
	return json.Unmarshal(data, (*plain)(f))
}

func (f *fault) Error() string { return cmp.Or(f.Message, f.Type, "no reason given") }

// lasting reports a fault that another try would meet again.
func (f *fault) lasting() bool {
	if status, ok := f.Code.(float64); ok && status >= 400 && status < 600 {
		return !passing(int(status))
	}
	code, _ := f.Code.(string)
	return slices.Contains([]string{
		"invalid_request_error", "authentication_error", "billing_error", "permission_error", "not_found_error",
		"insufficient_quota", "context_length_exceeded", "invalid_prompt",
	}, cmp.Or(code, f.Type))
}

func passing(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests || status >= 500
}

// retryAfter returns how long the server wants to be left alone, up to an hour.
func retryAfter(header http.Header, now time.Time) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = date.Sub(now).Seconds()
	} else {
		seconds, _ = strconv.ParseFloat(header.Get("Retry-After"), 64)
	}
	if seconds > 0 {
		return time.Duration(min(seconds, 3600) * float64(time.Second))
	}
	return 0
}
