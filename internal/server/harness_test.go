package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/server"
	"github.com/purser-project/purser/internal/token"
)

// A site is a real server on loopback, with a ledger of its own.
type site struct {
	*ledgertest.Ledger
	t    *testing.T
	url  string
	stop func() error
}

func start(t *testing.T, tweaks ...func(*server.Options)) *site {
	return serve(t, ledgertest.New(t), tweaks...)
}

func settings(t testing.TB, l *ledgertest.Ledger) *config.Config {
	machine := agent.Machine{Home: t.TempDir(), OS: runtime.GOOS, Getenv: func(string) string { return "" }}
	return &config.Config{Home: l.Home, DB: l.Location, Machine: machine, Workspaces: t.TempDir()}
}

func serve(t *testing.T, l *ledgertest.Ledger, tweaks ...func(*server.Options)) *site {
	t.Helper()
	options := server.Options{Ledger: l.Ledger, Config: settings(t, l)}
	for _, tweak := range tweaks {
		tweak(&options)
	}
	s := must(server.New(t.Context(), options))
	listener := must(server.Listen("0", server.Exposure{}))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Serve(ctx, listener) }()
	stop := sync.OnceValue(func() error { http.DefaultClient.CloseIdleConnections(); cancel(); return <-done })
	t.Cleanup(func() { _ = stop() })
	return &site{l, t, listener.URL, stop}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *site) file(name, text string) {
	path := filepath.Join(s.Home, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(text), 0o600))
}

// A user is a token at a site.
type user struct {
	*site
	api.NewToken
}

func (s *site) as(person string, role api.Role) user {
	return user{s, must(token.Create(s.t.Context(), s.Ledger.Ledger, api.TokenRequest{Person: person, Role: role}, "test"))}
}

// request takes a route such as "POST /v1/specs", and a body as text or as a value.
func (u user) request(route string, body any) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	var content io.Reader
	if text, ok := body.(string); ok {
		content = strings.NewReader(text)
	} else if body != nil {
		content = bytes.NewReader(must(api.Marshal(body)))
	}
	r := must(http.NewRequestWithContext(u.t.Context(), method, u.url+path, content))
	r.Header.Set("Content-Type", "application/json")
	if u.Secret != "" {
		r.Header.Set("Authorization", "Bearer "+u.Secret)
	}
	return r
}

type reply struct {
	status int
	header http.Header
	text   []byte
}

func send(r *http.Request) (reply, error) {
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	got := reply{status: response.StatusCode, header: response.Header}
	if got.header.Get("Content-Type") != "text/event-stream" {
		got.text, err = io.ReadAll(response.Body)
	}
	return got, err
}

func (u user) do(route string, body any) reply { return must(send(u.request(route, body))) }

func ok[T any](u user, route string, body any) (out T) {
	u.t.Helper()
	if got := u.do(route, body); got.status/100 != 2 || json.Unmarshal(got.text, &out) != nil {
		u.t.Fatalf("%s: %d %.500s", route, got.status, got.text)
	}
	return out
}

// refused wants a problem with a status, whose text has want.
func (u user) refused(route string, body any, status int, want string) (p api.Problem) {
	u.t.Helper()
	got := u.do(route, body)
	if json.Unmarshal(got.text, &p) != nil || got.status != status || p.Status != status || !bytes.Contains(got.text, []byte(want)) ||
		got.header.Get("Content-Type") != "application/problem+json" {
		u.t.Errorf("%s: %d %.500s; want the problem %d with %q", route, got.status, got.text, status, want)
	}
	return p
}

func note(session, key, text string) api.SealRequest {
	return api.SealRequest{Agent: "bot", Session: session, Specs: []api.Spec{api.Spec(agent.Raw(map[string]string{"key": key, "response": text}))}}
}

func shell(session, command string) api.Question {
	return api.Question{Agent: "bot", Session: session, Dir: "/work/app", Tool: "bash", Arguments: agent.Raw(map[string]string{"command": command})}
}

const askPolicy = "ask:\n  - id: greet\n    pattern: 'echo ask'\n    reason: a person must see it\n"

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
