package main

import "github.com/purser-project/purser/test/synth"

// turnCalls is the mean number of tool calls to a prompt in real transcripts.
const turnCalls = 6

func stopHook(b *bench) {
	rounds, actions := pick(b, 200, 40), pick(b, 10_000, 1000)
	long, short := b.machine(b.folder()), b.machine(b.folder())
	begin := func(m machine, seed, actions int) *synth.Session {
		s := synth.New(synth.Claude, uint64(seed))
		for s.Totals.Calls < actions {
			check(s.Append(m.home, s.Turn(10)))
		}
		return s
	}
	// A short session is used once, so that each has 10 actions.
	longOne, shortOnes := begin(long, rounds, actions), make([]*synth.Session, rounds)
	for i := range shortOnes {
		shortOnes[i] = begin(short, i, 10)
	}
	output(long.purser("record"))
	output(short.purser("record"))
	settle()

	stop := func(m machine, s *synth.Session) timing {
		check(s.Append(m.home, s.Turn(turnCalls)))
		return silent(m.hook(map[string]any{"hook_event_name": "Stop", "session_id": s.ID, "cwd": s.Cwd, "transcript_path": s.Path(m.home)}))
	}
	took := interleave(rounds,
		func(int) timing { return stop(long, longOne) },
		func(round int) timing { return stop(short, shortOnes[round]) },
		func(int) timing { return silent(short.ours("empty")) })
	expect("calls in the long session", long.totals().Calls, actions+rounds*turnCalls)
	expect("calls in the short sessions", short.totals().Calls, rounds*(10+turnCalls))

	name := "Stop hook adding a turn to " + count(actions) + " actions, against "
	b.table.atMost(name+"10 actions", took[0].over(took[1]), 1.25, times, against(took[0], took[1]))
	b.table.atMost(name+"an empty Go program", took[0].over(took[2]), 10, times, "against "+took[2].String())
}
