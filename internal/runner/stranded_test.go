package runner

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/runner/tools"
)

func TestAHarnessCannotParkATurnWithNoHold(t *testing.T) {
	b := start(t, func(play) error { return harness.ErrHeld })
	equal(t, b.turn("1"), ">1 error(invalid_event) [error]")
}

// A framework may make its call again under a new id, which leaves the first id's hold used.
func TestAnAnsweredHoldDoesNotWakeATurnThatWaitsForAnother(t *testing.T) {
	var steps, runs atomic.Int64
	b := start(t, func(p play) error {
		if _, err := p.Execute(p.ctx, counted(fmt.Sprint("a", min(steps.Add(1), 2)), "echo ask", &runs)); err != nil {
			return err
		}
		return p.relay(counted("b", "echo ask again", &runs))
	})
	b.send("1")
	b.answer(b.held(), true)
	b.until("the first call", func() bool { return runs.Load() == 1 })
	b.held()
	waiting := must(b.gate.Waiting(t.Context()))
	equal(t, fmt.Sprint(must(b.Session(t.Context(), b.session.ID)).Holds), "["+waiting[0].ID+"]")
	must(0, (&watcher{Runner: b.Runner}).mendHeld(t.Context(), []*state{must(b.state(t.Context(), b.session.ID))}, 0))
	b.answer(waiting[0].ID, true)
	b.settled()
	equal(t, [2]int64{steps.Load(), runs.Load()}, [2]int64{3, 2})
}

func TestAnInputThatCannotBeSealedEndsTheTurn(t *testing.T) {
	const dropped = "tool_use result(cancelled) error(invalid_event)"
	for name, c := range map[string]struct{ input, want string }{
		"too deep": {`{"command":` + strings.Repeat("[", 2*canon.MaxDepth) + strings.Repeat("]", 2*canon.MaxDepth) + `}`, dropped},
		"not text": {"{\"command\":\"\xff\"}", "error(invalid_event)"},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, func(p play) error { return p.relay(use("a", "bash", c.input)) })
			equal(t, b.turn("1"), ">1 "+c.want+" [error]")
		})
	}
}

func TestTheLargestInputIsDecided(t *testing.T) {
	content := strings.Repeat("token = 1\\n", maxPayload/12)
	b := start(t, func(p play) error { return p.relay(use("a", "file_write", `{"path":"a","content":"`+content+`"}`)) })
	equal(t, b.turn("1"), ">1 tool_use result() < [end_turn]")
}

func TestAPanicOnTheWayToAToolEndsOnlyTheTurn(t *testing.T) {
	b := start(t, func(p play) error {
		p.Tools.(*step).tools.Get("bash").Check = nil
		return p.relay(use("a", "bash", `{}`))
	})
	equal(t, b.turn("1"), ">1 tool_use result(cancelled) error(harness_panic) [error]")
}

func TestNoToolStartsInASessionThatHasEnded(t *testing.T) {
	var runs atomic.Int64
	var b *bench
	b = start(t, func(p play) error {
		s := must(b.state(p.ctx, b.session.ID)) // as another process does it, of which the watch has yet to hear
		s.Stop = true
		b.l.MustAppend(s.write("", s.moveTo(Terminated, Change{Reason: "terminated"})...))
		return p.relay(counted("a", "true", &runs))
	})
	b.turn("1")
	equal(t, runs.Load(), 0)
	equal(t, b.told(), "created terminated")
}

func TestAToolThatWasGivenUpGetsNoSecret(t *testing.T) {
	late := make(chan func(secret, host string) error, 1)
	b := start(t, func(p play) error {
		p.Tools.(*step).tools.Get("bash").Run = func(_ context.Context, call tools.Call) harness.Result {
			late <- call.Access
			return harness.Result{}
		}
		must(p.Execute(p.ctx, use("a", "bash", `{"command":"true"}`)))
		equal(t, (<-late)("TOKEN", "example.com") != nil, true)
		return p.say("ok")
	})
	equal(t, b.turn("1"), ">1 tool_use result() <ok [end_turn]")
}

func TestABuriedWorkerIsNotTakenForALiveOne(t *testing.T) {
	b := start(t, func(p play) error { return p.say("ok") })
	r := must(New(Options{Config: b.Config, Ledger: b.Ledger, Role: Front, Takeover: time.Second}))
	b.l.MustAppend(ledger.Write{Swaps: []ledger.Swap{{Name: pulsePrefix + "far", Value: []byte("alive")}}})
	time.AfterFunc(300*time.Millisecond, func() { r.bury("far") })
	equal(t, must(r.awaitDeath(t.Context(), "far")), true)
}

func TestWorkersCanStartTogether(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		b := start(t, func(p play) error { return p.say("ok") })
		var starting sync.WaitGroup
		for range 4 {
			r := b.worker(nil)
			starting.Go(func() { equal(t, r.Open(), nil) })
		}
		starting.Wait()
	})
}

func TestWorkersKeepATerminalsSessionOnceTheyHaveIt(t *testing.T) {
	var runs atomic.Int64
	b := start(t, func(p play) error { return p.relay(counted("a", "echo ask", &runs)) })
	s := must(b.state(t.Context(), b.session.ID))
	s.Status, s.Job, s.Solo = Running, s.session+":lost", true
	b.l.MustAppend(s.write("", prompt("1")))
	b.send("2")
	b.stopTurn()
	b.answer(b.held(), true)
	equal(t, b.settled(), ">1 interrupt [interrupted] >2 tool_use [held] [retry] result() < [end_turn]")
}

// DBOS stops asking for a while after its database was away.
func TestAWorkerDoesNotWaitForAQueueThatIsSilent(t *testing.T) {
	b := start(t, func(p play) error { return p.say("ok") })
	b.Close()
	deaf := b.Options
	deaf.Role = Front
	b.Runner = must(New(deaf))
	t.Cleanup(b.Close)
	b.send("1")
	b.Role = Worker
	b.running.Go(b.watch)
	equal(t, b.settled(), ">1 <ok [end_turn]")
}
