package cli

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/hook"
	"github.com/purser-project/purser/internal/voice/link"
)

// hookCommand is only for the help page: runHook takes every real call.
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
	call := hook.Call{Adapters: all.Adapters(), Payload: a.stdin, Stdout: a.stdout}
	var words []string
	var door string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--home" && i+1 < len(args):
			i++
			call.Home = args[i]
		case arg == "--relay" && i+1 < len(args):
			i++
			door = args[i]
		case strings.HasPrefix(arg, "--home="):
			call.Home = strings.TrimPrefix(arg, "--home=")
		case arg == "--gate" || arg == "--gate=true":
			call.Gate = true
		case arg == "--help" || arg == "-h":
			return false
		case !strings.HasPrefix(arg, "-"):
			words = append(words, arg)
		}
	}
	if len(words) == 0 || words[0] != "hook" {
		return false
	}
	if len(words) == 1 {
		fmt.Fprintln(a.stderr, "purser: hook needs an agent's name")
		return true
	}
	adapter, err := all.Find(words[1])
	if err != nil {
		a.warn(err)
		return true
	}
	if door != "" {
		a.relay(adapter, door, words[2:])
		return true
	}
	if len(words) > 2 {
		call.Payload = strings.NewReader(words[len(words)-1])
	}
	if call.Agent, _ = adapter.(agent.Hooker); call.Agent != nil {
		debug.SetGCPercent(400) // most calls then end before the first collection
		call.Run(context.Background())
	}
	return true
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
