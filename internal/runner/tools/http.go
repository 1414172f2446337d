package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/purser-project/purser/harness"
)

const maxRedirects = 10

type httpInput struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	Timeout float64           `json:"timeout_seconds"`
}

func (s *Set) httpRequest() *Tool {
	return &Tool{Run: typed(s.runHTTP), Tool: describe("http_request",
		"Send an HTTP request, and return the reply's status, headers and text. It can reach only "+
			strings.Join(s.options.Hosts, ", ")+". "+s.aboutSecrets(),
		`{"type": "object", "required": ["url"], "additionalProperties": false, "properties": {
		"url": {"type": "string", "minLength": 1},
		"method": {"type": "string", "enum": ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"], "description": "GET if left out"},
		"headers": {"type": "object", "additionalProperties": {"type": "string"}},
		"body": {"type": "string"},
		"timeout_seconds": {"type": "integer", "minimum": 1, "maximum": 600, "description": "60 if left out"}}}`)}
}

// aboutSecrets names the secrets that are for a host of the agent's.
func (s *Set) aboutSecrets() string {
	var usable []string
	for _, secret := range s.secrets {
		if secret.Hosts.Overlap(s.options.Hosts) {
			usable = append(usable, fmt.Sprintf("{{vault:%s}} for %s", secret.Name, strings.Join(secret.Hosts, ", ")))
		}
	}
	if len(usable) == 0 {
		return "There are no secrets for these hosts."
	}
	return "To use a secret, write its placeholder in a header, the url or the body; for basic authentication, " +
		"write https://USER:PLACEHOLDER@HOST. You will not see its value. There is " + strings.Join(usable, "; ") + "."
}

func (s *Set) runHTTP(ctx context.Context, in httpInput, call Call) harness.Result {
	limit := time.Duration(cmp.Or(in.Timeout, 60)) * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTimeout)
	defer cancel()
	var trail strings.Builder
	result, err := s.exchange(ctx, in, call, &trail)
	if err == nil {
		return result
	} else if cause, ok := errors.AsType[*url.Error](err); ok { // it quotes the address
		err = cause.Err
	}
	refused, ok := errors.AsType[refusal](err)
	switch {
	case ok && trail.Len() > 0:
		return failure(refused.code, "%sThe request was sent, but this redirect was not followed: %v", &trail, refused)
	case ok:
		return failure(refused.code, "The request was not sent: %v", refused)
	case errors.Is(context.Cause(ctx), errTimeout):
		return failure(harness.TimeExceeded, "%sThere was no whole reply after %.0f s. The request may have arrived.", &trail, limit.Seconds())
	case ctx.Err() != nil:
		return failure(harness.Cancelled, "%sThe request was stopped. It may have arrived.", &trail)
	}
	return failure(harness.Failed, "%sThe request failed: %v", &trail, err)
}

// exchange follows redirects itself, so that each is checked as the first request is.
func (s *Set) exchange(ctx context.Context, in httpInput, call Call, trail *strings.Builder) (harness.Result, error) {
	r, err := s.newRequest(in)
	if err != nil {
		return harness.Result{}, err
	}
	for range maxRedirects + 1 {
		if err := s.permit(r, call.Access); err != nil {
			return harness.Result{}, err
		}
		reply, err := send(ctx, r)
		if err != nil {
			return harness.Result{}, err
		}
		location, err := r.url.Parse(reply.Header.Get("Location"))
		if err != nil || reply.Header.Get("Location") == "" || !slices.Contains([]int{301, 302, 303, 307, 308}, reply.StatusCode) {
			defer reply.Body.Close()
			return s.show(reply, trail.String())
		}
		reply.Body.Close()
		fmt.Fprintf(trail, "[%d redirect to %.500s", reply.StatusCode, s.Scrub(location.String()))
		if dropped := s.redirect(r, reply.StatusCode, location); len(dropped) > 0 {
			fmt.Fprintf(trail, ", without %s", strings.Join(dropped, ", "))
		}
		trail.WriteString("]\n")
	}
	return harness.Result{}, refuse(harness.Failed, "there were more than %d", maxRedirects)
}

// send uses a new connection: on a used one, net/http may send a request twice.
func send(ctx context.Context, r *request) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), strings.NewReader(r.body.text))
	if err != nil {
		return nil, err
	}
	out.Header.Set("User-Agent", "purser")
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		out.SetBasicAuth(user.Username(), password)
	}
	for name, header := range r.headers {
		out.Header.Set(name, header.text)
	}
	proxy, err := http.ProxyFromEnvironment(out)
	if err != nil {
		return nil, errors.New("purser's proxy variable is not an address") // the error would quote it
	}
	var dialer net.Dialer
	if proxy == nil {
		dialer.Control = func(_, address string, _ syscall.RawConn) error { return checkAddress(r.url.Hostname(), address) }
	}
	transport := http.Transport{
		Proxy: http.ProxyURL(proxy), DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: 32 << 10,
	}
	return transport.RoundTrip(out)
}

// checkAddress keeps a name that somebody else resolves from leading to this machine, or to
// a link-local address, where clouds hand out credentials.
func checkAddress(host, address string) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	ip, name := to.Addr().Unmap(), strings.TrimSuffix(strings.ToLower(host), ".")
	if _, err := netip.ParseAddr(host); err == nil || ip.IsGlobalUnicast() || ip.IsLoopback() && strings.HasSuffix("."+name, ".localhost") {
		return nil
	}
	return refuse(harness.PermissionDenied, "%s leads to the local address %s, which must be listed and used as a number", host, ip)
}

func (s *Set) show(reply *http.Response, trail string) (harness.Result, error) {
	limit := maxText + s.scrubber.Margin()
	body, err := io.ReadAll(io.LimitReader(reply.Body, int64(limit)+1))
	if err != nil && len(body) == 0 {
		return harness.Result{}, err
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%sHTTP %s\n", trail, reply.Status)
	reply.Header.Del("Set-Cookie") // it could be a session that a secret opened
	for _, name := range slices.Sorted(maps.Keys(reply.Header)) {
		fmt.Fprintf(&out, "%s: %s\n", strings.ToLower(name), strings.Join(reply.Header[name], ", "))
	}
	text, packing := string(body), cmp.Or(reply.Header.Get("Content-Encoding"), "identity")
	switch {
	case bytes.IndexByte(body, 0) >= 0 || packing != "identity" && len(body) > 0: // secrets could not be found in it
		text = "[the body is not UTF-8 text, and is not shown]"
	case len(body) > limit:
		text = withNote(s.scrubStart(text), "the body is longer than the %d KiB shown", maxText>>10)
	case err != nil:
		text = withNote(s.scrubStart(text), "the reply broke off: %v", err)
	}
	if out.WriteString("\n" + text); err != nil || reply.StatusCode >= http.StatusBadRequest {
		return failure(harness.Failed, "%s", &out), nil
	}
	return success(out.String()), nil
}
