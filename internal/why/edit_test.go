package why

import (
	"slices"
	"testing"
)

func FuzzEdits(f *testing.F) {
	f.Add("a\nb\nc", "*** Begin Patch\n*** Update File: x\n@@\n a\n\n+b\n--- a\n+++ b")
	f.Add("b\n", "<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE")
	f.Add("x", `{"command":"cp a b; sed -i x > y"}`)
	f.Fuzz(func(t *testing.T, before, after string) {
		var old, now []string
		for _, line := range compare(split(before), split(after)) {
			if line.Op != "+" {
				old = append(old, line.Text)
			}
			if line.Op != "-" {
				now = append(now, line.Text)
			}
		}
		if !slices.Equal(old, split(before)) || !slices.Equal(now, split(after)) {
			t.Fatalf("the diff is of %q and %q", old, now)
		}
		follow(after, "/shop", "/home/dev")
		for _, arguments := range []any{after, decode([]byte(after))} {
			if lines := split(before); len(lines) > 0 {
				found, _, _ := newTarget(lines, 1).writtenBy(hunksOf(arguments, func(string) bool { return true }))
				shown(found)
			}
		}
	})
}
