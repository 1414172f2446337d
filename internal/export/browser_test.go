package export

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
)

// tamperings saves three bundles, and returns changes to them: to one or two chains as
// tamper makes them, or to any one token of any file.
func tamperings(t *testing.T, dir string, count int) (vectors []vector) {
	h, _ := sample(t)
	bundles := []tree{h.export(Options{Format: Bundle}), h.export(Options{Format: Bundle}, "main"), h.export(Options{Format: Bundle, Sequence: new(int64(4))}, "main")}
	for i, bundle := range bundles {
		bundle.save(t, filepath.Join(dir, fmt.Sprint(i)))
	}
	random, token := rand.New(rand.NewPCG(7, 7)), regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\d+|true|false|[][{},]`)
	for i := range count {
		bundle := bundles[i%len(bundles)]
		changed, name := maps.Clone(bundle), ""
		if i%4 == 0 {
			file := slices.Sorted(maps.Keys(bundle))[random.IntN(len(bundle))]
			tokens := append(token.FindAllStringIndex(bundle[file], -1), []int{0, 0})
			at, other := tokens[random.IntN(len(tokens))], []string{"", "0", "1", "3", "-1", "1.5", "null", "true", `""`, `"x"`, `"\ud800"`, `"hash"`, "[]", "{}"}[random.IntN(14)]
			changed[file] = bundle[file][:at[0]] + other + bundle[file][at[1]:]
			name = fmt.Sprintf("%s: %.40s after %q became %s", file, bundle[file][at[0]:at[1]], bundle[file][max(at[0]-24, 0):at[0]], other)
		} else {
			var strangers []string
			for _, n := range random.Perm(len(bundle.manifest().Chains))[:1+random.IntN(2)] {
				changed = changed.edit(n, func(lines []string, proof *format.Proof) []string {
					before := slices.Clone(lines)
					lines, what, at := tamper(random, h, lines, proof, strangers)
					strangers, name = before, name+fmt.Sprintf("%s at %d of chain %d; ", what, at, n)
					return lines
				})
			}
		}
		v := vector{Name: name, Bundle: fmt.Sprint(i % len(bundles)), Replace: map[string]*string{}}
		if random.IntN(2) == 0 {
			v.Key = hex.EncodeToString(h.pinned().Key)
		}
		for file, text := range changed {
			if text != bundle[file] {
				v.Replace[file] = &text
			}
		}
		v.verdict = v.ours(t, changed)
		vectors = append(vectors, v)
	}
	return vectors
}

func TestTheExplorersVerifierAgrees(t *testing.T) {
	t.Parallel()
	built := testenv.Vite(t, "--ssr", "test/verdicts.ts")
	tree{"package.json": `{"type":"module"}`}.save(t, built)
	published, generated := testenv.Root(t, "test", "vectors"), t.TempDir()
	tree{"vectors.json": string(must(json.Marshal(tamperings(t, generated, 1200))))}.save(t, generated)
	for name, c := range map[string]struct{ dir, signatures string }{
		"published": {published, ""}, "published, without WebCrypto": {published, "portable"}, "generated": {generated, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cases := filepath.Join(c.dir, "vectors.json")
			cmd := testenv.Node(t, filepath.Join(built, "verdicts.js"), c.dir, cases, c.signatures)
			cmd.Stderr = t.Output()
			var vectors []vector
			var got []verdict
			must(0, json.Unmarshal(must(os.ReadFile(cases)), &vectors))
			if must(0, json.Unmarshal(must(cmd.Output()), &got)); len(got) != len(vectors) || len(got) < 30 {
				t.Fatalf("%d verdicts on %d cases", len(got), len(vectors))
			}
			for i, v := range vectors {
				if !cmp.Equal(v.verdict, got[i], cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()) {
					t.Errorf("%s: Go %s, TypeScript %s", v.Name, must(json.Marshal(v.verdict)), must(json.Marshal(got[i])))
				}
			}
		})
	}
}

func TestAPageHoldsABundle(t *testing.T) {
	h, _ := sample(t)
	data, _, err := h.stream(Options{Format: HTML}, "main")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	report, err := tree{"": text}.verify(t, h.pinned())
	if err != nil || !report.Valid || report.Capsules != 5 || !strings.Contains(strings.Join(report.Unproven, "\n"), "the page shows") {
		t.Errorf("%v, %+v", err, report)
	}
	bundle := text[strings.LastIndex(text, "\n<script"):]
	for want, text := range map[string]string{
		"cut short": text[:len(text)-100], "more than one": text + bundle, "no bundle": strings.TrimSuffix(text, bundle),
		"damaged": strings.Replace(text, `id="bundle">U`, `id="bundle">?`, 1),
	} {
		if _, err := (tree{"": text}).verify(t, h.pinned()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
