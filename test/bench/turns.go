package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/sandbox"
	"github.com/purser-project/purser/internal/testenv"
)

// A thinker yields thoughts of 200 bytes, which unlike deltas are sealed one by one.
type thinker struct {
	events int
	took   chan time.Duration
}

func (*thinker) Info() harness.Info {
	return harness.Info{Name: "thinker", Version: "1", Compatibility: harness.Compatibility}
}

func (*thinker) Lifecycle(context.Context, harness.Session, harness.Lifecycle) error { return nil }

func (h *thinker) Step(context.Context, harness.Session, harness.Events, harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		start := time.Now()
		for i := range h.events {
			thought := harness.Thinking{Content: fmt.Sprintf("%08d%s", i, strings.Repeat("let me see, ", 16))}
			expect("the event is sealed", yield(harness.NewEvent(harness.AssistantThinking, thought), nil), true)
		}
		h.took <- time.Since(start)
	}
}

// A desk is a runner in this process, as no built-in harness yields events at full speed.
type desk struct {
	served
	*runner.Runner
	thinker
	other harness.Harness // for an agent whose harness is python
}

func (b *bench) desk(location string, role runner.Role) *desk {
	d := &desk{served: served{machine: b.machine(b.folder()), location: location}, thinker: thinker{took: make(chan time.Duration, 1)}}
	cfg := &config.Config{Home: d.purserHome, DB: location, Workspaces: b.folder()}
	cfg.Machine.Home, cfg.Machine.Getenv = d.home, func(string) string { return "" }
	d.Runner = must(runner.New(runner.Options{
		Config: cfg, Ledger: must(ledger.Open(context.Background(), d.purserHome, location)), Role: role,
		Harness: func(_ context.Context, a *runner.Agent) (harness.Harness, error) {
			if a.Harness == "python" {
				return d.other, nil
			}
			return &d.thinker, nil
		},
	}))
	return d
}

func (d *desk) session(a runner.Agent) runner.Session {
	a.Name = "bench"
	return must(d.Create(context.Background(), runner.Plan{Agent: a}))
}

func (d *desk) send(s runner.Session) {
	must(d.Post(context.Background(), s.ID, runner.Post{Event: harness.NewEvent(harness.UserMessage, harness.Message{Content: harness.TextBlocks("go on")})}))
}

func (d *desk) await(s runner.Session) {
	for deadline := time.Now().Add(10 * time.Minute); must(d.Busy(context.Background(), s.ID)); time.Sleep(50 * time.Millisecond) {
		expect("the turn ends in ten minutes", time.Now().Before(deadline), true)
	}
}

// think runs a turn of so many events.
func (d *desk) think(s runner.Session, events int) timing {
	d.events = events
	d.send(s)
	took := <-d.took
	d.await(s)
	return timing{wall: took}
}

// leave closes the runner, and returns how many capsules its ledger has.
func (d *desk) leave() int {
	d.Close()
	check(d.Ledger.Close())
	var got struct{ Capsules int }
	decode(d.purser("verify", "--json"), &got)
	return got.Capsules
}

// eventRate sets a session's events against commits of one such row each.
func eventRate(b *bench) {
	b.onEachStore("A session's events", func(store string, place func() string) {
		const rounds = 15
		d, floor, events := b.desk(place(), runner.Solo), openBare(place()), pick(b, 300, 100)
		s, row := d.session(runner.Agent{Harness: "echo"}), make([]capsule.Sealed, 1)
		d.think(s, 2)
		check(d.Ledger.View(context.Background(), func(view *ledger.Reader) error {
			chain, _, _ := view.Chain(s.AgentID, s.ID)
			return view.Capsules(chain, 0, func(r format.Row) error {
				if r.Kind == capsule.KindThinking {
					row[0] = capsule.Sealed{Canonical: r.Canonical, Hash: r.Hash, Signature: r.Signature}
				}
				return nil
			})
		}))
		took := interleave(rounds, func(int) timing { return d.think(s, events) }, func(int) timing {
			start := time.Now()
			for range events {
				floor.insert(row, 1)
			}
			return timing{wall: time.Since(start)}
		})
		expect("every event is a capsule", d.leave() > rounds*events, true)
		check(floor.Close())
		name, share := "One session's events, "+store+": share of bare durable inserts", took[1].over(took[0])
		from := digits(float64(events)/took[0].wall.Seconds()) + " a second; against " + digits(float64(events)/took[1].wall.Seconds())
		if store == "SQLite" {
			b.table.atLeast(name, share, 0.5, percent, from)
		} else {
			b.table.row(name, percent(share)+" ("+from+")", "", "")
		}
	})
}

// longLog times a whole `purser run --resume`, which reads the log from the ledger.
func longLog(b *bench) {
	d, sizes := b.desk(b.folder()+"/ledger.db", runner.Solo), []int{pick(b, 10_000, 3000), pick(b, 1000, 300), 0}
	var steps []func(int) timing
	for _, events := range sizes {
		s := d.session(runner.Agent{Harness: "echo"})
		d.think(s, events)
		steps = append(steps, func(int) timing {
			took, out := output(d.purser("run", "--resume", s.ID, "hello"))
			expect("the answer", string(out), "echo: hello\n")
			return took
		})
	}
	d.leave()
	took := interleave(9, steps...)
	b.table.atMost(fmt.Sprintf("A turn on a log of %s events, against %s", count(sizes[0]), count(sizes[1])), took[0].over(took[1]), 10, times,
		against(took[0], took[1])+"; on an empty log "+took[2].String())
}

// meetingModel serves the scripted model, but answers nobody until so many have asked.
func (b *bench) meetingModel(askers int, scenario testenv.Scenario) (address string, stop func()) {
	path := filepath.Join(b.folder(), "scenario.json")
	check(os.WriteFile(path, must(json.Marshal(scenario)), 0o600))
	model := exec.Command("python3", "-I", "-S", filepath.Join("test", "rig", "scripted_model.py"), path, "--strict")
	out := must(model.StdoutPipe())
	check(model.Start())
	servers = append(servers, model.Process)
	relay := httputil.NewSingleHostReverseProxy(must(url.Parse(strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n'))))))
	relay.ErrorLog = log.New(io.Discard, "", 0) // a client hangs up once it has the last event
	var asked atomic.Int64
	met := make(chan struct{})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1) == int64(askers) {
			close(met)
		}
		<-met
		relay.ServeHTTP(w, r)
	}))
	return front.URL, func() { front.Close(); _ = model.Process.Kill(); _ = model.Wait() }
}

// manySessions has one worker take each session through five calls, two of them in the sandbox.
func manySessions(b *bench) {
	if err := sandbox.Probe(context.Background()); err != nil {
		b.table.skip("Many sessions on one worker", err.Error())
		return
	}
	text := strings.Repeat("a line of the file that the agent is working on\n", 400)
	scenario := testenv.OneTurn("go on",
		testenv.Use("1", "file_write", map[string]string{"path": "a", "content": text + "old"}), testenv.Use("2", "bash", map[string]string{"command": "cat a"}),
		testenv.Use("3", "file_edit", map[string]string{"path": "a", "old_string": "old", "new_string": "new"}),
		testenv.Use("4", "file_read", map[string]string{"path": "a"}), testenv.Use("5", "bash", map[string]string{"command": "grep new a"}))
	b.onEachStore("Many sessions on one worker", func(store string, place func() string) {
		d, sessions := b.desk(place(), runner.Front), make([]runner.Session, pick(b, 200, 50))
		address, stop := b.meetingModel(len(sessions), scenario)
		defer stop()
		for i := range sessions {
			sessions[i] = d.session(runner.Agent{Model: harness.Model{ID: "claude-bench", BaseURL: address}})
			d.send(sessions[i])
		}
		d.process = d.purser("worker", "--log", "warn")
		d.process.Env, d.process.Stderr = append(d.process.Env, "ANTHROPIC_API_KEY=none"), os.Stderr
		start := time.Now()
		check(d.process.Start())
		servers = append(servers, d.process.Process)
		for _, s := range sessions {
			d.await(s)
		}
		wall := time.Since(start)
		d.stop()
		d.leave()
		var chains []format.Chain
		decode(d.purser("sessions", "--json"), &chains)
		expect("sessions", len(chains), len(sessions))
		for _, chain := range chains {
			expect("a session's calls, failures and calls with no result", [3]int64{chain.ToolCalls, chain.Failed, chain.NoResult}, [3]int64{5, 0, 0})
		}
		state := d.process.ProcessState
		b.table.atMost(fmt.Sprintf("%d sessions at once on one worker, %s: memory", len(sessions), store), peakMemory(state), 500e6, size,
			timing{wall: wall, cpu: state.UserTime() + state.SystemTime()}.String())
	})
}
