package codex

import (
	"path/filepath"
	"testing"

	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/testenv"
)

func BenchmarkRead(b *testing.B) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Shared(b, "data", "transcripts", "codex"), "*.jsonl"))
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
