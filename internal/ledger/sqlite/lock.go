package sqlite

import (
	"context"
	"time"

	"github.com/purser-project/purser/internal/ledger/db"
)

// A lock puts writers in line. SQLite's own lock is polled, so a long import that
// takes it again at once would starve the gate. Here a writer waits in the kernel,
// and holds the turnstile while it does, which keeps the last writer from cutting in.
type lock struct {
	mine             chan struct{} // among this process's goroutines
	turnstile, write *lockFile
}

func newLock(path string) *lock {
	return &lock{make(chan struct{}, 1), newLockFile(path + "-queue"), newLockFile(path + "-lock")}
}

// acquire waits for a minute at most.
func (l *lock) acquire(ctx context.Context) error {
	select {
	case l.mine <- struct{}{}:
		if l.try() {
			return nil
		}
		<-l.mine
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	select {
	case l.mine <- struct{}{}:
	case <-ctx.Done():
		return db.ErrBusy
	}
	if l.try() {
		return nil
	}
	taken := make(chan error)
	go func() {
		err := l.turnstile.Lock()
		if err == nil {
			err = l.write.Lock()
			_ = l.turnstile.Unlock() // closing the file lets go in any case
		}
		select {
		case taken <- err:
		case <-ctx.Done():
			l.release()
		}
	}()
	select {
	case err := <-taken:
		if err != nil {
			l.release()
		}
		return err
	case <-ctx.Done():
		return db.ErrBusy
	}
}

// try takes the lock if nobody has it or waits for it, which needs no goroutine. An
// error shows again in the wait that follows.
func (l *lock) try() bool {
	if first, _ := l.turnstile.TryLock(); !first {
		return false
	}
	taken, _ := l.write.TryLock()
	_ = l.turnstile.Unlock() // closing the file lets go in any case
	return taken
}

func (l *lock) release() {
	_ = l.write.Unlock() // closing the file lets go in any case
	<-l.mine
}

// close leaves the files to a wait that was given up, if one still has them.
func (l *lock) close() {
	if l == nil {
		return
	}
	select {
	case l.mine <- struct{}{}:
		_, _ = l.turnstile.Close(), l.write.Close() // neither is held
		<-l.mine
	default:
	}
}
