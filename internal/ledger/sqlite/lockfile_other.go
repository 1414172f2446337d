//go:build !unix || aix || solaris

package sqlite

import "github.com/gofrs/flock"

type lockFile = flock.Flock

func newLockFile(path string) *lockFile { return flock.New(path) }
