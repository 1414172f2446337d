package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// searchSpeed asks for what is nowhere, for what is in one call, for a phrase of words that
// are everywhere, and for such a word. The last two are where an index helps least.
func searchSpeed(b *bench) {
	c := b.corpus(b.large())
	m := b.machine(c.home)
	_, got := m.record(c)
	settle()

	var found struct {
		Hits []struct{ Summary string }
	}
	first := decode(m.purser("search", "--json", "--limit", "1000", "--kind", "call", "--exact", "git diff --stat # "), &found)
	expect("commands found", len(found.Hits), 1000)
	rare := ""
	for _, hit := range found.Hits {
		if _, words, _ := strings.Cut(hit.Summary, " # "); len(words) > 40 && !strings.ContainsFunc(words[:40], notPlain) {
			rare = "--stat # " + words[:40]
		}
	}
	expect("a command to look for", rare != "", true)
	stored := func(index bool) float64 {
		return bytesUnder(m.purserHome, func(name string) bool {
			return strings.HasPrefix(name, "ledger.db") && strings.Contains(name, "-search") == index
		})
	}
	name := "Searching " + size(float64(b.large()))
	b.table.row(name+": the first search, which indexes", fmt.Sprintf("%s, %s of memory (%s capsules)", first, size(first.memory), count(got.Capsules)), "", "")
	b.table.row(name+": the index's size", fmt.Sprintf("%s of the ledger's (%s against %s)", percent(stored(true)/stored(false)), size(stored(true)), size(stored(false))), "", "")
	settle()

	for _, query := range []struct {
		about, text string
		status      int
	}{
		{"a word that is nowhere", "kubernetes", 1},
		{"one command", rare, 0},
		{"an absent phrase of common words", "order price shelf", 1},
		{"a common word", "handler", 0},
	} {
		took := interleave(7,
			func(int) timing { return exits(m.purser("search", "--exact", "--", query.text), query.status) },
			// It heeds case, which is faster, and only counts the lines, which spares it printing them.
			func(int) timing { return exits(m.command("grep", "-rcF", "--", query.text, c.home), query.status) })
		b.table.atLeast(name+" for "+query.about+", against `grep -r`", took[1].over(took[0]), 10, times, against(took[0], took[1]))
	}
}

func notPlain(r rune) bool { return r != ' ' && (r < 'a' || r > 'z') }

// exits times a program that must end with a status. Its output goes to a pipe, since
// grep does less for /dev/null.
func exits(cmd *exec.Cmd, status int) timing {
	start := time.Now()
	_, _ = cmd.Output() // the status tells
	wall := time.Since(start)
	expect("the status of "+cmd.String(), cmd.ProcessState.ExitCode(), status)
	return timing{wall: wall, cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
}
