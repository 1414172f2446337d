package cli

import (
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TCGETS

// tieToUs has a program hung up on if purser is killed. Linux watches the thread that starts it.
func tieToUs(cmd *exec.Cmd) (release func()) {
	runtime.LockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGHUP}
	return runtime.UnlockOSThread
}
