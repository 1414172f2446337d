package appserver

import "syscall"

// apart keeps the terminal's signals from the server, and ends it if purser is killed.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
}
