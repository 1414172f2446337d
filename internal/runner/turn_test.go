package runner

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func TestTheLogIsWhatTheHarnessSaw(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		token := "ghp_" + strings.Repeat("aB3x", 9)
		long := strings.Repeat("é \"quoted\" <b>\u2028\x7f\\ 😀\n", 40)
		var saw []harness.Event
		b := start(t, func(p play) error {
			p.emit(harness.AssistantThinking, harness.Thinking{Content: "think " + long, Signature: "sig"})
			for range 3 {
				p.emit(harness.AssistantDelta, harness.Delta{Delta: harness.Block{Type: "text_delta", Text: "ab"}})
			}
			call := use("a", "mine", `{"z": 1.50, "big": 123456789012345678901234567890, "text": `+string(must(json.Marshal(long)))+`}`)
			call.Func = func(context.Context) harness.Result {
				return harness.Result{Content: harness.TextBlocks("result " + token + " \xff" + strings.Repeat("y", 300_000))}
			}
			result := must(p.Execute(p.ctx, call))
			if text := harness.TextOf(result.Content); strings.Contains(text, token) || !strings.Contains(text, "[CUT: ") {
				t.Errorf("the result is %.100q", text)
			}
			_ = p.say("reply " + long)
			saw = p.events()
			return nil
		})
		b.turn("use " + token + " " + long)
		stored := b.events()
		if diff := cmp.Diff(saw, stored[:len(stored)-1]); diff != "" {
			t.Errorf("after a restart the log differs:\n%.2000s", diff)
		}
		deltas := ""
		for i, e := range stored {
			if equal(t, e.Seq, int64(i)); e.Type == harness.AssistantDelta {
				deltas += of[harness.Delta](e).Delta.Text
			}
		}
		equal(t, deltas, "ababab")
		b.l.Capsules("bot", b.session.ID) // which verifies them
		text := b.l.Text("bot", b.session.ID)
		equal(t, strings.Contains(text, token), false)
		equal(t, len(text) < 260_000, true) // no long text is kept twice
		equal(t, strings.Count(text, `"sandboxed":false`), 2)
	})
}

func TestTurnsRunInOrder(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		proceed := make(chan struct{})
		b := start(t, func(p play) error { <-proceed; return p.say(p.prompt()) })
		keyed := message("2")
		keyed.Key = "k"
		equal(t, b.send("1").Seq, 0)
		waiting := must(b.Post(t.Context(), b.session.ID, keyed))
		equal(t, waiting.Seq, -1)
		must(b.Post(t.Context(), b.session.ID, keyed))
		b.send("3")
		close(proceed)
		const want = ">1 <1 [end_turn] >2 <2 [end_turn] >3 <3 [end_turn]"
		equal(t, b.settled(), want)
		again := must(b.Post(t.Context(), b.session.ID, keyed))
		equal(t, again.ID == waiting.ID && again.Seq > 0, true)
		equal(t, b.settled(), want)
		equal(t, b.told(), "created resumed resumed")
	})
}

func TestAFaultEndsTheTurnAndNotTheSession(t *testing.T) {
	var runs atomic.Int64
	yields := func(kind harness.Type, payload any) func(play) error {
		return func(p play) error { p.emit(kind, payload); return p.say("went on") }
	}
	for name, c := range map[string]struct {
		step func(play) error
		want string
	}{
		"panic":        {func(play) error { panic("boom") }, "error(harness_panic) [error]"},
		"hang":         {func(p play) error { <-p.ctx.Done(); return p.say("late") }, "error(harness_timeout) [error]"},
		"error":        {func(play) error { return errors.New("no") }, "error(harness_error) [error]"},
		"own error":    {yields(harness.Error, harness.Problem{Type: "mine"}), "error(mine) <went on [end_turn]"},
		"user.message": {yields(harness.UserMessage, harness.Message{}), "error(invalid_event) [error]"},
		"interrupt":    {yields(harness.Interrupt, struct{}{}), "error(invalid_event) [error]"},
		"status":       {yields(harness.Status, Change{To: Terminated}), "error(invalid_event) [error]"},
		"no payload":   {yields(harness.AssistantMessage, func() {}), "error(invalid_event) [error]"},
		"huge":         {yields(harness.AssistantThinking, harness.Thinking{Content: strings.Repeat("x", 4<<20)}), "error(invalid_event) [error]"},
		"invented":     {yields(harness.ToolResult, harness.Result{ID: "x"}), "error(invalid_event) [error]"},
		"never run":    {yields(harness.ToolUse, use("x", "bash", "{}")), "tool_use <went on tool_result [end_turn]"},
		"altered": {func(p play) error {
			result := must(p.Execute(p.ctx, counted("x", "true", &runs)))
			result.Content = harness.TextBlocks("better")
			return yields(harness.ToolResult, result)(p)
		}, "tool_use result() error(invalid_event) [error]"},
		"one id, two calls": {func(p play) error {
			must(p.Execute(p.ctx, counted("x", "true", &runs)))
			return p.relay(counted("x", "false", &runs))
		}, "tool_use result() error(invalid_event) [error]"},
		"artifact outside": {yields(harness.Artifact, harness.File{Path: "../x"}), "error(invalid_event) [error]"},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, func(p play) error {
				if p.prompt() == "1" {
					return c.step(p)
				}
				return p.say("fine")
			}, func(a *Agent) {
				if name == "hang" {
					a.Limits.Silence = 1
				}
			})
			b.turn("1")
			equal(t, b.turn("2"), ">1 "+strings.Replace(c.want, "tool_result", "result(cancelled)", 1)+" >2 <fine [end_turn]")
		})
	}
}

func TestAClientPostsOnlyMessagesAndInterrupts(t *testing.T) {
	b := start(t, func(p play) error { return p.say("ok") })
	for _, e := range []harness.Event{
		harness.NewEvent(harness.ToolResult, harness.Result{ID: "x"}), harness.NewEvent(harness.Status, Change{}),
		harness.NewEvent(harness.UserMessage, harness.Message{}), harness.NewEvent(harness.UserMessage, harness.Message{Content: []harness.Block{{Type: "image"}}}),
	} {
		if _, err := b.Post(t.Context(), b.session.ID, Post{Event: e}); !errors.Is(err, InvalidError{}) {
			t.Errorf("%s %s: %v", e.Type, e.Payload, err)
		}
	}
	equal(t, b.story(), "")
}

func TestInterruptStopsTheToolAndTheSessionGoesOn(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		b := start(t, func(p play) error {
			if p.prompt() == "2" {
				return p.say("fine")
			}
			p.emit(harness.AssistantMessage, harness.Message{Content: []harness.Block{{Type: "tool_use", ID: "a", Name: "bash"}, {Type: "tool_use", ID: "b", Name: "bash"}}})
			return p.relay(use("a", "bash", `{"command": "echo > began; sleep 50; echo > ended"}`))
		})
		b.send("1")
		b.until("the command", func() bool { _, err := os.Stat(filepath.Join(b.session.Workspace, "began")); return err == nil })
		b.stopTurn()
		b.settled()
		equal(t, b.turn("2"), ">1 < tool_use interrupt result(cancelled) tool_use result(cancelled) [interrupted] >2 <fine [end_turn]")
		must(0, b.Terminate(t.Context(), b.session.ID, "ada"))
		b.settled()
		equal(t, b.told(), "created interrupted resumed terminated")
		_, err := b.Post(t.Context(), b.session.ID, message("3"))
		equal(t, errors.Is(err, ErrEnded), true)
	})
}

func TestRetriesAndPauses(t *testing.T) {
	var steps atomic.Int64
	b := start(t, func(p play) error {
		switch steps.Add(1) {
		case 1:
			return &harness.RetryError{Err: errors.New("overloaded"), After: time.Millisecond}
		case 2:
			p.emit(harness.PauseTurn, harness.Pause{Reason: "max_tokens", CanContinue: true})
			return nil
		}
		return p.say("ok")
	})
	equal(t, b.turn("1"), ">1 [transient_error] [retry] pause_turn <ok [end_turn]")
}

func TestLimits(t *testing.T) {
	var runs atomic.Int64
	forever := func(p play) error {
		for i := len(p.events()); ; i++ {
			id := fmt.Sprint(i)
			if !p.emit(harness.AssistantMessage, harness.Message{Content: []harness.Block{{Type: "tool_use", ID: id, Name: "bash"}}, Usage: harness.Usage{Input: 60}}) {
				return nil
			}
			must(p.Execute(p.ctx, counted(id, "true", &runs)))
		}
	}
	pauses := func(p play) error { p.emit(harness.PauseTurn, harness.Pause{CanContinue: true}); return nil }
	for name, c := range map[string]struct {
		step   func(play) error
		limits Limits
		want   string
	}{
		"steps":  {forever, Limits{Steps: 2}, ">1 < tool_use result() < tool_use result(cancelled) interrupt [max_steps]"},
		"tokens": {forever, Limits{Tokens: 100}, ">1 < tool_use result() < tool_use result(cancelled) interrupt [max_tokens]"},
		"pauses": {pauses, Limits{Steps: 2}, ">1 pause_turn pause_turn interrupt [max_steps]"},
		"answer": {func(p play) error { return p.say("ok") }, Limits{Steps: 1}, ">1 <ok [end_turn]"},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, start(t, c.step, func(a *Agent) { a.Limits = c.limits }).turn("1"), c.want)
		})
	}
}

func TestArtifactsAreKeptWithTheirDigest(t *testing.T) {
	image := []byte("\x89PNG\xff\x00")
	b := start(t, func(p play) error {
		must(p.Execute(p.ctx, use("a", "file_write", `{"path": "report.md", "content": "# Fine"}`)))
		p.emit(harness.Artifact, harness.File{Path: "report.md"})
		p.emit(harness.Artifact, harness.File{Name: "chart", Data: image, SHA256: "false"})
		return p.say("ok")
	})
	b.turn("1")
	for name, want := range map[string]string{"report.md": "# Fine", "chart": string(image)} {
		var file harness.File
		b.l.MustView(func(view *ledger.Reader) (err error) { file, err = Artifact(view, b.session, name); return err })
		equal(t, string(file.Data), want)
		equal(t, file.SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(want))))
	}
}

func TestAnErasedSessionCannotGoOn(t *testing.T) {
	b := start(t, func(p play) error { return p.say("ok") })
	b.turn("1")
	must(b.l.Erase(t.Context(), ledger.Erasure{Agent: "bot", Session: b.session.ID, Sequences: []int64{1}, By: "ada"}))
	_, err := b.Post(t.Context(), b.session.ID, message("2"))
	equal(t, errors.Is(err, ErrErased), true)
}

func TestAnIncompatibleHarnessIsRefused(t *testing.T) {
	b := start(t, nil)
	b.Harness = func(context.Context, *Agent) (harness.Harness, error) { return future{}, nil }
	_, err := b.Create(t.Context(), Plan{Agent: Agent{Name: "bot", Harness: "future"}})
	equal(t, strings.Contains(fmt.Sprint(err), `written for "purser-harness@^2"`), true)
}

type future struct{ scripted }

func (future) Info() harness.Info {
	return harness.Info{Name: "future", Compatibility: "purser-harness@^2"}
}
