package main

import (
	"os"
	"path/filepath"
)

func recordRate(b *bench) {
	c := b.corpus(pick[int64](b, 100e6, 20e6))
	sealed := b.machine(c.home)
	_, got := sealed.record(c)
	// Each run starts with no ledger, and leaves nothing for the next to write out.
	fresh := func(run func(m machine) timing) func(int) timing {
		return func(int) timing {
			m := b.machine(c.home)
			took := run(m)
			check(os.RemoveAll(m.purserHome))
			settle()
			return took
		}
	}
	b.compareRates("Capsules recorded a second", got.Capsules, 30, 0.4,
		fresh(func(m machine) timing { took, _ := m.record(c); return took }),
		fresh(func(m machine) timing {
			return selfTimed(m.ours("floor", "record", sealed.ledger(), filepath.Join(m.purserHome, "floor.db")), got.Capsules)
		}),
		fresh(func(m machine) timing { return selfTimed(sealed.qp("record", m.purserHome), got.Capsules) }))
}
