package main

import (
	"fmt"
	"time"

	"github.com/purser-project/purser/internal/gate"
)

// gateWhileBusy calls the gate, one call after another, for as long as a record runs.
func gateWhileBusy(b *bench) {
	c := b.corpus(b.large())
	g := b.machine(c.home).gated()
	done := make(chan struct{})
	go func() {
		defer close(done)
		g.record(c)
	}()
	var calls []timing
	for recording := true; recording; {
		calls = append(calls, g.call(len(calls)))
		select {
		case <-done:
			recording = false
		case <-time.After(50 * time.Millisecond):
		}
	}
	name, sealed := "Gate hook during a `record` of "+size(float64(b.large())), g.sealed()
	b.table.atMost(name+": the slowest call", float64(quantile(calls, 1).wall), float64(gate.Patience),
		func(d float64) string { return span(time.Duration(d)) },
		"median "+span(quantile(calls, 0.5).wall)+", 99th percentile "+span(quantile(calls, 0.99).wall))
	b.table.add(name+": decisions sealed", fmt.Sprintf("%d of %d", sealed, g.calls), "", "all", sealed == g.calls)
}
