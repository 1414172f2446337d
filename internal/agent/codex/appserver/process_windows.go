package appserver

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// apart keeps Ctrl-C from the server.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// terminate ends the whole tree, since npm's wrapper would leave the server behind.
func terminate(p *os.Process) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
}

func kill(p *os.Process) { _ = p.Kill() }
