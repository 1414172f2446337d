package tracer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/purser-project/purser/capsule"
)

const (
	maxBody    = 64 << 20 // the server's limit
	maxBacklog = 64 << 20
)

// A record is a request that is safe to send twice.
type record struct {
	path string
	body []byte
}

// A backlog is what a session owes a server that was lost.
type backlog struct {
	sending sync.Mutex

	mu       sync.Mutex
	records  []record
	size     int
	gap      gap // what has no record yet
	retrying bool
}

// A gap counts what the record lacks.
type gap struct {
	Ungated int       `json:"calls"`
	Lost    int       `json:"dropped"`
	From    time.Time `json:"since"`
	To      time.Time `json:"until"`
}

func (b *backlog) miss(ungated, lost int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gap.To = time.Now().UTC(); b.gap.From.IsZero() {
		b.gap.From = b.gap.To
	}
	b.gap.Ungated, b.gap.Lost = b.gap.Ungated+ungated, b.gap.Lost+lost
}

func (b *backlog) keep(r record) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size+len(r.body) > maxBacklog {
		return false
	}
	b.records, b.size = append(b.records, r), b.size+len(r.body)
	return true
}

func (s *session) specRecord(spec capsule.Spec) record {
	spec.Env = map[string]any{"cwd": s.Dir}
	body, _ := json.Marshal(map[string]any{"agent": s.Agent, "session": s.Session, "cwd": s.Dir, "specs": []capsule.Spec{spec}}) // all is plain
	return record{"/v1/specs", body}
}

// record sends r after the backlog, or adds it to that. What has happened is recorded
// even if its context has ended.
func (s *session) record(ctx context.Context, r record) {
	ctx = context.WithoutCancel(ctx)
	err := s.catchUp(ctx)
	if err == nil {
		err = s.server.do(ctx, http.MethodPost, r.path, r.body, nil)
	}
	if err != nil {
		s.postpone(r, err)
	}
}

// retryLater keeps trying the backlog, as an idle agent makes no request that would.
func (s *session) retryLater() {
	b := &s.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.retrying {
		return
	}
	b.retrying = true
	time.AfterFunc(time.Second, func() {
		b.sending.Lock()
		defer b.sending.Unlock()
		b.mu.Lock()
		b.retrying = false
		b.mu.Unlock()
		if passing(s.flush(context.Background())) {
			s.retryLater()
		}
	})
}

func (s *session) postpone(r record, cause error) {
	defer s.retryLater()
	if !passing(cause) || !s.backlog.keep(r) {
		s.backlog.miss(0, 1)
		s.Log.Warn("purser: a record is lost", "session", s.Session, "error", cause)
	}
}

// passing reports whether a request that failed may yet succeed.
func passing(err error) bool {
	p, _ := errors.AsType[*problem](err)
	return errors.Is(err, ErrUnavailable) || p != nil && p.Status == http.StatusTooManyRequests
}

// catchUp sends the backlog, unless another goroutine is at it.
func (s *session) catchUp(ctx context.Context) error {
	if !s.backlog.sending.TryLock() {
		return nil
	}
	defer s.backlog.sending.Unlock()
	return s.flush(ctx)
}

// flush sends the backlog, and then the gap. The caller holds sending.
func (s *session) flush(ctx context.Context) error {
	b := &s.backlog
	for {
		b.mu.Lock()
		records, g := b.records, b.gap
		b.mu.Unlock()
		if len(records) == 0 {
			return s.sealGap(ctx, g)
		}
		err := s.server.do(ctx, http.MethodPost, records[0].path, records[0].body, nil)
		if passing(err) || err != nil && ctx.Err() != nil {
			return err
		} else if err != nil {
			b.miss(0, 1)
		}
		b.mu.Lock()
		b.size -= len(b.records[0].body)
		b.records[0], b.records = record{}, b.records[1:]
		b.mu.Unlock()
	}
}

func (s *session) sealGap(ctx context.Context, g gap) error {
	if g.Ungated+g.Lost == 0 {
		return nil
	}
	// One outage has one gap, however often it is tried. So a gap is only made once the
	// server answers, and from then on is a record like any other.
	if err := s.server.do(ctx, http.MethodGet, "/v1/me", nil, nil); err != nil {
		return err
	}
	b := &s.backlog
	b.mu.Lock()
	g, b.gap = b.gap, gap{}
	b.mu.Unlock()
	r := s.specRecord(capsule.Spec{Key: "gap:" + newID(), Kind: capsule.KindGap, Timestamp: g.From, Summary: g.String(), Structured: encode(g)})
	err := s.server.do(ctx, http.MethodPost, r.path, r.body, nil)
	if err != nil && (!passing(err) && ctx.Err() == nil || !b.keep(r)) {
		b.miss(g.Ungated, g.Lost)
	}
	return err
}

func (g gap) String() string {
	ungated := count(g.Ungated, "call") + " ran ungated and unrecorded while the server was unavailable"
	lost := count(g.Lost, "record") + " could not be sealed"
	switch {
	case g.Lost == 0:
		return ungated
	case g.Ungated == 0:
		return lost
	}
	return ungated + ", and " + lost
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// settle makes a last try at the backlog, and says what is left of it.
func (s *session) settle() error {
	b := &s.backlog
	b.sending.Lock()
	defer b.sending.Unlock()
	err := s.flush(context.Background())
	if err == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	left := b.gap
	left.Lost += len(b.records)
	b.records, b.size, b.gap = nil, 0, gap{}
	return fmt.Errorf("purser: %s: %w", left, err)
}
