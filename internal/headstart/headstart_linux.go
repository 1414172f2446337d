package headstart

import (
	"os"
	"slices"
	"syscall"
	"unsafe"
)

const hugePage = 2 << 20

// skipped is never touched, and so costs no memory.
var skipped []byte

// skip takes size bytes where the heap grows next, and returns their end.
func skip(size uintptr) uintptr {
	skipped = make([]byte, size)
	return uintptr(unsafe.Pointer(&skipped[0])) + size
}

func init() { //nolint:gochecknoinits // it must run before the other packages'
	if !slices.Contains(os.Args[:min(len(os.Args), 4)], "hook") { // --home DIR may come first
		return
	}
	// The runtime fits nothing so large into a gap. It maps the heap only as far as that is
	// used, so the skip ends just inside the huge page.
	const large = 128 << 10
	end := skip(large)
	end = skip(max(hugePage-end%hugePage+8<<10, large))
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, end&^(hugePage-1), 2*hugePage, syscall.MADV_HUGEPAGE)
}
