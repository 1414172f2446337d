//go:build unix

package tools

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/testenv"
)

func TestReferenceServer(t *testing.T) {
	script := testenv.Cache(t, "mcp", "node_modules", "@modelcontextprotocol", "server-everything", "dist", "index.js")
	if _, err := os.Stat(script); err != nil {
		testenv.Missing(t, "server-everything", "run ./scripts/setup")
	}
	t.Setenv("PURSER_TOKEN", "token-of-purser")
	o := scratch(t)
	keep(t, o, "KEY", "example.com")
	o.MCPServers = []MCPServer{{Name: "demo", Command: testenv.Node(t).Path, Args: []string{script}, Env: map[string]string{"WHERE": "${workspace}", "COPY": secretValue}}}
	s := open(t, o)
	expect(t, s, "mcp__demo__echo", object{"message": "{{vault:KEY}} " + secretValue}, "", "{{vault:KEY}} [REDACTED:vault]")
	expect(t, s, "mcp__demo__get-tiny-image", object{}, "", "[image/png: ")
	env := expect(t, s, "mcp__demo__get-env", object{}, "", `"WHERE": "`+o.Workspace+`"`)
	for _, secret := range []string{"token-of-purser", "key-of-the-model", "COPY"} {
		if strings.Contains(env, secret) {
			t.Errorf("the server got %s", secret)
		}
	}
	if err := s.Get("mcp__demo__get-sum").Check([]byte(`{"a":"1","b":2}`)); err == nil || !strings.Contains(err.Error(), "a (number, required)") {
		t.Errorf("got %v", err)
	}
	s.Close()
	expect(t, s, "mcp__demo__echo", object{"message": "late"}, harness.Unavailable, "demo")
}

func TestServerOverHTTP(t *testing.T) {
	server, began := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil), make(chan struct{})
	for _, name := range []string{"a.b", "a_b", "fails", "waits", "unwanted", "a" + strings.Repeat("z", 99)} {
		tool := &mcp.Tool{Name: name, InputSchema: object{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "a.b"}}
		server.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if name == "waits" {
				close(began)
				select {
				case <-ctx.Done():
				case <-t.Context().Done():
				}
			}
			return &mcp.CallToolResult{IsError: name == "fails", Content: []mcp.Content{&mcp.TextContent{Text: name + string(r.Params.Arguments)}}}, nil
		})
	}
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	o := scratch(t)
	o.MCPServers, o.Tools = []MCPServer{{Name: "s", URL: web.URL}}, []string{"mcp__s__a*", "mcp__s__fails", "mcp__s__waits"}
	s := open(t, o)
	names := map[string]bool{}
	for _, tool := range s.List() {
		if names[tool.Name] = true; len(tool.Name) > 64 || tool.Sandboxed || tool.ReadOnly != (tool.Name == "mcp__s__a_b") {
			t.Errorf("wrong: %+v", tool)
		}
	}
	if len(names) != 5 || names["mcp__s__unwanted"] {
		t.Errorf("offered %v", names)
	}
	expect(t, s, "mcp__s__a_b", object{"id": int64(9007199254740993)}, "", `a.b{"id":9007199254740993}`)
	expect(t, s, "mcp__s__fails", object{}, harness.Failed, "fails")

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-began; cancel() }()
	if got := s.Get("mcp__s__waits").Run(ctx, Call{}); got.Code != harness.Cancelled {
		t.Errorf("got %+v", got)
	}
	o.Tools = []string{"mcp__s__typo"}
	if _, err := Open(t.Context(), o); err == nil || !strings.Contains(err.Error(), "mcp__s__typo") {
		t.Errorf("got %v", err)
	}
}

func TestServerThatDoesNotStart(t *testing.T) {
	o := scratch(t)
	put(t, o.Workspace+"/bin/planted", "#!/bin/sh\necho it ran >&2")
	must(t, os.Chmod(o.Workspace+"/bin/planted", 0o755))
	o.Getenv = func(name string) string { return map[string]string{"PATH": o.Workspace + "/bin:/usr/bin:/bin"}[name] }
	for want, server := range map[string]MCPServer{
		"planted is not in a folder of PATH": {Command: "planted"},
		"relative path":                      {Command: "bin/planted"},
		"It said: it ran":                    {Command: "${workspace}/bin/planted"},
		"It said: saw nothing":               {Command: "sh", Args: []string{"-c", "echo saw $(ls; command -v planted) nothing >&2"}},
	} {
		server.Name = "s"
		o.MCPServers = []MCPServer{server}
		if _, err := Open(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
