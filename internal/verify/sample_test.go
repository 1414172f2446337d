package verify

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

var _ SessionReader = (*ledger.Reader)(nil)

// A snapshot is a real ledger's content in memory, where it is quick to tamper with.
type snapshot struct {
	log   format.Log
	index []format.Chain
	rows  []format.Row
	keys  *keys.Set
}

func (s *snapshot) Log() (format.Log, error)        { return s.log, nil }
func (s *snapshot) Chains() ([]format.Chain, error) { return s.index, nil }

func (s *snapshot) Waiting() (int64, error) { return 0, nil }

func (s *snapshot) Leaves(from int64, fn func(format.Row) error) error {
	for _, row := range s.rows {
		if row.Leaf >= from {
			if err := fn(row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *snapshot) Capsules(c format.Chain, from int64, fn func(format.Row) error) error {
	rows := slices.DeleteFunc(slices.Clone(s.rows), func(r format.Row) bool { return r.Agent != c.Agent || r.Session != c.Session || r.Sequence < from })
	slices.SortStableFunc(rows, func(a, b format.Row) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return (&snapshot{rows: rows}).Leaves(math.MinInt64, fn)
}

func (s *snapshot) clone() *snapshot {
	return &snapshot{s.log, slices.Clone(s.index), slices.Clone(s.rows), s.keys}
}

func (s *snapshot) row(session string, sequence int64) *format.Row {
	return &s.rows[slices.IndexFunc(s.rows, func(r format.Row) bool { return r.Session == session && r.Sequence == sequence })]
}

func (s *snapshot) chain(session string) *format.Chain {
	return &s.index[slices.IndexFunc(s.index, func(c format.Chain) bool { return c.Session == session })]
}

// cut deletes a session's rows from one sequence up to another.
func (s *snapshot) cut(session string, from, to int64) {
	s.rows = slices.DeleteFunc(s.rows, func(r format.Row) bool { return r.Session == session && from <= r.Sequence && r.Sequence < to })
}

// reseal edits a row's text, and hashes and signs it as the holder of a key can.
func reseal(row *format.Row, key ed25519.PrivateKey, old, replacement string) {
	sealed := capsule.Sealed{Canonical: bytes.Replace(row.Canonical, []byte(old), []byte(replacement), 1)}
	sealed.Hash = capsule.Hash(sealed.Canonical)
	sealed.Sign(key, row.At)
	row.Canonical, row.Hash, row.Signature = sealed.Canonical, sealed.Hash, sealed.Signature
}

const sampleLength = 12

// sample returns a ledger of the sessions a, b and c, which take turns of three capsules.
func sample(t testing.TB) *snapshot {
	t.Helper()
	return take(fill(t, 3, sampleLength/3, 3, 4))
}

func take(l *ledgertest.Ledger) *snapshot {
	var s snapshot
	l.MustView(func(r *ledger.Reader) (err error) {
		if s.log, err = r.Log(); err != nil {
			return err
		}
		if s.index, err = r.Chains(); err != nil {
			return err
		}
		return r.Leaves(0, func(row format.Row) error { s.rows = append(s.rows, row); return nil })
	})
	s.keys = l.Keys()
	return &s
}

func fill(t testing.TB, sessions, turns, calls, resultLines int) *ledgertest.Ledger {
	t.Helper()
	l := ledgertest.New(t)
	result := []byte(`"` + strings.Repeat(`\tfmt.Println(\"a line of output\", n)\n`, resultLines) + `"`)
	for turn := range turns {
		writes := make([]ledger.Write, sessions)
		for i := range writes {
			writes[i] = ledger.Write{Agent: "bot", Session: string(rune('a' + i)), Origin: format.FromSDK}
			for call := range calls {
				writes[i].Specs = append(writes[i].Specs, capsule.Spec{
					Key: fmt.Sprint(turn, ".", call), Tool: "shell", Arguments: []byte(`{"command":"make"}`), Result: result,
					Env: map[string]any{"cwd": "/work/project", "git_branch": "main"},
				})
			}
		}
		l.MustAppend(writes...)
	}
	return l
}

func check(t testing.TB, r Reader, options Options) *Report {
	t.Helper()
	report, err := Ledger(t.Context(), r, options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}
