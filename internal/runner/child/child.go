package child

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/rpc"
)

const (
	// startTime allows for a framework that imports thousands of files from a cold disk.
	startTime = 2 * time.Minute
	// CancelTime is how long a harness gets to answer a request that was cancelled.
	CancelTime = 3 * time.Second
)

// A Harness is a running program. Unlike other harnesses it serves one step at a time, and
// must be closed.
type Harness struct {
	*process
	conn  *rpc.Conn
	hello struct {
		harness.Info
		Unsupported map[string]string `json:"unsupported"`
	}
	step atomic.Pointer[step]
	open atomic.Int32 // requests of the child's that have no answer yet
	// greeted says that the child has answered once. It is the reader's.
	greeted bool

	// sending keeps the pages of the log in order, and guards the rest.
	sending  sync.Mutex
	session  string
	events   harness.Events
	mirrored int // how many events the child has; -1 while they are another session's
}

// Start starts a program, and shakes hands with it.
func Start(ctx context.Context, c Command) (*Harness, error) {
	p, err := spawn(c)
	if err != nil {
		return nil, err
	}
	h := &Harness{process: p, conn: rpc.New(p.stdout, p.stdin)}
	go h.read()
	context.AfterFunc(p.alive, func() { p.stdout.Close() }) // whoever reads is then free
	defer context.AfterFunc(ctx, p.kill)()
	err = h.callWithin(ctx, startTime, "initialize", map[string]string{"runtime": "purser-harness@0.1.0"}, &h.hello)
	if err != nil {
		p.stop()
		return nil, err
	}
	return h, nil
}

// Info implements [harness.Harness].
func (h *Harness) Info() harness.Info { return h.hello.Info }

// Unsupported implements [harness.Limited].
func (h *Harness) Unsupported() map[string]string { return maps.Clone(h.hello.Unsupported) }

// Check implements [harness.Checker]. A harness without that method has nothing to check.
func (h *Harness) Check(ctx context.Context, agent harness.Agent) error {
	return optional(h.callWithin(ctx, startTime, "check", map[string]any{"agent": filled(agent)}, nil))
}

// Lifecycle implements [harness.Harness].
func (h *Harness) Lifecycle(ctx context.Context, session harness.Session, change harness.Lifecycle) error {
	return optional(h.call(ctx, "lifecycle", map[string]any{"session": filledSession(session), "change": change}, nil))
}

func optional(err error) error {
	if e, ok := errors.AsType[*rpc.Error](err); ok && e.Code == rpc.NoMethod {
		return nil
	}
	return err
}

// filled spares other languages a null where they expect a map.
func filled(a harness.Agent) harness.Agent {
	if a.Metadata == nil {
		a.Metadata = map[string]string{}
	}
	return a
}

func filledSession(s harness.Session) harness.Session {
	if s.Agent = filled(s.Agent); s.Metadata == nil {
		s.Metadata = map[string]string{}
	}
	return s
}

// Alive reports whether the program can still be spoken to.
func (h *Harness) Alive() bool { return h.alive.Err() == nil }

// Kill ends the program at once, as a crash would.
func (h *Harness) Kill() { _ = h.fail("was killed") }

// Close ends the program and all that it started.
func (h *Harness) Close() error {
	h.stop()
	return nil
}

// request sends a request, and cancels it when ctx ends. From then on the child has
// CancelTime to answer, not counting the time while excused. The caller must call done.
func (h *Harness) request(ctx context.Context, method string, params any, excused func() bool) (answer <-chan *rpc.Message, done func()) {
	id, answer := h.conn.Expect()
	sent, answered := make(chan struct{}), make(chan struct{})
	go func() {
		h.send(rpc.Outgoing{ID: id, Method: method, Params: params})
		close(sent)
	}()
	forget := context.AfterFunc(ctx, func() {
		go func() {
			<-sent
			h.send(rpc.Outgoing{Method: "cancel", Params: map[string]any{"id": id}})
		}()
		for deadline := time.Now().Add(CancelTime); time.Now().Before(deadline); {
			select {
			case <-answered:
				return
			case <-time.After(CancelTime / 30):
			}
			if excused != nil && excused() {
				deadline = time.Now().Add(CancelTime)
			}
		}
		_ = h.fail("did not stop within %s of being cancelled", CancelTime) // whoever waits is told
	})
	return answer, func() { forget(); close(answered) }
}

func (h *Harness) call(ctx context.Context, method string, params, result any) error {
	answer, done := h.request(ctx, method, params, nil)
	defer done()
	select {
	case m := <-answer:
		return h.refusal(m.Decode(result))
	case <-h.alive.Done():
	}
	select {
	case m := <-answer: // its last word
		return h.refusal(m.Decode(result))
	default:
		return context.Cause(h.alive)
	}
}

func (h *Harness) callWithin(ctx context.Context, limit time.Duration, method string, params, result any) error {
	late := time.AfterFunc(limit, func() { _ = h.fail("did not answer %s within %s", method, limit) })
	defer late.Stop()
	return h.call(ctx, method, params, result)
}
