//go:build unix

package child

import (
	"os"

	"golang.org/x/sys/unix"
)

// writeNow writes as much as a pipe takes without waiting. An error is left to the next write.
func writeNow(pipe *os.File, text []byte) (n int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Write(func(fd uintptr) bool {
			n, _ = unix.Write(int(fd), text)
			return true
		})
	}
	return max(n, 0)
}

// linger waits a millisecond for input without giving up the thread. Parking and waking the
// Go runtime's threads would take longer than a quick child needs for its next message.
func linger(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 1)
		})
	}
}
