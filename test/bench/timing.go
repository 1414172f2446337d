package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"time"
)

// A timing is what one whole process cost.
type timing struct {
	wall, cpu time.Duration
	memory    float64 // bytes resident at the peak
}

func (t timing) String() string { return span(t.wall) + ", CPU " + span(t.cpu) }

// over returns the ratio of two wall times.
func (t timing) over(u timing) float64 { return t.wall.Seconds() / u.wall.Seconds() }

func against(t, u timing) string { return t.String() + "; against " + u.String() }

// output runs a program, which must succeed.
func output(cmd *exec.Cmd) (timing, []byte) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	err := cmd.Run()
	wall := time.Since(start)
	if err != nil {
		check(fmt.Errorf("%s: %w\n%.2000s%.2000s", cmd, err, &stderr, &stdout))
	}
	state := cmd.ProcessState
	return timing{wall, state.UserTime() + state.SystemTime(), peakMemory(state)}, stdout.Bytes()
}

// silent runs a program that must print nothing, as a hook does when all is well.
func silent(cmd *exec.Cmd) timing {
	took, out := output(cmd)
	expect("the output of "+cmd.String(), string(out), "")
	return took
}

func withInput(cmd *exec.Cmd, payload any) *exec.Cmd {
	text, err := json.Marshal(payload)
	check(err)
	cmd.Stdin = bytes.NewReader(text)
	return cmd
}

// interleave runs each contender once a round, and returns their medians, with the
// most memory that each took. The order turns, so that none always follows another.
func interleave(rounds int, contenders ...func(round int) timing) []timing {
	all := make([][]timing, len(contenders))
	for round := range rounds {
		for i := range contenders {
			i = (i + round) % len(contenders)
			all[i] = append(all[i], contenders[i](round))
		}
	}
	medians := make([]timing, len(all))
	for i := range all {
		medians[i] = quantile(all[i], 0.5)
	}
	return medians
}

func quantile(timings []timing, q float64) (t timing) {
	var walls, cpus []time.Duration
	for _, one := range timings {
		walls, cpus, t.memory = append(walls, one.wall), append(cpus, one.cpu), max(t.memory, one.memory)
	}
	slices.Sort(walls)
	slices.Sort(cpus)
	at := min(int(q*float64(len(timings))), len(timings)-1)
	t.wall, t.cpu = walls[at], cpus[at]
	return t
}
