//go:build unix && !linux

package cli

import (
	"os/exec"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TIOCGETA

func tieToUs(*exec.Cmd) (release func()) { return func() {} }
