package sqlite

import (
	"context"

	"github.com/gofrs/flock"

	"github.com/purser-project/purser/internal/ledger/db"
)

// A lock puts writers in line. SQLite's own lock is polled, so a long import that
// takes it again at once would starve the gate. Here a writer waits in the kernel,
// and holds the turnstile while it does, which keeps the last writer from cutting in.
type lock struct {
	mine             chan struct{} // among this process's goroutines
	turnstile, write *flock.Flock
}

func newLock(path string) *lock {
	return &lock{make(chan struct{}, 1), flock.New(path + "-queue"), flock.New(path + "-lock")}
}

func (l *lock) acquire(ctx context.Context) error {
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
