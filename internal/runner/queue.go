package runner

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // tells it SQLite's error codes
	"github.com/gofrs/flock"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/postgres"
)

// DBOS keeps the jobs: in a schema beside a ledger on PostgreSQL, and in a file beside one on
// SQLite. It holds only ids, and the watch takes up whatever it loses.

const (
	queueName = "turns"
	// queueVersion is fixed, or an upgrade would strand the jobs that wait.
	queueVersion = "1"
	// MaxTurns is how many turns one worker runs at once.
	MaxTurns = 256
)

// A queue is opened on first use, so that a server which runs no agent pays nothing for it.
type queue struct {
	mu     sync.Mutex
	engine dbos.Context
	turns  dbos.Queue
	file   *sql.DB
	closed bool
}

func (r *Runner) workflow(ctx dbos.Context, job string) (bool, error) {
	return dbos.RunAsStep(ctx, func(context.Context) (bool, error) {
		r.work(job)
		return true, nil
	})
}

// Open connects to the queue now, rather than for the first turn.
func (r *Runner) Open() error {
	_, err := r.engine()
	return err
}

func (r *Runner) engine() (dbos.Context, error) {
	q := &r.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil, errClosing
	} else if q.engine == nil {
		if err := r.openQueue(); err != nil {
			return nil, fmt.Errorf("the queue of turns cannot be opened: %w", err)
		}
	}
	return q.engine, nil
}

func (r *Runner) openQueue() (err error) {
	q := &r.queue
	config := dbos.Config{
		AppName: "purser", ApplicationVersion: queueVersion, ExecutorID: r.id, Logger: slog.New(slog.DiscardHandler),
		SystemDBStartupTimeout: 2 * time.Minute, SystemDBIdleTransactionTimeout: 5 * time.Second,
	}
	if postgres.Is(r.Config.DB) {
		var id string
		err = r.Ledger.View(r.closing, func(view *ledger.Reader) error { log, err := view.Log(); id = log.LedgerID; return err })
		config.DatabaseURL, config.DatabaseSchema = r.Config.DB, "purser_turns_"+id[:min(len(id), 8)] // a database may hold several ledgers
		if err != nil {
			return err
		}
		unlock, err := postgres.Exclude(r.closing, r.Config.DB, config.DatabaseSchema) // DBOS does not order two first starts
		if err != nil {
			return err
		}
		defer unlock()
	} else {
		path := r.Config.DB + "-turns"
		lock := flock.New(path+".lock", flock.SetPermissions(0o600))
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		if q.file, err = openFile(path); err != nil {
			return err
		}
		config.SQLiteSystemDB = q.file
		defer func() {
			if err != nil {
				_ = q.file.Close()
				err = hint.Wrap(err, "if %s is damaged, stop purser and delete it: the ledger has all that it held", path)
			}
		}()
	}
	engine, err := dbos.NewContext(context.Background(), config)
	if err != nil {
		return err
	}
	dbos.RegisterWorkflow(engine, r.workflow, dbos.WithWorkflowName("turn"))
	if q.turns, err = dbos.RegisterQueue(engine, queueName, dbos.WithWorkerConcurrency(MaxTurns), dbos.WithQueueBasePollingInterval(100*time.Millisecond)); err == nil {
		if r.Role != Worker {
			dbos.ListenQueues(engine, "none")
		}
		err = dbos.Launch(engine)
	}
	if err != nil {
		return errors.Join(err, dbos.Shutdown(engine, time.Second))
	}
	q.engine = engine
	return nil
}

func openFile(path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	_ = f.Close() // it was only to give the file its mode
	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(normal)&_pragma=foreign_keys(on)",
	}
	file, err := sql.Open("sqlite", address.String())
	if err == nil {
		file.SetMaxOpenConns(2) // more would only wait for each other, asleep
	}
	return file, err
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed = true; q.engine != nil {
		_ = dbos.Shutdown(q.engine, 5*time.Second) // the turns have ended
	}
	if q.file != nil {
		_ = q.file.Close()
	}
}

// dispatch hands out a job that the ledger has. If that fails, a watch takes the job up.
func (r *Runner) dispatch(s *state) {
	done := make(chan struct{})
	go func() { defer close(done); r.enqueue(s) }()
	select {
	case <-done:
	case <-time.After(5 * time.Second): // DBOS tries for as long as its database is away
	}
}

func (r *Runner) enqueue(s *state) {
	engine, err := r.engine()
	if err == nil {
		options := []dbos.WorkflowOption{dbos.WithWorkflowID(s.Job)}
		if r.Role != Solo || !s.Solo {
			options = append(options, dbos.WithQueue(r.queue.turns))
		} else if r.closing.Err() != nil {
			return
		}
		_, err = dbos.RunWorkflow(engine, r.workflow, s.Job, options...)
	}
	if err != nil && r.closing.Err() == nil {
		r.Log.Error("could not hand out a turn", "session", s.session, "error", err)
	}
}

// sweep deletes the jobs that no session names any more.
func (r *Runner) sweep(current map[string]bool) {
	engine, err := r.engine()
	if err != nil {
		return
	}
	found, err := dbos.ListWorkflows(engine, dbos.WithFilterCreatedBefore(time.Now().Add(-time.Minute)), dbos.WithFilterLimit(20_000),
		dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false))
	var old []string
	for _, workflow := range found {
		if !current[workflow.ID] {
			old = append(old, workflow.ID)
		}
	}
	if err == nil && len(old) > 0 {
		err = dbos.DeleteWorkflows(engine, old)
	}
	if err != nil && r.closing.Err() == nil {
		r.Log.Warn("could not clear old jobs from the queue", "error", err)
	}
}
