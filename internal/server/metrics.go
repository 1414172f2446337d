package server

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/internal/api"
)

// Prometheus' own library would add to the start-up of every hook, so its text format
// is written here. No label holds anything that a client chose.

type metrics struct {
	capsules, unsealed atomic.Int64

	mu       sync.Mutex
	routes   map[string]*routeMetrics
	verdicts map[string]int64
}

type routeMetrics struct {
	statuses map[int]int64
	within   [len(bounds)]int64
	count    int64
	sum      time.Duration
}

// bounds are the histogram's, in seconds.
var bounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}

func (m *metrics) request(pattern string, status int, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.routes == nil {
		m.routes = map[string]*routeMetrics{}
	}
	pattern = cmp.Or(pattern, "/")
	r := m.routes[pattern]
	if r == nil {
		r = &routeMetrics{statuses: map[int]int64{}}
		m.routes[pattern] = r
	}
	r.statuses[status]++
	r.count, r.sum = r.count+1, r.sum+took
	for i, bound := range bounds {
		if took.Seconds() <= bound {
			r.within[i]++
		}
	}
}

func (m *metrics) decision(d api.Decision) {
	if d.Unsealed != "" {
		m.unsealed.Add(1)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.verdicts == nil {
		m.verdicts = map[string]int64{}
	}
	m.verdicts[d.Verdict]++
}

// unfit returns why the server cannot seal, or nil.
func (s *Server) unfit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return cmp.Or(s.Ledger.View(ctx, s.Ledger.CheckKey), s.Ledger.LogErr())
}

func (s *Server) health(ctx context.Context, _ *caller, _ *none) (api.Health, error) {
	if err := s.unfit(ctx); err != nil {
		s.Log.Warn("unhealthy", "error", err) // the cause is not for a caller with no token
		p := problem(http.StatusServiceUnavailable, "the server cannot seal; its log says why")
		p.Code = api.CodeUnavailable
		return api.Health{}, p
	}
	return api.Health{Status: "ok"}, nil
}

func (s *Server) scrape(ctx context.Context, _ *caller, _ *none) (sender, error) {
	var text bytes.Buffer
	family := func(name, kind, help string) {
		fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	single := func(name, kind, help string, value int64) {
		family(name, kind, help)
		fmt.Fprintln(&text, name, value)
	}
	healthy := int64(0)
	if size, err := logSize(ctx, s.Ledger); err == nil {
		single("purser_log_leaves", "gauge", "Capsules that the signed checkpoint covers.", size)
		if s.unfit(ctx) == nil {
			healthy = 1
		}
	}
	m := &s.metrics
	single("purser_healthy", "gauge", "1 if the ledger can be reached, its log keeps up and this server has its key.", healthy)
	single("purser_recorded_capsules_total", "counter", "Capsules sealed from clients' specs.", m.capsules.Load())
	single("purser_unsealed_decisions_total", "counter", "Verdicts that were given but could not be sealed.", m.unsealed.Load())
	single("purser_listeners", "gauge", "Event streams and long polls that wait.", s.watch.listeners.Load())
	single("go_goroutines", "gauge", "Goroutines that exist.", int64(runtime.NumGoroutine()))

	m.mu.Lock()
	defer m.mu.Unlock()
	family("purser_decisions_total", "counter", "Decisions, by verdict.")
	for _, verdict := range []string{"allow", "flag", "ask", "deny"} {
		fmt.Fprintf(&text, "purser_decisions_total{verdict=%q} %d\n", verdict, m.verdicts[verdict])
	}
	routes := slices.Sorted(maps.Keys(m.routes))
	family("purser_requests_total", "counter", "Requests, by route and status.")
	for _, route := range routes {
		for _, status := range slices.Sorted(maps.Keys(m.routes[route].statuses)) {
			fmt.Fprintf(&text, "purser_requests_total{route=%q,status=\"%d\"} %d\n", route, status, m.routes[route].statuses[status])
		}
	}
	family("purser_request_seconds", "histogram", "How long requests took, by route.")
	for _, route := range routes {
		r := m.routes[route]
		for i, bound := range bounds {
			fmt.Fprintf(&text, "purser_request_seconds_bucket{route=%q,le=\"%g\"} %d\n", route, bound, r.within[i])
		}
		fmt.Fprintf(&text, "purser_request_seconds_bucket{route=%q,le=\"+Inf\"} %d\n", route, r.count)
		fmt.Fprintf(&text, "purser_request_seconds_sum{route=%q} %g\n", route, r.sum.Seconds())
		fmt.Fprintf(&text, "purser_request_seconds_count{route=%q} %d\n", route, r.count)
	}
	return func(w http.ResponseWriter) error {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, err := w.Write(text.Bytes())
		return err
	}, nil
}
