// Booth is `purser talk` around an agent that only takes notes, for the explorer's tests and
// the benchmark. The server, the companion and the page are the real ones, and GPT Live is
// the stand-in. It prints its addresses as JSON, and ends when its input does.
//
// Its control routes:
//
//	POST /observe    takes a voice.Record
//	POST /flood      observes records for as long as the request lasts
//	GET  /observed   counts the flood's records
//	GET  /delivered  lists what the agent got
//	POST /sockets    ?state=up, or down to cut the pages' sockets and refuse new ones, or
//	                 unanswered to lose all that the server writes to them
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/page"
	"github.com/purser-project/purser/internal/server"
	"github.com/purser-project/purser/internal/voice"
	"github.com/purser-project/purser/internal/voice/live"
	"github.com/purser-project/purser/internal/voice/livetest"
)

type booth struct {
	*voice.Companion
	observed atomic.Int64

	mu        sync.Mutex
	delivered []string
	sockets   []*wire
	down      bool
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	home := flag.String("home", "", "purser's home")
	key := flag.String("key", livetest.Key, "the key")
	address := flag.String("service", "", "a stand-in that runs elsewhere")
	flag.Parse()
	if *home == "" {
		log.Fatal("name a throwaway --home")
	}
	ctx, b, service := context.Background(), &booth{}, livetest.New()
	cfg := must(config.Load(*home))
	l := must(ledger.Open(ctx, cfg.Home, cfg.DB))
	b.Companion = must(voice.New(voice.Options{
		Config: cfg, Ledger: l, Agent: b, Profile: voice.Profile{Name: "bot", Product: "Bot", TurnEnd: "Stop", Steers: true}, Dir: cfg.Home, User: "dev",
		Live: live.Settings{BaseURL: cmp.Or(*address, service.URL), Key: *key}, Cap: voice.DefaultCap, ApproveByVoice: true,
	}))
	s := must(server.New(ctx, server.Options{Config: cfg, Ledger: l, Voice: b.Companion, Page: page.Handler(), Hosts: []string{"purser.test"}}))
	site := httptest.NewUnstartedServer(s)
	site.Listener, site.Config.ConnState = wires{site.Listener}, b.noteSocket
	site.Start()
	must(0, json.NewEncoder(os.Stdout).Encode(map[string]string{
		"url": site.URL, "token": must(s.Lend(ctx, "dev")).Secret,
		"control": httptest.NewServer(b).URL, "service": strings.TrimSuffix(service.URL, "/v1"),
	}))
	must(io.Copy(io.Discard, os.Stdin))
}

// Deliver fails a request that asks for it, and shows any other back.
func (b *booth) Deliver(_ context.Context, id, text string) error {
	b.mu.Lock()
	b.delivered = append(b.delivered, text)
	b.mu.Unlock()
	if strings.Contains(text, "in doubt") {
		return fmt.Errorf("no answer in time: %w", voice.ErrUncertain)
	}
	b.Received(id, true)
	return nil
}

func (b *booth) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/observe":
		var record voice.Record
		must(0, json.NewDecoder(r.Body).Decode(&record))
		b.Observe(record)
	case "/flood":
		must(0, http.NewResponseController(w).Flush())
		b.flood(r.Context())
	case "/observed":
		fmt.Fprint(w, b.observed.Load())
	case "/delivered":
		b.mu.Lock()
		defer b.mu.Unlock()
		must(0, json.NewEncoder(w).Encode(append([]string{}, b.delivered...)))
	case "/sockets":
		b.setSockets(r.FormValue("state"))
	default:
		http.NotFound(w, r)
	}
}

// flood gives up to 10,000 records of 2 KB a second, in bursts.
func (b *booth) flood(ctx context.Context) {
	output := strings.Repeat("a line of a tool's output ", 80)
	for ticks := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-ticks {
		for i := range 100 {
			b.Observe(voice.Record{State: "working", Tool: i > 0, Urgent: i == 0, Text: fmt.Sprintf(`{"n":%d,"out":"%s"}`, b.observed.Add(1), output)})
		}
	}
}

// A wire is a connection that can lose what is written to it.
type wire struct {
	net.Conn
	lossy atomic.Bool
}

func (w *wire) Write(data []byte) (int, error) {
	if w.lossy.Load() {
		return len(data), nil
	}
	return w.Conn.Write(data)
}

type wires struct{ net.Listener }

func (l wires) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &wire{Conn: conn}, err
}

func (b *booth) noteSocket(conn net.Conn, state http.ConnState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w, ok := conn.(*wire); ok && state == http.StateHijacked {
		if b.sockets = append(b.sockets, w); b.down {
			_ = w.Close()
		}
	}
}

func (b *booth) setSockets(state string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.down = state == "down"
	for _, w := range b.sockets {
		if w.lossy.Store(state == "unanswered"); b.down {
			_ = w.Close()
		}
	}
}
