package export

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/testenv"
	"github.com/purser-project/purser/internal/verify"
)

type place struct {
	Agent    *string `json:"agent"`
	Session  *string `json:"session"`
	Sequence *int64  `json:"sequence"`
}

type verdict struct {
	Verdict  string   `json:"verdict"`
	Place    *place   `json:"place,omitzero"`
	Capsules *int64   `json:"capsules,omitzero"`
	Erased   *int64   `json:"erased,omitzero"`
	Whole    []string `json:"whole,omitzero"`
}

type vector struct {
	Name       string `json:"name"`
	Bundle     string `json:"bundle"`
	Key        string `json:"key,omitzero"`
	Checkpoint string `json:"checkpoint,omitzero"`
	verdict
	Replace map[string]*string `json:"replace"`
}

func valid(capsules, erased int64, whole ...string) verdict {
	return verdict{Verdict: "valid", Capsules: &capsules, Erased: &erased, Whole: append([]string{}, whole...)}
}

func invalid(chain string, sequence int64) verdict {
	p := &place{}
	if agent, session, named := strings.Cut(chain, "/"); named {
		p.Agent, p.Session = &agent, &session
	}
	if sequence != wholeChain {
		p.Sequence = &sequence
	}
	return verdict{Verdict: "invalid", Place: p}
}

func (tr tree) save(t *testing.T, dir string) {
	for name, text := range tr {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

// makeVectors seals a new ledger. Each verdict is stated here, and none is computed.
func makeVectors(t *testing.T, dir string) {
	const own, main, nowhere = "purser/ledger", "bot/main", ""
	h, earlier := sample(t)
	other, foreign := sample(t)
	bundles := map[string]tree{
		"all":     h.export(Options{Format: Bundle}),
		"one":     h.export(Options{Format: Bundle, Checkpoints: []string{earlier}}, "main"),
		"last":    h.export(Options{Format: Bundle}, "fork"),
		"excerpt": h.export(Options{Format: Bundle, Sequence: new(int64(1))}, "main"),
	}
	one, now, second := bundles["one"], h.checkpoint(), h.Keys().Capsule()
	head := must(format.OpenCheckpoint(earlier, strings.Split(earlier, "\n")[0], keys.Public(h.Keys().Log())))
	head.Root[0] ^= 1
	h.call("main")

	var vectors []vector
	add := func(name, bundle string, changed tree, want verdict) *vector {
		v := vector{Name: name, Bundle: bundle, Key: hex.EncodeToString(h.pinned().Key), verdict: want, Replace: map[string]*string{}}
		for name, text := range bundles[bundle] {
			if now, kept := changed[name]; changed != nil && !kept {
				v.Replace[name] = nil
			} else if changed != nil && now != text {
				v.Replace[name] = &now
			}
		}
		vectors = append(vectors, v)
		return &vectors[len(vectors)-1]
	}
	file := func(name string, change func(string) string) tree {
		changed := maps.Clone(one)
		if delete(changed, name); change != nil {
			changed[name] = change(one[name])
		}
		return changed
	}
	chain := func(n int, change func([]string) []string) tree {
		return one.edit(n, func(lines []string, _ *format.Proof) []string { return change(lines) })
	}
	line := func(n, i int, change func(string) string) tree {
		return chain(n, func(lines []string) []string { lines[i] = change(lines[i]); return lines })
	}
	proof := func(change func(*format.Proof)) tree {
		return one.edit(1, func(lines []string, p *format.Proof) []string { change(p); return lines })
	}
	salted := func(text string) string { return flip(text, "salt", 0) }

	add("all sessions: resumed, forked, rotated and erased", "all", nil, valid(10, 2, "fork", "main", "private"))
	add("one session, with no key pinned", "one", nil, valid(5, 1)).Key = ""
	add("the session that ends the log", "last", nil, valid(2, 0, "fork"))
	add("one erased capsule", "excerpt", nil, valid(1, 1))
	add("an earlier checkpoint", "one", nil, valid(5, 1)).Checkpoint = earlier
	add("the same checkpoint", "one", nil, valid(5, 1)).Checkpoint = now
	add("a signature line by somebody else", "one", file(format.ManifestFile, replacing(`\n\n`, `\n\n— witness.example `+strings.Repeat("AAAA", 25)+`\n`)), valid(5, 1))
	add("a later checkpoint", "one", nil, invalid(nowhere, wholeChain)).Checkpoint = h.checkpoint()
	add("a checkpoint of another history", "one", nil, invalid(nowhere, wholeChain)).Checkpoint = head.Sign(h.Keys().Log())
	add("a checkpoint of another ledger", "one", nil, invalid(nowhere, wholeChain)).Checkpoint = foreign
	add("another key pinned", "one", nil, invalid(own, 0)).Key = hex.EncodeToString(other.pinned().Key)
	add("changed text", "one", line(1, 3, replacing("make", "fake")), invalid(main, 3))
	add("changed signature", "one", line(1, 2, func(l string) string { return flip(l, `"signature"`, 9) }), invalid(main, 2))
	add("signature in upper case", "one", line(1, 0, func(l string) string {
		at := strings.Index(l, `"signature":"`) + len(`"signature":"`)
		return l[:at] + strings.ToUpper(l[at:at+128]) + l[at+128:]
	}), invalid(main, 0))
	add("a capsule deleted", "one", chain(1, func(l []string) []string { return slices.Delete(l, 2, 3) }), invalid(main, 2))
	add("the last capsule deleted", "one", chain(1, func(l []string) []string { return l[:4] }), invalid(main, 4))
	add("the last capsule doubled", "one", chain(1, func(l []string) []string { return append(l, l[4]) }), invalid(main, 5))
	add("two capsules swapped", "one", chain(1, func(l []string) []string { l[2], l[3] = l[3], l[2]; return l }), invalid(main, 2))
	add("text removed with no erasure", "one", line(1, 3, func(l string) string { return l[:strings.Index(l, `"canonical"`)] + `"canonical":""}` }), invalid(main, 3))
	add("resealed by the key's holder, before an erased capsule", "one", line(1, 0, func(l string) string { return reseal(l, h.first, salted) }), invalid(main, 1))
	add("the last capsule resealed by the key's holder", "one", line(1, 4, func(l string) string { return reseal(l, second, salted) }), invalid(main, wholeChain))
	add("signed by the retired key", "one", line(1, 4, func(l string) string {
		return reseal(l, h.first, replacing(capsule.Fingerprint(keys.Public(second)), capsule.Fingerprint(h.pinned().Key)))
	}), invalid(main, 4))
	add("a handover that the new key did not sign", "one", line(0, 2, func(l string) string {
		return reseal(l, h.first, func(text string) string { return flip(text, `"proof"`, 0) })
	}), invalid(own, 3))
	add("changed genesis", "one", line(0, 0, salted), invalid(own, 0))
	add("changed erasure", "one", line(0, 3, replacing("a secret", "no reason")), invalid(own, 4))
	add("changed hash in a proof", "one", proof(func(p *format.Proof) { p.Hashes[0][0] ^= 1 }), invalid(main, wholeChain))
	add("a hash too many", "one", proof(func(p *format.Proof) { p.Hashes = append(p.Hashes, p.Hashes[0]) }), invalid(main, wholeChain))
	add("a hash too few", "one", proof(func(p *format.Proof) { p.Hashes = p.Hashes[1:] }), invalid(main, wholeChain))
	add("runs out of order", "one", proof(func(p *format.Proof) { slices.Reverse(p.Runs) }), invalid(main, wholeChain))
	excerpt := maps.Clone(bundles["excerpt"])
	excerpt[format.ManifestFile] = replacing(`"excerpt": true`, `"excerpt": false`)(excerpt[format.ManifestFile])
	add("an excerpt passed off as a session", "excerpt", excerpt, invalid(main, 0))
	add("changed checkpoint", "one", file(format.ManifestFile, replacing(`\n16\n`, `\n15\n`)), invalid(nowhere, wholeChain))
	add("a chain file removed", "one", file("bot-main.json", nil), invalid(main, wholeChain))
	add("changed index", "one", file("index.json", replacing(`"length": 5`, `"length": 6`)), invalid(nowhere, wholeChain))
	add("a newer manifest", "one", file(format.ManifestFile, replacing(`"version": 1`, `"version": 2`)), verdict{Verdict: "newer"})
	add("a newer capsule", "one", line(1, 4, func(l string) string { return reseal(l, second, replacing(`"v":1`, `"v":2`)) }), verdict{Verdict: "newer"})
	add("a cut file", "one", file("bot-main.json", func(text string) string { return text[:900] }), verdict{Verdict: "unreadable"})
	add("a path that leads out", "one", file(format.ManifestFile, replacing(`"bot-main.json"`, `"../one/bot-main.json"`)), verdict{Verdict: "unreadable"})

	must(0, os.RemoveAll(dir))
	for name, bundle := range bundles {
		bundle.save(t, filepath.Join(dir, name))
	}
	tree{"vectors.json": string(must(json.MarshalIndent(vectors, "", " "))) + "\n"}.save(t, dir)
}

func (v *vector) files(dir string) tree {
	all, folder := tree{}, os.DirFS(filepath.Join(dir, v.Bundle))
	must(0, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[name] = string(must(fs.ReadFile(folder, name)))
		}
		return err
	}))
	for name, text := range v.Replace {
		if delete(all, name); text != nil {
			all[name] = *text
		}
	}
	return all
}

func (v *vector) ours(t *testing.T, export tree) verdict {
	var options verify.Options
	if v.Key != "" {
		options.Key = must(hex.DecodeString(v.Key))
	}
	if v.Checkpoint != "" {
		options.Checkpoints = []verify.Outside{{Note: v.Checkpoint}}
	}
	report, err := export.verify(t, options)
	switch {
	case errors.Is(err, format.ErrNewer):
		return verdict{Verdict: "newer"}
	case err != nil:
		return verdict{Verdict: "unreadable"}
	case report.Valid:
		got := valid(report.Capsules, report.Erased)
		for _, s := range report.File.Sessions {
			if s.Whole {
				got.Whole = append(got.Whole, s.Session)
			}
		}
		return got
	case report.Problems[0].Agent == "":
		return invalid("", wholeChain)
	}
	got := invalid(report.Problems[0].Name.String(), wholeChain)
	got.Place.Sequence = report.Problems[0].BrokenAt
	return got
}

func (v *vector) scripts(t *testing.T, export tree) (got verdict) {
	dir := t.TempDir()
	export.save(t, dir)
	args := []string{testenv.Root(t, "test", "verify_export.py"), dir, v.Key}
	if v.Checkpoint != "" {
		tree{"earlier.txt": v.Checkpoint}.save(t, dir)
		args = append(args, filepath.Join(dir, "earlier.txt"))
	}
	out, err := exec.Command(testenv.Python(t), args...).Output()
	if json.Unmarshal(out, &got) != nil || (err == nil) != (got.Verdict == "valid") {
		t.Fatalf("%v: %s", err, out)
	}
	return got
}

// The published vectors are also the promise that old exports verify, so they are
// made anew only to add a case, with PURSER_TEST_UPDATE=1.
func TestVectors(t *testing.T) {
	published, fresh := testenv.Root(t, "test", "vectors"), filepath.Join(t.TempDir(), "vectors")
	if os.Getenv("PURSER_TEST_UPDATE") != "" {
		makeVectors(t, published)
	}
	makeVectors(t, fresh)
	for _, c := range []struct {
		name, dir string
		verify    func(*vector, *testing.T, tree) verdict
	}{{"purser, published", published, (*vector).ours}, {"purser, fresh", fresh, (*vector).ours}, {"script, fresh", fresh, (*vector).scripts}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var vectors []vector
			if err := json.Unmarshal(must(os.ReadFile(filepath.Join(c.dir, "vectors.json"))), &vectors); err != nil || len(vectors) < 30 {
				t.Fatalf("%d vectors, %v", len(vectors), err)
			}
			for _, v := range vectors {
				if diff := cmp.Diff(v.verdict, c.verify(&v, t, v.files(c.dir)), cmpopts.SortSlices(strings.Compare)); diff != "" {
					t.Errorf("%s:\n%s", v.Name, diff)
				}
			}
		})
	}
}
