package tracer_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/tracer"
	"github.com/purser-project/purser/tracer/mcptracer"
)

func TestADeniedMCPCallNeverReachesTheServer(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	s.write(".purser/policy.yaml", `deny: [{id: no, tool: mcp__git_hub__issue_create, pattern: spam, reason: it is not wanted}]`)
	type input struct {
		Title string `json:"title"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "hub"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "issue.create"}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		s.ran.Add(1)
		return &mcp.CallToolResult{IsError: in.Title == "", Content: []mcp.Content{&mcp.TextContent{Text: "about <" + in.Title + ">"}}}, nil, nil
	})
	tr, client := s.tracer(tracer.Options{}), mcp.NewClient(&mcp.Implementation{Name: "bot"}, nil)
	client.AddSendingMiddleware(mcptracer.Middleware(tr, "git hub"))
	near, far := mcp.NewInMemoryTransports()
	defer must(server.Connect(ctx, far, nil)).Close()
	session := must(client.Connect(ctx, near, nil))
	defer session.Close()
	create := func(title string) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: "issue.create", Arguments: input{title}})
	}

	equal(t, "tools", len(must(session.ListTools(ctx, nil)).Tools), 1)
	_, err := create("spam")
	s.refused(err, nil, "not wanted")
	equal(t, "runs", s.ran.Load(), 0)
	equal(t, "a result", must(create("a bug")).IsError, false)
	equal(t, "an error stays a result", must(create("")).IsError, true)
	_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "absent"})
	equal(t, "an unknown tool fails", err != nil, true)
	equal(t, "totals", s.totals(tr), format.Totals{ToolCalls: 4, Failed: 3, Denied: 1})
	s.shows(tr.Session(), "✓ mcp__git_hub__issue_create", "about <a bug>", "about <>", "unknown tool")
}

func TestThePackageIsLightToImport(t *testing.T) {
	modules := must(exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output())
	for module := range strings.FieldsSeq(string(modules)) {
		if !strings.Contains("github.com/purser-project/purser github.com/go-json-experiment/json github.com/google/uuid", module) {
			t.Errorf("it imports from %s", module)
		}
	}
}
