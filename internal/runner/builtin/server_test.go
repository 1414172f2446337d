package builtin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/hint"
)

// served returns a session that has been asked "Go.", with a server of the test's own.
func served(t testing.TB, a api, handler func(w http.ResponseWriter, req *http.Request, body []byte)) *runtime {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		handler(w, req, body)
	}))
	t.Cleanup(server.Close)
	r := newRuntime(t, a, server.URL)
	r.say("Go.")
	return r
}

func send(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, ": keep-alive\r\n\r\ndata: %s\r\n\r\n", event)
	}
	w.(http.Flusher).Flush()
}

// saysOK returns a stream whose first two events hold the text "OK".
func saysOK(a api) []string {
	switch a {
	case messagesAPI:
		return []string{
			`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"OK"}}`,
			`{"type":"message_stop"}`,
		}
	case chatAPI:
		return []string{`{"choices":[]}`, `{"choices":[{"delta":{"content":"OK"}}]}`, `[DONE]`}
	}
	return []string{`{"type":"response.created"}`, `{"type":"response.output_text.delta","delta":"OK"}`, `{"type":"response.completed"}`}
}

func TestCheck(t *testing.T) {
	type env = map[string]string
	key := env{"ANTHROPIC_API_KEY": testKey + "\n", "OPENAI_API_KEY": testKey}
	for _, c := range []struct {
		harness string
		env     env
		model   harness.Model
		want    string
	}{
		{"anthropic", key, harness.Model{ID: "m"}, ""},
		{"anthropic", nil, harness.Model{ID: "m", BaseURL: "http://localhost:1"}, "ANTHROPIC_API_KEY is not set"},
		{"anthropic", key, harness.Model{}, "needs a model"},
		{"anthropic", key, harness.Model{ID: "m", Thinking: "lots"}, `thinking is "lots"`},
		{"anthropic", key, harness.Model{ID: "m", MaxTokens: -1}, "max_tokens is -1"},
		{"anthropic", env{"ANTHROPIC_API_KEY": "a\nb"}, harness.Model{ID: "m"}, "a character that no key has"},
		{"openai", nil, harness.Model{ID: "m"}, "OPENAI_API_KEY is not set"},
		{"openai", nil, harness.Model{ID: "m", BaseURL: "https://api.openai.com/v1"}, "OPENAI_API_KEY is not set"},
		{"openai", env{"OPENAI_BASE_URL": "http://localhost:11434/v1"}, harness.Model{ID: "m"}, ""},
		{"openai", env{"OPENAI_BASE_URL": "localhost:11434"}, harness.Model{ID: "m"}, "OPENAI_BASE_URL is not an http"},
		{"openai", env{"OPENAI_BASE_URL": "localhost:11434"}, harness.Model{ID: "m", BaseURL: "http://localhost:1"}, ""},
	} {
		err := named(c.harness, c.env).(harness.Checker).Check(t.Context(), harness.Agent{Model: c.model})
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || hint.Of(err) == "") {
			t.Errorf("%s with %+v: got %v, want %q with a hint", c.harness, c.model, err, c.want)
		}
	}
}

func TestAddressAndKey(t *testing.T) {
	for _, c := range []struct {
		api
		base, key, want string
	}{
		{messagesAPI, "/", testKey, "/v1/messages Bearer " + testKey},
		{messagesAPI, "/gateway/v1/", testKey, "/gateway/v1/messages Bearer " + testKey},
		{chatAPI, "", "", "/v1/chat/completions "},
		{chatAPI, "/openai/?version=2", testKey, "/openai/chat/completions?version=2 Bearer " + testKey},
	} {
		seen := make(chan string, 1)
		r := served(t, c.api, func(w http.ResponseWriter, req *http.Request, _ []byte) {
			seen <- req.RequestURI + " " + req.Header.Get("Authorization")
			send(w, saysOK(c.api)...)
		})
		prefix := strings.ToUpper(c.harness)
		r.harness = named(c.harness, map[string]string{prefix + "_API_KEY": c.key, prefix + "_BASE_URL": r.agent.Model.BaseURL + c.base})
		r.agent.Model.BaseURL = ""
		r.mustStep()
		if got := <-seen; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		status       int
		header, body string
		want         string
		retry        bool
		after        time.Duration
	}{
		{400, "", `{"error":{"message":"prompt is\ntoo \u001b[31mlong"}}`, "answered 400: prompt is too long", false, 0},
		{401, "", `{"error":{"message":"bad key ` + testKey + `"}}`, "answered 401: bad key [key]", false, 0},
		{404, "", `{"error":"no such model"}`, "answered 404: no such model", false, 0},
		{307, "Location: /elsewhere", ``, "answered 307", false, 0},
		{429, "Retry-After: 7", `{"error":{"type":"rate_limit_error","message":"slow down"}}`, "slow down", true, 7 * time.Second},
		{429, "", `{"error":{"code":"insufficient_quota","message":"no credit"}}`, "no credit", false, 0},
		{503, "Retry-After-Ms: 1500", strings.Repeat("<p>down ", 9999), "answered 503: <p>down", true, 1500 * time.Millisecond},
		{200, "Content-Type: text/html", "<p>Welcome\n\n", "not with a stream", false, 0},
		{200, "Content-Type: text/event-stream", "", "broke off", true, 0},
		{200, "", "data: {nonsense\n\n", "failed", true, 0},
		{200, "", `data: {"type":"error","error":{"type":"overloaded_error","message":"busy ` + testKey + "\"}}\n\n", "failed: busy [key]", true, 0},
		{200, "", `data: {"type":"error","error":{"type":"invalid_request_error","message":"no"}}` + "\n\n", "failed: no", false, 0},
		{200, "", `data: {"type":"error","error":{"code":400,"message":"no"}}` + "\n\n", "failed: no", false, 0},
	} {
		for _, a := range []api{messagesAPI, chatAPI, responsesAPI} {
			var requests atomic.Int32
			err := served(t, a, func(w http.ResponseWriter, _ *http.Request, _ []byte) {
				requests.Add(1)
				if name, value, ok := strings.Cut(c.header, ": "); ok {
					w.Header().Set(name, value)
				}
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}).step(t.Context())
			retry, retried := errors.AsType[*harness.RetryError](err)
			if err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 1100 || requests.Load() != 1 ||
				retried != c.retry || retried && retry.After != c.after {
				t.Errorf("%s, %d %.40s: got %#v after %d requests", a.name, c.status, c.body, err, requests.Load())
			}
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"0.5": 500 * time.Millisecond, "Tue, 01 Jan 2030 00:01:00 GMT": time.Minute, "1e30": time.Hour, "-1": 0, "NaN": 0, "soon": 0,
	} {
		if got := retryAfter(http.Header{"Retry-After": {value}}, now); got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}

func TestNoConnection(t *testing.T) {
	hangsUp := served(t, chatAPI, func(http.ResponseWriter, *http.Request, []byte) { panic(http.ErrAbortHandler) })
	hangsUp.agent.Model.BaseURL += "?token=hidden"
	if err := hangsUp.step(t.Context()); !retried(err) || strings.Contains(err.Error(), "hidden") {
		t.Errorf("a server that hangs up: got %v", err)
	}

	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	hangsUp.agent.Model.BaseURL = untrusted.URL
	if err := hangsUp.step(t.Context()); err == nil || retried(err) || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown certificate: got %v", err)
	}
}

func TestAClosedConnectionIsReplaced(t *testing.T) {
	var used sync.Map
	r := served(t, chatAPI, func(w http.ResponseWriter, req *http.Request, _ []byte) {
		if _, again := used.Swap(req.RemoteAddr, true); again {
			panic(http.ErrAbortHandler)
		}
		send(w, saysOK(chatAPI)...)
	})
	r.mustStep()
	r.say("Again.")
	r.mustStep()
	r.wantEnd("OK")
}

func TestAStallIsRetried(t *testing.T) {
	for _, midway := range []bool{false, true} {
		r := served(t, messagesAPI, func(w http.ResponseWriter, req *http.Request, _ []byte) {
			if midway {
				send(w, saysOK(messagesAPI)[:2]...)
			}
			<-req.Context().Done()
		})
		r.harness.(*loop).stall = 100 * time.Millisecond
		if err := r.step(t.Context()); !retried(err) || !strings.Contains(err.Error(), "nothing came for 100ms") {
			t.Errorf("midway %v: got %v", midway, err)
		}
	}
}

func TestAReplyWithNoTextShowsSignsOfLife(t *testing.T) {
	r, _ := replay(t, chatAPI, signedCall, func(r *runtime) { r.harness.(*loop).pulse = 0 })
	if want := `{"index":0,"delta":{"type":"text_delta"}}`; r.log[1].Type != harness.AssistantDelta || string(r.log[1].Payload) != want {
		t.Errorf("got %s %s, want the delta %s", r.log[1].Type, r.log[1].Payload, want)
	}
	r.wantEnd("OK")
}

func TestCancellingClosesTheRequest(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		closed := make(chan struct{})
		r := served(t, a, func(w http.ResponseWriter, req *http.Request, _ []byte) {
			send(w, saysOK(a)[:2]...)
			select {
			case <-req.Context().Done():
			case <-time.After(time.Minute):
				t.Error("the request stayed open")
			}
			close(closed)
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r.crash = func(harness.Event) bool { cancel(); return false }
		if err := r.step(ctx); !errors.Is(err, context.Canceled) || retried(err) {
			t.Errorf("got %v", err)
		}
		<-closed
	})
}
