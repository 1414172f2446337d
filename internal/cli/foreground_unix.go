//go:build unix

package cli

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func passedSignals() []os.Signal {
	return []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2}
}

// fromKeyboard reports whether the terminal may have sent a signal, and so has sent it to the
// program too. Agents take a second Ctrl-C for an order to quit.
func fromKeyboard(s os.Signal) bool {
	modes, err := unix.IoctlGetTermios(0, getTermios)
	return (s == syscall.SIGINT || s == syscall.SIGQUIT) && err == nil && modes.Lflag&unix.ISIG != 0 && inFront()
}

func inFront() bool {
	group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && group == own
}

// awaitExit also stops purser when the program suspends itself on Ctrl-Z, or the shell would
// never get its terminal back.
func awaitExit(cmd *exec.Cmd) error {
	for {
		var status syscall.WaitStatus
		switch _, err := syscall.Wait4(cmd.Process.Pid, &status, syscall.WUNTRACED, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return err
		case status.Signaled():
			return signalStatus(status.Signal())
		case status.Exited():
			return exitStatus(status.ExitStatus())
		case inFront():
			_ = syscall.Kill(os.Getpid(), syscall.SIGTSTP) // the shell's fg wakes both
		}
	}
}
