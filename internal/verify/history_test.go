package verify

import (
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

// A history does honest things to a real ledger.
type history struct {
	*ledgertest.Ledger
	t *testing.T
}

// say seals a session's steps up to the nth. Sessions of one family are forks: they share their first two.
func (h history) say(session, family string, n int) {
	w := ledger.Write{Agent: "bot", Session: session, Origin: format.FromTranscript}
	for i := range n {
		spec := capsule.Spec{Key: fmt.Sprint(i), Tool: "shell", Arguments: []byte(`{"command":"make"}`), Result: []byte(`"ok"`)}
		if i < 2 {
			spec.GlobalID = fmt.Sprint(family, i)
		}
		w.Specs = append(w.Specs, spec)
	}
	h.MustAppend(w)
}

func (h history) rotate() {
	if _, err := h.Rotate(h.t.Context(), "yearly"); err != nil {
		h.t.Fatal(err)
	}
}

func (h history) erase(session string, sequences ...int64) int64 {
	n, err := h.Erase(h.t.Context(), ledger.Erasure{Agent: "bot", Session: session, Sequences: sequences, By: "dev", Reason: "a leak"})
	if err != nil {
		h.t.Fatal(err)
	}
	return int64(n)
}

type eventfulSample struct {
	*snapshot
	retired ed25519.PrivateKey
}

// eventful returns a ledger that was resumed, forked, rotated and erased. Its own chain
// is the genesis, an erasure, the handover (leaf 9) and two more erasures.
func eventful(t *testing.T) eventfulSample {
	h := history{ledgertest.New(t), t}
	h.say("a", "a", 4)
	h.say("b", "b", 3)
	h.erase("a", 1)
	retired := h.Keys().Capsule()
	h.rotate()
	h.say("fork", "a", 4)
	h.say("a", "a", 7)
	h.erase("b", 0, 2)
	h.erase("a", 5)
	h.say("b", "b", 5)
	s := take(h.Ledger)
	if s.row("fork", 0).Kind != format.KindLink {
		t.Fatal("the fork does not begin with a link")
	}
	return eventfulSample{s, retired}
}

func TestNoHonestHistoryIsAccused(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		for seed := range uint64(3) {
			h, random := history{ledgertest.New(t), t}, rand.New(rand.NewPCG(seed, 0))
			options := Options{Key: keys.Public(h.Keys().Capsule())}
			steps, rotations, erased := map[string]int{}, 0, int64(0)
			for step := range 30 {
				session := string(rune('a' + random.IntN(4)))
				switch action := random.IntN(5); {
				case action == 0 && step > 0:
					h.rotate()
					rotations++
				case action == 1 && steps[session] > 0:
					length := h.Chain("bot", session).Length
					erased += h.erase(session, random.Int64N(length), random.Int64N(length))
				default:
					steps[session] += 1 + random.IntN(3)
					h.say(session, fmt.Sprint(session[0]%2), steps[session])
				}
				options.HomeKey = keys.Public(h.Keys().Capsule())
				h.MustView(func(r *ledger.Reader) error {
					log, err := r.Log()
					options.Checkpoints = append(options.Checkpoints, Outside{Source: fmt.Sprint("step ", step), Note: log.Checkpoint})
					report := check(t, r, options)
					if !report.Valid || len(report.Warnings) > 0 || report.Vouched != log.Size || report.Erased != erased || len(report.Rotations) != rotations {
						t.Fatalf("seed %d, step %d, after %d rotations and %d erased: %+v", seed, step, rotations, erased, report)
					}
					if one := options; steps[session] > 0 {
						one.Only = Name{"bot", session}
						wantProblems(t, check(t, r, one))
					}
					return err
				})
			}
		}
	})
}

func TestKeysAndErasuresAreHeldToTheirRules(t *testing.T) {
	honest := eventful(t)
	current := honest.keys.Capsule()
	signAs := func(row *format.Row, key, was ed25519.PrivateKey) {
		reseal(row, key, capsule.Fingerprint(keys.Public(was)), capsule.Fingerprint(keys.Public(key)))
	}
	var handover format.Handover
	if _, _, err := honest.row("ledger", 2).Decode(&handover); err != nil {
		t.Fatal(err)
	}
	retiredHex := hex.EncodeToString(keys.Public(honest.retired))
	for want, tamper := range map[string]func(*snapshot){
		"bot/b, capsule 4: it is signed by the key " + retiredHex[:16] + ", which was retired at leaf 9": func(s *snapshot) {
			signAs(s.row("b", 4), honest.retired, current)
		},
		"bot/a, capsule 3: it is signed by the key " + handover.Key[:16] + ", which took over only after leaf 9": func(s *snapshot) {
			signAs(s.row("a", 3), current, honest.retired)
		},
		"purser/ledger, capsule 2: the signature is not": func(s *snapshot) { signAs(s.row("ledger", 2), current, honest.retired) },
		"purser/ledger, capsule 2: the new key did not sign": func(s *snapshot) {
			reseal(s.row("ledger", 2), honest.retired, handover.Proof, hex.EncodeToString(ed25519.Sign(current, handover.Statement("another ledger"))))
		},
		"purser/ledger, capsule 2: the handover is from another key": func(s *snapshot) {
			reseal(s.row("ledger", 2), honest.retired, `"previous":"`+retiredHex, `"previous":"`+handover.Key)
		},
		"purser/ledger, capsule 2: the handover is to a key that the ledger has had": func(s *snapshot) {
			back := format.Handover{Previous: retiredHex, Key: retiredHex}
			reseal(s.row("ledger", 2), honest.retired, `"key":"`+handover.Key, `"key":"`+retiredHex)
			reseal(s.row("ledger", 2), honest.retired, handover.Proof, hex.EncodeToString(ed25519.Sign(honest.retired, back.Statement(s.log.LedgerID))))
		},
		"bot/a, capsule 5: its text is gone, and no erasure": func(s *snapshot) { signAs(s.row("ledger", 4), honest.retired, current) },
		"bot/a, capsule 5: its text is gone, and the erasure names another hash": func(s *snapshot) {
			reseal(s.row("ledger", 4), current, s.row("a", 5).Hash, s.row("a", 6).Hash)
		},
		"bot/a, capsule 5: the link to the capsule": func(s *snapshot) { reseal(s.row("ledger", 4), current, s.row("a", 4).Hash, s.row("a", 3).Hash) },
		"bot/a, capsule 1: the signature is not":    func(s *snapshot) { s.row("a", 1).Signature = s.row("a", 0).Signature },
		"purser/ledger, capsule 4: the erasure names the ledger's own chain": func(s *snapshot) {
			reseal(s.row("ledger", 4), current, `"agent":"bot"`, `"agent":"purser"`)
		},
	} {
		s := honest.clone()
		tamper(s)
		resign(s)
		report := check(t, s, Options{})
		if !slices.ContainsFunc(report.Problems, func(p Problem) bool { return len(p.String()) >= len(want) && p.String()[:len(want)] == want }) {
			t.Errorf("got %q, want %q", report.Problems, want)
		}
	}

	report := check(t, honest.snapshot, Options{Only: Name{"bot", "b"}})
	if e := report.Erasures; len(e) != 1 || e[0].Capsules != 2 || e[0].By != "dev" || e[0].Reason != "a leak" || !e[0].At.Equal(honest.row("ledger", 3).At) {
		t.Errorf("the erasures of one session: %+v", e)
	}
}

func TestACheckpointOfAnotherLogIsAProblem(t *testing.T) {
	s, other := sample(t), sample(t)
	forged := format.Checkpoint{Origin: format.LogOrigin(s.log.LedgerID), Size: 1}.Sign(otherKey())
	wantProblems(t, check(t, s, Options{Checkpoints: []Outside{{Source: "x", Note: other.log.Checkpoint}, {Source: "y", Note: forged}}}),
		"x: the checkpoint is of the log", "y: the checkpoint is not signed")
}

func TestAnErasedCapsuleTakesLittleMemory(t *testing.T) {
	const erasures, each = 100, 200
	row := *eventful(t).row("ledger", 4)
	content, _, err := row.Decode(nil)
	if err != nil {
		t.Fatal(err)
	}
	body := format.Erasure{Agent: "bot", Session: "a", Capsules: slices.Repeat([]format.Erased{{Kind: capsule.KindCall, Hash: row.Hash, PreviousHash: row.Hash}}, each)}
	text, _ := json.Marshal(body)
	reseal(&row, otherKey(), string(content.Outcome.Result), string(text))
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var kept trust
	before := live()
	for range erasures {
		if err := kept.erase(&entry{Row: row}); err != nil {
			t.Fatal(err)
		}
	}
	per := (live() - before) / (erasures * each)
	if n := len(kept.tombstones[Name{"bot", "a"}]); n != erasures*each || per > 64 {
		t.Errorf("%d erased capsules take %d bytes each", n, per)
	}
}
