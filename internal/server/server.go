// Package server serves a ledger and its gate over HTTP. docs/api.md describes the routes.
//
// A request passes the guard (guard.go: Host, Origin, time limits), then the door
// (door.go: token, role, rate, size), and only then is its body read.
package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/search"
	"github.com/purser-project/purser/internal/token"
	"github.com/purser-project/purser/internal/voice"
)

// DefaultRate is how many requests a second one token may make.
const DefaultRate = 2000

// Options say what to serve, and to whom.
type Options struct {
	Config   *config.Config
	Ledger   *ledger.Ledger
	Adapters []agent.Adapter
	Version  string
	// Voice, if set, is the companion of an agent that runs beside this server.
	Voice *voice.Companion
	// Runner runs agents. Without one, their turns are only queued.
	Runner *runner.Runner
	// Hosts are the names by which the server may be reached, besides localhost and
	// addresses in numbers. One may begin with "*.".
	Hosts []string
	// Rate limits each token's requests a second. 0 means no limit.
	Rate int
	// Patience is how long a client may stall, while it sends or reads. 0 means 15 seconds.
	Patience time.Duration
	// Private says that the one client is a program of this user, on this disk.
	Private bool
	// Log may be nil.
	Log *slog.Logger
	// Page, if set, answers GET for every path outside the API, without a token.
	Page http.Handler
}

// A Server is an [http.Handler]. It must be closed, before its ledger is.
type Server struct {
	Options
	mux       *http.ServeMux
	api       huma.API
	gate      *gate.Gate
	tokens    *token.Keeper
	door      door
	watch     *watch
	counted   counted
	metrics   metrics
	requests  requestLog
	cleaners  sync.Pool
	index     *search.Index
	searching chan struct{}
	// closing ends when the server stops, and with it streams and long polls.
	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a server, unless the keys are not the ledger's or the settings are at fault.
func New(ctx context.Context, o Options) (*Server, error) {
	cfg := *o.Config
	cfg.Serving = !o.Private
	o.Config, o.Log, o.Patience = &cfg, cmp.Or(o.Log, slog.New(slog.DiscardHandler)), cmp.Or(o.Patience, 15*time.Second)
	if _, err := record.NewCleaner(o.Config); err != nil {
		return nil, err
	}
	if err := o.Ledger.Check(ctx); err != nil {
		return nil, err
	}
	s := &Server{
		Options: o, mux: http.NewServeMux(), tokens: &token.Keeper{Ledger: o.Ledger}, door: newDoor(), watch: newWatch(),
		gate: &gate.Gate{Config: o.Config, Adapters: o.Adapters, Ledger: o.Ledger},
	}
	s.requests.to = o.Log.Handler()
	s.cleaners.New = func() any {
		cleaner, _ := record.NewCleaner(s.Config) // it worked above
		cleaner.Env = nil                         // this machine is not where the agent ran
		return cleaner
	}
	s.closing, s.stop = context.WithCancel(context.Background())
	if s.Runner == nil {
		s.Runner, _ = runner.New(runner.Options{Config: o.Config, Ledger: o.Ledger, Role: runner.Front, Log: o.Log}) // it checks what was checked above
		s.running.Go(func() { <-s.closing.Done(); s.Runner.Close() })
	}
	s.index, s.searching = search.New(s.Ledger), make(chan struct{}, 1)
	s.routes()
	if !s.Private { // whoever searches brings the index up to date
		s.running.Go(s.keepIndex)
	}
	s.running.Go(func() { s.watch.run(s.closing, s.Ledger) })
	return s, nil
}

// Lend makes an admin's token that ends with this server.
func (s *Server) Lend(ctx context.Context, person string) (api.NewToken, error) {
	return s.tokens.Lend(ctx, api.TokenRequest{Person: person, Role: api.Admin})
}

// Close ends the streams and long polls.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
	s.requests.flush()
	_ = s.index.Close() // it only lets go of connections
}

// drain is how long a stopping server waits for the requests that it has accepted.
const drain = 30 * time.Second

// Serve answers on the listeners until ctx ends, and then finishes what it has accepted.
func (s *Server) Serve(ctx context.Context, listeners ...net.Listener) error {
	defer s.Close()
	hs := &http.Server{
		Handler: s, ReadHeaderTimeout: s.Patience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, len(listeners))
	for _, l := range listeners {
		go func() { failed <- hs.Serve(l) }()
	}
	var err error
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	s.requests.flush()
	s.Log.Info("stopping")
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	if hs.Shutdown(ctx) != nil {
		err = errors.Join(err, hs.Close(), errors.New("some requests were still unfinished after 30 seconds"))
	}
	return err
}

// cleaner lends a cleaner with the server's own patterns.
func (s *Server) cleaner() (c *record.Cleaner, done func()) {
	c = s.cleaners.Get().(*record.Cleaner)
	return c, func() { s.cleaners.Put(c) }
}

func (s *Server) cleanText(text string) string {
	cleaner, done := s.cleaner()
	defer done()
	return cleaner.Text(text)
}

// writing returns the context for a write. A client that hangs up must not cancel it,
// as other clients' writes may share its transaction.
func writing(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
}

// encode writes the whole of an answer.
func encode(w io.Writer, v any) error {
	text, err := api.Marshal(v)
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if who, ok := w.(*caller); ok && who.status == http.StatusOK {
		who.Header().Set("Content-Length", strconv.Itoa(len(text)))
	}
	_, err = w.Write(text)
	return err
}
