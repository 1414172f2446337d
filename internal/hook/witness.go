package hook

import (
	"fmt"
	"os"
	"os/exec"
)

// witness leaves a process behind that has the log's head cosigned. The agent waits
// neither for it nor for the network: it has no stream of ours, and its own session.
func (c *Call) witness() error {
	program, err := os.Executable()
	if err == nil {
		cmd := exec.Command(program, "--home", c.Config.Home, "checkpoint", "--witnesses", "--log-errors")
		cmd.SysProcAttr = detached()
		if err = cmd.Start(); err == nil {
			return cmd.Process.Release()
		}
	}
	return fmt.Errorf("the witnesses were not asked: %w", err)
}
