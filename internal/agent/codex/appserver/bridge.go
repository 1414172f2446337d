package appserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// A Thread is a conversation that the terminal has turned to.
type Thread struct {
	ID, Path string
	// Method is the terminal's request that showed it.
	Method string
	Busy   bool
}

// A Bridge passes every message between terminal and server unchanged. A second client
// could not tell which of the server's threads is on the screen.
type Bridge struct {
	// URL is where the terminal connects.
	URL string

	server, token string
	opened        func(Thread)
	patience      time.Duration
	sockets       agent.Sockets
	listener      io.Closer
	closing       context.Context
	stop          context.CancelFunc

	mu      sync.Mutex
	threads map[string]Thread // the user's own: not sub-agents', nor those that write a title
	turns   map[string]string // the running turn of each thread
	current string
	via     *connection   // that of the current thread, while it lasts
	changed chan struct{} // closed and replaced when there is a new current or via
	calls   int
}

// A connection is one of the terminal's.
type connection struct {
	server agent.Socket
	ended  <-chan struct{}
	// By JSON-RPC id, under the bridge's lock: the terminal's requests that open a thread, and ours.
	opening map[string]string
	waiting map[string]chan<- *failure
}

// A message has what the bridge reads of JSON-RPC.
type message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Thread string `json:"threadId"`
		Turn   struct {
			ID string `json:"id"`
		} `json:"turn"`
	} `json:"params"`
	Result struct {
		Thread struct {
			ID        string `json:"id"`
			Path      string `json:"path"`
			Parent    string `json:"parentThreadId"`
			Ephemeral bool   `json:"ephemeral"`
		} `json:"thread"`
	} `json:"result"`
	Error *failure `json:"error"`
}

// Listen serves the terminal on loopback. opened is called before the terminal or the server
// can act in a thread that has become the current one.
func Listen(sockets agent.Sockets, server, token string, opened func(Thread)) (*Bridge, error) {
	b := &Bridge{
		sockets: sockets, server: server, token: token, opened: opened, patience: 45 * time.Second,
		threads: map[string]Thread{}, turns: map[string]string{}, changed: make(chan struct{}),
	}
	b.closing, b.stop = context.WithCancel(context.Background())
	var err error
	if b.URL, b.listener, err = sockets.Listen(token, b.serve); err != nil {
		b.stop()
		return nil, err
	}
	return b, nil
}

// Close drops the connections, and interrupts the turns that still run. The server would go on
// with them, where no one could see the work or answer a question.
func (b *Bridge) Close() error {
	b.stop()
	b.listener.Close()
	b.mu.Lock()
	turns := maps.Clone(b.turns)
	clear(b.turns)
	b.mu.Unlock()
	if len(turns) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	server, err := b.sockets.Dial(ctx, b.server, b.token)
	if err != nil {
		return fmt.Errorf("interrupting Codex's turn: %w", err)
	}
	defer server.Close()
	// A refusal will do as an answer: the turn may have ended meanwhile.
	ask := func(method string, params any) {
		err = server.Write(ctx, agent.Raw(map[string]any{"id": 1, "method": method, "params": params}), false)
		for answered := false; err == nil && !answered; {
			var data []byte
			var m message
			data, _, err = server.Read(ctx)
			answered = jsonl.Decode(data, &m) == nil && m.Method == ""
		}
	}
	ask("initialize", map[string]any{"clientInfo": map[string]string{"name": "purser", "version": "1"}})
	for thread, turn := range turns {
		ask("turn/interrupt", map[string]string{"threadId": thread, "turnId": turn})
	}
	if err != nil {
		return fmt.Errorf("interrupting Codex's turn: %w", err)
	}
	return nil
}

func (b *Bridge) serve(accept func() (agent.Socket, error)) error {
	ctx, end := context.WithCancel(b.closing)
	defer end()
	server, err := b.sockets.Dial(ctx, b.server, b.token)
	if err != nil {
		return errors.New("the app server is gone")
	}
	defer server.Close()
	terminal, err := accept()
	if err != nil {
		return err
	}
	defer terminal.Close()
	c := &connection{server: server, ended: ctx.Done(), opening: map[string]string{}, waiting: map[string]chan<- *failure{}}
	pass := func(from, to agent.Socket, read func(*connection, *message) (forward bool)) {
		defer end()
		for {
			data, binary, err := from.Read(ctx)
			if err != nil {
				return
			}
			var m message
			_ = jsonl.Decode(data, &m) // what has another shape is not for us
			if read(c, &m) && to.Write(ctx, data, binary) != nil {
				return
			}
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pass(terminal, server, b.fromTerminal) })
	both.Go(func() { pass(server, terminal, b.fromServer) })
	both.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.via == c {
		b.via = nil
	}
	return nil
}

func (b *Bridge) fromTerminal(c *connection, m *message) bool {
	switch m.Method {
	case "thread/start", "thread/resume", "thread/fork":
		b.mu.Lock()
		c.opening[string(m.ID)] = m.Method
		b.mu.Unlock()
	case "turn/start", "turn/steer":
		b.turnTo(c, m.Params.Thread, m.Method)
	}
	return true
}

func (b *Bridge) fromServer(c *connection, m *message) bool {
	id, t, opens := string(m.ID), m.Result.Thread, ""
	b.mu.Lock()
	switch m.Method {
	case "turn/started":
		b.turns[m.Params.Thread] = m.Params.Turn.ID
	case "turn/completed", "thread/closed":
		delete(b.turns, m.Params.Thread)
	case "": // an answer
		if answer, waits := c.waiting[id]; waits {
			answer <- m.Error
			delete(c.waiting, id)
		}
		if method, asked := c.opening[id]; asked && t.ID != "" && !t.Ephemeral && t.Parent == "" {
			b.threads[t.ID], opens = Thread{ID: t.ID, Path: t.Path}, method
		}
		delete(c.opening, id)
	}
	b.mu.Unlock()
	if opens != "" {
		b.turnTo(c, t.ID, opens)
	}
	return m.Method != "" || !strings.HasPrefix(id, ourID)
}

// turnTo makes a thread the current one, if it is the user's own.
func (b *Bridge) turnTo(c *connection, thread, method string) {
	b.mu.Lock()
	t, known := b.threads[thread]
	t.Method, t.Busy = method, b.turns[thread] != ""
	moves := thread != b.current
	b.mu.Unlock()
	if !known {
		return
	}
	if moves {
		b.opened(t)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.current, b.via = thread, c
	close(b.changed)
	b.changed = make(chan struct{})
}
