package main

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/runner/child"
)

func pythonCall(b *bench) {
	const name, warmUp = "A gated call from Python, on disk, against `tracekit-ai`", 50
	python := filepath.Join(b.peers, "venv", "bin", "python")
	if _, err := os.Stat(filepath.Join(python, "..", "tracekit")); err != nil {
		b.table.skip(name, "it is not installed")
		return
	}
	root, err := os.Getwd()
	check(err)
	calls := pick(b, 1000, 200)
	contender := func(who string) func(int) timing {
		return func(int) timing {
			m := b.machine(b.folder())
			cmd := m.command(python, filepath.Join(root, "test", "bench", "gated_call.py"), who, m.home, fmt.Sprint(calls))
			cmd.Env = append(cmd.Env, "PYTHONPATH="+filepath.Join(root, "sdk", "python", "src"), "PURSER_BINARY="+filepath.Join(b.bin, "purser"))
			took := selfTimed(cmd, 1)
			if who == "purser" {
				// A decision, a call and a result for each, and the note that ends the run.
				expect("capsules sealed", m.totals().Capsules, 3*(calls+warmUp)+1)
			}
			return took
		}
	}
	took := interleave(pick(b, 5, 3), contender("purser"), contender("ack-on-fsync"), contender("ack-on-write"), contender("as-adapters"))
	from := func(i int) string { return span(took[0].wall) + " against " + span(took[i].wall) }
	b.table.atMost(name+" with `ack-on-fsync`", took[0].over(took[1]), 0.5, percent, from(1))
	b.table.row(name+" with `ack-on-fsync` and the third request that its adapters make", percent(took[0].over(took[3]))+" ("+from(3)+")", "", "")
	b.table.row(name+" as it comes, which answers before its sync", percent(took[0].over(took[2]))+" ("+from(2)+")", "", "")
}

// A clocked harness reports how long each of its steps took. It hides Close, so one process serves all.
type clocked struct {
	harness.Harness
	took chan time.Duration
}

func (c clocked) Step(ctx context.Context, s harness.Session, events harness.Events, tools harness.Tools) iter.Seq2[harness.Event, error] {
	return func(yield func(harness.Event, error) bool) {
		start := time.Now()
		for event, err := range c.Harness.Step(ctx, s, events, tools) {
			check(err)
			expect("the event is sealed", yield(event, nil), true)
		}
		c.took <- time.Since(start)
	}
}

// pythonEvent sets a harness in Python against the same one in the runner's own process.
func pythonEvent(b *bench) {
	const rounds = 15
	d, events := b.desk(b.folder()+"/ledger.db", runner.Solo), pick(b, 300, 100)
	finder := child.Finder{Env: []string{"PATH=" + os.Getenv("PATH"), "PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH=" + filepath.Join("sdk", "python", "src")}}
	python := must(finder.Start(context.Background(), child.Spec{Name: "thinker:Thinker", Dir: must(filepath.Abs(filepath.Join("test", "bench")))}))
	defer python.Close()
	d.other = clocked{python, d.took}
	contender := func(name string) func(int) timing {
		return func(int) timing {
			a := runner.Agent{Harness: name, Metadata: map[string]string{"events": fmt.Sprint(events)}}
			a.Tools = []string{}
			return d.think(d.session(a), events)
		}
	}
	took := interleave(rounds, contender("python"), contender("echo"))
	expect("every event is a capsule", d.leave() > 2*rounds*events, true)
	each := func(t timing) string { return span(t.wall / time.Duration(events)) }
	b.table.atMost("An event from a harness in Python, against one from a built-in harness", took[0].over(took[1]), 2, times, each(took[0])+" against "+each(took[1]))
}
