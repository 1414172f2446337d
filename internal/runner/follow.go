package runner

import (
	"context"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/ledger"
)

// A Feed reads a session's events in order, and keeps none. It serves one goroutine.
type Feed struct {
	r *Runner
	cursor
	since int64
}

// Feed returns a session's events from seq since on.
func (r *Runner) Feed(s Session, since int64) *Feed {
	return &Feed{r, cursor{agent: s.AgentID, session: s.ID}, since}
}

// After makes the feed go on after the event with an id, or from the start if none has it.
func (f *Feed) After(ctx context.Context, id string) error {
	start, found := f.cursor, false
	err := f.r.Ledger.View(ctx, func(view *ledger.Reader) error {
		return f.read(view, func(e *entry, _ int64) error {
			if found {
				return ledger.Stop
			}
			found = e.isEvent() && e.ID == id
			return nil
		})
	})
	if !found {
		f.cursor = start
	}
	return err
}

// pageBytes ends a page of events early.
const pageBytes = 4 << 20

// Next returns up to limit of the events that are there now, and whether there are more.
func (f *Feed) Next(ctx context.Context, limit int) (events []harness.Event, more bool, err error) {
	size := 0
	err = f.r.Ledger.View(ctx, func(view *ledger.Reader) error {
		return f.read(view, func(e *entry, seq int64) error {
			if !e.isEvent() || seq < f.since {
				return nil
			} else if more = len(events) == limit || size >= pageBytes; more {
				return ledger.Stop
			}
			events, size = append(events, e.event(f.session, seq)), size+len(e.Payload)
			return nil
		})
	})
	return events, more, err
}
