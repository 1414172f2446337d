//go:build !unix

package main

import (
	"math"
	"os"
)

// peakMemory is unknown here, which meets no target.
func peakMemory(*os.ProcessState) float64 { return math.NaN() }
