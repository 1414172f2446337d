//go:build unix

package harness

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

// takeStdio moves the descriptors themselves, so that C code and subprocesses cannot reach
// the protocol either.
func takeStdio() (in, out *os.File, err error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, nil, err
	}
	defer null.Close()
	inFD, inErr := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 3)
	outFD, outErr := unix.FcntlInt(1, unix.F_DUPFD_CLOEXEC, 3)
	if err := cmp.Or(inErr, outErr, unix.Dup2(int(null.Fd()), 0), unix.Dup2(2, 1)); err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(inFD), "stdin"), os.NewFile(uintptr(outFD), "stdout"), nil
}
