package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/server"
)

type logged struct {
	sync.Mutex
	bytes.Buffer
}

func (l *logged) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.Buffer.Write(line)
}

func (l *logged) requests() (all []string) {
	l.Lock()
	defer l.Unlock()
	for text := range bytes.Lines(l.Bytes()) {
		var line struct {
			Msg, Route, Person, Error string
			Status                    int
		}
		if must(0, json.Unmarshal(text, &line)); line.Msg == "request" {
			all = append(all, strings.TrimSpace(fmt.Sprintln(line.Route, line.Status, line.Person, line.Error)))
		}
	}
	return all
}

func TestEachWriteIsLoggedOnceAndWithoutItsText(t *testing.T) {
	var log logged
	s := start(t, func(o *server.Options) { o.Log = slog.New(slog.NewJSONHandler(&log, nil)) })
	ada := s.as("ada", api.Agent)
	ok[api.Sessions](ada, "GET /v1/sessions", nil)
	ok[api.Sealed](ada, "POST /v1/specs", note("s", "1", "private words"))
	for deadline := time.Now().Add(time.Minute); len(log.requests()) == 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a server with nothing more to do never logged the request")
		}
	}
	var clients sync.WaitGroup
	for c := range 8 {
		clients.Go(func() {
			for range 150 {
				ada.do("POST /v1/positions", `{"names":["`+fmt.Sprint(c)+`"]}`)
			}
		})
	}
	clients.Wait()
	ada.refused("POST /v1/specs", `{"agent":"bot","session":""}`, 422, "is empty")
	must(0, s.stop())
	want := "POST /v1/specs 200 ada\n" + strings.Repeat("POST /v1/positions 200 ada\n", 1200) + "POST /v1/specs 422 ada the session id is empty"
	equal(t, "the log", strings.Join(log.requests(), "\n"), want)
	equal(t, "it has the text or the token", strings.Contains(log.String(), "private") || strings.Contains(log.String(), ada.Secret), false)
}
