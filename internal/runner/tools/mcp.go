package tools

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
)

const (
	mcpStartLimit = 2 * time.Minute // npx and uvx download a server at its first start
	mcpCallLimit  = 10 * time.Minute
	maxMCPTools   = 500
	maxToolName   = 64 // what OpenAI's API takes
)

// A connection is an MCP server in use.
type connection struct {
	MCPServer
	session *mcp.ClientSession
	offered []*mcp.Tool
	stderr  lastWords
	cleanUp []func()
}

// connectAll starts the servers at once, and adds their tools in the order of the settings.
func (s *Set) connectAll(ctx context.Context) error {
	if len(s.options.MCPServers) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, mcpStartLimit, fmt.Errorf("it did not answer in %v", mcpStartLimit))
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for _, server := range s.options.MCPServers {
		if !s.options.uses(server) {
			continue
		}
		c := &connection{MCPServer: server}
		s.servers = append(s.servers, c)
		group.Go(func() error {
			err := s.connect(ctx, c)
			if err == nil {
				return nil
			}
			cause := cmp.Or(context.Cause(ctx), err)
			c.close() // so that all of its stderr is in
			err = errors.New(s.Scrub(fmt.Sprintf("the MCP server %s is not available: %v%s", c.Name, cause, s.lastWords(c))))
			if c.Command == "" {
				return err
			}
			return hint.Wrap(err, "a server starts in an empty folder, with little but its `env`: name files by whole paths, or from ${workspace}")
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, c := range s.servers {
		for _, tool := range c.offered {
			s.add(s.mcpTool(c, tool))
		}
	}
	for _, name := range s.options.Tools {
		if strings.HasPrefix(name, "mcp__") && !strings.HasSuffix(name, "*") && s.Get(name) == nil {
			return fmt.Errorf("tools: no MCP server offers %s", name)
		}
	}
	return nil
}

func (s *Set) connect(ctx context.Context, c *connection) error {
	transport, err := s.transport(c)
	if err != nil {
		return err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "purser", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	if c.session, err = client.Connect(ctx, transport, nil); err != nil {
		return err
	} else if can := c.session.InitializeResult().Capabilities; can != nil && can.Tools == nil {
		return nil
	}
	for tool, err := range c.session.Tools(ctx, nil) {
		if err != nil {
			return err
		} else if c.offered = append(c.offered, tool); len(c.offered) > maxMCPTools {
			return fmt.Errorf("it offers more than %d tools", maxMCPTools)
		}
	}
	return nil
}

func (c *connection) close() {
	if c.session != nil {
		c.session.Close()
	}
	for _, step := range c.cleanUp {
		step()
	}
	c.cleanUp = nil
}

func (s *Set) mcpTool(c *connection, tool *mcp.Tool) *Tool {
	name := c.prefix() + strings.Map(func(r rune) rune {
		if notInName(r) {
			return '_'
		}
		return r
	}, s.Scrub(tool.Name))
	if len(name) > maxToolName || s.Get(name) != nil {
		sum := sha256.Sum256([]byte(tool.Name))
		name = fmt.Sprintf("%.*s_%x", maxToolName-9, name, sum[:4])
	}
	schema, _ := json.Marshal(tool.InputSchema)
	if schema = []byte(s.Scrub(string(schema))); !json.Valid(schema) || !bytes.HasPrefix(schema, []byte(`{"`)) {
		schema = []byte(`{"type":"object"}`)
	}
	return &Tool{
		Tool:     harness.Tool{Name: name, Description: s.Scrub(tool.Description), Schema: schema},
		ReadOnly: tool.Annotations != nil && tool.Annotations.ReadOnlyHint,
		Run:      func(ctx context.Context, call Call) harness.Result { return s.callMCP(ctx, c, tool.Name, call.Input) },
	}
}

func (s *Set) callMCP(ctx context.Context, c *connection, name string, input json.RawMessage) harness.Result {
	ctx, cancel := context.WithTimeoutCause(ctx, mcpCallLimit, errTimeout)
	defer cancel()
	reply, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: agent.OrEmpty(input)})
	refused, _ := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err == nil && reply.IsError:
		return failure(harness.Failed, "%s", s.shorten(textOfReply(reply)))
	case err == nil:
		return success(s.shorten(textOfReply(reply)))
	case errors.Is(context.Cause(ctx), errTimeout):
		return failure(harness.TimeExceeded, "The MCP server %s did not answer in %v. The call may have had its effect.", c.Name, mcpCallLimit)
	case ctx.Err() != nil:
		return failure(harness.Cancelled, "The call was stopped. It may have had its effect.")
	case refused != nil && refused.Code == jsonrpc.CodeInvalidParams:
		return failure(harness.InvalidInput, "%s", refused.Message)
	}
	return failure(harness.Unavailable, "The call to the MCP server %s failed, and may have had its effect: %v%s", c.Name, err, s.lastWords(c))
}

// shorten bounds the work of scrubbing a reply. The runner keeps less than this.
func (s *Set) shorten(text string) string {
	const limit = 1 << 20
	if len(text) <= limit {
		return text
	}
	return withNote(s.scrubStart(text[:limit]), leftOut, len(text)-limit+s.scrubber.Margin())
}

// textOfReply describes what is not text, as the log would keep no more of it.
func textOfReply(reply *mcp.CallToolResult) string {
	var parts []string
	binary := func(kind string, data []byte) {
		parts = append(parts, fmt.Sprintf("[%s: %d bytes, sha256:%x]", cmp.Or(kind, "application/binary"), len(data), sha256.Sum256(data)))
	}
	for _, content := range reply.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			parts = append(parts, content.Text)
		case *mcp.ImageContent:
			binary(content.MIMEType, content.Data)
		case *mcp.AudioContent:
			binary(content.MIMEType, content.Data)
		case *mcp.ResourceLink:
			parts = append(parts, fmt.Sprintf("[%s: %s]", content.Name, content.URI))
		case *mcp.EmbeddedResource:
			if resource := content.Resource; resource != nil && resource.Blob != nil {
				binary(resource.MIMEType, resource.Blob)
			} else if resource != nil {
				parts = append(parts, resource.Text)
			}
		}
	}
	if len(parts) == 0 && reply.StructuredContent != nil {
		text, _ := json.Marshal(reply.StructuredContent)
		return string(text)
	}
	return cmp.Or(strings.Join(parts, "\n"), "[no output]")
}
