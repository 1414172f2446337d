package voice

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/voice/live"
)

func companion(t *testing.T) *Companion {
	l := ledgertest.New(t)
	cfg := &config.Config{Home: l.Home, DB: l.Location, Machine: agent.Machine{Home: t.TempDir(), OS: runtime.GOOS, Getenv: func(string) string { return "" }}}
	c, err := New(Options{Config: cfg, Ledger: l.Ledger, Live: live.Settings{Key: "an-odd-key"}, Cap: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// staged returns a call that goes nowhere, and whose time passes only in calls of tend.
func staged(t *testing.T) (*Companion, *call, time.Time) {
	c, now := companion(t), time.Now()
	c.stop()
	c.running.Wait()
	l := &leg{conn: &live.Conn{}, heard: now, writes: make(chan func() error, 16), unacked: map[string]int{}}
	c.call = &call{state: "live", end: func() {}, leg: l, audio: now, active: now}
	return c, c.call, now
}

func TestContextFromWhileItDialedWaitsForTheUser(t *testing.T) {
	c, k, now := staged(t)
	k.dialing, k.loud = true, now
	c.Observe(Record{Text: "news", Urgent: true})
	c.tend(k, now)
	k.dialing = false
	if c.tend(k, now.Add(tick)); len(k.leg.writes) > 0 {
		t.Error("context came while the user spoke")
	}
	if c.tend(k, now.Add(floorTime+tick)); len(k.leg.writes) != 1 {
		t.Error("context did not come afterwards")
	}
}

func TestPhantomWordsKeepNoCallAlive(t *testing.T) {
	for _, sound := range []bool{true, false} {
		c, k, now := staged(t)
		c.o.Idle, now = time.Minute, now.Add(time.Minute)
		if k.audio = now; sound {
			k.loud = now
		}
		c.hear(k, k.leg, &live.Event{Type: "session.input_transcript.delta", Delta: "Thank you."}, now)
		if c.tend(k, now.Add(tick)); (c.call != nil) != sound {
			t.Errorf("with sound %v: %q", sound, c.message)
		}
	}
}

func TestAStalledServiceIsDialedAgainAndThePageNotBlamed(t *testing.T) {
	c, k, now := staged(t)
	k.relaying = true
	if c.tend(k, now.Add(deafTime+tick)); c.call == nil {
		t.Fatal(c.message)
	}
	if c.tend(k, now.Add(ackTime+tick)); k.state != "reconnecting" {
		t.Errorf("the call is %s", k.state)
	}
}

func TestStaleNewsIsNotAnnounced(t *testing.T) {
	c, _, _ := staged(t)
	c.Observe(Record{State: "working"})
	c.Observe(Record{State: "needs_operator"})
	c.held(&gate.Hold{})
	if len(c.feed.news) != 2 {
		t.Fatal(c.feed.news)
	}
	c.Observe(Record{State: "working"})
	if c.settled(c.holds[0], gate.Rejected); len(c.feed.news) > 0 {
		t.Error(c.feed.news)
	}
}

func TestTheKeyInAnErrorStaysFromThePage(t *testing.T) {
	c, k, now := staged(t)
	e := &live.Event{Type: "error"}
	e.Error.Message = "no access for an-odd-key"
	if c.hear(k, k.leg, e, now); c.View().Call.Message != "OpenAI reports: no access for …" {
		t.Error(c.View().Call.Message)
	}
}

func TestALongRequestIsShownCutAndALateOneFails(t *testing.T) {
	c, _, _ := staged(t)
	c.typed("k", strings.Repeat("x", maxTyped))
	if r := c.View().Requests[0]; len(r.Text) > maxShown || r.Status != failed || len(c.requests[0].message) != maxTyped {
		t.Errorf("%s, with %d bytes", r.Status, len(r.Text))
	}
}

func TestTheCapIsLiftedOnANewDay(t *testing.T) {
	c := companion(t)
	c.mu.Lock()
	c.meter.stored, c.meter.day = 3600, "2020-01-01"
	c.mu.Unlock()
	for deadline := time.Now().Add(time.Minute); c.View().Call.Spent > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("another day's calls still count")
		}
	}
}

func TestAQuestionWithNoMarkApprovesNothing(t *testing.T) {
	for said, want := range map[string]bool{
		"is it walnut": false, "um is the word walnut": false, "do I approve walnut": false, "Is walnut the word.": false,
		"the word is walnut": true, "it is walnut": true, "do it, walnut": true,
	} {
		if approves(said, "walnut") != want {
			t.Errorf("%q: want %v", said, want)
		}
	}
}
