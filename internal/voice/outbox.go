package voice

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/voice/live"
)

// Where a request comes from, and how it stands.
const (
	spoken, typed, approval = "spoken", "typed", "approval"

	queued, sent, received, uncertain, failed = "queued", "sent", "received", "uncertain", "failed"
)

const (
	maxRequests   = 1000
	shownRequests = 30
	maxQueued     = 20
	maxTyped      = 100_000 // bytes
	maxShown      = 4000    // bytes of a request in the state, which a page gets many times a second
	deliverTime   = time.Minute
)

// A request is offered to the agent once, whatever comes of that.
type request struct {
	api.TalkRequest
	key     string // the page's, for a typed one
	shown   string
	message string // what the agent gets
	at      time.Time
	taken   bool
	// leg and delegation say where the voice waits to hear of it.
	leg        *leg
	delegation string
	// unsealed is what the ledger has yet to be told.
	unsealed []capsule.Spec
}

// submit queues a request. The caller holds mu.
func (c *Companion) submit(source, words, message string) *request {
	r := &request{TalkRequest: api.TalkRequest{ID: uuid.NewString(), Text: words, Source: source, Status: queued}, shown: middleCut(words, maxShown), message: message, at: time.Now()}
	waiting := 0
	for _, other := range c.requests {
		if !other.taken {
			waiting++
		}
	}
	if c.requests = append(c.requests, r); len(c.requests) > maxRequests {
		c.requests = slices.Delete(c.requests, 0, 1)
	}
	switch c.changed(); {
	case len(words) > maxTyped:
		r.taken, r.Status, r.Text, r.Detail = true, failed, capsule.Quote(words), "It has over 100,000 bytes."
	case c.closing.Err() != nil:
		r.taken, r.Status, r.Detail = true, failed, "The agent has ended."
	case waiting >= maxQueued:
		r.taken, r.Status, r.Detail = true, failed, "20 requests wait already."
	default:
		r.unsealed = []capsule.Spec{r.spec()}
		wake(c.outgo)
	}
	return r
}

func (r *request) spec() capsule.Spec {
	spec := capsule.Spec{Key: r.ID, Kind: capsule.KindPrompt, Timestamp: r.at, Prompt: r.Text, Summary: r.Source + " request"}
	if r.Source == approval {
		spec.Kind, spec.Prompt, spec.Summary = capsule.KindNote, "", "the agent is told of the approval"
	}
	spec.Structured = agent.Raw(format.Request{Source: r.Source, Delivered: r.message})
	return spec
}

// passOn sends the user's lines, if there are any. The caller holds mu.
func (c *Companion) passOn(lines []*line, said string) *request {
	if said == "" {
		return nil
	}
	return c.submit(spoken, said, spokenRequest(lines))
}

// typed takes a request from a page, once for each key. The caller holds mu.
func (c *Companion) typed(key, text string) {
	if text = strings.TrimSpace(text); text == "" || key != "" && slices.ContainsFunc(c.requests, func(r *request) bool { return r.key == key }) {
		return
	}
	c.submit(typed, text, text).key = key
	if c.call != nil {
		c.call.active = time.Now()
		c.feed.add(Record{Text: string(agent.Raw(map[string]string{"event": "typed_request", "text": c.clean(middleCut(text, maxTyped))})), Urgent: true}, true, time.Now())
	}
}

// Received says that the agent has shown a request back, and whether its text was the same.
func (c *Companion) Received(id string, same bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.requests, func(r *request) bool { return r.ID == id })
	if i < 0 || c.requests[i].Status == received {
		return
	}
	r := c.requests[i]
	if doubted := r.Status == uncertain; !same {
		r.Detail = "The agent showed it back with another text."
	} else if r.Status, r.Detail = received, ""; doubted {
		r.remark("the request did arrive", "")
	}
	c.changed()
}

func (r *request) remark(summary string, status capsule.Status) {
	r.unsealed = append(r.unsealed, capsule.Spec{
		Key: r.ID + ":" + r.Status, ParentKey: r.ID, Kind: capsule.KindNote, Timestamp: time.Now(), Summary: summary, Status: status,
	})
}

func (c *Companion) runOutbox() {
	for c.closing.Err() == nil {
		c.mu.Lock()
		var r *request
		if i := slices.IndexFunc(c.requests, func(r *request) bool { return !r.taken }); i >= 0 {
			r = c.requests[i]
			r.taken = true
		}
		c.mu.Unlock()
		if r != nil {
			c.deliver(r)
			continue
		}
		select {
		case <-c.closing.Done():
		case <-c.outgo:
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.requests {
		if !r.taken {
			r.taken, r.Status, r.Detail = true, failed, "The agent has ended."
			c.changed()
			r.remark("the request was not delivered: the agent had ended", capsule.StatusFailure)
		}
	}
}

func (c *Companion) deliver(r *request) {
	c.sealRequests() // so that the request comes before the work
	ctx, cancel := context.WithTimeout(c.closing, deliverTime)
	defer cancel()
	err := c.o.Agent.Deliver(ctx, r.ID, r.message)
	c.mu.Lock()
	defer c.mu.Unlock()
	status := sent
	switch {
	case r.Status == received: // the echo was quicker than the answer
	case err == nil:
		r.Status = sent
	case errors.Is(err, ErrUncertain) || ctx.Err() != nil:
		status, r.Status, r.Detail = uncertain, uncertain, c.clean(err.Error())
		r.remark("the request may not have arrived: "+r.Detail, capsule.StatusPartial)
	default:
		status, r.Status, r.Detail = failed, failed, c.clean(err.Error())
		r.remark("the request was not delivered: "+r.Detail, capsule.StatusFailure)
	}
	if k := c.call; k != nil && k.leg != nil && (r.Source == spoken || status != sent) {
		if k.leg != r.leg { // a delegation means nothing to another session
			r.delegation = ""
		}
		c.tell(k.leg, addition{live.Commentary, r.delegation, receipt(status)})
	}
	r.leg, r.message = nil, ""
	c.changed()
}

// sealRequests seals what it can. The rest waits until the session has a name and the ledger answers.
func (c *Companion) sealRequests() {
	c.mu.Lock()
	w := ledger.Write{Agent: c.o.Profile.Name, Session: c.session, Origin: format.FromVoice, Sender: c.o.User, Dir: c.o.Dir}
	var owed []*request
	for _, r := range c.requests {
		if len(r.unsealed) > 0 {
			w.Specs, owed = append(w.Specs, r.unsealed...), append(owed, r)
		}
	}
	c.mu.Unlock()
	if w.Session == "" || len(w.Specs) == 0 {
		return
	}
	if !c.o.Config.Excluded(c.o.Dir) {
		c.cleaning.Lock()
		for i := range w.Specs {
			c.cleaner.Clean(&w.Specs[i], false)
		}
		c.cleaning.Unlock()
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		if _, err := c.o.Ledger.Append(ctx, w); err != nil {
			c.o.Log.Warn("could not seal a request", "error", err)
			if _, refused := errors.AsType[*ledger.RefusedError](err); !refused {
				return
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range owed {
		r.unsealed = slices.DeleteFunc(r.unsealed, func(spec capsule.Spec) bool {
			return slices.ContainsFunc(w.Specs, func(sealed capsule.Spec) bool { return sealed.Key == spec.Key })
		})
	}
}
