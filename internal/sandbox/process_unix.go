//go:build unix

package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// detach gives a command a session of its own: it has no terminal to type into, and kill
// reaches its children.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// kill ends what is left of a detached command's process group.
func kill(cmd *exec.Cmd) {
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
}

func status(state *os.ProcessState) int {
	if wait, ok := state.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return 128 + int(wait.Signal())
	}
	return state.ExitCode()
}

// reserve puts an empty folder at each reserved name that is free, for a read-only mount
// to cover. Removing one would undo that mount in other sandboxes, so commands share a
// lock on the workspace, and only the last to end removes them.
func reserve(ctx context.Context, workspace string) (release func(), err error) {
	const placeholder = fs.ModeDir | 0o500
	dir, err := os.Open(workspace)
	if err != nil {
		return nil, err
	}
	lock := func(how int) error { return syscall.Flock(int(dir.Fd()), how|syscall.LOCK_NB) }
	for errors.Is(lock(syscall.LOCK_SH), syscall.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			dir.Close()
			return nil, context.Cause(ctx)
		case <-time.After(5 * time.Millisecond):
		}
	}
	release = func() {
		defer dir.Close()
		// Closing is not enough while another goroutine's fork has a copy of the descriptor.
		defer func() { _ = lock(syscall.LOCK_UN) }()
		if lock(syscall.LOCK_EX) != nil {
			return
		}
		for _, name := range reserved {
			path := filepath.Join(workspace, name)
			if info, err := os.Lstat(path); err == nil && info.Mode()&^fs.ModeSetgid == placeholder {
				_ = syscall.Rmdir(path) // fails unless it is empty
			}
		}
	}
	for _, name := range reserved {
		err := os.Mkdir(filepath.Join(workspace, name), placeholder.Perm())
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.EROFS) && !foreign(dir, err) {
			release()
			return nil, err
		}
	}
	return release, nil
}

// foreign reports whether err came of a folder that a command can neither write nor make writable.
func foreign(dir *os.File, err error) bool {
	var stat syscall.Stat_t
	return errors.Is(err, fs.ErrPermission) && syscall.Fstat(int(dir.Fd()), &stat) == nil && int(stat.Uid) != os.Getuid()
}
