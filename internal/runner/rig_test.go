package runner

import (
	"context"
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

// A play is what a test's harness gets for one step.
type play struct {
	ctx    context.Context
	events harness.Events
	harness.Tools
	yield func(harness.Event, error) bool
}

func (p play) emit(t harness.Type, payload any) bool {
	return p.yield(harness.NewEvent(t, payload), nil)
}

func (p play) say(text string) error {
	p.emit(harness.AssistantMessage, harness.Message{Content: harness.TextBlocks(text), StopReason: "end_turn"})
	return nil
}

func (p play) prompt() string {
	e, _ := p.events.Latest(harness.UserMessage)
	return harness.TextOf(of[harness.Message](e).Content)
}

// relay executes a call, and answers with its result.
func (p play) relay(call harness.Call) error {
	result, err := p.Execute(p.ctx, call)
	if err != nil {
		return err
	}
	return p.say(string(result.Code) + "|" + harness.TextOf(result.Content))
}

type scripted struct {
	step    func(play) error
	changes chan harness.Lifecycle
}

func (scripted) Info() harness.Info {
	return harness.Info{Name: "scripted", Version: "1", Compatibility: harness.Compatibility}
}

func (s scripted) Step(ctx context.Context, _ harness.Session, events harness.Events, tools harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		open := true
		guard := func(e harness.Event, err error) bool { open = open && yield(e, err); return open }
		if err := s.step(play{ctx, events, tools, guard}); err != nil {
			guard(harness.Event{}, err)
		}
	}
}

func (s scripted) Lifecycle(_ context.Context, _ harness.Session, change harness.Lifecycle) error {
	s.changes <- change
	return nil
}

// A bench is a ledger with one worker and one session.
type bench struct {
	*Runner
	l       *ledgertest.Ledger
	t       *testing.T
	session Session
	changes chan harness.Lifecycle
}

const policyText = `
deny: [{id: no-deny, pattern: 'echo deny', reason: a test}]
ask: [{id: greet, pattern: 'echo ask', reason: a person must see it}]
`

func start(t *testing.T, step func(play) error, tweaks ...func(*Agent)) *bench {
	t.Helper()
	t.Parallel()
	b := &bench{l: ledgertest.New(t), t: t, changes: make(chan harness.Lifecycle, 1000)}
	must(0, os.WriteFile(filepath.Join(b.l.Home, "policy.yaml"), []byte(policyText), 0o600))
	b.Runner = b.worker(step)
	a := Agent{Name: "bot", Harness: "scripted"}
	for _, tweak := range tweaks {
		tweak(&a)
	}
	b.session = must(b.Create(t.Context(), Plan{Agent: a, Owner: "ada"}))
	return b
}

func (b *bench) worker(step func(play) error) *Runner {
	machine := agent.Machine{Home: b.t.TempDir(), OS: runtime.GOOS, Getenv: func(string) string { return "" }}
	r := must(New(Options{
		Config: &config.Config{Home: b.l.Home, DB: b.l.Location, Machine: machine, Workspaces: b.t.TempDir()}, Ledger: b.l.Ledger, NoSandbox: true,
		Harness: func(context.Context, *Agent) (harness.Harness, error) { return scripted{step, b.changes}, nil },
	}))
	b.t.Cleanup(r.Close)
	return r
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func of[T any](e harness.Event) (payload T) {
	must(0, e.Decode(&payload))
	return payload
}

func message(text string) Post {
	return Post{Event: harness.NewEvent(harness.UserMessage, harness.Message{Content: harness.TextBlocks(text)}), Sender: "ada"}
}

func (b *bench) send(text string) harness.Event {
	return must(b.Post(b.t.Context(), b.session.ID, message(text)))
}

func (b *bench) stopTurn() {
	must(b.Post(b.t.Context(), b.session.ID, Post{Event: harness.Event{Type: harness.Interrupt}}))
}

func (b *bench) until(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("still waiting for %s: %s", what, b.story())
		}
	}
}

func (b *bench) settled() string {
	b.t.Helper()
	b.until("the turn's end", func() bool { return !must(b.Busy(b.t.Context(), b.session.ID)) })
	return b.story()
}

func (b *bench) turn(text string) string {
	b.t.Helper()
	b.send(text)
	return b.settled()
}

func (b *bench) held() string {
	b.t.Helper()
	var holds []string
	b.until("a hold", func() bool {
		s := must(b.state(b.t.Context(), b.session.ID))
		holds = s.Waits
		return s.Job == "" && len(holds) > 0
	})
	return holds[0]
}

func (b *bench) answer(hold string, approve bool) {
	must(b.gate.Answer(b.t.Context(), hold, gate.Answer{Approve: approve, By: "bo"}))
}

func (b *bench) events() []harness.Event {
	events, _, err := b.Feed(b.session, 0).Next(b.t.Context(), 1e6)
	return must(events, err)
}

// story tells the log in a line, without what every turn has.
func (b *bench) story() string {
	var words []string
	for _, e := range b.events() {
		word := string(e.Type)
		switch e.Type {
		case harness.Provision:
			continue
		case harness.Status:
			if word = "[" + of[Change](e).Reason + "]"; word == "[start]" {
				continue
			}
		case harness.UserMessage:
			word = ">" + harness.TextOf(of[harness.Message](e).Content)
		case harness.AssistantMessage:
			word, _, _ = strings.Cut("<"+harness.TextOf(of[harness.Message](e).Content), "|")
		case harness.ToolResult:
			word = "result(" + string(of[harness.Result](e).Code) + ")"
		case harness.Error:
			word = "error(" + of[harness.Problem](e).Type + ")"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (b *bench) told() (all string) {
	for len(b.changes) > 0 {
		all += " " + string(<-b.changes)
	}
	return strings.TrimSpace(all)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

// counted returns a call that the policy takes for a command, and that only counts its runs.
func counted(id, command string, runs *atomic.Int64) harness.Call {
	return harness.Call{ID: id, Name: "bash", Input: agent.Raw(map[string]string{"command": command}), Func: func(context.Context) harness.Result {
		runs.Add(1)
		return harness.Result{Content: harness.TextBlocks("ran")}
	}}
}

func use(id, name, input string) harness.Call {
	return harness.Call{ID: id, Name: name, Input: json.RawMessage(input)}
}
