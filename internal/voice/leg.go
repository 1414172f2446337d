package voice

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/voice/live"
)

// A leg is one session of the service. Its fields are guarded by the companion's mu.
type leg struct {
	conn    *live.Conn
	began   time.Time
	heard   time.Time         // its last event; its audio never pauses
	writes  chan func() error // closed once it is retired
	retired bool

	events    int
	unacked   map[string]int // the size of each append, by its id
	acked     time.Time
	delegated []string
	// What is billed is the greater of the service's figure and the audio that was sent.
	streamed, billed float64
}

// closeTime is how long the service gets to give its final usage.
const closeTime = 3 * time.Second

// open starts a leg's reader and writer. The caller holds mu.
func (c *Companion) open(k *call, conn *live.Conn) *leg {
	l := &leg{conn: conn, began: time.Now(), heard: time.Now(), writes: make(chan func() error, 256), unacked: map[string]int{}}
	read := make(chan struct{})
	c.running.Go(func() {
		defer conn.Abort()
		for write := range l.writes {
			if write() != nil {
				conn.Abort() // which the reader notices
			}
		}
		if conn.Close() == nil {
			select {
			case <-read:
			case <-time.After(closeTime):
			}
		}
	})
	c.running.Go(func() {
		defer close(read)
		c.read(k, l)
	})
	return l
}

func (l *leg) retire() {
	if l != nil && !l.retired {
		l.retired = true
		close(l.writes)
	}
}

func (l *leg) write(write func() error) {
	if l.retired {
		return
	}
	select {
	case l.writes <- write:
	default:
		l.conn.Abort() // it has taken nothing for long
	}
}

func (l *leg) mute(muted bool) { l.write(func() error { return l.conn.Mute(muted) }) }

// expiring leaves every session some life, whatever this machine's clock makes of its expiry.
func (l *leg) expiring(now time.Time, quiet bool) bool {
	life, left := l.conn.Expires.Sub(l.began), l.conn.Expires.Sub(now)
	return life > time.Second && (left < min(rollLate, life/4) || quiet && left < min(rollEarly, life/2))
}

func (l *leg) unackedBytes() (n int) {
	for _, size := range l.unacked {
		n += size
	}
	return n
}

// tell appends texts to a session. The caller holds mu.
func (c *Companion) tell(l *leg, additions ...addition) {
	if len(l.unacked) == 0 {
		l.acked = time.Now()
	}
	var all strings.Builder
	for _, a := range additions {
		l.events++
		id := "c" + strconv.Itoa(l.events)
		l.unacked[id] = len(a.text)
		_, text, _ := strings.Cut(a.text, "]\n")
		all.WriteString(cmp.Or(text, a.text))
		l.write(func() error { return l.conn.Append(a.channel, id, a.delegation, a.text) })
	}
	c.exposed(all.String()) // joined, as a word may lie across two parts
}

// bill raises what a leg has cost. The caller holds mu.
func (c *Companion) bill(l *leg, seconds float64) {
	if seconds > l.billed {
		before := int(c.meter.run)
		c.meter.add(seconds - l.billed)
		if l.billed = seconds; int(c.meter.run) != before {
			c.changed()
		}
	}
}

func (c *Companion) read(k *call, l *leg) {
	for {
		e, err := l.conn.Read(context.Background())
		c.mu.Lock()
		if err != nil {
			c.dropped(k, l, "the connection was lost")
		} else {
			c.hear(k, l, &e, time.Now())
		}
		c.mu.Unlock()
		if err != nil || e.Type == "session.closed" {
			return
		}
	}
}

// hear takes one event of the service. The caller holds mu.
func (c *Companion) hear(k *call, l *leg, e *live.Event, now time.Time) {
	switch l.heard = now; e.Type {
	case "session.output_audio.delta":
		if samples, err := base64.StdEncoding.DecodeString(e.Delta); err == nil && c.call == k && k.leg == l {
			k.page.play(samples)
		}
	case "session.input_transcript.delta":
		said := c.talk.add(true, l, e.Delta, e.Start, e.End, now)
		if k.audible(now) {
			k.active = now
		}
		if k.heard = now; c.o.ApproveByVoice {
			if k.unjudged != nil && k.unjudged != said {
				c.judge(k.unjudged, k.audible(now))
			}
			k.unjudged = said
		}
		c.changed()
	case "session.output_transcript.delta":
		k.spoke = now
		c.exposed(c.talk.add(false, l, e.Delta, e.Start, e.End, now).text)
		c.changed()
	case "session.delegation.created":
		if id := e.Delegation.ID; c.call == k && !slices.Contains(l.delegated, id) {
			l.delegated, k.asked = append(l.delegated, id), append(k.asked, delegation{l, id, e.Offset, now})
			k.active = now // a quiet microphone may never seem audible
		}
	case "session.thinking.appended", "session.commentary.appended":
		delete(l.unacked, e.ClientID)
		l.acked = now
	case "session.usage.updated":
		c.bill(l, e.Usage.Seconds)
	case "session.closed":
		c.bill(l, e.Usage.Seconds)
		if e.Reason == "content" && c.call == k && k.leg == l {
			c.hangUp("OpenAI ended the call over its content. The agent works on.")
		}
		c.dropped(k, l, "OpenAI closed it: "+middleCut(e.Reason, 100))
	case "error":
		delete(l.unacked, e.Error.ClientID)
		if c.call != k || k.leg != l {
			return
		} else if e.Error.Code == "credit_balance_exhausted" {
			c.hangUp("The OpenAI account has no credit left. The agent works on.")
		} else {
			c.message = "OpenAI reports: " + middleCut(c.clean(e.Error.Message), 500)
			c.changed()
		}
	}
}
