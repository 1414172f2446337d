package hook

import (
	"io"
	"strings"

	"github.com/purser-project/purser/internal/agent"
)

// A Line is the command line of `purser hook`.
type Line struct {
	Home string
	Gate bool
	// Relay names the door of a `purser talk`, which gets the payload in place of the ledger.
	Relay string
	// Words are the agent's name and what follows it.
	Words []string
}

// ParseLine reports false for any other command, and for a request for help. It passes over
// flags that it does not know, since agents take a failure for an order.
func ParseLine(args []string) (line Line, ok bool) {
	var words []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--home" && i+1 < len(args):
			i++
			line.Home = args[i]
		case arg == "--relay" && i+1 < len(args):
			i++
			line.Relay = args[i]
		case strings.HasPrefix(arg, "--home="):
			line.Home = strings.TrimPrefix(arg, "--home=")
		case arg == "--gate" || arg == "--gate=true":
			line.Gate = true
		case arg == "--help" || arg == "-h":
			return Line{}, false
		case !strings.HasPrefix(arg, "-"):
			words = append(words, arg)
		}
	}
	if len(words) == 0 || words[0] != "hook" {
		return Line{}, false
	}
	line.Words = words[1:]
	return line, true
}

// Call returns the call of an adapter's hook. A payload on the line replaces stdin.
func (l Line) Call(hooker agent.Hooker, adapters []agent.Adapter, stdin io.Reader, stdout io.Writer) *Call {
	if len(l.Words) > 1 {
		stdin = strings.NewReader(l.Words[len(l.Words)-1])
	}
	return &Call{Home: l.Home, Agent: hooker, Adapters: adapters, Gate: l.Gate, Payload: stdin, Stdout: stdout}
}
