// Package link joins a running agent to its companion: it takes the agent's events in order,
// filters them, and passes requests the other way. The adapter knows what the events mean.
package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/voice"
	"github.com/purser-project/purser/internal/voice/filter"
)

// A Listener is told what the agent does. A [voice.Companion] is one.
type Listener interface {
	Observe(r voice.Record)
	Received(id string, same bool)
}

// ErrOtherSession refuses an event.
var ErrOtherSession = errors.New("the event is another session's")

// A Link is a [voice.Agent] and an [agent.Link]. It is safe for concurrent use.
type Link struct {
	log     func(error)
	lanes   sync.Map // of chan *offer, by name
	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	ready   chan struct{} // closed by Attach

	mu       sync.Mutex // held throughout an event, and guards the rest
	run      agent.Run
	listener Listener
	filter   *filter.Filter
	early    []agent.Observation // from before Attach
	session  string
	state    agent.State
	told     agent.State // the last that a line has named
	seen     recent[bool]
	requests recent[*request]
	offered  recent[*offer]
	tail     *tail
}

// A request has been given to the agent.
type request struct {
	text    string
	vouched bool
}

// New returns a link that holds events back until [Link.Attach].
func New(f *filter.Filter, log func(error)) *Link {
	l := &Link{filter: f, log: log, ready: make(chan struct{})}
	l.closing, l.stop = context.WithCancel(context.Background())
	return l
}

// Attach names both ends, once.
func (l *Link) Attach(run agent.Run, listener Listener) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.run, l.listener = run, listener
	for _, o := range l.early {
		_, _ = l.take(o) // a refusal has nobody to go to
	}
	l.early = nil
	close(l.ready)
	l.running.Go(func() {
		for {
			select {
			case <-l.closing.Done():
				return
			case <-time.After(200 * time.Millisecond):
				l.mu.Lock()
				l.catchUp()
				l.mu.Unlock()
			}
		}
	})
}

// Close stops listening.
func (l *Link) Close() {
	l.stop()
	l.running.Wait()
}

// Log implements [agent.Link].
func (l *Link) Log(err error) {
	if err != nil {
		l.log(err)
	}
}

// Observe implements [agent.Link].
func (l *Link) Observe(o agent.Observation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.survive()
	if l.run != nil {
		l.catchUp()
		_, _ = l.take(o) // a refusal has nobody to go to
	} else if len(l.early) < maxRecent {
		l.early = append(l.early, o)
	}
}

// survive keeps a bug in reading an event from taking the agent's terminal with it.
func (l *Link) survive() {
	if failure := recover(); failure != nil {
		l.log(fmt.Errorf("panic: %v", failure))
	}
}

// Hear takes what a hook or an extension has sent, and returns the answer. It must follow Attach.
func (l *Link) Hear(payload []byte) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp()
	o, err := l.run.Hear(payload)
	if err != nil || o.Name == "" {
		return nil, err
	}
	vouch, err := l.take(o)
	if err != nil {
		return nil, err
	}
	return l.run.Answer(o, vouch), nil
}

func (l *Link) catchUp() {
	defer l.survive()
	if t := l.tail; t != nil {
		l.Log(t.read(func(line []byte) {
			for _, o := range l.run.Line(line) {
				_, _ = l.take(o) // a refusal has nobody to go to
			}
		}))
	}
}

// take passes an event on, and reports whether it is the one to vouch for a request.
func (l *Link) take(o agent.Observation) (vouch bool, err error) {
	if o.Session != "" && o.Session != l.session {
		if l.session != "" && !o.Moves {
			return false, ErrOtherSession
		}
		l.session = o.Session
	}
	if o.Transcript != "" && !o.Child && (l.tail == nil || l.tail.path != o.Transcript) {
		l.tail = follow(o.Transcript)
	}
	var echo string
	if o.Echo != nil && !o.Child {
		if r := l.requests.get(o.Echo.ID); r != nil {
			same := strings.TrimSpace(o.Echo.Text) == r.text
			if l.listener.Received(o.Echo.ID, same); same {
				echo, vouch, r.vouched = r.text, !r.vouched, true
			}
		}
	}
	if o.Key != "" {
		if l.seen.get(o.Key) {
			return vouch, nil
		}
		l.seen.put(o.Key, true)
	}
	if !o.Child {
		if l.state == agent.NeedsOperator && (o.Kind == agent.Tool || o.Kind == agent.ToolFailure) {
			l.state = agent.Working
		}
		l.state = cmp.Or(o.State, l.state)
	}
	news := l.state
	if news == l.told {
		news = ""
	}
	text, err := l.filter.Line(o, news, echo)
	if l.Log(err); text != "" {
		l.told = l.state
	}
	quiet := o.Kind == agent.Text || o.Kind == agent.Tool || o.Kind == agent.Other
	l.listener.Observe(voice.Record{Session: l.session, State: string(l.state), Text: text, Tool: o.Kind == agent.Tool, Urgent: !quiet && !o.Child})
	return vouch, nil
}

// Deliver implements [voice.Agent].
func (l *Link) Deliver(ctx context.Context, id, text string) error {
	select {
	case <-l.ready:
	case <-ctx.Done():
		return errors.New("the agent has not started")
	}
	l.mu.Lock()
	again := l.requests.get(id) != nil
	if !again {
		l.requests.put(id, &request{text: strings.TrimSpace(text)})
	}
	l.mu.Unlock()
	if again {
		return fmt.Errorf("the request was passed on before: %w", agent.ErrUncertain)
	}
	return l.run.Deliver(ctx, agent.Request{ID: id, Text: text})
}

const maxRecent = 2000

// recent is a map that forgets all but its newest entries.
type recent[V any] struct {
	values map[string]V
	order  []string
}

func (r *recent[V]) get(key string) V { return r.values[key] }

func (r *recent[V]) put(key string, value V) {
	if r.values == nil {
		r.values = map[string]V{}
	}
	if r.values[key], r.order = value, append(r.order, key); len(r.order) > maxRecent {
		delete(r.values, r.order[0])
		r.order = r.order[1:]
	}
}
