package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/sandbox"
	"github.com/purser-project/purser/internal/vault"
)

// Options say where an agent's tools work.
type Options struct {
	Settings
	Workspace string
	// Home is purser's home. It is hidden from tools, and holds the vault.
	Home string
	// Hidden lists more paths to hide, such as the ledger.
	Hidden    []string
	NoSandbox bool
	// Getenv reads purser's environment, of which tools get next to nothing. Nil means os.Getenv.
	Getenv func(string) string
}

// A Set is the tools of one agent, with the vault as it was at Open. It is safe for concurrent use.
type Set struct {
	options  Options
	box      *sandbox.Box
	secrets  vault.Secrets
	scrubber *vault.Scrubber
	tools    []*Tool
	servers  []*connection
	writing  sync.Mutex // parallel edits of one file must not lose each other
}

// maxText is the most bytes of a file, an output or a reply in one result.
const maxText = 128 << 10

// Open returns the tools that the settings allow. It starts nothing but MCP servers.
func Open(ctx context.Context, o Options) (*Set, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
	s := &Set{options: o}
	var err error
	if o.Home != "" {
		// A home that is not there cannot be hidden, and a command could make it.
		if err := os.MkdirAll(o.Home, 0o700); err != nil {
			return nil, err
		} else if s.secrets, err = vault.Load(o.Home); err != nil {
			return nil, err
		}
	}
	s.scrubber = s.secrets.Scrubber()
	s.box, err = newBox(sandbox.Config{
		Workspace: o.Workspace, ReadOnly: o.ReadOnly, Hidden: append([]string{o.Home}, o.Hidden...),
		Guarded: guarded(), UserHome: cmp.Or(o.Getenv("HOME"), o.Getenv("USERPROFILE")), Off: o.NoSandbox,
	})
	if err != nil {
		return nil, err
	}
	s.add(s.bash(), s.fileRead(), s.fileWrite(), s.fileEdit())
	if len(o.Hosts) > 0 {
		s.add(s.httpRequest())
	}
	if err := s.connectAll(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// newBox is [sandbox.New], with an error that says which entry of read_only is at fault.
func newBox(c sandbox.Config) (*sandbox.Box, error) {
	box, err := sandbox.New(c)
	switch bad, blamed := errors.AsType[sandbox.ReadOnlyError](err); {
	case !blamed:
		return box, err
	case errors.Is(err, fs.ErrNotExist):
		return nil, faultAt("read_only", bad.Index, "there is no folder %s", c.ReadOnly[bad.Index])
	default:
		return nil, faultAt("read_only", bad.Index, "%w", err)
	}
}

// guarded lists what git, editors and coding agents run from a project without being asked.
func guarded() []string {
	paths := []string{".husky", ".githooks", ".vscode", ".envrc", ".mcp.json"}
	nowhere := agent.Machine{Getenv: func(string) string { return "" }}
	for _, adapter := range all.Adapters() {
		if gater, ok := adapter.(agent.Gater); ok {
			paths = append(paths, gater.Places(nowhere).SettingsNames...)
		}
	}
	return paths
}

// add offers those of the tools that the agent may use, with their checks and scrubbing.
func (s *Set) add(tools ...*Tool) {
	for _, tool := range tools {
		if !s.options.allows(tool.Name) {
			continue
		}
		run := tool.Run
		tool.Check = checker(tool.Tool)
		tool.Run = func(ctx context.Context, call Call) harness.Result {
			if ctx.Err() != nil {
				return failure(harness.Cancelled, "The call was stopped before it began.")
			}
			result := run(ctx, call)
			for i, block := range result.Content {
				result.Content[i].Text = strings.ToValidUTF8(s.Scrub(block.Text), "\uFFFD")
			}
			return result
		}
		s.tools = append(s.tools, tool)
	}
}

// List returns the tools that are offered.
func (s *Set) List() []*Tool { return slices.Clone(s.tools) }

// Get returns a tool, or nil if it is not offered.
func (s *Set) Get(name string) *Tool {
	if i := slices.IndexFunc(s.tools, func(t *Tool) bool { return t.Name == name }); i >= 0 {
		return s.tools[i]
	}
	return nil
}

// Scrub replaces every secret of the vault in a text.
func (s *Set) Scrub(text string) string { return s.scrubber.Scrub(text) }

// scrubStart scrubs the start of a longer text. What it drops might be part of a secret.
func (s *Set) scrubStart(text string) string {
	text = s.Scrub(text)
	return text[:max(0, len(text)-s.scrubber.Margin())]
}

// scrubEnd is scrubStart for the end of a longer text.
func (s *Set) scrubEnd(text string) string {
	text = s.Scrub(text)
	return text[min(len(text), s.scrubber.Margin()):]
}

// Close ends the MCP servers. One that has died already is no error.
func (s *Set) Close() error {
	var wg sync.WaitGroup
	for _, server := range s.servers {
		wg.Go(server.close)
	}
	wg.Wait()
	return nil
}

// typed gives a tool its input as a struct.
func typed[Input any](run func(context.Context, Input, Call) harness.Result) func(context.Context, Call) harness.Result {
	return func(ctx context.Context, call Call) harness.Result {
		var input Input
		if err := jsonv2.Unmarshal(call.Input, &input); err != nil {
			return failure(harness.InvalidInput, "The input cannot be read: %v", err)
		}
		return run(ctx, input, call)
	}
}

func describe(name, description, schema string) harness.Tool {
	compact := jsontext.Value(schema)
	_ = compact.Compact() // a test reads every schema
	return harness.Tool{Name: name, Description: description, Schema: json.RawMessage(compact)}
}

func success(text string) harness.Result { return harness.Result{Content: harness.TextBlocks(text)} }

func failure(code harness.ErrorCode, format string, args ...any) harness.Result {
	return harness.Result{Content: harness.TextBlocks(fmt.Sprintf(format, args...)), IsError: true, Code: code}
}

// withNote puts a remark of ours on a line after a text.
func withNote(text, format string, args ...any) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + "[" + fmt.Sprintf(format, args...) + "]"
}
