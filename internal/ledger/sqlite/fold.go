package sqlite

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger/db"
)

// The write-ahead log is folded into the file when it has foldPages, so that it spans many large
// commits, which rewrite the same pages of the indexes. At twice that SQLite folds it within a
// commit. Small commits are folded sooner, as each of their syncs costs more while the log grows.
const (
	foldPages      = 7500
	smallFoldPages = 3000
	smallCommit    = 16 // pages, on average
)

// A folder folds the log beside the writers, so that none waits for it.
type folder struct {
	commits atomic.Int64 // since the last fold
	busy    sync.Mutex
	// unsynced ends this process's writes: Linux may report a lost write only once.
	unsynced atomic.Pointer[error]
}

// afterCommit starts a fold if one is due. Small commits look only now and then.
func (s *Store) afterCommit(took time.Duration) {
	commits := s.folder.commits.Add(1)
	if commits%16 != 1 && took < 2*time.Millisecond || !s.folder.busy.TryLock() {
		return
	}
	if pages, _ := s.logPages(); pages < smallFoldPages || pages < foldPages && pages > smallCommit*commits {
		s.folder.busy.Unlock()
		return
	}
	s.folder.commits.Store(0)
	go func() {
		defer s.folder.busy.Unlock()
		s.fold()
	}()
}

// Rest folds a long log before it returns, as far as other snapshots allow. The log starts over only
// while none is within it, so a reader that takes one after another calls this between them. A
// read-only store does nothing.
func (s *Store) Rest() {
	due := func() bool { pages, folded := s.logPages(); return pages >= foldPages && folded < pages }
	if s.lock == nil || !due() {
		return
	}
	s.folder.busy.Lock()
	defer s.folder.busy.Unlock()
	if due() {
		s.folder.commits.Store(0)
		s.fold()
	}
}

// logPages returns the length of the log and of its folded part, or zeros if they cannot be read now.
func (s *Store) logPages() (pages, folded int64) {
	_ = s.use(func(c *conn) error { // what was committed is on disk, and a later write tries again
		return c.Query("PRAGMA wal_checkpoint(NOOP)", func(_ int, r db.Row) error { pages, folded = r.Int(1), r.Int(2); return nil })
	})
	return pages, folded
}

// fold copies the log into the file, as far as readers allow. The caller holds busy.
func (s *Store) fold() {
	pass := func(c *conn) error { return c.script("PRAGMA wal_checkpoint(PASSIVE)") }
	if s.use(pass) != nil {
		return
	} else if err := s.syncAhead(); err != nil {
		s.folder.unsynced.Store(new(hint.Wrap(err, "see to the disk, start purser again and run `purser verify`")))
		return
	}
	// The log starts over only once it is folded to its end, so the last few pages take the lock.
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = s.locked(ctx, pass)
}

// syncAhead writes folded pages to the disk while writers go on. SQLite syncs them only when a
// fold reaches the log's end, which under load is the one that holds the lock.
func (s *Store) syncAhead() error {
	if !sqlite.OFDLockingEnabled() { // closing the file would drop any other kind of lock
		return nil
	}
	file, err := os.Open(s.path)
	if err != nil {
		return nil //nolint:nilerr // SQLite then syncs them itself
	}
	defer file.Close()
	return file.Sync()
}
