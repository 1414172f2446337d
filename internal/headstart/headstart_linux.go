package headstart

import (
	"os"
	"slices"
	"syscall"
	"unsafe"
)

const (
	populateWrite = 23 // MADV_POPULATE_WRITE, from Linux 5.14
	// A hook uses about ten steps of heap. Each is short, as the main thread may wait for it.
	step, steps = 256 << 10, 10
)

// edge is too large for a size class, so it lies where the heap grows next.
var edge []byte

func init() { //nolint:gochecknoinits // it must run before the other packages'
	if !slices.Contains(os.Args[:min(len(os.Args), 4)], "hook") { // --home DIR may come first
		return
	}
	edge = make([]byte, 40<<10)
	from := uintptr(unsafe.Pointer(&edge[0])) &^ uintptr(os.Getpagesize()-1)
	go func() {
		for i := range uintptr(steps) {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, from+i*step, step, populateWrite)
		}
	}()
}
