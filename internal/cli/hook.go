package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/hook"
	"github.com/purser-project/purser/internal/voice/link"
)

// hookCommand is only for the help page: hook/early and runHook take every real call.
func (a *app) hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook AGENT [PAYLOAD]",
		Short: "Answer an agent's hook (the agent runs this)",
		Long: `Answer one call of an agent's hook; ` + "`purser install`" + ` has the agent run it. The payload
comes on standard input, or as an argument. It always exits 0, and leaves its errors in
purser.log. With --gate it prints the agent's own form of a refusal to stop a call.`,
		Example: "  purser hook AGENT --gate < payload.json",
		Args:    takes(1, 2),
		Run:     func(*cobra.Command, []string) {},
	}
	cmd.Flags().Bool("gate", false, "judge the tool call in the payload")
	return cmd
}

// runHook handles the command line if it is a hook's. It comes before the tree of
// commands is built, and never fails: agents take an exit status for an order.
func (a *app) runHook(args []string) bool {
	line, ok := hook.ParseLine(args)
	if !ok {
		return false
	} else if len(line.Words) == 0 {
		fmt.Fprintln(a.stderr, "purser: hook needs an agent's name")
		return true
	}
	adapter, err := all.Find(line.Words[0])
	switch hooker, ok := adapter.(agent.Hooker); {
	case err != nil:
		a.warn(err)
	case line.Relay != "":
		a.relay(adapter, line.Relay, line.Words[1:])
	case ok:
		call := line.Call(hooker, all.Adapters(), a.stdin, a.stdout)
		call.Connect = connectHook
		call.Run(context.Background())
	}
	return true
}

func connectHook(cfg *config.Config, silence time.Duration) (hook.Server, error) {
	server, err := client.New(cfg)
	if err != nil {
		return nil, err
	}
	server.Patience = silence
	return server, nil
}

// relay serves an agent under `purser talk`. Once that has ended there is nobody to tell.
func (a *app) relay(adapter agent.Adapter, path string, role []string) {
	door, err := link.ReadDoor(path)
	if err != nil {
		return
	} else if aide, ok := adapter.(agent.Aide); ok && len(role) > 0 {
		a.hookStatus = aide.Assist(context.Background(), role[0], door.Post, a.stdin, a.stdout, a.stderr)
		return
	}
	door.Relay(context.Background(), a.stdin, a.stdout)
}
