// Bench measures purser against its targets; scripts/bench builds and runs it.
//
// A measure is a function in a file of its own, listed in measures. It drives the
// real binary, checks that the work was done, and takes each ratio from runs that
// alternate, so that both sides meet the same noise.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

type measure struct {
	name, about string
	run         func(*bench)
}

func measures() []measure {
	return []measure{
		{"record", "capsules recorded a second", recordRate},
		{"verify", "capsules verified a second", verifyRate},
		{"stop", "the Stop hook on a long session", stopHook},
		{"cursor", "a hook on a 1 GB state.vscdb", cursorHook},
		{"unchanged", "record over sessions that have not changed", unchanged},
		{"scale", "time and memory for 1 GB", scale},
		{"export", "memory for exporting and verifying a million capsules", exportMemory},
		{"page", "the explorer's size, first paint and scrolling", explorer},
		{"size", "the ledger's size against real transcripts", ledgerSize},
		{"search", "a search of 1 GB against grep", searchSpeed},
		{"gate", "the gate's hook, also on a million capsules", gateHook},
		{"busy", "the gate's hook during a long record", gateWhileBusy},
		{"clients", "64 clients of one server, on each store", manyClients},
		{"decision", "one decision over HTTP, on each store", oneDecision},
		{"python", "a gated call from the Python SDK", pythonCall},
		{"paging", "listing and paging at a million capsules, on each store", paging},
		{"action", "action capsules sealed and verified a second", actionRates},
		{"trail", "100,000 action capsules, alone and as one trail", actionScale},
		{"relay", "the delay that a call's relay adds, also in a flood of events", relayDelay},
		{"sessions", "200 sessions at once on one worker, on each store", manySessions},
		{"events", "one session's events appended a second, on each store", eventRate},
		{"filter", "what the voice is sent of recorded sessions", voiceFilter},
		{"harness", "an event from a harness in Python", pythonEvent},
		{"step", "a turn on a log of 10,000 events", longLog},
	}
}

func main() {
	b := &bench{}
	flag.BoolVar(&b.quick, "quick", false, "use small sizes, to try a change; the targets are for the full ones")
	flag.StringVar(&b.work, "work", "", "the `folder` for transcripts and ledgers")
	flag.StringVar(&b.peers, "peers", "", "the `folder` where the peers are installed")
	flag.Usage = usage
	flag.Parse()
	chosen := slices.DeleteFunc(measures(), func(m measure) bool { return flag.NArg() > 0 && !slices.Contains(flag.Args(), m.name) })
	if b.work == "" || len(chosen) < flag.NArg() {
		usage()
		os.Exit(2)
	}
	self, err := os.Executable()
	check(err)
	b.bin = filepath.Dir(self)

	fmt.Printf("%s/%s, %d cores, %s, %s sizes\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), pick(b, "full", "quick"))
	b.table.begin()
	var took []string
	for _, m := range chosen {
		start := time.Now()
		m.run(b)
		check(os.RemoveAll(filepath.Join(b.work, "homes")))
		took = append(took, m.name+" "+time.Since(start).Round(time.Second).String())
	}
	fmt.Fprintf(os.Stderr, "\nTook: %s\n", strings.Join(took, ", "))
	if b.table.missed {
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprint(os.Stderr, "usage: scripts/bench [--quick] [MEASURE...]\n\n")
	for _, m := range measures() {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", m.name, m.about)
	}
	fmt.Fprintln(os.Stderr)
	flag.PrintDefaults()
}

// check ends the run: a figure means nothing if the work behind it failed.
func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		for _, server := range servers {
			_ = server.Kill() // most have ended
		}
		os.Exit(2)
	}
}

// expect ends the run unless a program did all of its work.
func expect[T comparable](what string, got, want T) {
	if got != want {
		check(fmt.Errorf("%s: got %v, want %v", what, got, want))
	}
}
