package voice

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/coder/websocket"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/voice/live"
)

// A page is one browser tab. All see the state, and one at a time holds the call.
type page struct {
	stale  chan struct{}
	audio  chan []byte
	obeyed int
}

// play drops audio that a page is too slow for: late speech is worse than none.
func (p *page) play(samples []byte) {
	select {
	case p.audio <- samples:
	default:
	}
}

// showEvery is the least time between two states that a page is sent.
const showEvery = 50 * time.Millisecond

// Attend serves one page's socket, as [api.Talk] describes, until either side is done.
func (c *Companion) Attend(ctx context.Context, socket *websocket.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closing, func() { time.AfterFunc(4*showEvery, cancel) })() // time for the last state
	p := &page{stale: make(chan struct{}, 1), audio: make(chan []byte, 250)}
	c.mu.Lock()
	c.pages[p] = true
	c.mu.Unlock()
	wake(p.stale)
	go func() {
		defer cancel()
		c.show(ctx, socket, p)
	}()
	socket.SetReadLimit(1 << 20)
	for {
		kind, message, err := socket.Read(ctx)
		if err != nil {
			break
		} else if kind == websocket.MessageBinary {
			c.relay(p, message)
		} else if order := (api.TalkOrder{}); agent.Unmarshal(message, &order) == nil {
			c.obey(p, order)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.pages, p); c.call != nil && c.call.page == p {
		c.hangUp("The page that held the call was closed.")
	}
}

func (c *Companion) show(ctx context.Context, socket *websocket.Conn, p *page) {
	var rest <-chan time.Time
	for stale := p.stale; ; {
		kind, message := websocket.MessageBinary, []byte(nil)
		select {
		case <-ctx.Done():
			return
		case <-rest:
			stale = p.stale
			continue
		case message = <-p.audio:
		case <-stale:
			c.mu.Lock()
			view := c.view(p)
			c.mu.Unlock()
			message, _ = api.Marshal(view) // it is all text and numbers
			kind, stale, rest = websocket.MessageText, nil, time.After(showEvery)
		}
		patience, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := socket.Write(patience, kind, message)
		if cancel(); err != nil {
			return
		}
	}
}

// relay passes a frame on at once, and keeps none.
func (c *Companion) relay(p *page, samples []byte) {
	if len(samples) == 0 || len(samples)%2 != 0 || len(samples) > live.BytesPerSecond {
		return
	}
	c.mu.Lock()
	k := c.call
	if k == nil || k.page != p {
		c.mu.Unlock()
		return
	}
	if k.audio = time.Now(); k.muted {
		clear(samples)
	} else if isLoud(samples) {
		k.loud = k.audio
	}
	l := k.leg
	if l != nil {
		l.streamed += float64(len(samples)) / live.BytesPerSecond
		c.bill(l, l.streamed)
	}
	k.relaying = true
	c.mu.Unlock()
	if l != nil && l.conn.Audio(samples) != nil {
		l.conn.Abort() // which its reader notices
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	k.audio, k.relaying = time.Now(), false
}

// isLoud reports whether a frame is above a quiet room's 1.5% of full scale.
func isLoud(samples []byte) bool {
	const threshold = 0.015 * 32768
	sum := 0.0
	for i := 0; i < len(samples); i += 2 {
		sample := float64(int16(binary.LittleEndian.Uint16(samples[i:])))
		sum += sample * sample
	}
	return sum/float64(len(samples)/2) > threshold*threshold
}

func (c *Companion) obey(p *page, order api.TalkOrder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p.obeyed++
	switch k := c.call; order.Type {
	case "start":
		c.start(p)
	case "end":
		c.hangUp("")
	case "microphone_lost": // which a tab may also report while it closes
		if k != nil && k.page == p {
			c.hangUp("The page that held the call was closed, or lost its microphone.")
		}
	case "mute", "unmute":
		if k != nil && k.page == p {
			if k.muted = order.Type == "mute"; k.leg != nil {
				k.leg.mute(k.muted)
			}
		}
	case "request":
		c.typed(order.ID[:min(len(order.ID), 128)], order.Text)
	case "send_unsent":
		c.passOn(c.talk.takeAll())
	case "discard_unsent":
		c.talk.takeAll()
	}
	c.changed()
}
