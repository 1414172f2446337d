package codex

import (
	"path/filepath"
	"testing"

	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/testenv"
)

func BenchmarkRead(b *testing.B) {
	b.Run("examples", func(b *testing.B) { readAll(b, testenv.Root(b, "examples", "codex", "*", "*.jsonl")) })
	b.Run("published", func(b *testing.B) {
		readAll(b, filepath.Join(testenv.Shared(b, "data", "transcripts", "codex"), "*.jsonl"))
	})
}

func readAll(b *testing.B, pattern string) {
	paths, _ := filepath.Glob(pattern)
	var size int64
	for _, path := range paths {
		size += agenttest.Source(b, path).Size
	}
	b.SetBytes(size)
	b.ReportAllocs()
	for b.Loop() {
		for _, path := range paths {
			for _, err := range (Adapter{}).Read(agenttest.Source(b, path), nil) {
				if err != nil {
					b.Fatal(err)
				}
			}
		}
	}
}
