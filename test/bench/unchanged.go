package main

import "github.com/purser-project/purser/test/synth"

func unchanged(b *bench) {
	sessions := pick(b, 10_000, 3000)
	m := b.machine(b.folder())
	for n := range sessions {
		s := synth.New([]string{synth.Claude, synth.Codex, synth.Claude}[n%3], uint64(n))
		check(s.Append(m.home, s.Turn(1)))
	}
	output(m.purser("record"))
	settle()

	took := interleave(pick(b, 31, 15),
		func(int) timing {
			var got recorded
			took := decode(m.purser("record", "--json"), &got)
			expect("the second record", got, recorded{Transcripts: sessions})
			return took
		},
		// To know that no file is empty, find must stat each. It prints nothing.
		func(int) timing { return silent(m.command("find", m.home, "-name", "*.jsonl", "-size", "0")) })
	b.table.atMost("`record` over "+count(sessions)+" unchanged sessions, against `find`", took[0].over(took[1]), 3, times, against(took[0], took[1]))
}
