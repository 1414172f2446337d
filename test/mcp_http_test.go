package test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	mcpInitialize = `{"jsonrpc":"2.0","id":1,"method":"initialize",` +
		`"params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	mcpInitialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

func (h *mcpHome) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	h.t.Cleanup(server.Close)
	return server.URL
}

// The SDK's server is the one at hand that also speaks protocol 2026-07-28.
func TestMCPOverHTTPWithTheGoServer(t *testing.T) {
	for name, options := range map[string]*mcp.StreamableHTTPOptions{
		"2026-07-28 events": {Stateless: true, PropagateRequestCancellation: true},
		"2025-11-25 events": {},
	} {
		t.Run(name, func(t *testing.T) {
			h := newMCPHome(t)
			server := mcp.NewServer(&mcp.Implementation{Name: "demo", Version: "1"}, nil)
			schema := map[string]any{"type": "object", "properties": map[string]any{"message": map[string]any{"type": "string", "x-mcp-header": "Message"}}}
			var ran atomic.Int32
			server.AddTool(&mcp.Tool{Name: "echo", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if r.Params.InputResponses == nil {
					return &mcp.CallToolResult{RequestState: "asked", InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Sure?"}}}, nil
				}
				ran.Add(1)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(r.Params.Arguments)}}}, nil
			})
			ctx, cancel := context.WithCancel(h.ctx)
			cancelled := make(chan error, 1)
			server.AddTool(&mcp.Tool{Name: "wait", InputSchema: schema}, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				cancel()
				select {
				case <-ctx.Done():
				case <-h.ctx.Done():
				}
				cancelled <- h.ctx.Err()
				return nil, ctx.Err()
			})
			handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
			url := h.serve(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer hunter2" {
					t.Errorf("%s came with no token", r.Method)
				}
				handler.ServeHTTP(w, r)
			})
			h.env = append(h.env, "TOKEN=hunter2")
			session := h.connect(&mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept"}, nil
			}}, "--header", "Authorization: Bearer ${TOKEN}", url)
			h.contains(name, session.InitializeResult().ProtocolVersion)
			_, err := session.ListTools(h.ctx, nil)
			h.must(err)

			// One approval covers the call through its request for input, and no second call.
			careful := map[string]any{"message": "careful é"}
			h.approve(h.call(session, "echo", careful))
			h.contains(h.call(session, "echo", careful), `{"message":"careful é"}`)
			again, err := session.CallTool(h.ctx, &mcp.CallToolParams{Name: "echo", Arguments: careful, RequestState: "asked"})
			if h.must(err); !again.IsError || ran.Load() != 1 {
				t.Errorf("the tool ran %d times", ran.Load())
			}

			if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "wait"}); err == nil {
				t.Error("a cancelled call had a result")
			}
			h.must(<-cancelled)
			h.must(session.Close())
			if strings.Contains(h.record(4, 3, 0), "hunter2") {
				t.Error("the token is in the ledger")
			}
		})
	}
}

func TestMCPUnreachableURL(t *testing.T) {
	h := newMCPHome(t)
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	r := h.run(mcpEcho(1, "hi"), "mcp", server.URL+"/hunter2?key=hunter2")
	h.contains(r.Stdout, `"id":1,"error"`, "no answer from the server at 127.0.0.1", "refused")
	if r.Code != 2 || strings.Contains(r.Stdout+r.Stderr+h.record(1, 1, 0), "hunter2") {
		t.Errorf("got %+v", r)
	}
}

func TestMCPOverHTTPWhenThingsGoWrong(t *testing.T) {
	h := newMCPHome(t)
	elsewhere := h.serve(func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another origin was followed") })
	var posts atomic.Int32
	p := h.start(h.serve(func(w http.ResponseWriter, r *http.Request) {
		reply := func(status int, kind, text string) {
			w.Header().Set("Content-Type", kind)
			w.WriteHeader(status)
			fmt.Fprint(w, text)
		}
		body, _ := io.ReadAll(r.Body)
		switch text := string(body); {
		case text == mcpInitialize:
			w.Header().Set("Mcp-Session-Id", "s")
			reply(200, "application/json", "{\r\n\"id\": 1,\n\"result\": {\"protocolVersion\": \"2025-11-25\"}\n}\n")
		case r.Header.Get("Mcp-Session-Id") != "s" || r.Header.Get("Mcp-Protocol-Version") != "2025-11-25":
			t.Errorf("the headers are %v", r.Header)
		case strings.Contains(text, "resume"):
			posts.Add(1)
			reply(200, "text/event-stream", "id: e1\nretry: 1\ndata:\n\nid: e2\ndata: {\"cut")
		case r.Header.Get("Last-Event-ID") == "e1":
			reply(200, "text/event-stream", `data: {"id":2,"result":{"text":"resumed"}}`+"\n\n")
		case strings.Contains(text, "silent"):
			reply(200, "text/event-stream", ": nothing\n\n")
		case strings.Contains(text, "page"):
			reply(200, "text/html", "<html>")
		case strings.Contains(text, "token"):
			reply(401, "text/plain", "who are you")
		case strings.Contains(text, "moved"):
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		case strings.Contains(text, "own"):
			reply(400, "application/json", `{"id":2,"error":{"code":-1,"message":"mine"}}`)
		default:
			reply(404, "text/plain", "")
		}
	}))
	h.contains(p.ask(mcpInitialize), `"id": 1, "result"`)
	for _, c := range [][2]string{
		{"resume", "resumed"}, {"silent", "before it answered"}, {"page", "not MCP"}, {"token", "401 Unauthorized: who are you"},
		{"moved", "307"}, {"own", `{"id":2,"error":{"code":-1,"message":"mine"}}`}, {"expired", "ended the session"},
	} {
		h.contains(p.ask(mcpEcho(2, c[0])), `"id":2`, c[1])
	}
	if p.wait(2); posts.Load() != 1 {
		t.Errorf("the resumed call was sent %d times", posts.Load())
	}
	h.record(7, 6, 0)
}
