// Purser keeps the books on AI agents.
package main

import (
	"os"

	"github.com/purser-project/purser/internal/cli"
	_ "github.com/purser-project/purser/internal/headstart"  // for its effect on the hook
	_ "github.com/purser-project/purser/internal/hook/early" // which answers most hooks
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
