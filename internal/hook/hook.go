// Package hook answers one call of an agent's hook.
//
// Recording fails open: it raises no objection, whatever happens, and leaves its errors in
// the home's log. With the gate, a call that cannot be judged is refused.
package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/record"
)

// MaxPayload is the most bytes that a hook reads.
const MaxPayload = 64 << 20

// deadline bounds how long an agent waits for recording. What is left of a long
// backlog falls to the next hook.
const deadline = 8 * time.Second

// silence bounds how much of that goes to a server that says nothing.
const silence = 3 * time.Second

// TalkVariable names the home of the `purser talk` under which an agent runs. Its user may be
// far from the terminal, so a call is held for the page rather than put to the agent's own prompt.
const TalkVariable = "PURSER_TALK"

// A Server stands in the place of both ledger and gate.
type Server interface {
	gate.Server
	record.Sink
}

// A Call is one run of the hook. The process must exit when it is over.
type Call struct {
	Home     string // as the user named it, or ""
	Agent    agent.Hooker
	Adapters []agent.Adapter // all that there are
	Gate     bool
	Payload  io.Reader
	Stdout   io.Writer
	// Config is loaded from Home if it is nil.
	Config *config.Config
	// Connect is needed if that names a server, which may then be silent for so long in a request.
	Connect func(cfg *config.Config, silence time.Duration) (Server, error)

	ledger      *ledger.Ledger
	server      Server // in the ledger's place
	unavailable error  // why the ledger cannot be used
	answered    bool
}

// Run does what the payload asks.
func (c *Call) Run(ctx context.Context) {
	defer func() {
		if failure := recover(); failure != nil {
			c.refuse(fmt.Errorf("it met a bug of its own (%v)", failure))
			c.log(fmt.Errorf("panic: %v\n%s", failure, debug.Stack()))
		}
	}()
	if c.Config == nil {
		c.Config, c.unavailable = config.Load(c.Home)
	}
	payload, err := c.read()
	// `purser doctor` is calling. A real call is judged all the same, or the variable would switch the gate off.
	if nonce := os.Getenv("PURSER_PROBE"); nonce != "" && (!c.Gate || string(payload) == "{}") {
		fmt.Fprintln(c.Stdout, nonce)
		return
	}
	var event agent.Event
	if err == nil {
		event, err = c.Agent.Event(c.Config.Machine, payload)
	}
	if err != nil {
		c.refuse(fmt.Errorf("the request cannot be read: %w", err))
		c.log(fmt.Errorf("the payload cannot be read: %w", err))
		return
	}
	if event.Call != nil && c.Gate {
		c.decide(ctx, event)
	} else if event.Call == nil {
		c.pass(event)
	}
	c.answered = true
	c.markFired()
	if event.Starts && c.Gate && event.Session != "" {
		err := c.gate(ctx).Begin(ctx, c.Agent.Info().Name, event.Session, event.Dir)
		if c.log(err); errors.Is(err, api.ErrAway) {
			return
		}
	}
	if event.Call == nil { // the agent waits for a call's hook, and a later one records
		c.log(c.record(ctx, event))
	}
	if c.ledger != nil {
		c.log(c.ledger.Leave())
		if event.Ends && len(c.Config.Witnesses) > 0 {
			c.log(c.witness())
		}
	}
}

func (c *Call) read() ([]byte, error) {
	payload, err := io.ReadAll(io.LimitReader(c.Payload, MaxPayload+1))
	switch {
	case err != nil:
		return nil, err
	case c.Config == nil:
		return nil, c.unavailable
	case len(payload) > MaxPayload:
		return nil, errors.New("it has over 64 MiB")
	}
	return bytes.TrimLeft(payload, "\ufeff"), nil // PowerShell may add a mark to one that is there
}

func (c *Call) open(ctx context.Context) error {
	switch {
	case c.ledger != nil || c.server != nil || c.unavailable != nil:
	case !c.Config.Remote():
		c.ledger, c.unavailable = ledger.Open(ctx, c.Config.Home, c.Config.DB)
	default:
		c.server, c.unavailable = c.Connect(c.Config, silence)
	}
	return c.unavailable
}

func (c *Call) gate(ctx context.Context) gate.Judge {
	ctx, cancel := context.WithTimeout(ctx, gate.Patience)
	defer cancel()
	err := c.open(ctx)
	if c.Config.Remote() {
		return &gate.Client{Config: c.Config, Adapters: c.Adapters, Server: c.server, Unavailable: err}
	}
	return &gate.Gate{Config: c.Config, Adapters: c.Adapters, Ledger: c.ledger, Unavailable: err}
}

func (c *Call) decide(ctx context.Context, event agent.Event) {
	if talk, err := os.Stat(os.Getenv(TalkVariable)); err == nil {
		home, _ := os.Stat(c.Config.Home)
		event.Call.CanAsk = event.Call.CanAsk && !os.SameFile(talk, home)
	}
	outcome := c.gate(ctx).Decide(ctx, gate.Request{Agent: c.Agent.Info().Name, Session: event.Session, Dir: event.Dir, Call: *event.Call})
	if outcome.Run {
		c.pass(event)
	} else {
		c.reply(agent.Answer{Ask: outcome.Ask, Message: outcome.Message})
	}
	c.answered = true
	if outcome.Unsealed != nil {
		c.log(fmt.Errorf("the verdict %q in session %s was not sealed: %w", outcome.Verdict, event.Session, outcome.Unsealed))
	}
	if outcome.NotifyErr != nil {
		c.log(fmt.Errorf("notify: %w", outcome.NotifyErr))
	}
}

func (c *Call) pass(event agent.Event) {
	if len(event.Pass) > 0 {
		_, err := c.Stdout.Write(event.Pass)
		c.log(err)
	}
}

func (c *Call) refuse(cause error) { c.reply(agent.Answer{Message: gate.Refusal(cause)}) }

func (c *Call) reply(answer agent.Answer) {
	if gater, ok := c.Agent.(agent.Gater); ok && c.Gate && !c.answered {
		c.answered = true
		_, err := c.Stdout.Write(gater.Reply(answer))
		c.log(err)
	}
}

func (c *Call) record(ctx context.Context, event agent.Event) error {
	if c.Config.Excluded(event.Dir) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	finder := record.Finder{Session: event.Session}
	for _, path := range event.Transcripts {
		finder.Under(c.Agent, path)
	}
	if len(finder.Sources) == 0 && len(event.Specs) == 0 {
		return errors.Join(finder.Problems...)
	}
	if err := c.open(ctx); err != nil {
		return err
	}
	var sink record.Sink = c.ledger
	if c.server != nil {
		sink = c.server
	}
	recorder, err := record.New(c.Config, sink)
	if err != nil {
		return err
	}
	// The transcript goes first, so that what only the payload knows follows its prompt.
	summary, err := recorder.Record(ctx, finder.Sources)
	if event.Starts { // so far it may hold only a header, of a kind that is new to us
		summary.Problems = slices.DeleteFunc(summary.Problems, func(err error) bool { return errors.Is(err, record.ErrNothingRead) })
	}
	if err == nil {
		err = recorder.Resend(ctx, summary)
	}
	if len(event.Specs) > 0 {
		w := ledger.Write{Agent: c.Agent.Info().Name, Session: event.Session, Origin: format.FromHook, Dir: event.Dir, Specs: event.Specs}
		if err == nil {
			_, err = recorder.Seal(ctx, w, summary)
		}
		if err != nil && c.server != nil {
			err = errors.Join(err, recorder.Keep(w))
		}
	}
	return errors.Join(append(append(finder.Problems, summary.Problems...), err)...)
}
