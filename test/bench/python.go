package main

import (
	"fmt"
	"os"
	"path/filepath"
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
	took := interleave(pick(b, 5, 3), contender("purser"), contender("ack-on-fsync"), contender("ack-on-write"))
	from := func(i int) string { return span(took[0].wall) + " against " + span(took[i].wall) }
	b.table.atMost(name+" with `ack-on-fsync`", took[0].over(took[1]), 0.5, percent, from(1))
	b.table.row(name+" as it comes, which answers before its sync", percent(took[0].over(took[2]))+" ("+from(2)+")", "", "")
}
