package verify

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger/format"
)

func otherKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) }

func wantProblems(t *testing.T, report *Report, want ...string) {
	t.Helper()
	matches := func(p Problem, prefix string) bool { return strings.HasPrefix(p.String(), prefix) }
	if !slices.EqualFunc(report.Problems, want, matches) || report.Valid != (len(want) == 0) {
		t.Errorf("valid is %v, with problems\n%q, want\n%q", report.Valid, report.Problems, want)
	}
}

func TestEachFaultIsOneProblem(t *testing.T) {
	honest := sample(t)
	key := honest.keys.Capsule()
	for want, tamper := range map[string]func(*snapshot){
		"bot/b, capsule 4: its text is gone":          func(s *snapshot) { s.row("b", 4).Canonical = nil },
		"bot/b, capsule 4: the signature is not":      func(s *snapshot) { reseal(s.row("b", 4), otherKey(), "make", "fake") },
		"bot/b, capsule 5: the signature is not":      func(s *snapshot) { r := s.row("b", 5); r.Signature = strings.ToUpper(r.Signature) },
		"bot/b, capsule 5: the link to the capsule":   func(s *snapshot) { reseal(s.row("b", 4), key, "make", "fake") },
		"bot/b, capsule 4: it names the signer":       func(s *snapshot) { reseal(s.row("b", 4), key, `"signer":"`, `"signer":"0`) },
		"bot/b, capsule 4: the text is signed, but":   func(s *snapshot) { reseal(s.row("b", 4), key, `"purser"`, `"other"`) },
		`bot/b, capsule 4: it is filed as "approval"`: func(s *snapshot) { s.row("b", 4).Kind = format.KindApproval },
		`bot/b, capsule 4: it is filed under "bot/c"`: func(s *snapshot) { s.row("b", 4).Session = "c" },
		"bot/b, capsule 0: the session is missing":    func(s *snapshot) { s.index = slices.Delete(s.index, 2, 3) },
		"bot/b, capsule 0: the index lists the":       func(s *snapshot) { s.index = append(s.index, *s.chain("b")) },
		"bot/b, capsule 12: the index gives the":      func(s *snapshot) { s.chain("b").Length++ },
		"bot/b, capsule 11: the index names another":  func(s *snapshot) { s.chain("b").Head = s.row("b", 4).Hash },
		"bot/d, capsule 0: the index lists a session": func(s *snapshot) { s.index = append(s.index, format.Chain{Agent: "bot", Session: "d"}) },
		"bot/b, capsule 12: capsule 2 of bot/a stands": func(s *snapshot) {
			copied := *s.row("a", 2)
			copied.Leaf, copied.Session, copied.Sequence = s.log.Size, "b", sampleLength
			s.rows = append(s.rows, copied)
		},
		"the log, leaf -1: a row of no session": func(s *snapshot) { s.rows = slices.Insert(s.rows, 0, format.Row{Leaf: -1}) },
		"the log, leaf 36: its row was given":   func(s *snapshot) { s.rows[36].Leaf++ },
		"the log does not lead to its signed": func(s *snapshot) {
			s.rows[3], s.rows[4] = s.rows[4], s.rows[3]
			s.rows[3].Leaf, s.rows[4].Leaf = 3, 4
		},
		"the log, leaf 1: the checkpoint does not cover it": func(s *snapshot) {
			var old format.Frontier
			old.Add(format.LeafHash(format.OwnAgent, format.OwnSession, 0, s.rows[0].Hash), nil)
			s.log.Size, s.log.Frontier = 1, old.Bytes()
			s.log.Checkpoint = format.Checkpoint{Origin: format.LogOrigin(s.log.LedgerID), Size: 1, Root: old.Root()}.Sign(s.keys.Log())
		},
		"the checkpoint is not signed":                 func(s *snapshot) { s.log.Checkpoint = "" },
		"the log's stored size is 38":                  func(s *snapshot) { s.log.Size++ },
		"the log's stored hashes":                      func(s *snapshot) { s.log.Frontier = make([]byte, len(s.log.Frontier)) },
		"the log's stored key":                         func(s *snapshot) { s.log.Signer = "" },
		"the log's stored id":                          func(s *snapshot) { s.log.LedgerID = "" },
		"purser/ledger, capsule 0: the content does":   func(s *snapshot) { s.rows[0].Canonical = []byte("{}") },
		"purser/ledger, capsule 0: the session's caps": func(s *snapshot) { s.rows = s.rows[1:] },
		"purser/ledger, capsule 0: the log does not":   func(s *snapshot) { s.rows, s.index = s.rows[1:], s.index[1:] },
		"the ledger is empty":                          func(s *snapshot) { *s = snapshot{} },
	} {
		t.Run(want, func(t *testing.T) {
			s := honest.clone()
			tamper(s)
			wantProblems(t, check(t, s, Options{}), want)
		})
	}
}

func TestSeparateFaultsAreEachNamed(t *testing.T) {
	s := sample(t)
	s.row("a", 9).Canonical = nil
	s.cut("a", 2, 4)
	s.cut("c", 0, sampleLength)
	s.index = s.index[:3]
	wantProblems(t, check(t, s, Options{}),
		"bot/a, capsule 2: capsule 2 is missing", "bot/a, capsule 9: its text is gone", "the log, leaf 7: it lacks 12 of its 37 capsules")
}

func TestOneSession(t *testing.T) {
	honest, onlyB := sample(t), Options{Only: Name{"bot", "b"}}
	s := honest.clone()
	s.row("a", 1).Canonical = []byte("another session's text is not this one's concern")
	report := check(t, s, onlyB)
	if wantProblems(t, report); report.Chains != 1 || report.Capsules != sampleLength {
		t.Errorf("checked %d capsules in %d chains", report.Capsules, report.Chains)
	}

	s = honest.clone()
	s.cut("b", 10, sampleLength)
	s.chain("b").Length, s.chain("b").Head = 10, s.row("b", 9).Hash
	wantProblems(t, check(t, s, onlyB), "the log, leaf 32: it lacks 2 of its 37 capsules, the first after capsule 9 of bot/b")

	s = honest.clone() // the last capsule hides among another session's
	s.row("b", 11).Session = "a"
	s.chain("b").Length, s.chain("b").Head = 11, s.row("b", 10).Hash
	wantProblems(t, check(t, s, onlyB), "the log does not lead to its signed checkpoint")

	wantProblems(t, check(t, honest, Options{Only: Name{"bot", "z"}}), "bot/z, capsule 0: the ledger has no capsule")
}

func TestKeys(t *testing.T) {
	s := sample(t)
	own, other := keys.Public(s.keys.Capsule()), keys.Public(otherKey())
	unpinned, pinned := check(t, s, Options{HomeKey: own}), check(t, s, Options{Key: own})
	if !pinned.Valid || !pinned.Pinned || unpinned.Pinned || len(unpinned.Warnings) > 0 || len(unpinned.Unproven) != len(pinned.Unproven)+1 {
		t.Errorf("pinned: %+v\nunpinned: %+v", pinned, unpinned)
	}
	wantProblems(t, check(t, s, Options{Key: other}), fmt.Sprintf("purser/ledger, capsule 0: the ledger is signed with the key %x", own))

	// A genesis that names the pinned key, and with it a log key, must be signed by it.
	reseal(&s.rows[0], otherKey(), `"log_key":"`, `"log_key":"00`)
	wantProblems(t, check(t, s, Options{Key: own}), "purser/ledger, capsule 0: the signature is not")
}

func TestANewerFormatIsNoVerdict(t *testing.T) {
	honest := sample(t)
	for _, leaf := range []int{0, 20} {
		s := honest.clone()
		reseal(&s.rows[leaf], s.keys.Capsule(), `"v":1`, `"v":2`)
		if _, err := Ledger(t.Context(), s, Options{}); !errors.Is(err, format.ErrNewer) {
			t.Errorf("leaf %d: got %v", leaf, err)
		}
		if check(t, s, Options{Key: keys.Public(otherKey())}).Valid {
			t.Errorf("leaf %d: a newer format excused another key", leaf)
		}
		s = honest.clone()
		reseal(&s.rows[leaf], otherKey(), `"v":1`, `"v":2`)
		if check(t, s, Options{}).Valid {
			t.Errorf("leaf %d: a forged version was believed", leaf)
		}
	}
}

func TestProblemsAreCapped(t *testing.T) {
	s := sample(t)
	for i := range MaxProblems + 7 {
		s.index = append(s.index, format.Chain{Agent: "bot", Session: fmt.Sprint(i)})
	}
	if report := check(t, s, Options{}); len(report.Problems) != MaxProblems || report.Unlisted != 7 {
		t.Errorf("%d listed, %d not", len(report.Problems), report.Unlisted)
	}
}

func TestAnInterruptedCheckIsNoVerdict(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if report, err := Ledger(ctx, sample(t), Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v, %v", report, err)
	}
}
