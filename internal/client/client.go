// Package client talks to `purser serve`. A [Client] takes a recorder's writes as a ledger
// does, and a [Reader] reads as a ledger's reader does.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/reach"
)

// maxAnswer is the most bytes in an answer. The largest lists every session of a ledger.
const maxAnswer = 512 << 20

// A Client is one token's way to one server. It is safe for concurrent use.
type Client struct {
	// Address is the server's, as the user wrote it.
	Address string
	// Patience is how long the server may be silent within a request.
	Patience time.Duration

	base, token string
	machine     string
	http        *http.Client
}

// New returns a client for the server that the settings name. It sends nothing.
func New(cfg *config.Config) (*Client, error) {
	if config.HideTokens(cfg.Server) != cfg.Server {
		return nil, reach.Malformed()
	}
	base, transport, err := reach.Route(cfg.Server, cfg.ServerCA)
	switch {
	case err != nil:
		return nil, err
	case cfg.Token == "":
		return nil, hint.Wrap(errors.New("a server is set, but no token for it"), "set PURSER_TOKEN, or token beside server in %s", cfg.Path())
	case strings.ContainsFunc(cfg.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, hint.Wrap(errors.New("the token has a space or another character that no token has"), "copy it again")
	}
	host, _ := os.Hostname() // without one, the home tells machines apart
	return &Client{
		Address: cfg.Server, Patience: 30 * time.Second, base: base, token: cfg.Token, machine: agent.Digest(host, cfg.Home),
		// A redirect could lead the token and the body anywhere.
		http: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// MAC returns a name for parts that only this token's holder can work out.
func (c *Client) MAC(parts ...string) string {
	mac := hmac.New(sha256.New, []byte(c.token))
	mac.Write([]byte(agent.Digest(parts...)))
	return hex.EncodeToString(mac.Sum(nil))
}

// Get reads a route's answer into out.
func (c *Client) Get(ctx context.Context, path string, query url.Values, out any) error {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return c.Do(ctx, http.MethodGet, path, nil, out)
}

// Post sends in to a route, and reads its answer into out.
func (c *Client) Post(ctx context.Context, path string, in, out any) error {
	return c.Do(ctx, http.MethodPost, path, in, out)
}

// Do makes a request; in and out may be nil. A refusal is an [*api.Problem]. A server
// that is busy gets three more tries, where a repeat is harmless.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) (err error) {
	var body []byte
	if in != nil {
		if body, err = api.Marshal(in); err != nil {
			return err
		}
	}
	repeatable := method == http.MethodGet || path == "/v1/writes" || path == "/v1/positions"
	for try := 0; ; try++ {
		err = c.try(ctx, method, path, body, out)
		if status := api.Status(err); try == 3 || status != http.StatusTooManyRequests && (status != http.StatusServiceUnavailable || !repeatable) {
			return err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return err
		}
	}
}

// progress calls tick after each read.
type progress struct {
	io.Reader
	tick func()
}

func (p progress) Read(into []byte) (int, error) {
	defer p.tick()
	return p.Reader.Read(into)
}

func (c *Client) try(ctx context.Context, method, path string, body []byte, out any) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.Patience, func() { cancel(context.DeadlineExceeded) })
	defer silence.Stop()
	tick := func() { silence.Reset(c.Patience) }

	request, err := http.NewRequestWithContext(ctx, method, c.base+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(progress{bytes.NewReader(body), tick}), nil }
		request.Body, _ = request.GetBody()
		request.ContentLength = int64(len(body))
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.away(cmp.Or(context.Cause(ctx), err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(progress{response.Body, tick}, maxAnswer))
	switch {
	case err != nil:
		return c.away(cmp.Or(context.Cause(ctx), err))
	case response.StatusCode != http.StatusOK:
		return c.refusal(response, text)
	case out == nil:
		out = &struct{}{}
	}
	if api.Unmarshal(text, out) != nil {
		return c.away(errors.New("what answers there is not purser"))
	}
	return nil
}

// hide takes the token out of words that came from elsewhere, as a proxy may quote a request.
func (c *Client) hide(text string) string {
	return config.HideTokens(strings.ReplaceAll(text, c.token, "[token]"))
}

func (c *Client) away(cause error) error {
	if whole, ok := errors.AsType[*url.Error](cause); ok { // its address has the query, which may be a search for a secret
		cause = whole.Err
	}
	why := cause.Error()
	if errors.Is(cause, context.DeadlineExceeded) {
		why = "it did not answer in time"
	}
	return hint.Wrap(fmt.Errorf("the server at %s %w: %s", c.Address, api.ErrAway, c.hide(why)), "check that it runs, and the network; trying again is safe")
}

// A refused is a problem that is also the error which a local ledger would have given.
type refused struct {
	*api.Problem
	local error
}

func (r refused) Unwrap() []error { return []error{r.Problem, r.local} }

func (c *Client) refusal(response *http.Response, text []byte) error {
	p := &api.Problem{}
	if api.Unmarshal(text, p) != nil || p.Status != response.StatusCode || p.Detail == "" {
		return c.away(fmt.Errorf("what answers there gave the status %d, and is not purser", response.StatusCode))
	}
	p.Detail, p.Hint = c.hide(p.Detail), c.hide(p.Hint)
	var err error = p
	switch {
	case p.Code == api.CodeNoSession:
		err = refused{p, ledger.ErrNoSession}
	case (p.Code == api.CodeRefused || p.Code == api.CodeNotOwner) && p.Write != nil:
		err = &ledger.RefusedError{Write: *p.Write, Spec: *cmp.Or(p.Spec, new(-1)), Err: p}
	case p.Status == http.StatusUnauthorized:
		err = fmt.Errorf("the server at %s refuses the token: %w", c.Address, p)
		p.Hint = "ask its admin for a new one"
	case p.Status == http.StatusForbidden && p.Code == "":
		p.Hint = cmp.Or(p.Hint, "give a token with such a role as PURSER_TOKEN, for this command")
	case p.Status >= http.StatusInternalServerError:
		err = fmt.Errorf("the server at %s: %w", c.Address, p)
	}
	if p.Hint != "" {
		err = hint.Wrap(err, "%s", p.Hint)
	}
	return err
}
