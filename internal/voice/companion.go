package voice

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/record"
	"github.com/purser-project/purser/internal/voice/live"
)

// The defaults of [Options].
const (
	DefaultModel = "gpt-live-1.1"
	DefaultVoice = "marin"
	DefaultCap   = 5.0
	DefaultIdle  = 5 * time.Minute
)

// Options say whom a companion talks to, and about what.
type Options struct {
	Config  *config.Config
	Ledger  *ledger.Ledger
	Agent   Agent
	Profile Profile
	// Dir is the agent's folder, and User the person who speaks.
	Dir, User string
	// Live has no Key if the user has none. Typed requests still work.
	Live live.Settings
	// Cap is the most dollars to spend in a day, and Idle how long a call lasts with no
	// word from the user. Zero is no limit.
	Cap  float64
	Idle time.Duration
	// ApproveByVoice lets a spoken word approve a held call.
	ApproveByVoice bool
	// Log may be nil.
	Log *slog.Logger
}

// A Companion stands between one agent, the pages that show it, and at most one call.
// It is safe for concurrent use, and must be closed before its ledger is.
type Companion struct {
	o       Options
	run     string
	gate    *gate.Gate
	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	outgo   chan struct{} // wakes the outbox

	storing  sync.Mutex
	cleaning sync.Mutex
	cleaner  *record.Cleaner

	mu       sync.Mutex // guards the rest, and all of a call
	session  string
	state    string
	feed     feed
	talk     transcript
	requests []*request
	holds    []*hold
	words    words
	pages    map[*page]bool
	call     *call
	message  string // why there is no call
	meter    meter
}

// New returns a companion with no call yet.
func New(o Options) (*Companion, error) {
	o.Log, o.Live.Model, o.Live.Voice = cmp.Or(o.Log, slog.New(slog.DiscardHandler)), cmp.Or(o.Live.Model, DefaultModel), cmp.Or(o.Live.Voice, DefaultVoice)
	cleaner, err := record.NewCleaner(o.Config)
	if err != nil {
		return nil, err
	}
	c := &Companion{
		o: o, run: rand.Text(), gate: &gate.Gate{Config: o.Config, Ledger: o.Ledger}, cleaner: cleaner, outgo: make(chan struct{}, 1),
		state: "unknown", pages: map[*page]bool{}, words: newWords(),
	}
	if o.Live.Key == "" {
		c.message = noKey
	}
	c.closing, c.stop = context.WithCancel(context.Background())
	c.storeUsage()
	c.running.Go(c.runOutbox)
	c.running.Go(c.keepBooks)
	return c, nil
}

// Close hangs up, and seals what is not yet sealed.
func (c *Companion) Close() {
	c.mu.Lock()
	c.hangUp("The agent has ended.")
	c.stop()
	c.mu.Unlock()
	c.running.Wait()
	c.sealRequests()
	c.storeUsage()
}

// keepBooks does all that needs the ledger, so that no audio waits for it.
func (c *Companion) keepBooks() {
	for turn := 1; ; turn++ {
		select {
		case <-c.closing.Done():
			return
		case <-time.After(200 * time.Millisecond):
		}
		c.sealRequests()
		c.followHolds()
		c.mu.Lock()
		due := c.meter.unstored > 0 && (turn%25 == 0 || c.call == nil) || c.meter.day != today()
		c.mu.Unlock()
		if due {
			c.storeUsage()
		}
	}
}

// Observe takes the agent's next event. It never waits.
func (c *Companion) Observe(r Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	was := c.state
	if session, state := cmp.Or(r.Session, c.session), cmp.Or(r.State, c.state); session != c.session || state != c.state {
		c.session, c.state = session, state
		c.changed()
	}
	c.feed.add(r, c.call != nil, time.Now())
	if was == "needs_operator" && c.state != was {
		c.feed.retract(announcement(was))
	}
	if news := announcement(c.state); c.call != nil && c.state != was && news != "" && was != "unknown" {
		c.feed.announce(news)
	}
}

func (c *Companion) clean(text string) string {
	c.cleaning.Lock()
	defer c.cleaning.Unlock()
	if key := c.o.Live.Key; len(key) >= 8 { // whatever its shape; a shorter one is a proxy's placeholder
		text = strings.ReplaceAll(text, key, "…")
	}
	return c.cleaner.Text(text)
}

// View returns what a page that does not hold the call shows.
func (c *Companion) View() api.Talk {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.view(nil)
}

func (c *Companion) view(p *page) api.Talk {
	v := api.Talk{
		Agent:    api.TalkAgent{Name: c.o.Profile.Name, Product: c.o.Profile.Product, Session: c.session, State: c.state, Steers: c.o.Profile.Steers},
		Call:     api.TalkCall{State: "off", Message: c.message, Seconds: float64(int(c.meter.run)), Spent: c.meter.spent(), Cap: c.o.Cap},
		Captions: c.talk.captions(), Unsent: c.talk.unsent(), Run: c.run,
	}
	if p != nil {
		v.Obeyed = p.obeyed
	}
	if k := c.call; k != nil {
		v.Call.State, v.Call.Mine, v.Call.Muted = k.state, k.page == p, k.muted
	}
	for _, r := range c.requests[max(len(c.requests)-shownRequests, 0):] {
		shown := r.TalkRequest
		shown.Text = r.shown
		v.Requests = append(v.Requests, shown)
	}
	for _, h := range c.holds {
		v.Holds = append(v.Holds, api.TalkHold{Hold: h.Wire(), Word: h.word})
	}
	return v
}

// changed has every page shown the state anew. The caller holds mu.
func (c *Companion) changed() {
	for p := range c.pages {
		wake(p.stale)
	}
}

func wake(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
