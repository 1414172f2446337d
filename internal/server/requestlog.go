package server

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

const (
	logDelay = 50 * time.Millisecond
	logBatch = 1024 // lines that wait at most; the request that adds the last writes them
)

// A requestLog writes the lines of ordinary requests in batches, which costs a busy server a
// fraction of writing each alone. A warning or an error is written at once, after those before it.
type requestLog struct {
	to slog.Handler

	mu      sync.Mutex
	waiting []logLine

	writing sync.Mutex
	spare   []logLine
}

// A logLine has a request's route, and never its query or body.
type logLine struct {
	at                                time.Time
	level                             slog.Level
	status                            int
	took                              time.Duration
	route, from, person, token, cause string
}

// account counts and logs a request.
func (s *Server) account(r *http.Request, who *caller, began time.Time) {
	now := time.Now()
	line := logLine{at: now, status: who.status, took: now.Sub(began), route: r.Pattern, from: r.RemoteAddr, person: who.Person, token: who.ID}
	s.metrics.request(line.route, line.status, line.took)
	switch {
	case who.status == http.StatusTooManyRequests, r.Method == http.MethodGet && r.Context().Err() != nil:
		line.level = slog.LevelDebug
	case who.status >= http.StatusInternalServerError:
		line.level = slog.LevelError
	case who.status < http.StatusBadRequest && who.err != nil:
		line.level = slog.LevelWarn
	case who.status < http.StatusBadRequest && r.Method == http.MethodGet:
		line.level = slog.LevelDebug
	}
	if !s.Log.Enabled(r.Context(), line.level) {
		return
	} else if who.err != nil {
		line.cause = s.cleanText(who.err.Error())
	}
	s.requests.add(line)
}

func (l *requestLog) add(line logLine) {
	l.mu.Lock()
	l.waiting = append(l.waiting, line)
	n := len(l.waiting)
	l.mu.Unlock()
	if n >= logBatch || line.level >= slog.LevelWarn {
		l.flush()
	} else if n == 1 {
		time.AfterFunc(logDelay, l.flush)
	}
}

func (l *requestLog) flush() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	l.waiting, l.spare = l.spare[:0], l.waiting
	l.mu.Unlock()
	for i := range l.spare {
		_ = l.to.Handle(context.Background(), l.spare[i].record()) // there is nowhere else to say so
	}
}

func (l *logLine) record() slog.Record {
	r := slog.NewRecord(l.at, l.level, "request", 0)
	r.AddAttrs(slog.String("route", l.route), slog.Int("status", l.status),
		slog.Float64("ms", float64(l.took.Microseconds())/1000), slog.String("from", l.from))
	if l.token != "" {
		r.AddAttrs(slog.String("person", l.person), slog.String("token", l.token))
	}
	if l.cause != "" {
		r.AddAttrs(slog.String("error", l.cause))
	}
	return r
}
