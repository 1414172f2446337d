package timeline_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/timeline"
)

// rows is a chain in memory, so that a test can damage it.
type rows []format.Row

func (r rows) Capsules(_ format.Chain, from int64, fn func(format.Row) error) error {
	for _, row := range r[from:] {
		if err := fn(row); err != nil {
			return err
		}
	}
	return nil
}

func (r rows) Capsule(_ format.Chain, sequence int64) (format.Row, bool, error) {
	return r[sequence], true, nil
}

type book struct {
	testing.TB
	ledger   *ledger.Ledger
	sessions int
}

func newBook(t testing.TB) *book {
	home := t.TempDir()
	l, err := ledger.Open(t.Context(), home, filepath.Join(home, "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return &book{TB: t, ledger: l}
}

// seal makes a session of the specs, and returns what the ledger stored.
func (b *book) seal(specs ...capsule.Spec) (chain format.Chain, stored rows) {
	b.sessions++
	session := fmt.Sprint(b.sessions)
	var writes []ledger.Write
	for _, spec := range specs {
		w := ledger.Write{Agent: "bot", Session: session, Origin: format.FromGate, Specs: []capsule.Spec{spec}}
		if format.Reportable(spec.EffectiveKind()) {
			w.Origin = format.FromTranscript
		}
		writes = append(writes, w)
	}
	_, err := b.ledger.Append(b.Context(), writes...)
	if err == nil {
		err = b.ledger.View(b.Context(), func(r *ledger.Reader) (err error) {
			if chain, _, err = r.Chain("bot", session); err != nil {
				return err
			}
			return r.Capsules(chain, 0, func(row format.Row) error {
				stored = append(stored, row)
				return nil
			})
		})
	}
	if err != nil {
		b.Fatal(err)
	}
	return chain, stored
}

func (b *book) entries(chain format.Chain, stored rows) (entries []*timeline.Entry) {
	line, err := timeline.Read(b.Context(), stored, chain)
	for i := 0; err == nil && i < line.Len(); i++ {
		var e *timeline.Entry
		e, err = line.Entry(i)
		entries = append(entries, e)
	}
	if err != nil {
		b.Fatal(err)
	}
	return entries
}

func sketch(entries []*timeline.Entry) (lines []string) {
	for _, e := range entries {
		words := []string{string(e.Kind), e.Summary, string(e.Status)}
		if e.Call != nil {
			for _, d := range e.Call.Decisions {
				if words = append(words, string(d.Effect)); d.Answer != nil {
					words = append(words, "by", d.Answer.By)
				}
			}
			if e.Call.Mismatch != nil {
				words = append(words, e.Call.Mismatch.Problem)
			}
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return lines
}

func at(second int) time.Time { return time.Date(2020, 3, 1, 9, 0, second, 0, time.UTC) }

func call(second int, id, command string, status capsule.Status) capsule.Spec {
	return capsule.Spec{Key: id, Timestamp: at(second), Tool: "sh", Summary: command, Fingerprint: command, Status: status}
}

func result(second int, id string, status capsule.Status) capsule.Spec {
	return capsule.Spec{Key: id, Kind: capsule.KindResult, Timestamp: at(second), Status: status}
}

func decision(second int, id, command string, status capsule.Status, authority string) capsule.Spec {
	return capsule.Spec{
		Key: fmt.Sprint("decision", second), Kind: format.KindDecision, Timestamp: at(second), CallID: id, Tool: "sh", Summary: command,
		Fingerprint: command, Status: status, AuthorityType: authority, Structured: agent.Raw(format.Decision{Verdict: "ask", Hold: "h"}),
	}
}

const (
	ok      = capsule.StatusSuccess
	blocked = capsule.StatusBlocked
	pending = capsule.StatusPending
)

func TestJoining(t *testing.T) {
	gated := capsule.Spec{Key: "gated", Kind: format.KindGated, Timestamp: at(1)}
	approval := capsule.Spec{
		Key: "answer", ParentKey: "decision2", Kind: format.KindApproval, Timestamp: at(4), Approver: "ada",
		Structured: agent.Raw(format.Approval{Hold: "h", Approved: true}),
	}
	use := decision(5, "b", "x", ok, capsule.HumanApproved)
	use.ParentKey = "answer"
	b := newBook(t)
	for name, c := range map[string]struct {
		specs []capsule.Spec
		want  []string
	}{
		"a result before its call": {
			[]capsule.Spec{result(3, "a", capsule.StatusFailure), call(2, "a", "x", pending)},
			[]string{"call x failure"},
		},
		"a decision after its call": {
			[]capsule.Spec{call(2, "a", "x", pending), decision(3, "a", "x", ok, capsule.ByPolicy), result(4, "a", ok)},
			[]string{"call x success passed"},
		},
		"leave to run is no result": {
			[]capsule.Spec{decision(3, "a", "x", ok, capsule.ByPolicy)},
			[]string{"call x pending passed"},
		},
		"held, approved and tried again": {
			[]capsule.Spec{decision(2, "a", "x", blocked, capsule.Escalated), approval, use, call(2, "a", "x", blocked), call(5, "b", "x", ok)},
			[]string{"call x blocked held by ada", "call x success approved by ada"},
		},
		"with no ids, a call that ran takes the decision that let it": {
			[]capsule.Spec{
				decision(2, "", "x", blocked, capsule.ByPolicy), decision(3, "", "x", ok, capsule.ByPolicy),
				call(3, "a", "x", pending), result(4, "a", ok),
			},
			[]string{"call x blocked denied", "call x success passed"},
		},
		"a call from before the gate takes no decision": {
			[]capsule.Spec{call(0, "a", "x", ok), gated, decision(3, "", "x", ok, capsule.ByPolicy)},
			[]string{"call x success", "gated success", "call x pending passed"},
		},
		"a call that slipped by takes no later decision": {
			[]capsule.Spec{gated, call(2, "a", "x", ok), decision(3, "", "x", ok, capsule.ByPolicy)},
			[]string{"gated success", "call x success no_decision", "call x pending passed"},
		},
		"ran although denied": {
			[]capsule.Spec{decision(2, "a", "x", blocked, capsule.ByPolicy), call(2, "a", "x", pending), result(3, "a", ok)},
			[]string{"call x success denied after_deny"},
		},
		"a script takes the refusal that stopped it, and no later one": {
			[]capsule.Spec{
				decision(3, "inner", "x", blocked, capsule.ByPolicy), decision(5, "later", "y", blocked, capsule.ByPolicy),
				{Key: "a", Timestamp: at(2), Tool: "script", Summary: "run(x)", Status: pending}, result(4, "a", blocked),
			},
			[]string{"call x blocked denied", "call y blocked denied"},
		},
		"what has no time stays beside its neighbours": {
			[]capsule.Spec{
				{Key: "g1", Kind: capsule.KindGap, Summary: "first"}, call(2, "a", "x", ok),
				{Key: "g2", Kind: capsule.KindGap, Summary: "second"}, call(3, "b", "y", ok),
			},
			[]string{"gap first partial", "call x success", "gap second partial", "call y success"},
		},
	} {
		if diff := cmp.Diff(c.want, sketch(b.entries(b.seal(c.specs...)))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestARequestAndItsEchoAreOneEntry(t *testing.T) {
	b := newBook(t)
	sent := agent.Request{ID: "r", Text: "User: count"}
	speech := capsule.Spec{
		Key: sent.ID, Kind: capsule.KindPrompt, Timestamp: at(1), Prompt: "count", Structured: agent.Raw(format.Request{Source: "spoken", Delivered: sent.Text}),
	}
	if _, err := b.ledger.Append(t.Context(), ledger.Write{Agent: "bot", Session: "1", Origin: format.FromVoice, Sender: "ada", Specs: []capsule.Spec{speech}}); err != nil {
		t.Fatal(err)
	}
	prompt := func(second int, text string) capsule.Spec {
		return capsule.Spec{Key: fmt.Sprint(second), Kind: capsule.KindPrompt, Timestamp: at(second), Prompt: text}
	}
	entries := b.entries(b.seal(prompt(2, sent.Labelled()+" and more"), prompt(3, sent.Labelled()), call(4, "a", "x", ok), prompt(5, sent.Labelled())))
	var got []string
	for _, e := range entries {
		got = append(got, fmt.Sprint(e.Sequences, e.Manner()))
	}
	if diff := cmp.Diff([]string{"[0 2]said aloud by ada", "[1]", "[3]", "[4]"}, got); diff != "" || entries[0].Text != "count" || entries[2].PromptID != entries[0].EchoID {
		t.Errorf("%s%+v", diff, entries[0])
	}
}

func TestDamageIsShownInPlace(t *testing.T) {
	b := newBook(t)
	chain, stored := b.seal(call(1, "a", "x", ok), call(2, "b", "y", ok), call(3, "c", "z", pending), result(4, "c", ok))
	stored[0].Canonical, stored[1].Canonical = nil, stored[1].Canonical[:50]
	if diff := cmp.Diff([]string{"erased call", "unreadable call", "call z success"}, sketch(b.entries(chain, stored))); diff != "" {
		t.Error(diff)
	}
}

// In whatever order things arrive, each capsule is in one entry, and the entries
// agree with the totals that the ledger keeps by other means.
func TestAgreesWithTheLedger(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // it is a number
	}
	b := newBook(t)
	rapid.Check(t, func(t *rapid.T) {
		var specs []capsule.Spec
		for second := range rapid.IntRange(1, 12).Draw(t, "specs") {
			id, command := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "id"), rapid.SampledFrom([]string{"x", "y"}).Draw(t, "command")
			status := rapid.SampledFrom([]capsule.Status{ok, blocked}).Draw(t, "status")
			specs = append(specs, rapid.SampledFrom([]capsule.Spec{
				call(second, id, command, pending), call(second, id, command, status), result(second, id, status),
				decision(second, id, command, status, capsule.ByPolicy), decision(second, "", command, status, capsule.ByPolicy),
			}).Draw(t, "spec"))
		}
		chain, stored := b.seal(specs...)
		entries := b.entries(chain, stored)
		var got format.Totals
		var sequences []int64
		count := func(n *int64, condition bool) {
			if condition {
				*n++
			}
		}
		for _, e := range entries {
			sequences = append(sequences, e.Sequences...)
			count(&got.ToolCalls, e.Call.Reported)
			count(&got.Failed, e.Call.Reported && e.Status == blocked)
			count(&got.NoResult, e.Call.Reported && e.Status == pending)
			count(&got.Mismatches, e.Call.Mismatch != nil)
			for _, d := range e.Call.Decisions {
				count(&got.Denied, d.Effect == timeline.Denied)
			}
		}
		slices.Sort(sequences)
		if got != chain.Totals || len(sequences) != len(stored) || len(slices.Compact(sequences)) != len(stored) {
			t.Fatalf("%q has %+v in capsules %v; the ledger has %+v in %d", sketch(entries), got, sequences, chain.Totals, len(stored))
		}
		if !slices.IsSortedFunc(entries, func(a, b *timeline.Entry) int { return a.At.Compare(b.At) }) {
			t.Fatal("the entries are out of order")
		}
	})
}

func TestKeepsNoText(t *testing.T) {
	b := newBook(t)
	var specs []capsule.Spec
	for i := range 500 {
		spec := call(i, fmt.Sprint(i), strings.Repeat("x", 2000), ok)
		spec.Result = agent.Raw(strings.Repeat("y", 2000))
		specs = append(specs, spec)
	}
	chain, stored := b.seal(specs...)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	line, err := timeline.Read(t.Context(), stored, chain)
	for i := 0; err == nil && i < line.Len(); i++ {
		_, err = line.Entry(i)
	}
	if err != nil {
		t.Fatal(err)
	}
	if each := (heap() - before) / int64(line.Len()); each > 600 {
		t.Errorf("the timeline keeps %d bytes for each entry", each)
	}
	runtime.KeepAlive(line)
}

func TestText(t *testing.T) {
	for value, want := range map[string]string{
		`null`: "", `"a\nb"`: "a\nb", `7`: "7", `{}`: "{}", `{"exit_code":0}`: "",
		`[{"type":"text","text":"a\n"},{"text":"b"}]`: "a\nb",
		`[{"text":"a"},{"type":"image"}]`:             `[{"text":"a"},{"type":"image"}]`,
		`{"exit_code":2,"output":"no"}`:               "Exit code 2\nno",
		`{"metadata":{"exit_code":0},"output":"yes"}`: "yes",
		`{"output":"a","warning":"b"}`:                `{"output":"a","warning":"b"}`,
	} {
		if got := timeline.Text(json.RawMessage(value)); got != want {
			t.Errorf("Text(%s) = %q, want %q", value, got, want)
		}
	}
}

// A ledger can be edited, and a view must survive whatever it then holds.
func FuzzRow(f *testing.F) {
	b := newBook(f)
	chain, stored := b.seal(decision(1, "a", "x", blocked, capsule.ByPolicy), call(2, "a", "x", pending), result(3, "a", ok))
	for i, row := range stored {
		f.Add(uint8(i), row.Canonical)
	}
	f.Fuzz(func(t *testing.T, i uint8, text []byte) {
		edited := slices.Clone(stored)
		edited[int(i)%len(edited)].Canonical = text
		for _, e := range (&book{TB: t}).entries(chain, edited) {
			if e.Remarkable(); (e.Kind == capsule.KindCall) != (e.Call != nil) {
				t.Errorf("an entry of kind %q has the call %v", e.Kind, e.Call)
			}
		}
	})
}
