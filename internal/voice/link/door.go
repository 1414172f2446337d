package link

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/agent"
)

const (
	maxEvent = 32 << 20
	pollTime = 20 * time.Second
	// takeTime is how long a request waits for a taker, and then for the taker's word.
	takeTime = 25 * time.Second
)

// A Door is where the agent's hooks and extensions reach the link. Its token opens nothing else.
type Door struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// Open listens on loopback until the link is closed, and leaves the door in a private file for [ReadDoor].
func (l *Link) Open(path string) (Door, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Door{}, err
	}
	d := Door{URL: "http://" + listener.Addr().String(), Token: rand.Text() + rand.Text()}
	l.mu.Lock()
	l.filter.Secrets = append(l.filter.Secrets, d.Token)
	l.mu.Unlock()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /event", l.serveEvent)
	mux.HandleFunc("POST /take", l.serveTake)
	mux.HandleFunc("POST /taken", l.serveTaken)
	s := &http.Server{ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(Logger(l.log), "", 0)}
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+d.Token)) != 1 {
			http.Error(w, "the token is not this run's", http.StatusUnauthorized)
			return
		}
		select {
		case <-l.ready:
			mux.ServeHTTP(w, r)
		case <-r.Context().Done():
		case <-l.closing.Done():
		}
	})
	l.running.Go(func() { _ = s.Serve(listener) })
	context.AfterFunc(l.closing, func() { _ = s.Close() })
	return d, os.WriteFile(path, agent.Raw(d), 0o600)
}

// A Logger is a writer that takes each write for an error.
type Logger func(error)

func (log Logger) Write(p []byte) (int, error) {
	log(errors.New(strings.TrimSpace(string(p))))
	return len(p), nil
}

func (l *Link) serveEvent(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxEvent))
	var answer []byte
	if err == nil {
		answer, err = l.Hear(bytes.TrimLeft(payload, "\ufeff"))
	}
	switch {
	case errors.Is(err, ErrOtherSession):
		http.Error(w, err.Error(), http.StatusConflict)
	case err != nil:
		l.log(fmt.Errorf("an event was left out: %w", err))
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		_, _ = w.Write(answer)
	}
}

// An offer is a request on its way to one taker.
type offer struct {
	agent.Request
	outcome chan error
}

func (l *Link) lane(name string) chan *offer {
	lane, _ := l.lanes.LoadOrStore(name, make(chan *offer))
	return lane.(chan *offer)
}

// Offer implements [agent.Link].
func (l *Link) Offer(ctx context.Context, r agent.Request) error {
	o := &offer{r, make(chan error, 1)}
	select {
	case l.lane(r.Lane) <- o:
	case <-ctx.Done():
		return errors.New("the agent did not ask for it")
	case <-time.After(takeTime):
		return errors.New("the agent is not listening; see whether its terminal asks you something")
	}
	select {
	case err := <-o.outcome:
		return err
	case <-ctx.Done():
	case <-time.After(takeTime):
	}
	return fmt.Errorf("the agent did not confirm the request, so %w", agent.ErrUncertain)
}

func (l *Link) serveTake(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, io.LimitReader(r.Body, 1<<20)) // or the server would not notice that the taker has gone
	select {
	case o := <-l.lane(r.URL.Query().Get("lane")):
		l.mu.Lock()
		l.offered.put(o.ID, &offer{outcome: o.outcome})
		l.mu.Unlock()
		_, _ = w.Write(agent.Raw(o.Request))
	case <-r.Context().Done():
	case <-time.After(pollTime):
		w.WriteHeader(http.StatusNoContent)
	}
}

type receipt struct {
	ID    string `json:"id"`
	Error string `json:"error,omitzero"`
}

func (l *Link) serveTaken(w http.ResponseWriter, r *http.Request) {
	var word receipt
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	if err == nil {
		err = agent.Unmarshal(body, &word)
	}
	l.mu.Lock()
	o := l.offered.get(word.ID)
	l.mu.Unlock()
	if err != nil || o == nil {
		http.Error(w, "no such request was taken", http.StatusBadRequest)
		return
	} else if word.Error != "" {
		err = errors.New(word.Error)
	}
	select {
	case o.outcome <- err:
	default:
	}
}
