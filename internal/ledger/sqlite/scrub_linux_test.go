package sqlite

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestScrubOutlastsAnotherProcessesFold(t *testing.T) {
	const checkpointLock = 121 // the byte of the -shm file, in SQLite's WAL format
	path := filepath.Join(t.TempDir(), "ledger.db")
	s := must(Open(t.Context(), path))
	defer s.Close()
	exec(t, s, "INSERT INTO nodes (hash) VALUES (x'00')")
	shm := must(os.OpenFile(path+"-shm", os.O_RDWR, 0))
	// This kind of lock holds against the same process too.
	must(0, unix.FcntlFlock(shm.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: checkpointLock, Len: 1}))
	time.AfterFunc(1500*time.Millisecond, func() { _ = shm.Close() })
	if err := s.Scrub(t.Context()); err != nil || must(os.Stat(path+"-wal")).Size() != 0 {
		t.Errorf("the log was not emptied: %v", err)
	}
}
