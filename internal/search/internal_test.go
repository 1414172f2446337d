package search

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/canon"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
)

// BuildFirstBlock does as an indexer does, and stops just short of storing the block.
func BuildFirstBlock(t *testing.T, l *ledger.Ledger) (store func() error) {
	s, err := openStore(t.Context(), l.Location(), true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	epoch, err := s.epoch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	err = l.View(t.Context(), func(r *ledger.Reader) error {
		blocks, _, _, err := cover(r)
		if err != nil {
			return err
		}
		pages, err := new(builder).build(t.Context(), r, blocks[0])
		store = func() error { return s.put(t.Context(), epoch, blocks[0], pages) }
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return store
}

// Any text is a query that finds itself, through the grams and with whole characters shown.
func FuzzQuery(f *testing.F) {
	f.Add("before ", `"a b" c"d 語 İß`, "\nafter")
	f.Add("語", "\xe8\"\"", "\x00")
	f.Fuzz(func(t *testing.T, before, text, after string) {
		m, err := newMatcher(nil, Query{Text: text})
		if err != nil {
			t.Fatal(err)
		}
		c, whole := new(Capsule), strings.ToValidUTF8(before+text+after, "?")
		c.add(Prompt, whole)
		has := map[uint32]bool{}
		eachGram(fold(whole), func(one, two, three, five uint32) { has[one], has[two], has[three], has[five] = true, true, true, true })
		for _, bucket := range probes(m.terms) {
			if !has[bucket] && utf8.ValidString(text) {
				t.Fatalf("the index would miss it in bucket %d", bucket)
			}
		}
		for _, e := range m.excerpts(c) {
			for _, span := range e.Spans {
				if !utf8.ValidString(span.Text) || !strings.Contains(whole, strings.Trim(span.Text, "…")) {
					t.Fatalf("%q is not of the text", span.Text)
				}
			}
		}
	})
}

func FuzzPage(f *testing.F) {
	f.Add([]byte{1, 5, 0, 2, 200, 1}, uint64(5), uint64(1<<63))
	f.Fuzz(func(t *testing.T, junk []byte, low, high uint64) {
		all := func() set { return set{^uint64(0), ^uint64(0)} }
		all().intersect(junk, int(low%4))
		if got := all(); !got.intersect(appendSet(appendSet(nil, set{high, 0}), set{low, high}), 1) || got[0] != low || got[1] != high {
			t.Fatalf("read back as %x", got)
		}
	})
}

func FuzzAGlanceMissesNothing(f *testing.F) {
	for _, result := range []string{
		`"Order\nPRICE\tshelf"`, `["order",7,"price "," shelf"]`, `{"order":{"price":"shelf"}}`, `"or\u001b[1mder price"`,
		`[{"type":"text","text":"a order"},{"type":"image"},{"type":"text","text":"price b"}]`, `[1 , 2,true,"x"]`, `"AZ @[ Été Zebra crossing"`, `{"exit_code":12,"output":"no file"}`, `"a  b\r\nc"`,
	} {
		f.Add(result)
	}
	f.Fuzz(func(t *testing.T, result string) {
		text, err := canon.Append(nil, []byte(result))
		if err != nil {
			t.Skip()
		}
		result = string(text)
		row := format.Row{Kind: capsule.KindCall, Canonical: []byte(`{"execution":{"tool_calls":[{"arguments":` + result + `,"result":` + result + `}]}}`)}
		for _, field := range read(row).fields {
			for from := range min(len(field.folded), 40) {
				for to := from; to <= min(len(field.folded), 40); to++ {
					if term := field.folded[from:to]; (&matcher{phrases: plainPhrases([]string{term})}).rulesOut(row.Canonical) {
						t.Fatalf("%q is in %s", term, result)
					}
				}
			}
		}
	})
}
