// Command mcp gates an MCP client, whose server runs in the same process. It needs purser on PATH.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purser-project/purser/tracer"
	"github.com/purser-project/purser/tracer/mcptracer"
)

type input struct {
	Path string `json:"path"`
}

func writeFile(context.Context, *mcp.CallToolRequest, input) (*mcp.CallToolResult, any, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "pretended to write it"}}}, nil, nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	server := mcp.NewServer(&mcp.Implementation{Name: "files"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "write_file"}, writeFile)
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, far, nil); err != nil {
		return err
	}

	t, err := tracer.New(ctx, tracer.Options{Agent: "go-mcp"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	client := mcp.NewClient(&mcp.Implementation{Name: "example"}, nil)
	client.AddSendingMiddleware(mcptracer.Middleware(t, "files"))
	session, err := client.Connect(ctx, near, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	for _, path := range []string{"notes.txt", "~/.purser/policy.yaml"} {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "write_file", Arguments: input{path}})
		if refused, ok := errors.AsType[*tracer.RefusedError](err); ok {
			fmt.Println(refused.Message)
		} else if err != nil {
			return err
		} else {
			fmt.Println(result.Content[0].(*mcp.TextContent).Text)
		}
	}
	return nil
}
