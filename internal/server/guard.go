package server

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/api"
)

// A caller is one request's client: who it is, once the door knows, and the way back to it.
type caller struct {
	api.Token
	http.ResponseWriter
	secret   string
	control  *http.ResponseController
	patience time.Duration
	status   int
	err      error // for the log
}

type callerKey struct{}

func callerOf(ctx context.Context) *caller { return ctx.Value(callerKey{}).(*caller) }

// only returns the person to whose chains the caller is kept, or "" if it may use all.
func (c *caller) only() string {
	if c.Role == api.Agent {
		return c.Person
	}
	return ""
}

// allowWriting gives twice the patience, as net/http may first wait for a refused body.
func (c *caller) allowWriting() { _ = c.control.SetWriteDeadline(time.Now().Add(2 * c.patience)) }

// WriteHeader leaves a plain success for the body to imply, so that its length can still be stated.
func (c *caller) WriteHeader(status int) {
	if c.status = status; status != http.StatusOK {
		c.allowWriting()
		c.ResponseWriter.WriteHeader(status)
	}
}

// Write gives the client its patience anew for each part, so that a slow line passes
// and a client that has stopped reading does not.
func (c *caller) Write(text []byte) (n int, err error) {
	if c.status == 0 {
		c.status = http.StatusOK
	}
	for part := range slices.Chunk(text, 64<<10) {
		c.allowWriting()
		written, err := c.ResponseWriter.Write(part)
		if n += written; err != nil {
			return n, err
		}
	}
	return n, nil
}

// slowest is the fewest bytes a second at which a body may arrive, once patience has run out.
const slowest = 16 << 10

// A pacedBody times out if the client stalls, or drips.
type pacedBody struct {
	io.ReadCloser
	*caller
	due time.Time
}

func (b *pacedBody) Read(into []byte) (int, error) {
	now := time.Now()
	if b.due.IsZero() {
		b.due = now.Add(b.patience)
	}
	_ = b.control.SetReadDeadline(now.Add(min(b.due.Sub(now), b.patience)))
	n, err := b.ReadCloser.Read(into)
	b.due = b.due.Add(time.Duration(n) * time.Second / slowest)
	if err == io.EOF { // from here on a deadline would cancel the request
		_ = b.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// ServeHTTP guards a request, routes it and logs it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	who := &caller{ResponseWriter: w, control: http.NewResponseController(w), patience: s.Patience}
	r = r.WithContext(context.WithValue(r.Context(), callerKey{}, who))
	if r.ContentLength != 0 {
		_ = who.control.SetReadDeadline(began.Add(s.Patience)) // net/http reads on in a body that was refused
		r.Body = http.MaxBytesReader(w, &pacedBody{ReadCloser: r.Body, caller: who}, api.MaxBody)
	}
	defer func() {
		cause := recover()
		if cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
			s.Log.Error("panic", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			if who.status == 0 {
				cause = nil
				s.refuse(who, problem(http.StatusInternalServerError, "the server met a fault of its own; its log says more"))
			}
		}
		if s.account(r, who, began); cause != nil {
			panic(http.ErrAbortHandler)
		}
	}()
	header := w.Header()
	header["Cache-Control"], header["X-Content-Type-Options"] = []string{"no-store"}, []string{"nosniff"}
	if err := s.checkNames(r); err != nil {
		s.refuse(who, err)
		return
	}
	s.mux.ServeHTTP(who, r)
}

// checkNames keeps out other sites' pages: by Origin, and by Host those whose own name
// was made to point here.
func (s *Server) checkNames(r *http.Request) error {
	name := (&url.URL{Host: r.Host}).Hostname()
	_, socket := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	if _, err := netip.ParseAddr(name); err != nil && !socket && !strings.EqualFold(name, "localhost") && !s.named(name) {
		p := problem(http.StatusForbidden, "this server does not answer to the name %.100q", name)
		p.Hint = "if that is its name, start it with --host NAME"
		return p
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		// A proxy may have changed Host, so the server's names count too, on their usual port.
		from, err := url.Parse(origin)
		if err != nil || from.Host == "" || !strings.EqualFold(from.Host, r.Host) && (from.Scheme != "https" || !slices.Contains(s.Hosts, from.Host)) {
			return problem(http.StatusForbidden, "a page from %.100q may not use this server", origin)
		}
	}
	return nil
}

func (s *Server) named(name string) bool {
	_, parent, _ := strings.Cut(name, ".")
	return slices.ContainsFunc(s.Hosts, func(host string) bool {
		host = (&url.URL{Host: host}).Hostname()
		return strings.EqualFold(host, name) || strings.EqualFold(host, "*."+parent)
	})
}
