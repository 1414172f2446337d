package cli

import (
	"os"
	"os/exec"
	"syscall"
)

func passedSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// A console tells every process that is attached to it.
func fromKeyboard(os.Signal) bool { return true }

func tieToUs(*exec.Cmd) (release func()) { return func() {} }

func awaitExit(cmd *exec.Cmd) error {
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return err
	}
	return exitStatus(cmd.ProcessState.ExitCode())
}
