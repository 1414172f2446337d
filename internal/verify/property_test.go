package verify

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/ledger/format"
)

// A change tampers with the capsule at s.rows[i], which is not the genesis.
type change struct {
	name string
	// placed says that a problem must name that capsule.
	placed bool
	// most is how many problems it may cause.
	most  int
	apply func(s *snapshot, i int, random *rand.Rand)
}

func flip(text []byte, random *rand.Rand) []byte {
	text = bytes.Clone(text)
	text[random.IntN(len(text))] ^= 1 << random.IntN(8)
	return text
}

// coverUp renumbers the rows and rewrites all that is unsigned to suit them.
func coverUp(s *snapshot) {
	var tree format.Frontier
	for i := range s.index {
		s.index[i].Length = 0
	}
	for i := range s.rows {
		r := &s.rows[i]
		c := s.chain(r.Session)
		r.Leaf, r.Sequence = int64(i), c.Length
		c.Length, c.Head = c.Length+1, r.Hash
		tree.Add(format.LeafHash(r.Agent, r.Session, r.Sequence, r.Hash), nil)
	}
	s.index = slices.DeleteFunc(s.index, func(c format.Chain) bool { return c.Length == 0 })
	s.log.Size, s.log.Frontier = tree.Size, tree.Bytes()
}

func changes() []change {
	return []change{
		{"text", true, 1, func(s *snapshot, i int, r *rand.Rand) { s.rows[i].Canonical = flip(s.rows[i].Canonical, r) }},
		{"hash", true, 1, func(s *snapshot, i int, r *rand.Rand) { s.rows[i].Hash = string(flip([]byte(s.rows[i].Hash), r)) }},
		{"signature", true, 1, func(s *snapshot, i int, r *rand.Rand) {
			s.rows[i].Signature = string(flip([]byte(s.rows[i].Signature), r))
		}},
		{"sequence", true, 1, func(s *snapshot, i int, r *rand.Rand) { s.rows[i].Sequence ^= 1 << r.IntN(63) }},
		{"time", true, 1, func(s *snapshot, i int, r *rand.Rand) {
			s.rows[i].At = s.rows[i].At.Add(time.Microsecond << r.IntN(40))
		}},
		{"forge", true, 1, func(s *snapshot, i int, _ *rand.Rand) { reseal(&s.rows[i], otherKey(), "make", "fake"); coverUp(s) }},
		{"delete", true, 1, func(s *snapshot, i int, _ *rand.Rand) { s.rows = slices.Delete(s.rows, i, i+1) }},
		{"cut", true, 1, func(s *snapshot, i int, _ *rand.Rand) { s.cut(s.rows[i].Session, s.rows[i].Sequence, sampleLength) }},
		{"insert", true, 1, func(s *snapshot, i int, _ *rand.Rand) {
			s.rows = slices.Insert(s.rows, i, s.rows[i])
			reseal(&s.rows[i], otherKey(), "make", "fake")
			coverUp(s)
		}},
		{"swap", true, 2, func(s *snapshot, i int, r *rand.Rand) {
			if i == len(s.rows)-1 {
				s.rows[i].Canonical = s.rows[i-1].Canonical
				return
			}
			a, b := &s.rows[i], &s.rows[i+1+r.IntN(len(s.rows)-i-1)]
			a.Canonical, a.Hash, a.Signature, b.Canonical, b.Hash, b.Signature = b.Canonical, b.Hash, b.Signature, a.Canonical, a.Hash, a.Signature
		}},
		{"delete and cover up", false, 2, func(s *snapshot, i int, _ *rand.Rand) { s.rows = slices.Delete(s.rows, i, i+1); coverUp(s) }},
		{"repeat and cover up", false, 1, func(s *snapshot, i int, _ *rand.Rand) { s.rows = slices.Insert(s.rows, i, s.rows[i]); coverUp(s) }},
		{"cut and cover up", false, 2, func(s *snapshot, i int, _ *rand.Rand) {
			s.cut(s.rows[i].Session, s.rows[i].Sequence, sampleLength)
			coverUp(s)
		}},
		{"frontier", false, 1, func(s *snapshot, _ int, r *rand.Rand) { s.log.Frontier = flip(s.log.Frontier, r) }},
		{"checkpoint", false, 1, func(s *snapshot, _ int, r *rand.Rand) {
			text, signature, _ := bytes.Cut([]byte(s.log.Checkpoint), []byte("\n\n"))
			s.log.Checkpoint = string(flip(text, r)) + "\n\n" + string(signature)
		}},
	}
}

func TestRandomChangesAreCaughtInPlace(t *testing.T) {
	honest, changes := sample(t), changes()
	wantProblems(t, check(t, honest, Options{}))
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, c, i := honest.clone(), changes[random.IntN(len(changes))], 1+random.IntN(len(honest.rows)-1)
		target, options := honest.rows[i], Options{}
		name := Name{target.Agent, target.Session}
		if random.IntN(2) == 0 {
			options.Only = name
		}
		c.apply(s, i, random)
		report := check(t, s, options)
		there := func(p Problem) bool { return p.Name == name && p.BrokenAt != nil && *p.BrokenAt == target.Sequence }
		if report.Valid || len(report.Problems) > c.most || c.placed && !slices.ContainsFunc(report.Problems, there) {
			t.Fatalf("seed %d, %s at capsule %d of %s, only %v: %q", seed, c.name, target.Sequence, name, options.Only, report.Problems)
		}
	}
}
