// Package record brings transcripts and specs into a ledger: it finds what is new,
// redacts it, cuts it to size and has it sealed.
package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/redact"
)

// A Sink is the part of a ledger that a recorder needs.
type Sink interface {
	Append(ctx context.Context, writes ...ledger.Write) ([]ledger.Result, error)
	Values(ctx context.Context, prefix string, names []string) ([][]byte, error)
}

// A Recorder seals transcripts. It serves one goroutine.
type Recorder struct {
	// Session, if set, is the start of the ids of the only sessions to record.
	Session string
	// Since, if set, leaves out transcripts that were last changed before it.
	Since time.Time
	// Progress, if set, hears how many of the changed sources' bytes are sealed.
	Progress func(done, total int64)

	sink     Sink
	cfg      *config.Config
	cleaner  *Cleaner
	excluded map[string]bool
}

// New returns a recorder with the user's settings.
func New(cfg *config.Config, sink Sink) (*Recorder, error) {
	cleaner, err := NewCleaner(cfg)
	return With(cfg, sink, cleaner), err
}

// With returns a recorder that uses the given cleaner.
func With(cfg *config.Config, sink Sink, cleaner *Cleaner) *Recorder {
	return &Recorder{sink: sink, cfg: cfg, cleaner: cleaner, excluded: map[string]bool{}}
}

// NewCleaner returns a cleaner with the user's patterns, which adds the user and the host.
func NewCleaner(cfg *config.Config) (*Cleaner, error) {
	redactor, err := redact.New(cfg.Redact)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Path(), err)
	}
	return &Cleaner{Redactor: redactor, Env: Identity()}, nil
}

// One append holds the ledger's lock, which the gate may be waiting for.
const (
	groupSpecs = 400
	groupBytes = 2 << 20
)

// An origin is what the reading and the sealing of one source share.
type origin struct {
	path    string
	refused atomic.Bool
}

// A step is one write with what the summary needs to know of it.
type step struct {
	ledger.Write
	from     *origin
	redacted []int
	size     int   // of the specs' content
	progress int64 // source bytes that it stands for
}

// Record seals what the sources hold beyond their positions. A source that cannot be
// read, or that the ledger refuses, is listed in the summary and stops no other. After an
// error the summary tells what was sealed before it, and the next run goes on from there.
func (r *Recorder) Record(ctx context.Context, sources []Source) (*Summary, error) {
	summary := &Summary{}
	if !r.Since.IsZero() {
		sources = slices.DeleteFunc(slices.Clone(sources), func(s Source) bool { return s.Modified.Before(r.Since) })
	}
	summary.Transcripts = len(sources)
	tasks, err := changed(ctx, r.sink, sources)
	if err != nil || len(tasks) == 0 {
		return summary, err
	}
	order(tasks)
	var done, total int64
	for i := range tasks {
		total += tasks[i].Size
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	groups := make(chan []step, 1)
	reading := &reading{Recorder: r, send: func(group []step) bool {
		select {
		case groups <- group:
			return true
		case <-ctx.Done():
			return false
		}
	}}
	go func() {
		defer close(groups)
		reading.all(tasks)
	}()
	for group := range groups {
		for i := range group {
			done += group[i].progress
		}
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = r.seal(ctx, group, summary)
		}
		if err != nil {
			cancel()
			continue
		}
		if r.Progress != nil {
			r.Progress(done, total)
		}
	}
	summary.Excluded, summary.Problems = reading.left, append(reading.problems, summary.Problems...)
	return summary, cmp.Or(err, ctx.Err())
}

// seal appends a group. A refusal stores none of it, so the rest is sent again. The refused
// source gets no further write, which would move its position past what is missing.
func (r *Recorder) seal(ctx context.Context, group []step, summary *Summary) error {
	for {
		group = slices.DeleteFunc(group, func(s step) bool { return s.from.refused.Load() })
		if len(group) == 0 {
			return nil
		}
		writes := make([]ledger.Write, len(group))
		for i := range group {
			writes[i] = group[i].Write
		}
		results, err := r.sink.Append(ctx, writes...)
		refused, ok := errors.AsType[*ledger.RefusedError](err)
		if !ok || refused.Write < 0 || refused.Write >= len(group) {
			for i := range results {
				summary.add(&writes[i], &results[i], group[i].redacted)
			}
			return err
		}
		from := group[refused.Write].from
		from.refused.Store(true)
		summary.Problems = append(summary.Problems, fmt.Errorf("%s: %w", from.path, err))
	}
}
