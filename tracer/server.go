package tracer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/reach"
)

// ErrUnavailable is the cause of an error if the server gave no answer, or said that it
// cannot reach its ledger.
var ErrUnavailable = errors.New("the server is unavailable")

// ErrClosed is the cause of an error after [Tracer.Close].
var ErrClosed = errors.New("the tracer is closed")

// patience is how long a small request may take. A large one gets a second more for each MiB.
const patience = 10 * time.Second

// A server is the way to a purser. A private one that has died is started again.
type server struct {
	binary string // empty unless it is private
	remote bool   // it cannot see this machine's disk

	mu     sync.Mutex
	child  *child
	route  *route
	closed bool
}

type route struct {
	address
	base  string
	http  *http.Client
	ended <-chan struct{} // of a private server
}

// died reports whether a private server has ended, which shows a moment after it hangs up.
func (r *route) died() bool {
	if r == nil || r.ended == nil {
		return false
	}
	select {
	case <-r.ended:
		return true
	case <-time.After(time.Second):
		return false
	}
}

func newRoute(a address) (*route, error) {
	base, transport, err := reach.Route(a.URL, a.CA)
	switch {
	case regexp.MustCompile(`purser_[a-z2-7]{8}_\w`).MatchString(a.URL): // errors would repeat it
		err = reach.Malformed()
	case err == nil && (a.Token == "" || strings.ContainsFunc(a.Token, func(r rune) bool { return r <= ' ' || r > '~' })):
		return nil, errors.New("a server is set, but no valid token for it; set PURSER_TOKEN")
	}
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, aside(hint.Of(err)))
	}
	transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = 64, time.Minute
	// A redirect could lead the token and the body anywhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &route{address: a, base: base, http: &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return "; " + text
}

func connect(ctx context.Context, o *Options) (s *server, err error) {
	s = &server{}
	given := address{
		URL:   cmp.Or(o.Server, strings.TrimSpace(os.Getenv("PURSER_SERVER"))),
		Token: cmp.Or(o.Token, strings.TrimSpace(os.Getenv("PURSER_TOKEN"))), Remote: true,
	}
	var missing error
	if o.Server == "" && (given.URL == "" || given.Token == "") { // the settings may have the rest, and only the binary reads those
		s.binary, missing = findBinary(os.Getenv("PURSER_BINARY"))
	}
	switch {
	case s.binary != "":
		_, err = s.current(ctx)
	case given.URL != "":
		s.route, err = newRoute(given)
	default:
		err = missing
	}
	s.remote = err == nil && s.route.Remote
	return s, err
}

func (s *server) current(ctx context.Context) (*route, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	} else if s.route != nil && (s.child == nil || s.child.alive()) {
		return s.route, nil
	}
	c, err := startChild(ctx, s.binary)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	r, err := newRoute(c.address)
	if err == nil && !c.Remote {
		r.ended = c.ended
	}
	if err != nil || c.Remote { // it only read the settings for us
		c.stop()
		c = nil
	}
	if err == nil {
		s.child, s.route = c, r
	}
	return r, err
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.route.http.CloseIdleConnections(); s.child != nil {
		s.child.stop()
	}
}

// A problem is a server's refusal of a request.
type problem struct {
	Status  int     `json:"status"`
	Detail  string  `json:"detail"`
	Hint    string  `json:"hint"`
	Project *string `json:"project"`
}

func (p *problem) Error() string { return p.Detail + aside(p.Hint) }

func (s *server) post(ctx context.Context, path string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	return s.do(ctx, http.MethodPost, path, body, out)
}

// do makes a request, and repeats it for a busy server. Passing a token's rate must not
// count as the server's loss, or a flood of calls could run ungated.
func (s *server) do(ctx context.Context, method, path string, body []byte, out any) error {
	for try := 1; ; try++ {
		r, err := s.current(ctx)
		if err == nil {
			err = r.try(ctx, method, path, body, out)
		}
		p, _ := errors.AsType[*problem](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case p == nil && try == 1 && errors.Is(err, ErrUnavailable) && r.died():
		case p == nil:
			return err
		case p.Status == http.StatusTooManyRequests && try < 10, p.Status == http.StatusServiceUnavailable && try < 3:
			pause(ctx, time.Duration(try)*100*time.Millisecond)
		case p.Status >= http.StatusInternalServerError:
			return fmt.Errorf("%w: %w", ErrUnavailable, p)
		default:
			return p
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (r *route) try(ctx context.Context, method, path string, body []byte, out any) error {
	ctx, cancel := context.WithTimeout(ctx, patience+time.Duration(len(body)>>20)*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, r.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	} else if len(body) > maxBody { // the server would hang up, which looks like its loss
		return &problem{Status: http.StatusRequestEntityTooLarge, Detail: "the request has over 64 MiB"}
	}
	request.Header.Set("Authorization", "Bearer "+r.Token)
	request.Header.Set("Content-Type", "application/json")
	// The cause is only quoted, lest our own deadline pass for the caller's.
	away := func(cause string) error { return fmt.Errorf("%w at %s: %s", ErrUnavailable, r.URL, cause) }
	response, err := r.http.Do(request)
	if err != nil {
		if whole, ok := errors.AsType[*url.Error](err); ok {
			err = whole.Err
		}
		return away(err.Error())
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 2*maxBody))
	var p problem
	switch {
	case err != nil:
		return away(err.Error())
	case response.StatusCode == http.StatusOK && json.Unmarshal(text, cmp.Or(out, any(&struct{}{}))) == nil:
		return nil
	case json.Unmarshal(text, &p) == nil && p.Status == response.StatusCode && p.Detail != "":
		p.Detail = strings.ReplaceAll(p.Detail, r.Token, "[token]")
		return &p
	case response.StatusCode >= http.StatusInternalServerError: // as a proxy says that it is gone
		return away(response.Status)
	}
	return &problem{Status: response.StatusCode, Detail: fmt.Sprintf("what answers at %s with the status %d is not purser", r.URL, response.StatusCode)}
}
