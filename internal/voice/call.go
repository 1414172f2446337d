package voice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/voice/live"
)

const (
	tick = 25 * time.Millisecond
	// The model decides whether to delegate just after the user stops, and context that
	// arrives then distracts it. So context waits, though not for ever.
	floorTime, maxFloor = 2 * time.Second, 10 * time.Second
	// A delegation can come before the last of its words.
	delegateAfter, wordGap, delegateBy = 650 * time.Millisecond, 450 * time.Millisecond, 3 * time.Second
	judgeAfter                         = 800 * time.Millisecond
	deafTime                           = 5 * time.Second  // without audio from the page
	ackTime                            = 20 * time.Second // without any append acknowledged, or any event at all
	// The transcript has phantom words in silence. Real ones come within this time of a sound.
	audibleTime = 5 * time.Second
	// A session is replaced in a quiet moment before it expires, and at the last whatever is going on.
	rollEarly, rollLate = time.Minute, 15 * time.Second
	// Each new session is billed, so a line that keeps dropping is given up.
	maxDrops, dropWindow = 2, 5 * time.Minute
	maxUnacked           = 4000 // bytes
	maxSpokenHistory     = 2500
)

// A call lasts from the user's Start until a hang-up, over one session of the service after
// another. Its fields are guarded by the companion's mu.
type call struct {
	ctx   context.Context
	end   context.CancelFunc
	page  *page
	state string
	muted bool
	leg   *leg // nil until the first is up, and after a drop

	relaying bool // the page waits while the service takes its frame
	dialing  bool
	redial   time.Time // not before
	drops    []time.Time

	audio    time.Time // the page's last frame
	loud     time.Time // its last that was not silence
	heard    time.Time // the user's last transcribed words
	spoke    time.Time // the voice's
	active   time.Time
	floored  time.Time // since when context has waited for the user
	unjudged *line
	asked    []delegation
}

func (k *call) audible(now time.Time) bool { return now.Sub(k.loud) < audibleTime }

type delegation struct {
	leg    *leg
	id     string
	offset int64
	at     time.Time
}

// start begins a call, or moves it to another page. The caller holds mu.
func (c *Companion) start(p *page) {
	now := time.Now()
	switch c.changed(); {
	case c.closing.Err() != nil:
	case c.call != nil:
		c.call.page, c.call.audio, c.call.active = p, now, now
	case c.o.Live.Key == "":
		c.message = noKey
	case c.overCap():
		c.message = c.capMessage()
	default:
		k := &call{page: p, state: "connecting", audio: now, active: now}
		k.ctx, k.end = context.WithCancel(c.closing)
		c.call, c.message = k, ""
		c.running.Go(func() {
			for ticks := time.NewTicker(tick); k.ctx.Err() == nil; <-ticks.C {
				c.mu.Lock()
				if c.call == k {
					c.tend(k, time.Now())
				}
				c.mu.Unlock()
			}
		})
	}
}

func (c *Companion) overCap() bool { return c.o.Cap > 0 && c.meter.spent() >= c.o.Cap }

func (c *Companion) capMessage() string {
	return fmt.Sprintf("Today's calls have reached the cap of $%.2f. Raise it with --cap; typed requests still work.", c.o.Cap)
}

// hangUp ends the call, if there is one. The caller holds mu.
func (c *Companion) hangUp(why string) {
	k := c.call
	if k == nil {
		return
	}
	for _, d := range k.asked { // the user was told that these are on their way
		c.delegate(d)
	}
	c.call, c.message, c.feed.news = nil, why, nil
	c.feed.forget()
	k.end()
	k.leg.retire()
	c.changed()
}

// tend does whatever has come due. The caller holds mu.
func (c *Companion) tend(k *call, now time.Time) {
	switch {
	case now.Sub(k.audio) > deafTime && !k.relaying:
		c.hangUp("The page sent no audio for 5 seconds, so the call was ended. Check the microphone.")
		return
	case c.overCap():
		c.hangUp(c.capMessage())
		return
	case c.o.Idle > 0 && now.Sub(k.active) > c.o.Idle:
		c.hangUp("The call was ended after " + term.Span(c.o.Idle) + " without a word from you. The agent works on.")
		return
	}
	if k.unjudged != nil && now.Sub(k.unjudged.grew) > judgeAfter {
		l := k.unjudged
		k.unjudged = nil
		c.judge(l, k.audible(now))
	}
	k.asked = slices.DeleteFunc(k.asked, func(d delegation) bool {
		waited := now.Sub(d.at)
		due := waited > delegateBy || waited > delegateAfter && now.Sub(k.heard) > wordGap && k.unjudged == nil
		if due {
			c.delegate(d)
		}
		return due
	})
	userSpeaks := now.Sub(k.loud) < floorTime || now.Sub(k.heard) < floorTime
	if l := k.leg; !k.dialing && now.After(k.redial) && (l == nil || l.expiring(now, !userSpeaks && now.Sub(k.spoke) > floorTime && len(k.asked) == 0)) {
		c.dial(k)
	}
	l := k.leg
	switch {
	case l == nil || k.dialing:
		k.floored = now
	case len(l.unacked) > 0 && now.Sub(l.acked) > ackTime || now.Sub(l.heard) > ackTime:
		c.dropped(k, l, "OpenAI stopped answering")
	case !c.feed.due(now) || l.unackedBytes() > maxUnacked:
		k.floored = now
	case !userSpeaks || now.Sub(k.floored) > maxFloor:
		k.floored = now
		c.tell(l, c.feed.take()...)
	}
}

// delegate passes on the speech that a delegation is about. The caller holds mu.
func (c *Companion) delegate(d delegation) {
	if r := c.passOn(c.talk.take(d.leg, d.offset+delegateBy.Milliseconds())); r != nil {
		r.leg, r.delegation = d.leg, d.id
	} else {
		c.tell(d.leg, addition{live.Thinking, d.id, nothingHeard})
	}
}

// history is what a new session needs to go on from the last.
func (c *Companion) history() (messages []live.Message) {
	size := 0
	for _, l := range slices.Backward(c.talk.lines) {
		text := middleCut(l.words(), maxSpokenHistory/3)
		if size += len(text) + 8; size > maxSpokenHistory || len(messages) == 100 {
			break
		} else if text != "" {
			messages = append(messages, live.Message{Role: map[bool]string{true: "user", false: "assistant"}[l.user], Text: text})
		}
	}
	if past := c.feed.past(); past != "" { // as the voice's own notes, and never as anybody's order
		messages = append(messages, live.Message{Role: "assistant", Text: past})
	}
	slices.Reverse(messages)
	for _, m := range messages {
		c.exposed(m.Text)
	}
	return messages
}

// dial starts the call's next session. The caller holds mu.
func (c *Companion) dial(k *call) {
	history := c.history()
	c.feed.forget()
	k.dialing = true
	c.running.Go(func() {
		c.storeUsage() // other calls count toward the cap too
		conn, err := live.Dial(k.ctx, c.o.Live, instructions(c.o.Profile), history)
		c.mu.Lock()
		defer c.mu.Unlock()
		k.dialing = false
		_, refused := errors.AsType[*live.RefusedError](err)
		switch {
		case err == nil && c.call != k:
			c.open(k, conn).retire()
		case c.call != k:
		case err == nil:
			k.leg.retire()
			k.leg, k.state, c.message = c.open(k, conn), "live", ""
			if k.muted {
				k.leg.mute(true)
			}
			c.changed()
		case k.leg != nil: // the old one has a while yet
			k.redial = time.Now().Add(5 * time.Second)
		case refused || k.state == "connecting":
			c.hangUp(c.clean(err.Error()) + ". The agent works on.")
		default:
			c.dropped(k, nil, c.clean(err.Error()))
		}
	})
}

// dropped has the call reconnect, unless it has done so too often. The caller holds mu.
func (c *Companion) dropped(k *call, l *leg, why string) {
	if c.call != k || k.leg != l {
		return
	}
	now := time.Now()
	l.retire()
	k.drops = append(slices.DeleteFunc(k.drops, func(at time.Time) bool { return now.Sub(at) > dropWindow }), now)
	if k.leg = nil; len(k.drops) > maxDrops {
		c.hangUp("The call keeps dropping (" + why + "). The agent works on; start again when you like.")
		return
	}
	k.state, k.redial, c.message = "reconnecting", now.Add(time.Duration(len(k.drops)-1)*time.Second), "The call dropped ("+why+")."
	c.changed()
}
