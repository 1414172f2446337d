package server

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/errgroup"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/otlp"
)

// A traceExport is a request whose body huma leaves unread.
type traceExport struct{ request *http.Request }

func (e *traceExport) Resolve(ctx huma.Context) []error {
	e.request, _ = humago.Unwrap(ctx)
	return nil
}

// traces takes an OTLP export. Its exporter sends it again after a 429 or a 503.
func (s *Server) traces(ctx context.Context, who *caller, in *traceExport) (sender, error) {
	mediaType, _, _ := mime.ParseMediaType(in.request.Header.Get("Content-Type"))
	encoding := otlp.Encoding(mediaType)
	if encoding != otlp.Protobuf && encoding != otlp.JSON {
		return nil, problem(http.StatusUnsupportedMediaType, "Content-Type must be %s or %s", otlp.Protobuf, otlp.JSON)
	}
	body, done, err := s.inflate(in.request)
	defer done()
	if err != nil {
		return nil, err
	}
	spans, err := encoding.Decode(body)
	if errors.Is(err, otlp.ErrTooLarge) {
		return nil, problem(http.StatusRequestEntityTooLarge, "%s", err)
	} else if err != nil {
		return nil, problem(http.StatusBadRequest, "%s", err)
	}
	left, err := s.sealSpans(ctx, who, spans)
	return func(w http.ResponseWriter) error {
		w.Header().Set("Content-Type", mediaType)
		if _, err := w.Write(encoding.Response(left.spans, left.why)); err != nil {
			return err
		}
		if left.spans > 0 { // few exporters show it
			s.Log.Warn("spans rejected", "spans", left.spans, "person", who.Person, "error", s.cleanText(left.why))
		}
		return nil
	}, err
}

// inflate reads a body that may be compressed. The door gave it room by its length alone,
// so one that grows large takes more until done is called.
func (s *Server) inflate(r *http.Request) (body []byte, done func(), err error) {
	done = func() {}
	var from io.Reader = r.Body
	switch coding := strings.ToLower(r.Header.Get("Content-Encoding")); coding {
	case "", "identity":
	case "gzip":
		from, err = gzip.NewReader(from)
	case "deflate":
		from, err = zlib.NewReader(from)
	default:
		return nil, done, problem(http.StatusUnsupportedMediaType, "the Content-Encoding %.40q is neither gzip nor deflate", coding)
	}
	var read bytes.Buffer
	if err == nil {
		_, err = io.CopyN(&read, from, smallBody+1)
	}
	if err == nil && from != r.Body && r.ContentLength >= 0 {
		if done, err = s.door.takeRoom(r.Context(), api.MaxBody-r.ContentLength); err != nil {
			return nil, done, err
		}
	}
	if err == nil {
		_, err = io.CopyN(&read, from, api.MaxBody-smallBody)
	}
	switch _, long := errors.AsType[*http.MaxBytesError](err); {
	case err == nil || long:
		return nil, done, problem(http.StatusRequestEntityTooLarge, "the body has over 64 MiB, once inflated")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, done, problem(http.StatusRequestTimeout, "the body came too slowly")
	case err != io.EOF: //nolint:errorlint // as io.CopyN returns it
		return nil, done, problem(http.StatusBadRequest, "the body cannot be read: %s", err)
	}
	return read.Bytes(), done, nil
}

// A rejection counts the spans that can never be sealed, and keeps the first reason.
type rejection struct {
	sync.Mutex
	spans int
	why   string
}

func (r *rejection) add(spans int, why string) {
	r.Lock()
	defer r.Unlock()
	r.spans, r.why = r.spans+spans, cmp.Or(r.why, why)
}

// spansPerWrite keeps a write's hold on the ledger short.
const spansPerWrite = 200

func (s *Server) sealSpans(ctx context.Context, who *caller, spans []otlp.Span) (*rejection, error) {
	left := &rejection{}
	spans = slices.DeleteFunc(spans, func(span otlp.Span) bool {
		nameless := span.Trace == "" || span.ID == ""
		if nameless && span.Wanted() {
			left.add(1, "a span has no valid trace id or span id; in JSON they are in hex")
		}
		return nameless
	})
	slices.SortStableFunc(spans, func(a, b otlp.Span) int { return a.Start.Compare(b.Start) })
	sessions, err := s.sessionsOf(ctx, who, spans)
	if err != nil {
		return left, err
	}
	chains := map[[2]string][]*otlp.Span{}
	for i := range spans {
		if span := &spans[i]; span.Wanted() {
			chain := [2]string{span.Agent(), cmp.Or(span.Conversation(), sessions[traceName(span)])}
			chains[chain] = append(chains[chain], span)
		}
	}
	var group errgroup.Group
	group.SetLimit(16) // writes that wait together share a commit
	for chain, spans := range chains {
		group.Go(func() error { return s.sealChain(ctx, who, chain, spans, left) })
	}
	return left, group.Wait()
}

func (s *Server) sealChain(ctx context.Context, who *caller, chain [2]string, spans []*otlp.Span, left *rejection) error {
	for part := range slices.Chunk(spans, spansPerWrite) {
		specs := []capsule.Spec{otlp.Notice(part[0].Start)}
		for _, span := range part {
			specs = append(specs, span.Specs()...)
		}
		_, err := s.seal(ctx, who, ledger.Write{Agent: chain[0], Session: chain[1], Specs: specs})
		if _, refused := errors.AsType[*ledger.RefusedError](err); refused || errors.Is(err, ledger.ErrNotOwner) {
			left.add(len(part), chain[0]+"/"+chain[1]+": "+err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}

func traceName(span *otlp.Span) string { return agent.Digest(span.Agent(), span.Trace) }

// sessionsOf gives each trace the session for those of its spans that name none: the first
// conversation that it is seen with, or else its id. The choice is stored, so that a span
// which is sent again, with other neighbours or to another server, meets its own key.
func (s *Server) sessionsOf(ctx context.Context, who *caller, spans []otlp.Span) (map[string]string, error) {
	sessions, ids := map[string]string{}, map[string]string{}
	var names []string
	for i := range spans {
		span, name := &spans[i], traceName(&spans[i])
		sessions[name] = cmp.Or(sessions[name], span.Conversation())
		if ids[name] == "" && span.Wanted() {
			names, ids[name] = append(names, name), span.Trace
		}
	}
	for desk := s.desk(who, "traces", ""); len(names) > 0; {
		stored, err := desk.Values(ctx, "", names)
		if err != nil {
			return nil, err
		}
		var claims []ledger.Write
		var claimed []string
		for i, name := range names {
			if sessions[name] = cmp.Or(string(stored[i]), sessions[name], ids[name]); len(stored[i]) == 0 {
				claims = append(claims, ledger.Write{Origin: format.FromSDK, Swaps: []ledger.Swap{{Name: name, Value: []byte(sessions[name])}}})
				claimed = append(claimed, name)
			}
		}
		names = nil
		for from := 0; from < len(claims); from += spansPerWrite {
			results, err := desk.Append(ctx, claims[from:min(from+spansPerWrite, len(claims))]...)
			if err != nil {
				return nil, err
			}
			for i := range results {
				if results[i].Conflict { // another request was quicker
					names = append(names, claimed[from+i])
				}
			}
		}
	}
	return sessions, nil
}
