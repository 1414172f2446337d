package all_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/record"
)

func TestAnEmptySessionIsQuietAndAnUnknownLayoutIsNot(t *testing.T) {
	const (
		claude = `{"type":"permission-mode","sessionId":"s"}` + "\n"
		pi     = `{"type":"session","id":"s","version":3}` + "\n" + `{"type":"model_change","id":"a"}` + "\n"
		gemini = `{"sessionId":"s","projectHash":"p"}` + "\n"
		novel  = `{"type":"utterance","id":"u","words":"hello"}` + "\n"
	)
	codex := `{"type":"session_meta","payload":{"id":"s","cwd":"/shop","base_instructions":{"text":"` + strings.Repeat("x", 70<<10) + `"}}}` + "\n" +
		`{"type":"response_item","payload":{"type":"message","role":"developer","content":[]}}` + "\n"
	for _, c := range []struct{ file, empty, unknown string }{
		{".claude/projects/p/s.jsonl", claude, claude + novel},
		{".claude/projects/p/s.jsonl", `{"type":"us`, "plain words"},
		{".claude/projects/p/s.jsonl", "", strings.ReplaceAll(claude+claude, "\n", "\r")},
		{".codex/sessions/s.jsonl", codex, codex + novel},
		{".codex/sessions/s.jsonl", "\n", `{"type":"response_item","payload":{"type":"utterance"}}` + "\n"},
		{".pi/agent/sessions/p/s.jsonl", pi, pi + novel},
		{".gemini/tmp/p/chats/s.jsonl", gemini, gemini + novel},
		{".gemini/tmp/p/chats/s.json", `{"sessionId":"s","projectHash":"p","messages":[]}`, `{"sessionId":"s","projectHash":"p","turns":[1]}`},
		{".cline/data/sessions/s/s.messages.json", `{"version":1,"messages":[]}`, `{"version":2,"turns":[1]}`},
		{".cline/data/sessions/s/s.messages.json", "", `{"version":2,"messages":[{"role":"user","parts":["hello"]}]}`},
	} {
		t.Run(c.file, func(t *testing.T) {
			home := t.TempDir()
			recorder, err := record.New(&config.Config{}, ledgertest.New(t))
			if err != nil {
				t.Fatal(err)
			}
			problems := func() []error {
				var finder record.Finder
				finder.Discover(all.Adapters(), agent.Machine{Home: home, OS: "linux", Getenv: func(string) string { return "" }})
				summary, err := recorder.Record(t.Context(), finder.Sources)
				if err != nil || summary.Transcripts != 1 || summary.Capsules != 0 {
					t.Fatalf("got %+v, %v", summary, err)
				}
				return summary.Problems
			}
			write := func(text string) {
				path := filepath.Join(home, c.file)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			write(c.empty)
			if got := problems(); len(got) > 0 {
				t.Errorf("an empty session gives %v", got)
			}
			write(c.unknown)
			for run := range 2 { // the second shows that no position would keep a newer purser from it
				if got := problems(); len(got) != 1 || !errors.Is(got[0], record.ErrNothingRead) {
					t.Errorf("run %d on an unknown layout gives %v", run, got)
				}
			}
		})
	}
}
