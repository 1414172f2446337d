package ledger

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/internal/ledger/db"
	"github.com/purser-project/purser/internal/ledger/format"
)

// On a store that lets writers in side by side, numbering leaves in their transactions
// would put them back in one line. So capsules are stored without a leaf, and whichever
// writer holds the log's lock numbers them shortly after.

const (
	// ledgerLock is shared by appends, and taken whole by a change that none may overlap.
	ledgerLock = "ledger"
	logLock    = "log"

	sequenceDelay = 50 * time.Millisecond  // after an append of ours
	sequencePoll  = 500 * time.Millisecond // for those of a writer that died
	sequenceBatch = 10_000
)

type sequencer struct {
	woken chan struct{}
	wrote atomic.Bool
	stop  func() error
}

func (l *Ledger) startSequencer() *sequencer {
	ctx, cancel := context.WithCancel(context.Background())
	s := &sequencer{woken: make(chan struct{}, 1)}
	var running sync.WaitGroup
	pass := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		return l.sequence(ctx)
	}
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(sequencePoll):
			case <-s.woken:
				select {
				case <-ctx.Done():
					return
				case <-time.After(sequenceDelay):
				}
			}
			if err := pass(); err != nil {
				l.logErr.Store(&err)
			} else {
				l.logErr.Store(nil)
			}
		}
	})
	s.stop = sync.OnceValue(func() error {
		cancel()
		if running.Wait(); !s.wrote.Load() {
			return nil
		}
		return pass()
	})
	return s
}

func (s *sequencer) wake() {
	if s != nil {
		s.wrote.Store(true)
		select {
		case s.woken <- struct{}{}:
		default:
		}
	}
}

// Sequence returns once the log covers all that was appended before the call.
func (l *Ledger) Sequence(ctx context.Context) error {
	if l.sequencer == nil {
		return nil
	}
	return l.sequence(ctx)
}

// LogErr returns why the log is falling behind the appends, or nil.
func (l *Ledger) LogErr() error {
	if err := l.logErr.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *Ledger) sequence(ctx context.Context) (err error) {
	for n := sequenceBatch; n == sequenceBatch && err == nil; {
		err = l.update(ctx, func(a *appender) (err error) {
			a.keys = l.Keys()
			if err = a.locker.Lock(false, logLock); err == nil {
				n, err = a.sequence()
			}
			return err
		})
	}
	return err
}

// sequence gives leaves to capsules that wait. A chain's capsules arrive in their order,
// each after the one before it has committed, so their leaves are in that order too.
func (a *appender) sequence() (int, error) {
	var rows []row
	var chains, sequences []int64
	err := a.tx.Query(`SELECT chain, sequence, hash, agent, session FROM capsules JOIN chains ON chains.id = chain
		WHERE leaf IS NULL ORDER BY arrival LIMIT $1`, func(_ int, r db.Row) error {
		waiting := row{chain: &chain{Chain: format.Chain{Agent: r.Text(3), Session: r.Text(4)}}, sequence: r.Int(1)}
		waiting.Hash = r.Text(2)
		rows, chains, sequences = append(rows, waiting), append(chains, r.Int(0)), append(sequences, r.Int(1))
		return nil
	}, db.Args{int64(sequenceBatch)})
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	head, err := a.Log()
	if err == nil {
		a.log, err = openLog(head, a.trusted, a.keys)
	}
	if err == nil {
		err = a.tx.Exec(`UPDATE capsules SET leaf = $1 + n - 1 FROM unnest($2::bigint[], $3::bigint[]) WITH ORDINALITY AS next (c, s, n)
			WHERE chain = c AND sequence = s`, db.Args{head.Size, chains, sequences})
	}
	if err == nil {
		err = a.log.save(a.tx, a.log.extend(rows, a.keys))
	}
	return len(rows), err
}

// takeAll shuts every other writer out, and brings the log up to date.
func (a *appender) takeAll() error {
	if a.locker == nil {
		return nil
	}
	err := a.locker.Lock(false, ledgerLock, logLock)
	for n := sequenceBatch; n == sequenceBatch && err == nil; {
		n, err = a.sequence()
	}
	a.locker = nil
	return err
}

// settle gives the sequencer time to cover what was acknowledged, for a reader that
// cannot do so itself. An error shows again when it reads.
func (l *Ledger) settle(ctx context.Context) {
	last := int64(-1)
	for range 20 {
		var first, newest int64
		err := l.store.View(ctx, func(tx db.Tx) error {
			return tx.Query("SELECT min(arrival), max(arrival) FROM capsules WHERE leaf IS NULL", func(_ int, r db.Row) error {
				first, newest = r.Int(0), r.Int(1)
				return nil
			})
		})
		if last < 0 {
			last = newest
		}
		if err != nil || first == 0 || first > last {
			return
		}
		time.Sleep(sequenceDelay)
	}
}

// Waiting counts the capsules that the log does not cover yet. On SQLite there are none.
func (r *Reader) Waiting() (n int64, err error) {
	if _, ok := r.tx.(db.Locker); ok {
		err = r.tx.Query("SELECT count(*) FROM capsules WHERE leaf IS NULL", func(_ int, row db.Row) error { n = row.Int(0); return nil })
	}
	return n, err
}

// logged shortens chains to what the log covers.
func (r *Reader) logged(chains []format.Chain) ([]format.Chain, error) {
	if _, ok := r.tx.(db.Locker); !ok {
		return chains, nil
	}
	covered := map[int64]format.Chain{}
	err := r.tx.Query(`SELECT w.chain, w.first, c.hash FROM (SELECT chain, min(sequence) AS first FROM capsules WHERE leaf IS NULL GROUP BY chain) w
		LEFT JOIN capsules c ON c.chain = w.chain AND c.sequence = w.first - 1`, func(_ int, row db.Row) error {
		covered[row.Int(0)] = format.Chain{Length: row.Int(1), Head: row.Text(2)}
		return nil
	})
	for i := range chains {
		if short, ok := covered[chains[i].ID]; ok {
			chains[i].Length, chains[i].Head = short.Length, short.Head
		}
	}
	return slices.DeleteFunc(chains, func(c format.Chain) bool { _, short := covered[c.ID]; return short && c.Length == 0 }), err
}
