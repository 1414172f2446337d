// Package runner runs agents durably: a harness decides, and the runner seals each event,
// gates each call and sees a turn through crashes. docs/runtime.md describes it.
//
// The ledger is the only truth. A session's chain is its log (entry.go, log.go), and a
// register says whether it has work (state.go). DBOS hands that work to a worker (queue.go),
// which may write only while it holds the session's lease (journal.go). The watch (watch.go)
// mends whatever a crash left between these.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/record"
)

// A Role says which turns a process runs.
type Role int

// The roles.
const (
	Worker Role = iota // any that are queued
	Front              // none: it only queues them
	Solo               // those that it begins itself, which no worker takes
)

// Options say where and how agents run.
type Options struct {
	Config   *config.Config
	Ledger   *ledger.Ledger
	Adapters []agent.Adapter
	// Harness returns an agent's harness. One that is an [io.Closer] is closed after use.
	Harness func(context.Context, *Agent) (harness.Harness, error)
	Role    Role
	// NoSandbox lets commands run with this process's own rights.
	NoSandbox bool
	// Takeover is how long another worker may be silent. 0 means eight seconds.
	Takeover time.Duration
	// Log may be nil.
	Log *slog.Logger
}

// A Runner is one process's part in running sessions. It is safe for concurrent use, and
// must be closed before its ledger is.
type Runner struct {
	Options
	id       string
	gate     *gate.Gate
	cleaners sync.Pool
	queue    queue
	pulse    pulse
	poked    chan struct{}

	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup // the watch and the turns

	mu    sync.Mutex
	turns map[string]*turn // by job
	mine  map[string]bool  // a Solo's sessions
}

// New returns a runner, which takes up waiting work at once if its role says so.
func New(o Options) (*Runner, error) {
	o.Log, o.Takeover = cmp.Or(o.Log, slog.New(slog.DiscardHandler)), cmp.Or(o.Takeover, 8*time.Second)
	if _, err := record.NewCleaner(o.Config); err != nil {
		return nil, err
	}
	r := &Runner{
		Options: o, id: uuid.NewString(), gate: &gate.Gate{Config: o.Config, Adapters: o.Adapters, Ledger: o.Ledger},
		poked: make(chan struct{}, 1), turns: map[string]*turn{}, mine: map[string]bool{},
	}
	r.cleaners.New = func() any {
		cleaner, _ := record.NewCleaner(o.Config) // it worked above
		return cleaner
	}
	r.closing, r.stop = context.WithCancel(context.Background())
	if o.Role != Front {
		r.running.Go(r.watch)
	}
	return r, nil
}

// Close gives running tools some time to end, and leaves unfinished turns to other workers.
func (r *Runner) Close() {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.running.Wait()
	r.pulse.end(r)
	r.queue.close()
}

// Gate returns the gate that holds this runner's calls.
func (r *Runner) Gate() *gate.Gate { return r.gate }

// harnessOf returns an agent's harness, unless it was written for another runtime.
func (r *Runner) harnessOf(ctx context.Context, a *Agent) (harness.Harness, error) {
	h, err := r.Harness(ctx, a)
	if err != nil {
		return nil, err
	} else if err := h.Info().Check(); err != nil {
		release(h)
		return nil, err
	}
	return h, nil
}

func release(h harness.Harness) {
	if closer, ok := h.(interface{ Close() error }); ok {
		_ = closer.Close() // its work is sealed or lost by now
	}
}

// The reasons for which a request is refused, besides [ledger.ErrNoSession].
var (
	ErrNoAgent    = errors.New("no agent")
	ErrNoArtifact = errors.New("no artifact")
	ErrTaken      = errors.New("the name is taken")
	ErrEnded      = errors.New("it has ended")
	ErrErased     = errors.New("a part of its log was erased")
	ErrFull       = fmt.Errorf("%d messages wait already", maxQueued)
)

// An InvalidError blames what the caller gave.
type InvalidError struct{ error }

func (e InvalidError) Unwrap() error { return e.error }

// Is makes every InvalidError match the empty one.
func (InvalidError) Is(other error) bool { return other == InvalidError{} }

func invalid(format string, args ...any) error { return InvalidError{fmt.Errorf(format, args...)} }

// Passing reports whether the same request to the ledger may work later.
func Passing(err error) bool {
	return errors.Is(err, ledger.ErrBusy) || errors.Is(err, ledger.ErrAway) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, record.ErrConflict)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
