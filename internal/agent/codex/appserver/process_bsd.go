//go:build unix && !linux

package appserver

import "syscall"

// apart keeps the terminal's signals from the server.
func apart() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
