package jsonl_test

import (
	"testing"

	"github.com/purser-project/purser/internal/agent/jsonl"
)

func TestAbs(t *testing.T) {
	for _, test := range [][3]string{
		{"/shop", "a/../b.txt", "/shop/b.txt"},
		{"/shop", "/etc//hosts", "/etc/hosts"},
		{"/shop", "~/notes", "~/notes"},
		{"", "b.txt", "b.txt"},
		{`C:\My Work`, "src/a.go", `C:\My Work\src\a.go`},
		{"/shop", `D:/a/../b`, `D:\b`},
		{`\\host\share`, "a", `\\host\share\a`},
	} {
		if got := jsonl.Abs(test[0], test[1]); got != test[2] {
			t.Errorf("%q in %q is %q, want %q", test[1], test[0], got, test[2])
		}
	}
}

func TestRandom(t *testing.T) {
	for id, want := range map[string]bool{
		"toolu_01A9bQ7xKp2mZr4TnV8cLd3e": true, "3f1fdd5f-cbb3-4f63-92d7-4d2ab1bbaf93": true,
		"": false, "call_0": false, "functions.read_file_lines_slowly:0": false, "call_000000000000000000000001": false,
	} {
		if jsonl.Random(id) != want {
			t.Errorf("Random(%q) is not %v", id, want)
		}
	}
}

func TestRecentForgetsTheOldest(t *testing.T) {
	var r jsonl.Recent[int]
	for i, key := range []string{"a", "b", "a", "c"} {
		r.Put(key, i, 2)
	}
	if a, ok := r.Take("a"); !ok || a != 2 || r.Get("b") != nil || len(r) != 1 {
		t.Errorf("took %d and left %v", a, r)
	}
}
