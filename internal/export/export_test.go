package export

import (
	"context"
	"database/sql"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func TestEachStoreExports(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		h, _ := sample(t)
		must(0, h.Sequence(t.Context()))
		h.call("fork") // which PostgreSQL's log does not cover at once
		for _, f := range []Format{Bundle, DB, JSONL} {
			if report := must(h.export(Options{Format: f}, "main", "fork").verify(t, h.pinned())); !report.Valid || report.Erased != 1 {
				t.Errorf("%s: %+v", f, report)
			}
		}
	})
}

func TestASubsetDisclosesNothingOfTheRest(t *testing.T) {
	h, _ := sample(t)
	secrets := []string{"private", "fork"}
	for _, row := range h.Rows("bot", "private") {
		secrets = append(secrets, row.Hash)
	}
	for _, f := range []Format{Bundle, DB, JSONL, CSV, Markdown} {
		text := fmt.Sprint(h.export(Options{Format: f}, "main"))
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s has %s", f, secret)
			}
		}
	}
	_, summary, _ := h.stream(Options{Format: Bundle}, "main")
	if got := fmt.Sprint(summary.Own); got != "map[erasure:1 genesis:1 handover:1 policy:1]" {
		t.Errorf("of the own chain it has %s", got)
	}

	h.seal("talk", capsule.Spec{Key: "1", Prompt: "the title"}, capsule.Spec{Key: "2", Prompt: "the proved one"}, capsule.Spec{Key: "3", Prompt: "the later one"})
	text := fmt.Sprint(h.export(Options{Format: Bundle, Sequence: new(int64(1))}, "talk"))
	if !strings.Contains(text, "the proved one") || strings.Contains(text, "the title") || strings.Contains(text, "the later one") {
		t.Errorf("the excerpt is %s", text)
	}
}

func TestAProofGrowsWithRunsAndNotWithCapsules(t *testing.T) {
	h := newHistory(t)
	for _, session := range []string{"before", "it", "after"} {
		specs := make([]capsule.Spec, 300)
		for i := range specs {
			specs[i] = capsule.Spec{Key: fmt.Sprint(i), Response: "hello"}
		}
		h.seal(session, specs...)
	}
	export := h.export(Options{Format: Bundle}, "it")
	export.edit(1, func(lines []string, proof *format.Proof) []string {
		if len(proof.Runs) != 1 || len(proof.Hashes) > 30 {
			t.Errorf("%d runs and %d hashes", len(proof.Runs), len(proof.Hashes))
		}
		return lines
	})
	if report := must(export.verify(t, h.pinned())); !report.Valid || report.File.Sessions[0].Whole {
		t.Errorf("%+v", report)
	}
}

// Whoever has a bundle can work out the proof for a shorter chain.
func TestAChainCutWithItsProofIsNeverCalledWhole(t *testing.T) {
	h := newHistory(t)
	h.call("s")
	h.call("s")
	rows, export := h.Rows("bot", "s"), h.export(Options{Format: JSONL})
	cut := export.edit(1, func(lines []string, proof *format.Proof) []string {
		proof.Runs[0].Count, proof.Hashes = 1, append(proof.Hashes, format.LeafHash("bot", "s", 1, rows[1].Hash))
		return lines[:1]
	})
	before, after := must(export.verify(t, h.pinned())), must(cut.verify(t, h.pinned()))
	if !before.File.Sessions[0].Whole || after.File.Sessions[0].Whole || !strings.Contains(fmt.Sprint(after.Unproven), "every session is whole") {
		t.Errorf("%+v, then %+v", before.File, after)
	}
}

func TestGapsAndUngatedCallsAreCounted(t *testing.T) {
	h := newHistory(t)
	h.call("s")
	h.decide("s")
	h.call("s")
	h.MustAppend(ledger.Write{Agent: "bot", Session: "s", Origin: format.FromGate, Specs: []capsule.Spec{{Key: "d", Kind: format.KindDecision, Fingerprint: "same"}}})
	h.seal("s", capsule.Spec{Key: "gap", Kind: capsule.KindGap},
		capsule.Spec{Key: "by its arguments", Tool: "shell", Fingerprint: "same"}, capsule.Spec{Key: `"again"`, Tool: "shell", Fingerprint: "same"})
	if c := must(h.export(Options{Format: Bundle}).verify(t, h.pinned())).File; c.Gaps != 1 || c.Ungated != 2 {
		t.Errorf("%+v", c)
	}
}

func TestSessionIDsSteerNoPath(t *testing.T) {
	h := newHistory(t)
	ids := []string{"../../out", "/etc/x", `..\..\x`, ".", "..", "Case", "case", "CON", "nul.txt", "a?b#c%d", "é", "è", "end.", "-", strings.Repeat("x", 1000)}
	for _, id := range ids {
		h.call(id)
	}
	h.MustAppend(ledger.Write{Agent: "..", Session: "index", Origin: format.FromSDK, Specs: []capsule.Spec{{Key: "k"}}})
	for _, f := range []Format{Bundle, DB, CPS} {
		export, seen := h.export(Options{Format: f, Folder: true}), map[string]bool{}
		for name := range export {
			lower := strings.ToLower(name)
			if !fs.ValidPath(name) || seen[lower] || len(name) > 240 || strings.Contains(name, "/CON.") || strings.Contains(name, "/nul.") ||
				strings.Trim(lower, "abcdefghijklmnopqrstuvwxyz0123456789._-/") != "" {
				t.Errorf("%s has the file %q", f, name)
			}
			seen[lower] = true
		}
		if report := must(export.verify(t, h.pinned())); !report.Valid || report.Chains != len(ids)+1 {
			t.Errorf("%s: %+v", f, report)
		}
	}
}

func TestAChangedTableIsCaught(t *testing.T) {
	h, _ := sample(t)
	for statement, want := range map[string]int64{
		"UPDATE capsules SET canonical = replace(canonical, 'make', 'fake') WHERE sequence = 3":                   3,
		"DELETE FROM capsules WHERE sequence = 2; UPDATE capsules SET sequence = sequence - 1 WHERE sequence > 2": 2,
		"DELETE FROM capsules WHERE sequence = 4":                                                                 4,
		"UPDATE capsules SET sequence = 9 WHERE sequence = 4":                                                     4,
		"UPDATE capsules SET previous_hash = hash WHERE sequence = 2":                                             2,
		"UPDATE capsules SET canonical = '' WHERE sequence = 0":                                                   0,
	} {
		export, dir := h.export(Options{Format: DB}, "main"), t.TempDir()
		const name = "chains/bot/main.db"
		export.save(t, dir)
		db := must(sql.Open("sqlite", filepath.Join(dir, name)))
		must(db.Exec(statement))
		must(0, db.Close())
		export[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
		if report := must(export.verify(t, h.pinned())); len(report.Problems) != 1 || *report.Problems[0].BrokenAt != want {
			t.Errorf("%s: %v", statement, report.Problems)
		}
	}
}

func TestABadFileGetsNoVerdict(t *testing.T) {
	h, _ := sample(t)
	options := h.pinned()
	for _, f := range []Format{Bundle, JSONL, CPS} {
		data, _, _ := h.stream(Options{Format: f}, "fork")
		for end := range len(data) - 1 {
			if end%37 == 0 || data[end] == '\n' || data[end-1] == '\n' {
				if report, err := (tree{"": string(data[:end])}).verify(t, options); err == nil || end > 1 && !strings.Contains(err.Error(), "cut short") {
					t.Fatalf("%s, cut at %d of %d: %v, %+v", f, end, len(data), err, report)
				}
			}
		}
	}
	for text, want := range map[string]string{
		`[{"a":"` + strings.Repeat("x", 33<<20) + `"}]`: "more than 32 MiB",
		"[" + strings.Repeat(" ", 33<<20) + "]":         "more than 32 MiB",
		strings.Repeat("[", 20_000):                     "not JSON",
		`{"name":"a package"}`:                          "no export",
		`[1,2]`:                                         "no sealed capsule",
		"\xff\xfe[\x00":                                 "UTF-16",
		`{"purser_manifest":{"version":2,"chains":7}}`:  "newer purser",
	} {
		if _, err := (tree{"": text}).verify(t, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v", text, err)
		}
	}
	if report := must((tree{"": "[]"}).verify(t, options)); report.Valid {
		t.Error("it passed on nothing")
	}
}

func TestAFileVerifiesAsPeopleSaveIt(t *testing.T) {
	h, _ := sample(t)
	options := h.pinned()
	lines := h.export(Options{Format: JSONL})[""]
	if report := must((tree{"": "\ufeff" + strings.ReplaceAll(lines, "\n", "\r\n\r\n")}).verify(t, options)); !report.Valid {
		t.Errorf("%v", report.Problems)
	}
	options.OtherKeys = append(options.OtherKeys, keys.Public(h.Keys().Capsule()))
	array := h.export(Options{Format: CPS}, "fork")[""]
	if report := must((tree{"": strings.ReplaceAll(array, "é 😀", `\u00e9 \ud83d\ude00`)}).verify(t, options)); !report.Valid {
		t.Errorf("%v", report.Problems)
	}
}

func TestABundleWithoutItsProofsFails(t *testing.T) {
	h := newHistory(t)
	h.call("s")
	export := h.export(Options{Format: Bundle})
	delete(export, format.ManifestFile)
	if report := must(export.verify(t, h.pinned())); report.Valid {
		t.Errorf("%+v", report)
	}
}

func TestTextStaysText(t *testing.T) {
	h := newHistory(t)
	texts := []string{"=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\n=1", "\u200b=1", "＝1", "a,\"b\"\n=1", "```\n<img src=x> @all\n````", strings.Repeat("😀", 40_000)}
	for i, text := range texts {
		h.seal("=`s`", capsule.Spec{Key: fmt.Sprint(i), Tool: text[:min(len(text), 40)], Summary: text, Narrative: text, Model: text})
	}
	rows := must(csv.NewReader(strings.NewReader(h.export(Options{Format: CSV})[""])).ReadAll())
	for _, cell := range slices.Concat(rows...) {
		if strings.IndexAny(strings.TrimLeft(cell, " \t\r\n\u200b"), "=+-@＝") == 0 || len([]rune(cell)) > 16_100 {
			t.Errorf("a cell is %.40q", cell)
		}
	}
	if len(rows) != len(texts)+1 || rows[1][10] != "'=1+1" || rows[11][10] != texts[10] {
		t.Errorf("%.20q", rows)
	}
	page := h.export(Options{Format: Markdown})[""]
	for _, want := range []string{"# Session `` bot/=`s` ``\n", "\n`````text\n" + texts[11] + "\n`````\n"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestAnInterruptedExportLeavesNothing(t *testing.T) {
	h, _ := sample(t)
	for name, f := range map[string]Format{"out": Bundle, "out.zip": DB, "out.jsonl": JSONL, "out.csv": CSV, "out.md": Markdown} {
		dir := t.TempDir()
		h.MustView(func(r *ledger.Reader) error {
			e := must(New(t.Context(), r, Options{Format: f, Sessions: must(r.Sessions(ledger.Filter{}))}))
			err := e.Save(&failing{Context: t.Context(), after: 8}, filepath.Join(dir, name))
			if left := must(os.ReadDir(dir)); !errors.Is(err, context.Canceled) || len(left) > 0 {
				t.Errorf("%s: %v, and it left %v", f, err, left)
			}
			return nil
		})
	}
}

// failing is cancelled once it has been asked some times.
type failing struct {
	context.Context
	after int
}

func (f *failing) Err() error {
	if f.after--; f.after < 0 {
		return context.Canceled
	}
	return nil
}

func TestATamperedLedgerIsNotLaundered(t *testing.T) {
	h, _ := sample(t)
	h.Tamper("UPDATE capsules SET canonical = replace(canonical, 'make', 'fake') WHERE leaf = 1")
	_, summary, err := h.stream(Options{Format: CSV}, "main")
	report := must(h.export(Options{Format: Bundle}, "main").verify(t, h.pinned()))
	if err != nil || len(summary.Warnings) != 1 || report.Valid {
		t.Errorf("%v, %q, %+v", err, summary.Warnings, report)
	}
	h.Tamper("DELETE FROM capsules WHERE sequence = 4 AND kind = 'call'")
	if _, _, err := h.stream(Options{Format: CSV}, "main"); err == nil {
		t.Error("a cut session was exported")
	}
}
