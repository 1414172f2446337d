package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ledgerSize needs real transcripts: how much of one is worth sealing is the very
// thing that a generator would have to assume.
func ledgerSize(b *bench) {
	const name = "Ledger size, against real Claude Code transcripts"
	dir, err := filepath.Abs(filepath.Join("..", "shared", "data", "transcripts", "claude-code"))
	check(err)
	if _, err := os.Stat(dir); err != nil {
		b.table.skip(name, "other people's transcripts are not part of the repository")
		return
	}
	m := b.machine(b.folder())
	output(m.purser("record", dir))
	m.verify()
	transcripts := bytesUnder(dir, func(name string) bool { return strings.HasSuffix(name, ".jsonl") })
	ledger := bytesUnder(m.purserHome, func(name string) bool { return strings.HasPrefix(name, "ledger.db") })
	b.table.atMost(name, ledger/transcripts, 1.2, times, size(ledger)+" against "+size(transcripts))
}

func bytesUnder(dir string, counts func(name string) bool) (total float64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !counts(entry.Name()) {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += float64(info.Size())
		}
		return err
	}))
	return total
}
