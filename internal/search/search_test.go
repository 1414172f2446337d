package search_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/search"
)

func minute(n int) time.Time { return time.Date(2026, 3, 1, 0, n, 0, 0, time.UTC) }

func write(session string, specs ...capsule.Spec) ledger.Write {
	return ledger.Write{Agent: "bot", Session: session, Origin: format.FromTranscript, Dir: "/src/" + session, Specs: specs}
}

// pad puts what came before into whole blocks.
func pad(l *ledgertest.Ledger, session string, n int) {
	w := write(session)
	for i := range n {
		w.Specs = append(w.Specs, capsule.Spec{Key: fmt.Sprint(i), Kind: capsule.KindUsage, Timestamp: minute(0)})
	}
	l.MustAppend(w)
	l.MustView(func(*ledger.Reader) error { return nil })
}

func indexOf(t *testing.T, l *ledgertest.Ledger) *search.Index {
	x := search.New(l.Ledger)
	t.Cleanup(func() { _ = x.Close() })
	return x
}

// update returns how many capsules it had to index.
func update(t *testing.T, x *search.Index) (indexed int64) {
	t.Helper()
	if err := x.Update(t.Context(), func(done, _ int64) { indexed = done }); err != nil {
		t.Fatal(err)
	}
	return indexed
}

func hits(t *testing.T, l *ledgertest.Ledger, x *search.Index, q search.Query) (found *search.Hits) {
	t.Helper()
	if err := l.View(t.Context(), func(r *ledger.Reader) (err error) { found, err = x.Search(t.Context(), r, q); return err }); err != nil {
		t.Fatal(err)
	}
	return found
}

func find(t *testing.T, l *ledgertest.Ledger, x *search.Index, q search.Query) string {
	t.Helper()
	var names []string
	for _, h := range hits(t, l, x, q).Hits {
		names = append(names, fmt.Sprint(h.Session, h.Sequence))
	}
	return strings.Join(names, " ")
}

func sample(t *testing.T) *ledgertest.Ledger {
	l := ledgertest.New(t)
	run := func(key, command string, n int) capsule.Spec {
		return capsule.Spec{Key: key, CallID: key, Tool: "Run", Arguments: agent.Raw(map[string]string{"command": command}), Timestamp: minute(n)}
	}
	test, decision, denied := run("c", `go test ./internal/cartStore -run "Total"`, 3), run("c", `go test ./internal/cartStore -run "Total"`, 4), run("d", "make deploy", 5)
	test.Result = agent.Raw("--- \x1b[31mFAIL\x1b[0m: TestTotal\n100% wrong_sum in C:\\shop\\cart.go")
	decision.Kind, denied.Kind, denied.Structured = format.KindDecision, format.KindDecision, agent.Raw(format.Decision{Verdict: "deny", Reason: "frozen"})
	l.MustAppend(
		write("a", capsule.Spec{Key: "p", Prompt: "合計の計算を直して, ÉCOLE", Timestamp: minute(1)},
			capsule.Spec{Key: "r", Response: "The total is off\nby one.", Thinking: "rounding, perhaps", Timestamp: minute(2)}, test),
		write("b", capsule.Spec{Key: "p", Prompt: "a total rewrite OR not", Timestamp: minute(9)},
			capsule.Spec{Key: "j", Tool: "api", Result: agent.Raw(map[string]any{"port": 8443, "host": []string{"db\u00e9"}}), Timestamp: minute(0)}),
		ledger.Write{Agent: "bot", Session: "a", Origin: format.FromGate, Specs: []capsule.Spec{decision, denied}})
	return l
}

func TestWhatIsFound(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		l := sample(t)
		x := indexOf(t, l)
		check := func(when string) {
			for text, want := range map[string]string{
				"total": "b0 a2 a1", "TOTAL one": "a1", `"off by one"`: "a1", `"one by"`: "", "rtsto": "a2", "nal/cart": "a2",
				"計": "a0", "計算": "a0", "算計": "", "école": "a0", "é": "a0 b1", `"FAIL: Test"`: "a2", `C:\shop\cart`: "a2",
				"100%": "a2", "%": "a2", "_": "a2", "*": "", `"`: "a2", `-run "Total"`: "a2", "OR not": "b0", "\x00": "", "\xff": "",
				`"port: 8443"`: "b1", "frozen": "a4", "rounding": "a1", "sealed_at": "", "command": "", "": "b0 a4 a2 a1 a0 b1",
			} {
				if got := find(t, l, x, search.Query{Text: text}); got != want {
					t.Errorf("%s, %q finds %q, want %q", when, text, got, want)
				}
			}
			for want, q := range map[string]search.Query{
				"b0":    {Text: "total", Filter: ledger.Filter{Project: "b"}},
				"a2 a1": {Text: "total", Session: "bot/a"},
				"":      {Text: "total", Filter: ledger.Filter{Agent: "other"}},
				"a1":    {Text: "total", Filter: ledger.Filter{Since: minute(2), Until: minute(2)}},
				"b0 a1": {Text: "total", Kinds: []search.Kind{search.Prompt, search.Reply}},
				"a2 b1": {Kinds: []search.Kind{search.Output}},
				"a3":    {Text: "total", Kinds: []search.Kind{search.Gate}},
				"a4 a2": {Tool: "run"},
				"a2":    {Text: `./internal/cartStore -run "`, Exact: true},
			} {
				if got := find(t, l, x, q); got != want {
					t.Errorf("%s, %+v finds %q, want %q", when, q, got, want)
				}
			}
			var pages []string
			for offset := range 4 {
				q := search.Query{Text: "total", Offset: offset, Limit: 1}
				pages = append(pages, fmt.Sprint(find(t, l, x, q), hits(t, l, x, q).More))
			}
			if got := strings.Join(pages, " "); got != "b0true a2true a1false false" {
				t.Errorf("%s, the pages are %s", when, got)
			}
		}
		check("just after the write")
		pad(l, "pad", 64)
		if n := update(t, x); n != 64 {
			t.Fatalf("%d capsules were indexed", n)
		}
		check("with an index")
	})
}

func TestExcerpts(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(write("a", capsule.Spec{Key: "p", Prompt: "first Needle\n  " + strings.Repeat("あ", 100) + "糸" + strings.Repeat("い", 300) + "\n\ta needle and THREAD\r\nend"}))
	for text, want := range map[string]string{
		"needle":            "first [Needle]",
		"needle and thread": "a [needle] [and] [THREAD]",
		"end first":         "[end]|[first] Needle",
		"糸":                 "…" + strings.Repeat("あ", 60) + "[糸]" + strings.Repeat("い", 179) + "…",
	} {
		var got []string
		for _, e := range hits(t, l, indexOf(t, l), search.Query{Text: text}).Hits[0].Excerpts {
			line := ""
			for _, span := range e.Spans {
				line += map[bool]string{false: span.Text, true: "[" + span.Text + "]"}[span.Match]
			}
			got = append(got, line)
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q shows %q, want %q", text, got, want)
		}
	}
}

// The index must never lose a hit, whatever the sizes of its blocks and the order of times.
func TestAgreesWithReadingEverything(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		l, random := ledgertest.New(t), rand.New(rand.NewPCG(7, 7))
		x, letters := indexOf(t, l), []rune("abcdefghijKLM/._ é語本の")
		var texts [][]rune
		var times []int
		for _, size := range []int{70, 530, 4096 + 512 + 70} {
			w := write("s")
			for len(texts) < size {
				text := make([]rune, 1+random.IntN(60))
				for i := range text {
					text[i] = letters[min(random.IntN(len(letters)), random.IntN(len(letters)))]
				}
				at := len(texts)/8 + random.IntN(100)
				w.Specs = append(w.Specs, capsule.Spec{Key: fmt.Sprint(len(texts)), Prompt: string(text), Timestamp: minute(at)})
				texts, times = append(texts, text), append(times, at)
			}
			l.MustAppend(w)
			l.MustView(func(*ledger.Reader) error { return nil })
			if update(t, x) == 0 || update(t, x) != 0 {
				t.Fatal("the index did not follow the log once")
			}
			for range 40 {
				text := texts[random.IntN(len(texts))]
				text = text[random.IntN(len(text)):]
				part := string(text[:min(len(text), 1+random.IntN(9))])
				var want []int
				for i := range slices.Backward(texts) {
					if strings.Contains(strings.ToLower(string(texts[i])), strings.ToLower(part)) {
						want = append(want, i)
					}
				}
				slices.SortStableFunc(want, func(a, b int) int { return times[b] - times[a] })
				got := strings.ReplaceAll(find(t, l, x, search.Query{Text: strings.ToUpper(part), Exact: true, Limit: 50}), "s", "")
				if "["+got+"]" != fmt.Sprint(want[:min(50, len(want))]) {
					t.Fatalf("%q finds %s, want %v", part, got, want)
				}
			}
		}
	})
}
