//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
)

// peakMemory is never too low. Linux starts a child's figure at its parent's, which
// is why this program holds no large data and the floors are a program of their own.
func peakMemory(state *os.ProcessState) float64 {
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak * 1024
}
