//go:build unix

package appserver

import (
	"os"
	"syscall"
)

// terminate signals the process alone: npm's wrapper passes a signal on.
func terminate(p *os.Process) { _ = p.Signal(syscall.SIGTERM) }

func kill(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
