package record

import (
	"os"
	"syscall"
	"time"
)

// born returns when a file was made, or the zero time if its file system does not say.
func born(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		if data, ok := info.Sys().(*syscall.Win32FileAttributeData); ok && data.CreationTime.HighDateTime > 0 {
			return time.Unix(0, data.CreationTime.Nanoseconds())
		}
	}
	return time.Time{}
}
