package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func TestOneIDRunsOnce(t *testing.T) {
	var runs atomic.Int64
	b := start(t, func(p play) error {
		call := counted("a", "true", &runs)
		p.emit(harness.ToolUse, call)
		var calls sync.WaitGroup
		for range 4 {
			calls.Go(func() { must(p.Execute(p.ctx, call)) })
		}
		calls.Wait()
		p.emit(harness.ToolUse, call)
		p.emit(harness.ToolResult, must(p.Execute(p.ctx, call)))
		return p.relay(call)
	})
	b.turn("1")
	equal(t, b.turn("2"), ">1 tool_use result() < [end_turn] >2 < [end_turn]")
	equal(t, runs.Load(), 1)
	totals := b.l.Chain("bot", b.session.ID).Totals
	equal(t, [3]int64{totals.ToolCalls, totals.NoResult, totals.Mismatches}, [3]int64{1, 0, 0})
}

func TestRefusedCallsNeverRun(t *testing.T) {
	var runs atomic.Int64
	for want, call := range map[string]harness.Call{
		"permission_denied":  counted("a", "echo deny", &runs),
		"not_found":          use("a", "file_write", `{"path": "a", "content": ""}`),
		"invalid_tool_input": use("a", "bash", `{"command": 7}`),
	} {
		t.Run(want, func(t *testing.T) {
			b := start(t, func(p play) error {
				equal(t, len(p.List()), 1)
				return p.relay(call)
			}, func(a *Agent) { a.Tools = []string{"bash"} })
			equal(t, b.turn("1"), ">1 tool_use result("+want+") <"+want+" [end_turn]")
			equal(t, runs.Load(), 0)
			totals := b.l.Chain("bot", b.session.ID).Totals
			equal(t, [3]int64{totals.ToolCalls, totals.Failed, totals.Mismatches}, [3]int64{1, 1, 0})
		})
	}
}

func TestAHeldCallOutlivesItsWorker(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		var runs atomic.Int64
		step := func(p play) error { return p.relay(counted(p.prompt(), "echo ask", &runs)) }
		b := start(t, step)
		b.send("1")
		hold := b.held()
		b.until("a free worker", func() bool { b.mu.Lock(); defer b.mu.Unlock(); return len(b.turns) == 0 })
		b.Close()
		b.Runner = b.worker(step)
		equal(t, runs.Load(), 0)
		b.answer(hold, true)
		b.settled()
		b.send("2")
		b.answer(b.held(), false)
		b.settled()
		b.send("3")
		b.held()
		b.stopTurn()
		equal(t, b.settled(), ">1 tool_use [held] [retry] result() < [end_turn] "+
			">2 tool_use [held] [retry] result(permission_denied) <permission_denied [end_turn] >3 tool_use [held] interrupt result(cancelled) [interrupted]")
		equal(t, runs.Load(), 1)
		equal(t, len(must(b.gate.Waiting(t.Context()))), 0)
		equal(t, b.l.Chain("bot", b.session.ID).Mismatches, 0)
	})
}

func TestAHoldThatNobodyAnswersIsARefusal(t *testing.T) {
	var runs atomic.Int64
	b := start(t, func(p play) error { return p.relay(counted("a", "echo ask", &runs)) })
	must(0, os.WriteFile(filepath.Join(b.l.Home, "policy.yaml"), []byte(policyText+"approval_ttl: 2s\n"), 0o600))
	equal(t, b.turn("1"), ">1 tool_use [held] [retry] result(permission_denied) <permission_denied [end_turn]")
	equal(t, runs.Load(), 0)
}

// takeOver does what another worker's watch does when it takes this one for dead.
func (b *bench) takeOver() {
	must(0, (&watcher{Runner: b.Runner}).reassign(b.t.Context(), must(b.state(b.t.Context(), b.session.ID))))
}

func TestAStalledWorkerCanDoNothing(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		var steps, runs atomic.Int64
		b := start(t, func(p play) error {
			if steps.Add(1) == 1 {
				<-p.ctx.Done()
			}
			return p.say("ok")
		})
		b.send("1")
		b.until("the step", func() bool { return steps.Load() == 1 })
		var stale *turn
		b.mu.Lock()
		for _, stale = range b.turns {
			break
		}
		b.mu.Unlock()
		b.takeOver()
		equal(t, b.settled(), ">1 [worker_lost] [retry] <ok [end_turn]")
		length := b.l.Chain("bot", b.session.ID).Length

		// As if it had slept through all that, and heard nothing from its own watch.
		for _, act := range []func(*step) error{
			func(s *step) error { return s.emit(harness.NewEvent(harness.AssistantMessage, harness.Message{})) },
			func(s *step) error { _, err := s.Execute(t.Context(), counted("a", "true", &runs)); return err },
			func(s *step) error { return s.finish(nil) },
		} {
			woken := &turn{journal: &journal{r: b.Runner, owner: "ada", lease: stale.lease, log: newLog("bot", b.session.ID)}, clean: stale.clean}
			woken.alive, woken.lose = context.WithCancelCause(t.Context())
			woken.wanted = woken.alive
			must(0, woken.view(woken.catchUp))
			s, done := woken.newStep()
			if err := act(s); !errors.Is(err, ledger.ErrFenced) {
				t.Errorf("got %v", err)
			}
			done()
		}
		equal(t, b.l.Chain("bot", b.session.ID).Length, length)
		equal(t, runs.Load(), 0)
	})
}

func TestAnUnknownOutcomeIsNotRepeatedUnasked(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		var runs atomic.Int64
		b := start(t, func(p play) error {
			first := counted("a", "true", &runs)
			first.Func = func(ctx context.Context) harness.Result { runs.Add(1); <-ctx.Done(); return harness.Result{} }
			result, err := p.Execute(p.ctx, first)
			if err != nil {
				return err
			}
			equal(t, strings.HasPrefix(harness.TextOf(result.Content), "Outcome unknown"), true)
			if _, err := p.Execute(p.ctx, counted("b", "true", &runs)); err != nil {
				return err
			}
			return p.relay(counted("c", "true", &runs))
		})
		b.send("1")
		b.until("the tool", func() bool { return runs.Load() == 1 })
		b.takeOver()
		hold := b.held()
		equal(t, must(b.gate.Hold(t.Context(), hold)).Rules[0], "run.outcome-unknown")
		equal(t, runs.Load(), 1)
		b.answer(hold, true)
		equal(t, b.settled(), ">1 tool_use [worker_lost] [retry] result(outcome_unknown) tool_use [held] [retry] result() tool_use result() < [end_turn]")
		equal(t, runs.Load(), 3)
		equal(t, b.l.Chain("bot", b.session.ID).NoResult, 1)
	})
}

func TestAReadOnlyToolRunsAgainAfterACrash(t *testing.T) {
	read := use("a", "file_read", `{"path":"a.txt"}`)
	b := start(t, func(p play) error {
		e, _ := p.events.Latest(harness.ToolResult)
		return p.say(strings.TrimSpace(harness.TextOf(of[harness.Result](e).Content)))
	})
	must(0, os.MkdirAll(b.session.Workspace, 0o700))
	must(0, os.WriteFile(filepath.Join(b.session.Workspace, "a.txt"), []byte("text"), 0o600))
	s, started := must(b.state(t.Context(), b.session.ID)), useEntry(read)
	s.Status, s.Job, started.Starts = Running, s.session+":lost", read.ID
	b.l.MustAppend(s.write("", prompt("1"), started))
	equal(t, b.settled(), ">1 tool_use result() <text [end_turn]")
}

func TestAStoppingWorkerFinishesItsToolAndHandsOver(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		var runs atomic.Int64
		var b *bench
		step := func(p play) error {
			call := counted("a", "true", &runs)
			call.Func = func(context.Context) harness.Result { runs.Add(1); <-p.ctx.Done(); return harness.Result{} }
			return p.relay(call)
		}
		b = start(t, step)
		b.send("1")
		b.until("the tool", func() bool { return runs.Load() == 1 })
		b.Close()
		b.Runner = b.worker(step)
		equal(t, b.settled(), ">1 tool_use result() < [end_turn]")
		equal(t, runs.Load(), 1)
	})
}
