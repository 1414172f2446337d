//go:build !unix

package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
)

// detach does nothing where there are no process groups.
func detach(*exec.Cmd) {}

// kill ends a command, but not its children.
func kill(cmd *exec.Cmd) {
	if cmd.Process != nil {
		_ = cmd.Process.Kill()
	}
}

func status(state *os.ProcessState) int { return state.ExitCode() }

func reserve(context.Context, string) (func(), error) { return nil, errors.ErrUnsupported }
