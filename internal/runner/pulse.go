package runner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/purser-project/purser/internal/ledger"
)

// While a worker has turns, it raises the version of a register. Others time its silence by
// their own clocks, which need not agree. It also locks a file in its home, so that on the
// same machine its death shows at once. A wrong guess costs a lease, and never a second effect.

const pulsePrefix = "run/worker/"

type pulse struct {
	mu      sync.Mutex
	lock    *flock.Flock
	stop    context.CancelFunc
	stopped chan struct{}
}

func (r *Runner) lockPath(worker string) string {
	return filepath.Join(r.Config.Home, "workers", filepath.Base(worker))
}

func (r *Runner) beat(value []byte) error {
	_, err := r.append(context.Background(), ledger.Write{Swaps: []ledger.Swap{{Name: pulsePrefix + r.id, Version: ledger.AnyVersion, Value: value}}})
	return err
}

// begin comes before a worker's first lease.
func (p *pulse) begin(r *Runner) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		return nil
	}
	if path := r.lockPath(r.id); p.lock == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		p.lock = flock.New(path, flock.SetPermissions(0o600))
		if held, _ := p.lock.TryLock(); !held { // then others have only the register to go by
			_ = os.Remove(path)
		}
	}
	if err := r.beat([]byte("alive")); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stop, p.stopped = stop, make(chan struct{})
	go func() {
		defer close(p.stopped)
		for sleep(ctx, r.Takeover/5) == nil {
			r.mu.Lock()
			busy := len(r.turns) > 0
			r.mu.Unlock()
			if busy {
				_ = r.beat([]byte("alive")) // the next may get through
			}
		}
	}()
	return nil
}

func (p *pulse) end(r *Runner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		p.stop()
		<-p.stopped
		_ = r.beat(nil)
	}
	if p.lock != nil {
		_ = p.lock.Close()
		_ = os.Remove(p.lock.Path())
	}
}

// A sighting is the last sign of life that this process has had from another.
type sighting struct {
	version int64
	at      time.Time
}

// isDead looks for a sign of life, and notes it in seen.
func (r *Runner) isDead(ctx context.Context, worker string, seen *sighting) (bool, error) {
	if _, err := os.Stat(r.lockPath(worker)); !errors.Is(err, fs.ErrNotExist) {
		lock := flock.New(r.lockPath(worker), flock.SetFlag(os.O_RDONLY))
		defer lock.Close()
		if free, _ := lock.TryRLock(); free {
			return true, nil
		}
	}
	var register ledger.Register
	asked := time.Now()
	err := r.Ledger.View(ctx, func(view *ledger.Reader) (err error) { register, err = view.Register(pulsePrefix + worker); return err })
	if err != nil || register.Version != seen.version || seen.at.IsZero() { // while the ledger is away, nobody can give a sign
		*seen = sighting{register.Version, time.Now()}
	}
	return err == nil && asked.Sub(seen.at) >= r.Takeover, err
}

// awaitDeath watches a worker until it has given a sign of life, or is taken for dead.
func (r *Runner) awaitDeath(ctx context.Context, worker string) (dead bool, err error) {
	if worker == "" {
		return true, nil
	}
	for seen, first := (sighting{}), int64(-1); ; {
		if dead, err := r.isDead(ctx, worker, &seen); err != nil {
			return false, err
		} else if dead {
			r.bury(worker)
			return true, nil
		} else if first >= 0 && seen.version > first { // it falls when another process buries the worker
			return false, nil
		}
		first = seen.version
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return false, err
		}
	}
}

// bury removes what a dead worker has left.
func (r *Runner) bury(worker string) {
	_ = os.Remove(r.lockPath(worker))
	_, _ = r.append(r.closing, ledger.Write{Swaps: []ledger.Swap{{Name: pulsePrefix + worker, Version: ledger.AnyVersion}}})
}
