package appserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/sockets"
)

// A bench plays both the terminal and the server, for faults that the real ones do not have on demand.
type bench struct {
	*testing.T
	*Bridge
	accepted         chan *websocket.Conn
	terminal, server *websocket.Conn
	opened           chan Thread
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t, accepted: make(chan *websocket.Conn, 1), opened: make(chan Thread, 10)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c, err := websocket.Accept(w, r, nil); err == nil {
			c.SetReadLimit(-1)
			b.accepted <- c
		}
	}))
	var err error
	if b.Bridge, err = Listen(sockets.Web{}, server.URL, "token", func(thread Thread) { b.opened <- thread }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		server.Close() // so that there is no turn to interrupt
		_ = b.Close()
	})
	b.connect()
	return b
}

func (b *bench) dial(token string) (*websocket.Conn, error) {
	c, _, err := websocket.Dial(b.Context(), b.URL, &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + token}}}) //nolint:bodyclose // Dial has
	return c, err
}

func (b *bench) connect() {
	var err error
	if b.terminal, err = b.dial("token"); err != nil {
		b.Fatal(err)
	}
	b.terminal.SetReadLimit(-1)
	b.server = <-b.accepted
}

func (b *bench) read(c *websocket.Conn) string {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	_, data, err := c.Read(ctx)
	if err != nil {
		b.Fatal(err)
	}
	return string(data)
}

// pass sends a message across, and wants it to be the next that arrives: so nothing else has.
func (b *bench) pass(from, to *websocket.Conn, text string) {
	b.Helper()
	go from.Write(b.Context(), websocket.MessageText, []byte(text)) //nolint:errcheck // the read fails too
	if got := b.read(to); got != text {
		b.Fatalf("got %.200s, want %.200s", got, text)
	}
}

func (b *bench) open(method, thread string) {
	b.Helper()
	b.pass(b.terminal, b.server, fmt.Sprintf(`{"id":7,"method":%q}`, method))
	b.pass(b.server, b.terminal, `{"id":7,"result":{"thread":`+thread+`}}`)
}

func (b *bench) turn(event, id string) {
	b.Helper()
	b.pass(b.server, b.terminal, fmt.Sprintf(`{"method":"turn/%s","params":{"threadId":"a","turn":{"id":%q}}}`, event, id))
}

func (b *bench) deliver(ctx context.Context) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- b.Deliver(ctx, "count") }()
	return outcome
}

// gets wants the server's next request to be "METHOD THREAD TURN", and returns how to answer it.
func (b *bench) gets(want string) (answer func(member string)) {
	b.Helper()
	var r struct {
		ID, Method string
		Params     struct{ ThreadID, ExpectedTurnID string }
	}
	text := b.read(b.server)
	if err := json.Unmarshal([]byte(text), &r); err != nil || !strings.Contains(text, `"text":"count"`) ||
		strings.TrimSpace(r.Method+" "+r.Params.ThreadID+" "+r.Params.ExpectedTurnID) != want {
		b.Fatalf("got %s, want %s", text, want)
	}
	return func(member string) {
		_ = b.server.Write(b.Context(), websocket.MessageText, fmt.Appendf(nil, `{"id":%q,%s}`, r.ID, member))
	}
}

// ends checks a delivery's outcome, and that neither side is sent anything more.
func (b *bench) ends(outcome <-chan error, want string) {
	b.Helper()
	err, got := <-outcome, "failed"
	if err == nil {
		got = "sent"
	} else if errors.Is(err, agent.ErrUncertain) {
		got = "uncertain"
	}
	if got != want {
		b.Errorf("%s (%v), want %s", got, err, want)
	}
	b.pass(b.terminal, b.server, `{"method":"last"}`)
	b.pass(b.server, b.terminal, `{"method":"last"}`)
}

const (
	done    = `"result":{}`
	refused = `"error":{"code":-32600,"message":"no active turn to steer"}`
)

func TestDelivery(t *testing.T) {
	for name, play := range map[string]func(b *bench){
		"a running turn is steered": func(b *bench) {
			outcome := b.deliver(b.Context())
			b.gets("turn/steer a 1")(done)
			b.ends(outcome, "sent")
		},
		"an idle thread gets a turn": func(b *bench) {
			b.turn("completed", "1")
			outcome := b.deliver(b.Context())
			b.gets("turn/start a")(done)
			b.ends(outcome, "sent")
		},
		"a turn that has just ended is followed by a new one": func(b *bench) {
			outcome := b.deliver(b.Context())
			b.gets("turn/steer a 1")(refused)
			b.gets("turn/start a")(done)
			b.ends(outcome, "sent")
		},
		"two refusals are a failure": func(b *bench) {
			outcome := b.deliver(b.Context())
			b.gets("turn/steer a 1")(refused)
			b.gets("turn/start a")(refused)
			b.ends(outcome, "failed")
		},
		"a review is waited for": func(b *bench) {
			outcome := b.deliver(b.Context())
			b.gets("turn/steer a 1")(`"error":{"code":-32600,"data":{"codexErrorInfo":{"activeTurnNotSteerable":{"turnKind":"review"}}}}`)
			b.gets("turn/steer a 1")(refused)
			answer := b.gets("turn/start a")
			b.turn("completed", "1")
			answer(`"error":{"code":-32603,"message":"failed to submit turn input: ActiveTurnNotSteerable { turn_kind: Review }"}`)
			b.gets("turn/start a")(done)
			b.ends(outcome, "sent")
		},
		"an internal error is no refusal": func(b *bench) {
			outcome := b.deliver(b.Context())
			b.gets("turn/steer a 1")(`"error":{"code":-32603,"message":"broken"}`)
			b.ends(outcome, "uncertain")
		},
		"a timeout is not followed by a second try, even if a refusal comes late": func(b *bench) {
			ctx, expire := context.WithCancel(b.Context())
			outcome := b.deliver(ctx)
			answer := b.gets("turn/steer a 1")
			expire()
			b.ends(outcome, "uncertain")
			answer(refused)
			b.pass(b.server, b.terminal, `{"method":"last"}`)
			b.pass(b.terminal, b.server, `{"method":"last"}`)
		},
		"nor is a reconnect, after which the next request goes through": func(b *bench) {
			outcome := b.deliver(b.Context())
			b.gets("turn/steer a 1")
			_ = b.server.CloseNow()
			b.connect()
			b.open("thread/resume", `{"id":"a"}`)
			b.ends(outcome, "uncertain")
			outcome = b.deliver(b.Context())
			b.gets("turn/steer a 1")(done)
			b.ends(outcome, "sent")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.open("thread/start", `{"id":"a"}`)
			b.turn("started", "1")
			play(b)
		})
	}
}

func TestRequestsGoToTheThreadOnTheScreen(t *testing.T) {
	b := newBench(t)
	b.patience = time.Millisecond
	b.ends(b.deliver(b.Context()), "failed")

	b.patience = time.Minute
	outcome := b.deliver(b.Context())
	b.open("thread/start", `{"id":"title","ephemeral":true}`)
	b.open("thread/resume", `{"id":"child","parentThreadId":"a"}`)
	b.open("thread/read", `{"id":"listed"}`)
	b.open("thread/start", `{"id":"a","path":"a.jsonl"}`)
	b.gets("turn/start a")(done)
	b.ends(outcome, "sent")

	b.open("thread/fork", `{"id":"b"}`)
	b.pass(b.terminal, b.server, `{"id":8,"method":"turn/start","params":{"threadId":"title"}}`)
	b.pass(b.terminal, b.server, `{"id":9,"method":"turn/start","params":{"threadId":"a"}}`)
	close(b.opened)
	var told []string
	for thread := range b.opened {
		told = append(told, thread.Method+" "+thread.ID+" "+thread.Path)
	}
	if got := strings.Join(told, ", "); got != "thread/start a a.jsonl, thread/fork b , turn/start a a.jsonl" {
		t.Error(got)
	}
}

func TestAllElsePassesUnchanged(t *testing.T) {
	b := newBench(t)
	for _, text := range []string{"not JSON", `[1]`, `{"id":"purser-1","method":"the server's own"}`, `{"result":"` + strings.Repeat("x", 2<<20) + `"}`} {
		b.pass(b.terminal, b.server, text)
		b.pass(b.server, b.terminal, text)
	}
	if _, err := b.dial("another"); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("a wrong token got %v", err)
	}
}
