//go:build !linux && !darwin && !windows

package record

import "time"

func born(string) time.Time { return time.Time{} }
