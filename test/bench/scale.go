package main

import "os"

// large returns the bytes of a long import.
func (b *bench) large() int64 { return pick[int64](b, 1e9, 100e6) }

func scale(b *bench) {
	large, small := b.corpus(b.large()), b.corpus(b.large()/10)
	both := func(c corpus) (record, verify timing) {
		m := b.machine(c.home)
		record, _ = m.record(c)
		verify, _ = m.verify()
		check(os.RemoveAll(m.purserHome))
		settle()
		return record, verify
	}
	sum := func(record, verify timing) timing {
		return timing{wall: record.wall + verify.wall, cpu: record.cpu + verify.cpu}
	}
	before := sum(both(small))
	record, verify := both(large)
	whole, tenth := sum(record, verify), quantile([]timing{before, sum(both(small)), sum(both(small))}, 0.5)

	name := "Recording and verifying " + size(float64(b.large()))
	b.table.atMost(name+": memory", max(record.memory, verify.memory), 200e6, size, "`record` "+size(record.memory)+", `verify` "+size(verify.memory))
	b.table.atMost(name+": time, against "+size(float64(b.large()/10)), whole.over(tenth), 15, times,
		span(record.wall)+" and "+span(verify.wall)+"; against "+span(tenth.wall)+" for both")
}
