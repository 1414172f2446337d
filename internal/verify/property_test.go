package verify

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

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
	if text = bytes.Clone(text); text == nil {
		return []byte("{}")
	}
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
		{"empty", true, 1, func(s *snapshot, i int, _ *rand.Rand) {
			if s.rows[i].Canonical == nil {
				s.rows[i].Hash, s.rows[i].Signature = s.rows[i-1].Hash, s.rows[i-1].Signature
			}
			s.rows[i].Canonical = nil
		}},
		{"kind", true, 1, func(s *snapshot, i int, _ *rand.Rand) { s.rows[i].Kind = format.KindApproval }},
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
				s.rows[i].Canonical = s.rows[0].Canonical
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

// resign makes the log's head suit the rows, as the holder of the keys can.
func resign(s *snapshot) {
	coverUp(s)
	tree, _ := format.ParseFrontier(s.log.Size, s.log.Frontier)
	s.log.Checkpoint = format.Checkpoint{Origin: format.LogOrigin(s.log.LedgerID), Size: tree.Size, Root: tree.Root()}.Sign(s.keys.Log())
}

// rewrite changes a capsule of a ledger that has one key, and signs its chain anew.
func rewrite(s *snapshot, i int) {
	old, replacement, session := "make", "fake", s.rows[i].Session
	for ; i < len(s.rows); i++ {
		if row := &s.rows[i]; row.Session == session {
			was := row.Hash
			reseal(row, s.keys.Capsule(), old, replacement)
			old, replacement = was, row.Hash
		}
	}
	resign(s)
}

// ownRows returns the ledger's own chain, without its places in the log.
func ownRows(s *snapshot) (rows []format.Row) {
	for _, row := range s.rows {
		if row.Leaf = 0; row.Agent == format.OwnAgent {
			rows = append(rows, row)
		}
	}
	return rows
}

// trials runs one for each seed, on all cores.
func trials(t *testing.T, n uint64, trial func(random *rand.Rand) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for seed := uint64(0); seed < n; seed++ {
		group.Go(func() error {
			if err := trial(rand.New(rand.NewPCG(seed, n))); err != nil {
				return fmt.Errorf("seed %d: %w", seed, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

// These and the next test's trials are 10,000 changes in all.
func TestRandomChangesAreCaughtInPlace(t *testing.T) {
	plain, eventful, changes := sample(t), eventful(t), changes()
	wantProblems(t, check(t, plain, Options{}))
	wantProblems(t, check(t, eventful.snapshot, Options{}))
	trials(t, 9000, func(random *rand.Rand) error {
		honest := eventful.snapshot
		if random.IntN(4) == 0 {
			honest = plain
		}
		s, c, i := honest.clone(), changes[random.IntN(len(changes))], 1+random.IntN(len(honest.rows)-1)
		for c.name == "time" && s.rows[i].Canonical == nil { // nothing signs an erased capsule's
			i = 1 + random.IntN(len(honest.rows)-1)
		}
		target, options := honest.rows[i], Options{}
		name := Name{target.Agent, target.Session}
		if random.IntN(2) == 0 {
			options.Only = name
		}
		c.apply(s, i, random)
		report, err := Ledger(t.Context(), s, options)
		if err != nil {
			return err
		}
		// A handover or an erasure takes with it the capsules that rest on it, so a broken
		// stretch may then begin before the other capsule of a swap.
		spreads := !slices.EqualFunc(ownRows(s), ownRows(honest), func(a, b format.Row) bool { return reflect.DeepEqual(a, b) }) && honest != plain
		there := func(p Problem) bool {
			return p.Name == name && p.BrokenAt != nil &&
				(*p.BrokenAt == target.Sequence || spreads && c.name == "swap" && name != ownChain() && *p.BrokenAt < target.Sequence)
		}
		noisy := len(report.Problems) > c.most && !spreads
		if report.Valid || noisy || c.placed && !slices.ContainsFunc(report.Problems, there) {
			return fmt.Errorf("%s at capsule %d of %s, only %v: %q", c.name, target.Sequence, name, options.Only, report.Problems)
		}
		return nil
	})
}

func TestACheckpointCatchesWhoeverHoldsTheKeys(t *testing.T) {
	honest := sample(t)
	trials(t, 1000, func(random *rand.Rand) error {
		earlier, s, i := honest.clone(), honest.clone(), 1+random.IntN(len(honest.rows)-1)
		covered := 1 + random.IntN(len(honest.rows))
		earlier.rows = earlier.rows[:covered]
		resign(earlier)
		want := "kept: the log's first"
		if random.IntN(2) == 0 {
			rewrite(s, i)
		} else {
			s.rows, want = s.rows[:i], "kept: the log had"
			resign(s)
		}
		report, err := Ledger(t.Context(), s, Options{Checkpoints: []Outside{{Source: "kept", Note: earlier.log.Checkpoint}}})
		switch {
		case err != nil:
			return err
		case i >= covered && report.Valid && report.Vouched == int64(covered): // past the checkpoint, nothing can tell
		case i < covered && len(report.Problems) == 1 && strings.HasPrefix(report.Problems[0].Reason, want):
		default:
			return fmt.Errorf("changed leaf %d under a checkpoint of %d: %q", i, covered, report.Problems)
		}
		return nil
	})
}
