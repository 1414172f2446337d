// Purser keeps the books on AI agents.
package main

import (
	"os"

	"github.com/purser-project/purser/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
