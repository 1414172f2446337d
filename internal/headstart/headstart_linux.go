package headstart

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"unsafe"
)

const (
	hugePage     = 2 << 20
	madvCollapse = 25 // package syscall lacks it, and x/sys would initialise too late
)

func init() { //nolint:gochecknoinits // it must run before the other packages'
	if !slices.Contains(os.Args[:min(len(os.Args), 4)], "hook") { // --home DIR may come first
		return
	}
	moveHeap()
	growStack(0)
	// The file's cache serves later hooks too, and asking makes the kernel wait for every core.
	if rand.IntN(8) == 0 {
		collapseProgram()
	}
}

// skipped is never touched, and so costs no memory.
var skipped []byte

// skip takes size bytes where the heap grows next, and returns their end.
func skip(size uintptr) uintptr {
	skipped = make([]byte, size)
	return uintptr(unsafe.Pointer(&skipped[0])) + size
}

// moveHeap has what is allocated from now on lie in a huge page.
func moveHeap() {
	// The runtime fits nothing so large into a gap. It maps the heap only as far as that is
	// used, so the skip ends just inside the huge page.
	const large, page = 128 << 10, 8 << 10
	end := skip(large)
	start := skip(max(hugePage-end%hugePage+page, large)) &^ (hugePage - 1)
	advise(start, start+2*hugePage, syscall.MADV_HUGEPAGE)
	for gaps := 128; gaps > 0 && skip(page) <= start; {
		gaps--
	}
}

// growStack moves the stack once, while it has few frames for the runtime to look up.
//
//go:noinline
func growStack(i int) byte {
	var frame [48 << 10]byte
	frame[i] = 1
	return frame[len(frame)-1-i]
}

// collapseProgram has the program's code and constants cached in huge pages.
func collapseProgram() {
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range bytes.Lines(maps) {
		span, rest, _ := bytes.Cut(line, []byte(" "))
		if !bytes.HasPrefix(rest, []byte("r-")) || !bytes.Contains(rest, []byte("/")) {
			continue
		}
		first, last, _ := bytes.Cut(span, []byte("-"))
		start, _ := strconv.ParseUint(string(first), 16, 64)
		if end, _ := strconv.ParseUint(string(last), 16, 64); end >= start+hugePage {
			advise(uintptr(start), uintptr(end), madvCollapse)
		}
	}
}

func advise(start, end, advice uintptr) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, advice)
}
