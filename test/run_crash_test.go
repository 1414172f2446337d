//go:build linux

package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/testenv"
)

// TestSessionsSurvive runs its parts at once, whatever -parallel says, as they mostly wait.
func TestSessionsSurvive(t *testing.T) {
	var parts sync.WaitGroup
	for name, part := range map[string]func(*testing.T){
		"kills on SQLite":       func(t *testing.T) { killAtRandom(t, "") },
		"kills on PostgreSQL":   func(t *testing.T) { killAtRandom(t, testenv.Postgres(t).NewDatabase(t)) },
		"a killed worker":       func(t *testing.T) { loseAWorker(t, syscall.SIGKILL) },
		"a paused worker":       func(t *testing.T) { loseAWorker(t, syscall.SIGSTOP) },
		"a restart during hold": restartWhileHeld,
		"a database crash":      crashTheDatabase,
	} {
		parts.Go(func() { t.Run(name, part) })
	}
	parts.Wait()
}

// counting returns a call that notes its run and the PATH of its worker, and then does more.
func counting(id, then string) testenv.Call {
	return bash(id, "echo "+id+" $PATH >>count; "+then)
}

// The phases in which a kill can land.
const (
	starting  = "before the process sealed anything"
	asking    = "while the model was asked"
	streaming = "while the reply streamed"
	deciding  = "between a reply and its calls"
	begun     = "between a call's intent and its effect"
	midTool   = "between an effect and its result"
)

func killAtRandom(t *testing.T, db string) {
	const lanes, kills = 4, 100
	steps := []testenv.Step{
		calling("One.", counting("a", "sleep 0.15")),
		calling("Two.", counting("b", "sleep 0.15"), counting("c", "sleep 0.1"), testenv.Call{ID: "r", Tool: "file_read", Input: map[string]string{"path": "agent.yaml"}}),
		calling("Three.", counting("d", "sleep 0.15")),
		calling("Four.", counting("e", "sleep 0.15")),
	}
	for i := range steps {
		steps[i].Pause = 0.03
	}
	w := newWorkshop(t, db, testenv.OneTurn("count", steps...))
	var mu sync.Mutex
	landed := map[string]int{}
	var working sync.WaitGroup
	for lane := range lanes {
		working.Go(func() {
			dice, left := rand.New(rand.NewPCG(10, uint64(lane))), kills/lanes
			for n := 0; left > 0 && !t.Failed(); n++ {
				log := w.tail(fmt.Sprint("lane", lane, "-", n))
				for finished := false; !finished && !t.Failed(); {
					before := len(log.read())
					p := log.goOn(lane == 0)
					if finished = !log.awaitMoment(p, dice, left > 0); finished && lane != 0 {
						p.exits(t, 0)
					}
					p.kill()
					if !finished && !p.ProcessState.Exited() {
						mu.Lock()
						landed[log.phase(before)]++
						mu.Unlock()
						left--
					}
				}
				if !t.Failed() {
					log.wantEachEffectOnce("abcder")
				}
			}
		})
	}
	working.Wait()
	t.Log(landed)
	for _, phase := range []string{starting, asking, streaming, deciding, begun, midTool} {
		if landed[phase] == 0 {
			t.Errorf("no kill landed %s: %v", phase, landed)
		}
	}
	w.run("verify")
	for _, chain := range w.sessions() {
		if chain.ToolCalls != 6 || chain.Mismatches != 0 {
			t.Errorf("%s has the totals %+v", chain.Agent, chain.Totals)
		}
	}
}

// goOn starts the process that a user would, from what the log has.
func (l *tail) goOn(byWorker bool) *running {
	args := []string{"run", "--resume", l.id}
	switch {
	case byWorker && l.id == "":
		l.w.run(l.w.begin(l.agent, "count", "--detach")...)
		fallthrough
	case byWorker:
		args = []string{"worker"}
	case l.id == "":
		args = l.w.begin(l.agent, "count")
	case len(l.events) == 0:
		args = append(args, "count")
	}
	return l.w.background(args...)
}

// awaitMoment returns at a random time after a random sign of progress, or false at the
// turn's end. Time alone would put most kills in start-up on a slow machine.
func (l *tail) awaitMoment(p *running, dice *rand.Rand, wanted bool) bool {
	kinds := []harness.Type{harness.Status, harness.AssistantDelta, harness.AssistantMessage, harness.ToolUse, harness.ToolResult}
	pick, delay := dice.IntN(len(kinds)+2), time.Duration(dice.ExpFloat64()*float64(8*time.Millisecond))
	progress := func() int { return len(l.w.read(l.agent + "/count")) }
	if pick < len(kinds) {
		progress = func() int { return l.count(kinds[pick], "") }
	} else if pick == len(kinds) {
		start := time.Now()
		progress = func() int { return int(time.Since(start) / (1 + 12*delay)) }
	}
	for before, deadline := progress(), time.Now().Add(2*time.Minute); !wanted || progress() == before; time.Sleep(4 * time.Millisecond) {
		if l.count(harness.Status, `"to":"idle"`) > 0 {
			return false
		} else if time.Now().After(deadline) {
			l.w.t.Errorf("the session is stuck:\n%s%s", l, &p.said)
			return false
		}
	}
	if dice.IntN(2) == 0 {
		time.Sleep(delay)
	}
	return true
}

// phase tells from the log and the effects where a process was when it died.
func (l *tail) phase(before int) string {
	if len(l.read()) == before {
		return starting
	}
	phase, open := asking, map[string]bool{}
	for _, e := range l.events[before:] {
		switch e.Type {
		case harness.AssistantDelta:
			phase = streaming
		case harness.AssistantMessage:
			phase = deciding
		case harness.ToolUse:
			open[payloadOf[harness.Call](e).ID] = true
		case harness.ToolResult:
			phase = asking
			delete(open, payloadOf[harness.Result](e).ID)
		}
	}
	for id := range open {
		if phase = begun; l.runs(id) > 0 {
			return midTool
		}
	}
	return phase
}

func (l *tail) runs(id string) int {
	return strings.Count("\n"+l.w.read(l.agent+"/count"), "\n"+id+" ")
}

// wantEachEffectOnce takes ids of one letter. The call r only reads.
func (l *tail) wantEachEffectOnce(ids string) {
	t := l.w.t
	t.Helper()
	for id := range strings.SplitSeq(ids, "") {
		name := `"tool_use_id":"` + id + `"`
		ok := l.count(harness.ToolUse, name) == 1 && l.count(harness.ToolResult, name) == 1
		if id == "r" {
			ok = ok && l.count(harness.ToolResult, `"is_error":false,`+name) == 1
		} else if l.count(harness.ToolResult, `"outcome_unknown","is_error":true,`+name) == 1 {
			ok = ok && l.runs(id) <= 1
		} else {
			ok = ok && l.runs(id) == 1 && l.count(harness.ToolResult, `"is_error":false,`+name) == 1
		}
		if !ok {
			t.Errorf("the call %s ran %d times in\n%s", id, l.runs(id), l)
		}
	}
	if l.count(harness.UserMessage, "") != 1 || l.count(harness.AssistantMessage, "Done.") != 1 || l.count(harness.Status, "end_turn") != 1 {
		t.Errorf("the turn did not end once:\n%s", l)
	}
}

// elsewhere returns the account on another machine, which shares only the keys and the workspaces.
func (w *workshop) elsewhere(name string) account {
	if err := os.CopyFS(w.path(name+"/keys"), os.DirFS(w.path(".purser/keys"))); err != nil {
		w.t.Fatal(err)
	} else if err := w.command("chmod", "-R", "go=", name).Run(); err != nil {
		w.t.Fatal(err)
	}
	return w.with("PURSER_HOME="+w.path(name), "PATH=/usr/bin:/bin:/"+name)
}

func loseAWorker(t *testing.T, signal syscall.Signal) {
	slow := calling("Slowly now.", counting("b", "true"))
	slow.Pause = 0.4
	w := newWorkshop(t, testenv.Postgres(t).NewDatabase(t), testenv.OneTurn("count", calling("", counting("a", "true")), slow, calling("", counting("c", "true"))))
	w.run("token", "create", "ada") // the ledger's first write makes its keys
	workers := map[string]*running{}
	for _, name := range []string{"worker1", "worker2", "worker3"} {
		workers[name] = w.elsewhere(name).background("worker")
	}
	for _, worker := range workers {
		worker.says(t, "working")
	}
	w.run(w.begin("next", "count", "--detach")...)
	log := w.tail("next")
	log.await(harness.AssistantDelta, "Slow")
	name := regexp.MustCompile(`worker\d`).FindString(w.read("next/count"))
	if err := workers[name].Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
	lost := time.Now()
	log.await(harness.Status, `"retry"`)
	took := time.Since(lost)
	if t.Log("taken over in", took); took > 15*time.Second {
		t.Errorf("the takeover took %v", took)
	}
	log.await(harness.Status, "end_turn")
	if signal == syscall.SIGSTOP { // the model's whole reply, with its call, waits in the worker's socket
		length := w.ledger.Chain("next", log.id).Length
		_ = workers[name].Process.Signal(syscall.SIGCONT)
		workers[name].says(t, "lost a turn to another worker")
		_ = workers[name].Process.Signal(syscall.SIGTERM)
		workers[name].exits(t, 0)
		if now := w.ledger.Chain("next", log.id).Length; now != length {
			t.Errorf("the woken worker sealed %d capsules", now-length)
		}
	}
	log.wantEachEffectOnce("abc")
	if count := w.read("next/count"); strings.Count(count, name) != 1 || log.count(harness.Status, "worker_lost") != 1 {
		t.Errorf("%s was lost after the first call, and then:\n%s%s", name, count, log)
	}
	w.run("verify")
}

func restartWhileHeld(t *testing.T) {
	w := newWorkshop(t, "", testenv.OneTurn("count", calling("", counting("a", "echo ask"))))
	first := w.background(w.begin("job", "count")...)
	first.says(t, "held for a person")
	first.kill()
	hold := regexp.MustCompile(`approve (\w+)`).FindStringSubmatch(first.said.String())[1]
	second := w.background("run", "--resume", "last")
	second.says(t, "approve "+hold)
	second.kill()
	log := w.tail("job")
	if log.runs("a") != 0 {
		t.Fatal("the held call ran")
	}
	w.run("approve", hold)
	w.says(0, "Done.", "run", "--resume", "last")
	log.wantEachEffectOnce("a")
}

func crashTheDatabase(t *testing.T) {
	cluster := testenv.OwnPostgres(t)
	w := newWorkshop(t, cluster.NewDatabase(t), testenv.OneTurn("count",
		calling("", counting("a", "until [ -e go ]; do sleep 0.1; done")), calling("", counting("b", "true"))))
	worker := w.background("worker")
	worker.says(t, "working")
	w.run(w.begin("queued", "count", "--detach")...)
	solo := w.background(w.begin("solo", "count")...)
	logs := []*tail{w.tail("queued"), w.tail("solo")}
	soon(t, "both tools run", func() bool { return logs[0].runs("a")+logs[1].runs("a") == 2 })
	idle := w.background("worker")
	idle.says(t, "working")
	back := make(chan error)
	go func() { back <- cluster.Crash(4 * time.Second) }()
	worker.says(t, "could not look after")
	w.write("queued/go", "") // so their results come while there is nowhere to seal them
	w.write("solo/go", "")
	_ = idle.Process.Signal(syscall.SIGTERM)
	if err := <-back; err != nil {
		t.Fatal(err)
	}
	solo.says(t, "Waiting for the ledger")
	solo.exits(t, 0)
	soon(t, "the stopped worker ends", idle.over)
	w.write("later/go", "")
	w.run(w.begin("later", "count", "--detach")...)
	for _, log := range append(logs, w.tail("later")) {
		log.await(harness.Status, "end_turn")
		if log.wantEachEffectOnce("ab"); log.count(harness.ToolResult, "outcome_unknown") > 0 {
			t.Errorf("a result was lost:\n%s", log)
		}
	}
	w.run("verify")
}
