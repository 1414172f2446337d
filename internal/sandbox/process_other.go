//go:build !unix

package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
)

// Detach does nothing where there are no process groups.
func Detach(*exec.Cmd) {}

// Kill ends a command, but not its children.
func Kill(cmd *exec.Cmd) {
	if cmd.Process != nil {
		_ = cmd.Process.Kill()
	}
}

func status(state *os.ProcessState) int { return state.ExitCode() }

func reserve(context.Context, string) (func(), error) { return nil, errors.ErrUnsupported }
