package record_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/record"
)

func TestExcludedActionsTakeTheirResultsAndNothingElse(t *testing.T) {
	in, out := map[string]any{"cwd": "/src/open"}, map[string]any{"cwd": "/src/hr"}
	specs := []capsule.Spec{
		{Key: "enter", Tool: "sh", Env: in},
		{Key: "enter", Kind: capsule.KindResult, Result: []byte(`"private"`), Env: out},
		{Key: "leave", Tool: "sh", Arguments: []byte(`"private"`), Env: out},
		{Key: "leave", Kind: capsule.KindResult, Result: []byte(`"private"`), Env: in},
		{Key: "after", Response: "public", Env: in},
	}
	for size := 1; size <= len(specs); size++ {
		l := ledgertest.New(t)
		var excluded []bool
		for part := range slices.Chunk(specs, size) {
			r, _ := record.New(&config.Config{Exclude: []string{"hr"}}, l)
			receipts, err := r.Seal(t.Context(), ledger.Write{Agent: "bot", Session: "s", Origin: format.FromSDK, Specs: part}, &record.Summary{})
			if err != nil {
				t.Fatal(err)
			}
			for _, receipt := range receipts {
				excluded = append(excluded, receipt.Excluded)
			}
		}
		text, chain := l.Text("bot", "s"), l.Chain("bot", "s")
		if strings.Contains(text, "private") || strings.Contains(text, "/src/hr") || !strings.Contains(text, "public") ||
			chain.ToolCalls != 1 || chain.NoResult != 0 || !slices.Equal(excluded, []bool{false, false, true, true, false}) {
			t.Errorf("%d at a time: excluded %v, totals %+v, sealed %s", size, excluded, chain.Totals, text)
		}
	}
}

func TestTimesAsProgramsWriteThem(t *testing.T) {
	for _, at := range []string{"2026-03-01T09:30:00Z", "2026-03-01 09:30:00.000+00:00", "2026-03-01T10:30:00+0100", "2026-03-01 10:30:00+01"} {
		s, err := record.ParseSpec([]byte(`{"key":"1","duration_ms":11.7,"timestamp":"` + at + `"}`))
		if err != nil || s.DurationMS != 12 || !s.Timestamp.Equal(time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC)) {
			t.Errorf("%s gives %v, %d ms, %v", at, s.Timestamp, s.DurationMS, err)
		}
	}
	for member, want := range map[string]string{`"timestamp":"2026-03-01T09:30:00"`: "zone", `"duration_ms":-1`: "from 0", `"duration_ms":"1"`: "number"} {
		if _, err := record.ParseSpec([]byte(`{"key":"1",` + member + `}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", member, err)
		}
	}
}
