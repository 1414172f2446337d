package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

const (
	slotLength  = 15 * time.Minute
	countStride = 5000 // leaves that are counted in one snapshot
)

// counted is what each session did in each slot. The first request for it reads the whole
// log, and later ones only what is new.
type counted struct {
	mu     sync.Mutex
	leaves int64
	slots  map[[2]string]map[int64]api.Slot
}

func plus(a, b api.Slot) api.Slot {
	return api.Slot{At: b.At, Calls: a.Calls + b.Calls, Failures: a.Failures + b.Failures, Stops: a.Stops + b.Stops, Tokens: a.Tokens + b.Tokens}
}

func (c *counted) add(row format.Row) error {
	var text struct {
		Context struct {
			Environment struct {
				Meta format.Meta `json:"purser"`
			} `json:"environment"`
		} `json:"context"`
		Execution struct {
			Usage map[string]any `json:"resources_used"`
		} `json:"execution"`
		Outcome struct {
			Status capsule.Status `json:"status"`
		} `json:"outcome"`
	}
	c.leaves = row.Leaf + 1
	_ = json.Unmarshal(row.Canonical, &text) // of an erased capsule only the kind counts
	tokens, status := capsule.TokensOf(text.Execution.Usage), text.Outcome.Status
	slot := api.Slot{Tokens: tokens.Input + tokens.Output + tokens.CacheRead + tokens.CacheWrite}
	if row.Kind == capsule.KindCall {
		slot.Calls = 1
	}
	if (row.Kind == capsule.KindCall || row.Kind == capsule.KindResult) && (status == capsule.StatusFailure || status == capsule.StatusBlocked) {
		slot.Failures = 1
	}
	if row.Kind == format.KindDecision && (status == capsule.StatusPending || status == capsule.StatusBlocked) {
		slot.Stops = 1
	}
	if slot == (api.Slot{}) {
		return nil
	}
	name := [2]string{row.Agent, row.Session}
	if c.slots == nil {
		c.slots = map[[2]string]map[int64]api.Slot{}
	}
	if c.slots[name] == nil {
		c.slots[name] = map[int64]api.Slot{}
	}
	// What a transcript left undated has the time of sealing, perhaps months later. Its slot has no time.
	if meta := &text.Context.Environment.Meta; meta.Origin != format.FromTranscript || !row.At.Equal(meta.SealedAt.Truncate(time.Microsecond)) {
		slot.At = row.At.Truncate(slotLength)
	}
	c.slots[name][slot.At.Unix()] = plus(c.slots[name][slot.At.Unix()], slot)
	return nil
}

type activityQuery struct {
	Agent   string    `query:"agent"`
	Project string    `query:"project" doc:"A folder that holds the session's, or one element of its path"`
	Since   time.Time `query:"since" doc:"This and until bound the slots' starts"`
	Until   time.Time `query:"until"`
}

func (s *Server) activity(ctx context.Context, _ *caller, in *activityQuery) (api.Activity, error) {
	c := &s.counted
	c.mu.Lock()
	defer c.mu.Unlock()
	size, err := logged(ctx, s, func(_ *ledger.Reader, log format.Log, size *int64) error { *size = log.Size; return nil })
	for err == nil && c.leaves < size {
		span := ledger.Span{From: c.leaves, To: min(c.leaves+countStride, size)}
		if err = s.Ledger.View(ctx, func(r *ledger.Reader) error { return r.Span(span, c.add) }); err == nil {
			c.leaves = span.To
		}
	}
	if err != nil {
		return api.Activity{}, err
	}
	return view(ctx, s, func(r *ledger.Reader, out *api.Activity) error {
		sessions, err := r.Sessions(ledger.Filter{Agent: in.Agent, Project: in.Project})
		sums := map[int64]api.Slot{}
		for _, session := range sessions {
			for _, slot := range c.slots[[2]string{session.Agent, session.Session}] {
				if slot.At.IsZero() {
					slot.At = session.EndedAt.Truncate(slotLength)
				}
				if at := slot.At.Unix(); !slot.At.Before(in.Since) && (in.Until.IsZero() || !slot.At.After(in.Until)) {
					sums[at] = plus(sums[at], slot)
				}
			}
		}
		out.Slots = slices.SortedFunc(maps.Values(sums), func(a, b api.Slot) int { return a.At.Compare(b.At) })
		return err
	})
}
