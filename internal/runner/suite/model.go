package suite

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// A script is the model's part in a turn.
type script func(*request) reply

// A reply is what the model does with a request.
type reply struct {
	text   string
	calls  []string // of tools, by name
	cutOff bool
	// midway, if set, holds up the second half. Its context ends when the harness hangs up.
	midway  func(context.Context)
	refusal string
}

// A model serves the current trial's script, on loopback.
type model struct {
	http.Server
	url   string
	trial atomic.Pointer[trial]
}

func newModel() (*model, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &model{url: "http://" + listener.Addr().String()}
	m.Handler, m.ReadHeaderTimeout = http.HandlerFunc(m.serve), time.Minute
	go func() { _ = m.Serve(listener) }() // until Close
	return m, nil
}

func (m *model) baseURL(provider string) string {
	if provider == "openai" {
		return m.url + "/v1"
	}
	return m.url
}

// variables lead a harness's own client here, and keep the user's keys out of the test.
func (m *model) variables() []string {
	direct := strings.Trim("127.0.0.1,"+cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY")), ",")
	return []string{
		"OPENAI_BASE_URL=" + m.baseURL("openai"), "OPENAI_API_BASE=" + m.baseURL("openai"), "OPENAI_API_KEY=scripted",
		"ANTHROPIC_BASE_URL=" + m.url, "ANTHROPIC_API_KEY=scripted", "NO_PROXY=" + direct, "no_proxy=" + direct,
	}
}

// A request is one to either API.
type request struct {
	body   []byte
	Stream bool
	Tools  []struct {
		Name     string
		Function struct{ Name string }
	}
	Messages []struct {
		Content    json.RawMessage
		ToolCalls  []struct{ ID string } `json:"tool_calls"`
		ToolCallID string                `json:"tool_call_id"`
	}
}

func (r *request) has(texts ...string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(r.body, []byte(text)) })
}

func (r *request) offers(name string) bool {
	for _, tool := range r.Tools {
		if tool.Name == name || tool.Function.Name == name {
			return true
		}
	}
	return false
}

// paired reports whether each call has one result and each result a call, as the real APIs demand.
func (r *request) paired() bool {
	var calls, results []string
	for _, m := range r.Messages {
		var blocks []struct {
			Type, ID  string
			ToolUseID string `json:"tool_use_id"`
		}
		_ = json.Unmarshal(m.Content, &blocks) // it may be a string
		for _, b := range blocks {
			switch b.Type {
			case "tool_use":
				calls = append(calls, b.ID)
			case "tool_result":
				results = append(results, b.ToolUseID)
			}
		}
		for _, call := range m.ToolCalls {
			calls = append(calls, call.ID)
		}
		if m.ToolCallID != "" {
			results = append(results, m.ToolCallID)
		}
	}
	slices.Sort(calls)
	slices.Sort(results)
	return slices.Equal(calls, results)
}

// maxRequests is twice what any scenario needs.
const maxRequests = 8

func (m *model) serve(w http.ResponseWriter, in *http.Request) {
	t, r := m.trial.Load(), &request{}
	if t == nil || t.script.Load() == nil {
		refuse(w, "no turn is running")
		return
	}
	var format func(*exchange)
	if strings.HasSuffix(in.URL.Path, "/chat/completions") {
		format = (*exchange).chat
	} else if strings.HasSuffix(in.URL.Path, "/v1/messages") {
		format = (*exchange).messages
	}
	r.body, _ = io.ReadAll(http.MaxBytesReader(w, in.Body, 16<<20)) // what is cut short is no JSON
	var answer reply
	if format == nil {
		answer.refusal = fmt.Sprintf("it is for %.100s, which is neither /v1/chat/completions nor /v1/messages", in.URL.Path)
	} else {
		answer = t.respond(r)
	}
	if answer.refusal != "" {
		t.mu.Lock()
		t.complaint = cmp.Or(t.complaint, answer.refusal)
		t.mu.Unlock()
		refuse(w, answer.refusal)
		return
	}
	ctx, cancel := context.WithCancel(in.Context())
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	format(&exchange{reply: answer, ctx: ctx, w: w, stream: r.Stream, input: t.input})
}

func (t *trial) respond(r *request) reply {
	if json.Unmarshal(r.body, r) != nil || len(r.Messages) == 0 {
		return reply{refusal: "it is not JSON with messages"}
	} else if !r.has(t.prompt) && len(t.sent()) == 0 {
		return reply{refusal: "it lacks the prompt"}
	}
	t.mu.Lock()
	t.requests = append(t.requests, r)
	count := len(t.requests)
	t.mu.Unlock()
	if count > maxRequests {
		return reply{refusal: fmt.Sprintf("it came after %d others", maxRequests)}
	} else if !r.paired() {
		return reply{refusal: "it has a call without a result, or a result without a call"}
	}
	answer := (*t.script.Load())(r)
	for _, name := range answer.calls {
		if !r.offers(name) {
			return reply{refusal: "it does not offer the tool " + name}
		}
	}
	return answer
}

func refuse(w http.ResponseWriter, why string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintln(w, encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": "bad request to the scripted model"}, "detail": why}))
}
