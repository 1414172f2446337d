package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// Recording and verifying are held to a floor and to qp-capsule. Both start from the
// capsules that purser sealed, and time themselves once they have started up, while
// purser's time is that of its whole process.

// selfTimed runs a program that prints how many capsules it did in how long, and
// returns the time that it would take for all of them.
func selfTimed(cmd *exec.Cmd, all int) timing {
	var got struct{ Capsules, Seconds float64 }
	decode(cmd, &got)
	return timing{wall: time.Duration(got.Seconds / got.Capsules * float64(all) * float64(time.Second))}
}

// qp runs qp-capsule, with its files in dir, on a sample of the ledger's capsules.
func (m machine) qp(task, dir string) *exec.Cmd {
	script, err := filepath.Abs(filepath.Join("test", "bench", "qp.py"))
	check(err)
	return m.command(m.python(), script, task, m.ledger(), dir, fmt.Sprint(pick(m.bench, 500, 200)))
}

func (b *bench) python() string { return filepath.Join(b.peers, "venv", "bin", "python") }

func (b *bench) hasQP() bool {
	_, err := os.Stat(filepath.Join(b.peers, "venv", "installed"))
	return err == nil
}

// compareRates adds the two rows of a rate.
func (b *bench) compareRates(name string, capsules int, ofQP, ofFloor float64, purser, floor, qp func(int) timing) {
	contenders := []func(int) timing{purser, floor}
	if b.hasQP() {
		contenders = append(contenders, qp)
	}
	took := interleave(pick(b, 5, 3), contenders...)
	rates := func(other timing) string {
		return digits(float64(capsules)/took[0].wall.Seconds()) + " against " + digits(float64(capsules)/other.wall.Seconds())
	}
	if b.hasQP() {
		b.table.atLeast(name+", against `qp-capsule`", took[2].over(took[0]), ofQP, times, rates(took[2]))
	} else {
		b.table.skip(name+", against `qp-capsule`", "it is not installed")
	}
	b.table.atLeast(name+", against the floor", took[1].over(took[0]), ofFloor, percent, rates(took[1]))
}
