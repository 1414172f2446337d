package main

import (
	"os"
	"path/filepath"
)

func exportMemory(b *bench) {
	capsules := pick(b, 1_000_000, 20_000)
	m := b.machine(b.folder())
	m.gated().fill(capsules)
	for _, name := range []string{"bundle", "jsonl"} {
		path := filepath.Join(b.folder(), name)
		var got struct {
			Valid    bool
			Capsules int
		}
		export := decode(m.purser("export", "--format", name, "--out", path, "--json"), &got)
		expect("capsules exported", got.Capsules, capsules)
		got.Capsules = 0
		verify := decode(b.machine(b.folder()).purser("verify", path, "--json"), &got)
		expect("the export verifies", got.Valid, true)
		expect("capsules verified", got.Capsules, capsules)
		check(os.RemoveAll(path))
		b.table.atMost("Exporting and verifying "+count(capsules)+" capsules as `"+name+"`: memory", max(export.memory, verify.memory), 200e6, size,
			"`export` "+size(export.memory)+" in "+span(export.wall)+", `verify` "+size(verify.memory)+" in "+span(verify.wall))
	}
}
