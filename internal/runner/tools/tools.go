// Package tools has the effects that an agent can have. It does not gate or record: the
// runner does both around each Run.
package tools

import (
	"context"
	"encoding/json"

	"github.com/purser-project/purser/harness"
)

// A Tool is one thing that an agent can do.
type Tool struct {
	harness.Tool
	// ReadOnly says that running it twice does no harm.
	ReadOnly bool
	// Sandboxed says that it is confined to the workspace.
	Sandboxed bool
	// Check reports why an input does not fit the schema.
	Check func(input json.RawMessage) error
	// Run is given an input that Check passed. It stops, with all that it started, when ctx
	// ends. Its result has no vault secret, and is not otherwise redacted. Its size is
	// bounded, but may be more than the log keeps.
	Run func(ctx context.Context, call Call) harness.Result
}

// A Call is what a tool is run with.
type Call struct {
	Input json.RawMessage
	// Access seals that a secret is about to go to a host. After an error it must not go.
	Access func(secret, host string) error
}

// Settings are the part of an agent's settings that shapes its tools.
type Settings struct {
	// Tools names the tools that the agent may use; a name may end in *. Nil means all.
	Tools []string `json:"tools,omitzero"`
	// Hosts are where http_request may go. With none, that tool is not offered.
	Hosts []string `json:"hosts,omitzero"`
	// ReadOnly lists further folders that commands may read.
	ReadOnly []string `json:"read_only,omitzero"`
	// Env is added to a command's environment.
	Env        map[string]string `json:"env,omitzero"`
	MCPServers []MCPServer       `json:"mcp_servers,omitzero"`
}

// An MCPServer offers tools, which are named mcp__NAME__TOOL. It has a Command or a URL.
// In Command, Args and Env, ${workspace} stands for the workspace.
type MCPServer struct {
	Name    string            `json:"name"`
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	URL     string            `json:"url,omitzero"`
}
