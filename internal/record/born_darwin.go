package record

import (
	"syscall"
	"time"
)

// born returns when a file was made, or the zero time if its file system does not say.
func born(path string) time.Time {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil || stat.Birthtimespec.Sec <= 0 {
		return time.Time{}
	}
	return time.Unix(stat.Birthtimespec.Unix())
}
