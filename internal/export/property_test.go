package export

import (
	"crypto/ed25519"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/verify"
)

// wholeChain is the place of a fault that shows at no one capsule.
const wholeChain = -1

func sequencesOf(proof *format.Proof) (sequences []int64) {
	for _, run := range proof.Runs {
		for i := range run.Count {
			sequences = append(sequences, run.Sequence+i)
		}
	}
	return sequences
}

// tamper makes one random change to a chain, and says at which sequence it must show.
// With a key of the ledger's it also forges.
func tamper(random *rand.Rand, h *history, lines []string, proof *format.Proof, strangers []string) (changed []string, what string, at int64) {
	sequences := sequencesOf(proof)
	i, last := random.IntN(len(lines)), len(lines)-1
	hasText := strings.Contains(lines[i], "salt")
	place := func(i int) int64 {
		if i > last {
			return sequences[last] + 1
		}
		return sequences[i]
	}
	switch kind := random.IntN(13); {
	case kind == 0 && hasText:
		member := []string{"salt", `"id`, "signer"}[random.IntN(3)]
		lines[i], what = flip(lines[i], member, random.IntN(8)), "text"
	case kind == 1:
		lines[i], what = flip(lines[i], `"signature"`, random.IntN(128)), "signature"
	case kind == 2:
		at := strings.Index(lines[i], `"hash":"`)
		if !strings.HasPrefix(lines[i], `{"hash"`) { // an erasure's text has others
			at = strings.LastIndex(lines[i], `"hash":"`)
		}
		lines[i], what = lines[i][:at]+flip(lines[i][at:], `"hash"`, random.IntN(64)), "hash"
	case kind == 3:
		lines, what = slices.Delete(lines, i, i+1), "deleted"
	case kind == 4:
		lines, what = lines[:i], "cut"
	case kind == 5:
		return slices.Insert(lines, i, lines[i]), "doubled", place(i + 1)
	case kind == 6 && i < last:
		j := i + 1 + random.IntN(last-i)
		lines[i], lines[j], what = lines[j], lines[i], "swapped"
	case kind == 7 && len(strangers) > 0:
		lines[i], what = strangers[random.IntN(len(strangers))], "moved in"
	case kind == 8 && hasText:
		other := ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%032d", random.Int()))
		lines[i], what = reseal(lines[i], other, func(text string) string { return flip(text, "salt", 0) }), "resealed by a stranger"
	case kind == 9 && hasText && strings.Contains(lines[i], `"canonical"`):
		lines[i], what = lines[i][:strings.Index(lines[i], `"canonical"`)]+`"canonical":""}`, "emptied"
	case kind == 10 && len(proof.Hashes) > 0:
		n := random.IntN(len(proof.Hashes))
		if proof.Hashes[n][random.IntN(32)] ^= 1 << random.IntN(8); random.IntN(3) == 0 {
			proof.Hashes = slices.Delete(proof.Hashes, n, n+1)
		}
		return lines, "proof", wholeChain
	case kind == 11 && hasText && strings.Contains(lines[i], `"signed_by":"`+capsule.Fingerprint(h.pinned().Key)):
		lines[i], what = reseal(lines[i], h.first, func(text string) string { return flip(text, "salt", 0) }), "resealed with the key"
		if i == last || sequences[i+1] != sequences[i]+1 {
			return lines, what, wholeChain // no link tells, but the log does
		}
		return lines, what, sequences[i+1]
	case kind == 12:
		lines[i], what = strings.Replace(lines[i], `"signature":"`, `"signature":"00`, 1), "longer signature"
	default:
		return tamper(random, h, lines, proof, strangers)
	}
	return lines, what, sequences[i]
}

func TestEveryChangeIsCaughtInItsPlace(t *testing.T) {
	h, _ := sample(t)
	for seed, c := range []struct {
		name    string
		export  tree
		changes int
	}{
		{"bundle of all", h.export(Options{Format: Bundle}), 1400},
		{"bundle of one", h.export(Options{Format: Bundle}, "main"), 1400},
		{"excerpt", h.export(Options{Format: Bundle, Sequence: new(int64(4))}, "main"), 600},
		{"jsonl", h.export(Options{Format: JSONL}, "main", "fork"), 1200},
		{"cps", h.export(Options{Format: CPS, Folder: true}, "fork"), 600},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			random, chains := rand.New(rand.NewPCG(uint64(seed), 5)), c.export.manifest().Chains
			all := make([][]string, len(chains))
			for n := range chains {
				c.export.edit(n, func(lines []string, _ *format.Proof) []string { all[n] = slices.Clone(lines); return lines })
			}
			for range c.changes {
				n, what, at := random.IntN(len(chains)), "", int64(0)
				strangers := slices.Concat(slices.Concat(all[:n]...), slices.Concat(all[n+1:]...))
				if c.name == "cps" { // its own chain has the other form
					strangers = nil
				}
				report, err := c.export.edit(n, func(lines []string, proof *format.Proof) []string {
					lines, what, at = tamper(random, h, lines, proof, strangers)
					return lines
				}).verify(t, h.pinned())
				if err != nil || report.Valid {
					t.Fatalf("%s at %d of %v: %v, %+v", what, at, chains[n], err, report)
				}
				got, gotAt := report.Problems[0], int64(wholeChain)
				if got.BrokenAt != nil {
					gotAt = *got.BrokenAt
				}
				// Only the own chain's faults can upset other chains.
				if got.Session != chains[n].Session || gotAt != at || n > 0 && len(report.Problems) > 1 {
					t.Fatalf("%s at %d of %v: %v", what, at, chains[n], report.Problems)
				}
			}
		})
	}
}

func TestNoHonestHistoryIsAccused(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		random, h := rand.New(rand.NewPCG(seed, 6)), newHistory(t)
		sessions, begun := []string{"s0"}, h.call("s0")
		checkpoints := []string{h.checkpoint()}
		for step := range 60 {
			switch s := sessions[random.IntN(len(sessions))]; random.IntN(12) {
			case 0:
				h.rotate()
			case 1:
				h.erase(s, random.Int64N(h.Chain("bot", s).Length))
			case 2:
				sessions = append(sessions, fmt.Sprint("s", len(sessions)))
				h.seal(sessions[len(sessions)-1], begun)
			case 3:
				checkpoints = append(checkpoints, h.checkpoint())
			case 4:
				h.decide(s)
				fallthrough
			default:
				h.call(s)
			}
			o := Options{Format: []Format{Bundle, JSONL, DB}[step%7%3], Checkpoints: []string{checkpoints[random.IntN(len(checkpoints))]}}
			chosen, want := []string(nil), int64(0)
			for _, i := range random.Perm(len(sessions))[:1+random.IntN(len(sessions))] {
				chosen, want = append(chosen, sessions[i]), want+h.Chain("bot", sessions[i]).Length
			}
			if o.Format != DB && random.IntN(3) == 0 {
				chosen, want, o.Sequence = chosen[:1], 1, new(random.Int64N(h.Chain("bot", chosen[0]).Length))
			}
			options := h.pinned()
			options.Checkpoints = []verify.Outside{{Source: "earlier", Note: o.Checkpoints[0]}}
			report, err := h.export(o, chosen...).verify(t, options)
			if err != nil || !report.Valid || report.Capsules != want || report.Vouched == 0 {
				t.Fatalf("seed %d, step %d, %s of %v: %v, %+v", seed, step, o.Format, chosen, err, report)
			}
			if everything := len(chosen) == len(sessions) && o.Sequence == nil; everything != (report.File.Held == report.LogSize) && o.Sequence == nil {
				t.Fatalf("seed %d, step %d: %v hold %d of %d", seed, step, chosen, report.File.Held, report.LogSize)
			}
		}
	}
}

func FuzzVerifyingAFile(f *testing.F) {
	h, _ := sample(f)
	bundle := h.export(Options{Format: Bundle}, "fork")
	f.Add(h.export(Options{Format: JSONL}, "fork")[""], "")
	f.Add(h.export(Options{Format: CPS}, "fork")[""], "")
	for name, text := range bundle {
		f.Add(text, name)
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		export := tree{"": text}
		if _, known := bundle[name]; known {
			export = maps.Clone(bundle)
			export[name] = text
		}
		report, err := export.verify(t, h.pinned())
		if err == nil && report.Valid && report.Capsules == 0 {
			t.Fatal("it passed on nothing")
		}
	})
}
