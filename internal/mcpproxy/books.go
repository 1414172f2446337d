package mcpproxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/policy"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/term"
)

// maxBacklog is the most bytes that wait in memory for a ledger that cannot be written.
const maxBacklog = 2 * MaxMessage

// books puts calls to the gate and seals them. The ledger is opened at the first call,
// and again at each later one if that failed.
type books struct {
	*Options
	server  []string // its command line or its URL
	started time.Time

	mu       sync.Mutex
	ledger   *ledger.Ledger
	client   *client.Client // in the ledger's place
	recorder *record.Recorder
	session  string
	begun    bool
	closed   bool
	backlog  []capsule.Spec // what could not be sealed yet, in order
	waiting  int            // its size
	lost     int
}

// A call is a tool call that went to the server.
type call struct {
	id, fingerprint string
	tool            string
	began           time.Time
}

// fingerprint is the same for the same call, however its JSON is laid out.
func fingerprint(m *message) string { return agent.Fingerprint(m.params.text("name"), argumentsOf(m)) }

func argumentsOf(m *message) json.RawMessage {
	return agent.OrEmpty(json.RawMessage(m.params.get("arguments")))
}

func newID() string { return strings.ToLower(rand.Text()) }

func (b *books) open() error {
	if b.closed {
		return errors.New("the proxy is shutting down")
	}
	ctx, cancel := context.WithTimeout(context.Background(), gate.Patience)
	defer cancel()
	// The session's name is keyed, because a command line or a URL may hold a password.
	place := append([]string{"mcp session", b.Dir}, b.server...)
	if b.Config.Remote() {
		if b.client == nil {
			c, err := client.New(b.Config)
			if err != nil {
				return err
			}
			b.client, b.session = c, cmp.Or(b.Session, b.Name+"-"+c.MAC(place...)[:12])
		}
	} else if b.ledger == nil {
		l, err := ledger.Open(ctx, b.Config.Home, b.Config.DB)
		if err != nil {
			return err
		}
		b.ledger, b.session = l, cmp.Or(b.Session, b.Name+"-"+l.Keys().MAC(place...)[:12])
	}
	return nil
}

// begin is dated to the proxy's start, so that the cross-check also marks the calls
// that ran before the ledger could first be written.
func (b *books) begin() error {
	if b.begun {
		return nil
	}
	var g gate.Judge = &gate.Gate{Config: b.Config, Ledger: b.ledger, Now: func() time.Time { return b.started }}
	if b.client != nil {
		g = &gate.Client{Config: b.Config, Server: b.client}
	}
	err := g.Begin(context.Background(), Agent, b.session, b.Dir)
	b.begun = err == nil
	return err
}

// admit judges a call and seals it. It returns nil and the reason if the call may not
// run, as it may not if it has a flaw.
func (b *books) admit(m *message, flaw error) (*call, string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := &call{id: newID(), fingerprint: fingerprint(m), tool: toolName(b.Name, m.params.text("name")), began: time.Now()}
	spec := capsule.Spec{
		Key: c.id, Kind: capsule.KindCall, Timestamp: c.began, Env: map[string]any{"cwd": b.Dir},
		Tool: c.tool, Arguments: argumentsOf(m), Fingerprint: c.fingerprint,
	}
	spec.Summary = policy.Subject(policy.Call{Tool: c.tool, Class: policy.MCP, Input: spec.Arguments})
	var outcome gate.Outcome
	if flaw != nil {
		outcome.Message = gate.Refusal(flaw)
	} else {
		outcome = b.decide(agent.Call{ID: c.id, Tool: c.tool, Class: string(policy.MCP), Input: spec.Arguments, Fingerprint: c.fingerprint})
	}
	if !outcome.Run {
		c, spec.Status, spec.Result = nil, capsule.StatusBlocked, agent.Raw(outcome.Message)
	}
	if b.queue(spec); outcome.Unsealed == nil { // or the call would wait for the ledger twice
		b.flush()
	}
	return c, outcome.Message
}

func (b *books) gate() gate.Judge {
	err := b.open()
	if err == nil {
		err = b.begin()
	}
	switch {
	case b.client != nil:
		return &gate.Client{Config: b.Config, Adapters: b.Adapters, Server: b.client, Unavailable: err}
	case b.Config.Remote():
		return &gate.Client{Config: b.Config, Adapters: b.Adapters, Unavailable: err}
	case err != nil:
		return &gate.Gate{Config: b.Config, Adapters: b.Adapters, Unavailable: err}
	}
	return &gate.Gate{Config: b.Config, Adapters: b.Adapters, Ledger: b.ledger}
}

func (b *books) decide(c agent.Call) gate.Outcome {
	outcome := b.gate().Decide(context.Background(), gate.Request{Agent: Agent, Session: b.session, Dir: b.Dir, Call: c})
	if outcome.Unsealed != nil {
		b.Warn(fmt.Errorf("the verdict %q on %s was not sealed: %w", outcome.Verdict, c.Tool, outcome.Unsealed))
	}
	if outcome.NotifyErr != nil {
		b.Warn(fmt.Errorf("notify: %w", outcome.NotifyErr))
	}
	return outcome
}

func (b *books) finish(c *call, result []byte, success bool) {
	b.seal(capsule.Spec{
		Key: c.id, Kind: capsule.KindResult, Timestamp: time.Now(), Tool: c.tool, Fingerprint: c.fingerprint,
		Result: result, Success: &success, DurationMS: time.Since(c.began).Milliseconds(),
	})
}

func (b *books) seal(spec capsule.Spec) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue(spec)
	b.flush()
}

func sizeOf(spec *capsule.Spec) int { return 1<<10 + len(spec.Arguments) + len(spec.Result) }

func (b *books) queue(spec capsule.Spec) {
	if b.waiting+sizeOf(&spec) > maxBacklog {
		b.lost++
		return
	}
	b.backlog, b.waiting = append(b.backlog, spec), b.waiting+sizeOf(&spec)
}

// flush seals the backlog, and after it a gap for whatever had no room in it.
func (b *books) flush() {
	for len(b.backlog) > 0 {
		spec := b.backlog[0]
		if err := b.write(spec); err != nil {
			b.Warn(fmt.Errorf("%s not sealed yet: %w", term.Count(len(b.backlog), "capsule"), err))
			if _, never := errors.AsType[*ledger.RefusedError](err); !never {
				return
			}
			if spec.Kind != capsule.KindGap {
				b.lost++
			}
		}
		b.backlog[0] = capsule.Spec{}
		if b.backlog, b.waiting = b.backlog[1:], b.waiting-sizeOf(&spec); len(b.backlog) == 0 && b.lost > 0 {
			b.queue(agent.Gap{File: b.Name, Reason: fmt.Sprintf("%d of the calls and results could not be sealed", b.lost)}.Spec(newID()))
			b.lost = 0
		}
	}
}

func (b *books) write(spec capsule.Spec) error {
	err := b.open()
	if err == nil {
		err = b.begin()
	}
	var sink record.Sink = b.ledger
	patience := gate.Patience
	if b.client != nil {
		sink, patience = b.client, gate.Reach
	}
	if err == nil && b.recorder == nil {
		if b.recorder, err = record.New(b.Config, sink); err != nil {
			b.recorder = nil
		}
	}
	if err != nil {
		return err
	}
	// Redacting comes out of the same time, so a large spec gets more.
	ctx, cancel := context.WithTimeout(context.Background(), patience*time.Duration(1+sizeOf(&spec)>>21))
	defer cancel()
	w := ledger.Write{Agent: Agent, Session: b.session, Origin: format.FromSDK, Dir: b.Dir, Relayed: true, Specs: []capsule.Spec{spec}}
	_, err = b.recorder.Seal(ctx, w, &record.Summary{})
	return err
}

// settle leaves on disk what a server did not take, or else sends what earlier runs left.
func (b *books) settle() error {
	recorder, err := record.New(b.Config, b.client)
	if err != nil {
		return err
	}
	if len(b.backlog) == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), gate.Reach)
		defer cancel()
		var summary record.Summary
		err := recorder.Resend(ctx, &summary)
		return errors.Join(append(summary.Problems, err)...)
	}
	for len(b.backlog) > 0 {
		// A result is redacted by what its call names, so the two stay together.
		key := b.backlog[0].Key
		w := ledger.Write{Agent: Agent, Session: b.session, Origin: format.FromSDK, Dir: b.Dir}
		for _, spec := range b.backlog {
			if spec.Key == key {
				w.Specs = append(w.Specs, spec)
			}
		}
		if err := recorder.Keep(w); err != nil {
			return err
		}
		b.backlog = slices.DeleteFunc(b.backlog, func(spec capsule.Spec) bool { return spec.Key == key })
	}
	return nil
}

func (b *books) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.flush(); b.client != nil {
		if err := b.settle(); err != nil {
			b.Warn(err)
		}
	}
	if len(b.backlog) > 0 {
		b.Warn(fmt.Errorf("the record lacks %s, as the ledger could not be written", term.Count(len(b.backlog)+b.lost, "capsule")))
	}
	if b.closed = true; b.ledger != nil {
		if err := b.ledger.Close(); err != nil {
			b.Warn(err)
		}
	}
}
