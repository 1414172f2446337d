package agenttest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/testenv"
)

// Counting says how an agent's own token counts differ from a ledger's.
type Counting struct {
	InputIncludesCache      bool
	OutputExcludesReasoning bool
}

// figures are what an independent script counted in one transcript.
type figures struct {
	Origin    string `json:"origin"`
	Calls     int    `json:"tool_calls"`
	Failed    int    `json:"failed"`
	Debatable int    `json:"failed_debatable"`
	NoResult  int    `json:"no_result"`
	Gaps      int    `json:"unparsable_lines"`
	Tokens    struct {
		capsule.Tokens
		Reasoning int64 `json:"reasoning"`
	} `json:"tokens"`
}

// Published holds the adapter to independent counts of the transcripts that other
// projects published, and checks each JSON Lines file with [CutInvariant]. It
// skips the test where those transcripts are absent.
func Published(t *testing.T, a agent.Adapter, counting Counting) {
	dir := testenv.Shared(t, "data", "transcripts", a.Info().Name)
	listing, err := os.ReadFile(filepath.Join(dir, "expect.json"))
	if err != nil {
		t.Fatal(err)
	}
	var files map[string]figures
	if err := json.Unmarshal(listing, &files); err != nil || len(files) == 0 {
		t.Fatalf("expect.json lists no files (%v)", err)
	}
	// The files in one folder belong together.
	groups := map[string][]string{}
	for name, f := range files {
		if top, _, _ := strings.Cut(name, "/"); f.Origin != "capture" { // not a layout that the agent writes
			groups[top] = append(groups[top], name)
		}
	}
	for top, names := range groups {
		t.Run(top, func(t *testing.T) {
			book := Record(t, a, filepath.Join(dir, top))
			var group []figures
			for _, name := range names {
				group = append(group, files[name])
				if strings.HasSuffix(name, ".jsonl") {
					CutInvariant(t, a, filepath.Join(dir, name))
				}
			}
			book.Want(counting.expected(group, book.Totals()))
		})
	}
}

// expected adds up the figures. Where they leave a choice, it takes the nearest to got.
func (c Counting) expected(group []figures, got Totals) Totals {
	var want Totals
	debatable, stitched := 0, false
	for _, f := range group {
		tokens := f.Tokens.Tokens
		if c.InputIncludesCache {
			tokens.Input -= tokens.CacheRead
		}
		if c.OutputExcludesReasoning {
			tokens.Output += f.Tokens.Reasoning
		}
		want = Totals{want.Calls + f.Calls, want.Failed + f.Failed, want.NoResult + f.NoResult, want.Gaps + f.Gaps, want.Tokens.Plus(tokens)}
		debatable, stitched = debatable+f.Debatable, stitched || f.Origin == "stitched"
	}
	want.Failed = min(max(got.Failed, want.Failed), want.Failed+debatable)
	if stitched { // from several sessions, so its tokens have no true sum
		want.Tokens = got.Tokens
	}
	return want
}
