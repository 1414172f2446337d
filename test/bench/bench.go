package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/purser-project/purser/test/synth"
)

// A bench is what the measures share.
type bench struct {
	quick            bool
	bin, work, peers string
	table            table

	corpora map[int64]corpus
	made    int // folders
}

// pick returns the value for this run's sizes.
func pick[T any](b *bench, full, quick T) T {
	if b.quick {
		return quick
	}
	return full
}

// folder returns a new empty folder, which lasts until the measure ends.
func (b *bench) folder() string {
	b.made++
	dir := filepath.Join(b.work, "homes", fmt.Sprint(b.made))
	check(os.MkdirAll(dir, 0o700))
	return dir
}

// A corpus is a user's home that is full of transcripts.
type corpus struct {
	home string
	synth.Totals
}

// corpus returns transcripts of the given size. Measures share them, and only read them.
func (b *bench) corpus(bytes int64) corpus {
	c, made := b.corpora[bytes]
	if !made {
		var err error
		c.home = filepath.Join(b.work, fmt.Sprint("corpus", bytes))
		c.Totals, err = synth.Fill(c.home, 1, bytes)
		check(err)
		if b.corpora == nil {
			b.corpora = map[int64]corpus{}
		}
		b.corpora[bytes] = c
		settle()
	}
	return c
}

// settle writes out what was prepared, so that no timed sync pays for it.
func settle() { check(exec.Command("sync").Run()) }

// A machine is a user's home and a purser home, both throwaway.
type machine struct {
	*bench
	home, purserHome string
}

// machine returns a machine with no ledger yet.
func (b *bench) machine(home string) machine { return machine{b, home, b.folder()} }

// command returns a program that sees nothing of the real environment.
func (m machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = m.home, []string{"HOME=" + m.home, "USER=dev", "PATH=/usr/bin:/bin", "PURSER_HOME=" + m.purserHome}
	return cmd
}

// ours returns one of the programs that scripts/bench built.
func (m machine) ours(name string, args ...string) *exec.Cmd {
	return m.command(filepath.Join(m.bin, name), args...)
}

func (m machine) purser(args ...string) *exec.Cmd { return m.ours("purser", args...) }

func (m machine) ledger() string { return filepath.Join(m.purserHome, "ledger.db") }

// hook returns one call of Claude Code's hook.
func (m machine) hook(payload map[string]any, flags ...string) *exec.Cmd {
	return withInput(m.purser(append([]string{"hook", synth.Claude}, flags...)...), payload)
}

// recorded is what `record --json` prints, and a row of `sessions --json`.
type recorded struct {
	Transcripts, Capsules, Gaps int
	Calls                       int `json:"tool_calls"`
}

// record seals a corpus, and checks that every call is there.
func (m machine) record(c corpus) (timing, recorded) {
	var got recorded
	took := decode(m.purser("record", "--json"), &got)
	expect("calls recorded", got.Calls, c.Calls)
	expect("gaps", got.Gaps, 0)
	return took, got
}

// verify checks the ledger, and returns how many capsules that took in.
func (m machine) verify() (timing, int) {
	var got struct {
		Valid    bool
		Capsules int
	}
	took := decode(m.purser("verify", "--json"), &got)
	expect("the ledger verifies", got.Valid, true)
	return took, got.Capsules
}

// totals adds up the ledger's sessions.
func (m machine) totals() (all recorded) {
	var sessions []recorded
	decode(m.purser("sessions", "--json"), &sessions)
	for _, s := range sessions {
		all.Capsules, all.Calls = all.Capsules+s.Capsules, all.Calls+s.Calls
	}
	return all
}

// decode runs a program that prints JSON.
func decode(cmd *exec.Cmd, into any) timing {
	took, out := output(cmd)
	check(json.Unmarshal(out, into))
	return took
}
