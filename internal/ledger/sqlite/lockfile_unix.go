//go:build unix && !aix && !solaris

package sqlite

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A lockFile stays open between writes: opening it each time costs a twentieth of a commit.
// It serves one goroutine at a time.
type lockFile struct {
	path string
	file *os.File
}

func newLockFile(path string) *lockFile { return &lockFile{path: path} }

func (l *lockFile) flock(how int) (err error) {
	if l.file == nil {
		if l.file, err = os.OpenFile(l.path, os.O_CREATE|os.O_RDWR, 0o600); err != nil {
			return err
		}
	}
	for {
		if err := unix.Flock(int(l.file.Fd()), how); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("flock", err)
		}
	}
}

func (l *lockFile) Lock() error { return l.flock(unix.LOCK_EX) }

func (l *lockFile) TryLock() (bool, error) {
	err := l.flock(unix.LOCK_EX | unix.LOCK_NB)
	return err == nil, err
}

func (l *lockFile) Unlock() error {
	if l.file == nil || l.flock(unix.LOCK_UN) == nil {
		return nil
	}
	return l.Close()
}

func (l *lockFile) Close() (err error) {
	if l.file != nil {
		err, l.file = l.file.Close(), nil
	}
	return err
}
