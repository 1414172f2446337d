package main

import "strings"

func verifyRate(b *bench) {
	c := b.corpus(pick[int64](b, 100e6, 20e6))
	m, peer := b.machine(c.home), b.folder()
	m.record(c)
	_, capsules := m.verify()
	_, key := output(m.purser("keys", "public"))
	if b.hasQP() {
		output(m.qp("record", peer))
	}
	b.compareRates("Capsules verified a second", capsules, 3, 0.8,
		func(int) timing { took, _ := m.verify(); return took },
		func(int) timing {
			return selfTimed(m.ours("floor", "verify", m.ledger(), strings.TrimSpace(string(key))), capsules)
		},
		func(int) timing { return selfTimed(m.qp("verify", peer), capsules) })
}
