package erase_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/erase"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/testenv"
)

const secret = `plum"Velvet-9981`

func day(n int) time.Time { return time.Date(2026, 3, n, 0, 0, 0, 0, time.UTC) }

func history() []ledger.Write {
	call := func(key, command string, n int) capsule.Spec {
		return capsule.Spec{Key: key, Tool: "run", Arguments: agent.Raw(map[string]string{"command": command}), Fingerprint: key, Timestamp: day(n)}
	}
	prompt := capsule.Spec{Key: "p", GlobalID: "p", Prompt: strings.Repeat("x", 270) + secret, Timestamp: day(1)}
	decision := call("c", "login "+secret, 2)
	decision.Kind, decision.CallID = format.KindDecision, "c"
	return []ledger.Write{
		{Agent: "bot", Session: "a", Origin: format.FromTranscript, Specs: []capsule.Spec{
			prompt, {Key: "r", Response: "sure", Timestamp: day(2)}, // 0, and 1 with the secret's start
			{Key: "q", Prompt: "go on", Timestamp: day(2)}, call("c", "login "+secret, 2), // 2, 3
			{Key: "json", Tool: "run", Result: agent.Raw(string(agent.Raw([]string{secret}))), Timestamp: day(3)}, // 4
			{Key: "number", Tool: "run", Result: agent.Raw(map[string]int{"phone": 5550199}), Timestamp: day(3)},  // 5
		}},
		{Agent: "bot", Session: "a", Origin: format.FromGate, Specs: []capsule.Spec{decision}}, // 6
		{Agent: "bot", Session: "fork", Origin: format.FromTranscript, Specs: []capsule.Spec{prompt, call("f", "ls", 4)}},
	}
}

func find(t *testing.T, l *ledgertest.Ledger, request erase.Request) (plan *erase.Plan, listed string) {
	t.Helper()
	l.MustView(func(r *ledger.Reader) (err error) { plan, err = erase.Find(r, request); return err })
	for _, s := range plan.Sessions {
		listed += " " + s.Session + ":"
		for _, c := range s.Capsules {
			listed += fmt.Sprint(c.Sequence)
		}
	}
	return plan, strings.TrimSpace(listed)
}

func TestPlansIncludeWhatQuotes(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(history()...)
	for want, request := range map[string]erase.Request{
		"a:01 fork:1":      {Session: "a", Sequence: new(int64(0))},
		"a:36":             {Session: "a", Sequence: new(int64(3))},
		"a:0123456 fork:1": {Session: "a"},
		"a:01346 fork:1":   {Text: secret},
		"a:5":              {Text: "5550199"},
		"a:01 fork:01":     {Before: day(2)},
		"fork:1":           {Session: "fork", Text: secret},
		"":                 {Text: "nowhere"},
	} {
		if _, got := find(t, l, request); got != want {
			t.Errorf("%+v lists %q, want %q", request, got, want)
		}
	}
}

func TestTheBytesAreGoneAndStayGone(t *testing.T) { ledgertest.OnEachStore(t, bytesAreGone) }

func bytesAreGone(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(history()...)
	for i := range 300 { // enough rows of all sizes for pages to split and move
		l.MustAppend(ledger.Write{Agent: "bot", Session: fmt.Sprint(i % 40), Origin: format.FromSDK, Specs: []capsule.Spec{
			{Key: fmt.Sprint(i), Prompt: secret + strings.Repeat("pad ", i*7), Env: map[string]any{"cwd": "/src/" + secret}},
		}})
	}
	if _, err := l.Rotate(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	plan, _ := find(t, l, erase.Request{Text: secret})
	if n, err := erase.Carry(t.Context(), l.Ledger, plan, "ada", "a leak"); n != 306 || err != nil {
		t.Fatal(n, err)
	}
	l.MustAppend(history()...)
	l.MustAppend(ledger.Write{Agent: "bot", Session: "fork", Origin: format.FromTranscript, Specs: []capsule.Spec{{Key: "later", Response: "hi"}}})
	files, _ := filepath.Glob(l.Location + "*")
	if postgres.Is(l.Location) {
		l.Tamper("CHECKPOINT")
		files, _ = filepath.Glob(filepath.Join(testenv.Postgres(t).DataDir(), "base", "*", "*"))
	}
	if len(files) == 0 {
		t.Fatal("the store has no files")
	}
	for _, file := range files {
		if data, err := os.ReadFile(file); err != nil || bytes.Contains(data, []byte("Velve")) {
			t.Errorf("%s still has the text (%v)", file, err)
		}
	}
	if a := l.Chain("bot", "a"); a.Title != "go on" || a.Length != 7 {
		t.Errorf("the chain is now %+v", a)
	}
	var erasure format.Erasure
	rows := l.Rows("bot", "a")
	_, _, _ = l.Rows("purser", "ledger")[2].Decode(&erasure)
	if last := erasure.Capsules[4]; erasure.By != "ada" || last.Sequence != 6 || last.Hash != rows[6].Hash || last.PreviousHash != rows[5].Hash {
		t.Errorf("the erasure says %+v", erasure)
	}
}

func TestErasingHidesNoTampering(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(history()...)
	l.Tamper("UPDATE capsules SET canonical = replace(canonical, 'sure', 'nope')")
	plan, _ := find(t, l, erase.Request{Session: "a"})
	if n, err := erase.Carry(t.Context(), l.Ledger, plan, "ada", "why"); n != 0 || err == nil || !strings.Contains(err.Error(), "capsule 1 of bot/a") {
		t.Errorf("erased %d: %v", n, err)
	}
}
