// Package early answers a hook that needs no server, and exits, before the rest of the binary
// has initialised. Only the main package imports it.
//
// Go initialises packages in the order of their paths, each once its imports are ready. So
// net/http, whose own imports are under vendor/, comes after all that can do without it, and
// brings the server's and the runtime's libraries behind it. Under another order hooks would
// only be slower. Whatever this package leaves, the command line handles.
package early

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hook"
)

func init() { //nolint:gochecknoinits // it must run before the other packages'
	line, ok := hook.ParseLine(os.Args[min(1, len(os.Args)):])
	if !ok {
		return
	}
	debug.SetGCPercent(400) // most calls then end before the first collection
	if len(line.Words) == 0 || line.Relay != "" {
		return
	}
	adapter, _ := all.Find(line.Words[0])
	hooker, ok := adapter.(agent.Hooker)
	if cfg := local(line.Home); ok && cfg != nil {
		call := line.Call(hooker, all.Adapters(), os.Stdin, os.Stdout)
		call.Config = cfg
		call.Run(context.Background())
		os.Exit(0)
	}
}

// local returns nil unless the settings can be read, and name no server.
func local(home string) *config.Config {
	defer func() { _ = recover() }() // the hook will meet it again, and knows how to answer
	if cfg, err := config.Load(home); err == nil && !cfg.Remote() {
		return cfg
	}
	return nil
}
