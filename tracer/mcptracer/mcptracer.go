// Package mcptracer gates and records the tool calls of a client of the MCP Go SDK. It is
// apart from package tracer so that other programs need not link that SDK.
//
//	client.AddSendingMiddleware(mcptracer.Middleware(t, "github"))
package mcptracer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/purser-project/purser/tracer"
)

// Middleware gates each call of a tool as mcp__SERVER__TOOL. A refused call is never
// sent, and fails with a [*tracer.RefusedError]. A result with IsError stays a result, and
// is recorded as failed. Other methods pass unseen.
//
// Add it first, so that it is the last to see a call: it judges what it passes on.
func Middleware(t *tracer.Tracer, server string) mcp.Middleware {
	// The names are those of `purser mcp`, so that one rule serves for both.
	server = strings.Trim(regexp.MustCompile(`[^\pL\p{Nd}-]+`).ReplaceAllString(server, "_"), "_")
	prefix, punctuation := "mcp__"+cmp.Or(server, "server")+"__", regexp.MustCompile(`[^\pL\p{Nd}_-]+`)
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method != "tools/call" {
				return next(ctx, method, request)
			}
			var params struct {
				Name      string          `json:"name"`
				Arguments json.RawMessage `json:"arguments"`
			}
			text, err := json.Marshal(request.GetParams()) // as the server will get them
			if err == nil {
				err = json.Unmarshal(text, &params)
			}
			if err != nil {
				return nil, fmt.Errorf("the call cannot be encoded: %w", err)
			}
			var result mcp.Result
			failed := errors.New("the tool reported an error")
			_, err = tracer.Wrap(t, prefix+punctuation.ReplaceAllString(params.Name, "_"), func(ctx context.Context, _ json.RawMessage) (_ mcp.Result, err error) {
				result, err = next(ctx, method, request)
				if r, _ := result.(*mcp.CallToolResult); err == nil && r != nil && r.IsError {
					err = failed
				}
				return result, err
			})(ctx, params.Arguments)
			if errors.Is(err, failed) {
				err = nil
			}
			return result, err
		}
	}
}
