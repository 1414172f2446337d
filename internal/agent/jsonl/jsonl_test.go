package jsonl_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/agenttest"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

const bom = "\xef\xbb\xbf"

// echo is an adapter whose every record {"say": TEXT} is a prompt.
type echo struct {
	agent.Adapter
	version int
	parsed  *int // counts calls of Parse, if set
}

func (echo) Recognises(path string) bool {
	return jsonl.Sniff(path, func(text []byte) bool { return bytes.Contains(text, []byte(`"say"`)) })
}

func (e echo) Read(src agent.Source, state []byte) iter.Seq2[agent.Batch, error] {
	return jsonl.Read(src, state, e.version, func() jsonl.Parser { return &echoParser{parsed: e.parsed} })
}

type echoParser struct {
	Said   int
	parsed *int
}

func (*echoParser) Session() (id, dir string, known bool) { return "s", "", true }

func (p *echoParser) Parse(r jsonl.Record, specs []capsule.Spec) ([]capsule.Spec, error) {
	if p.parsed != nil {
		*p.parsed++
	}
	var say string
	if err := jsonl.Walk(r.Text, func(c *jsonl.Cursor) { say = c.Member("say") }); err != nil {
		return nil, err
	}
	p.Said++
	return append(specs, capsule.Spec{Key: fmt.Sprint(p.Said, r.ID()), Kind: capsule.KindPrompt, Prompt: say}), nil
}

func say(text string) string { return `{"say":"` + text + `"}` }

func file(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if strings.HasSuffix(name, ".zst") {
		encoder, err := zstd.NewWriter(nil)
		if err != nil {
			t.Fatal(err)
		}
		content = string(encoder.EncodeAll([]byte(content), nil))
	}
	agenttest.Append(t, path, content)
	return path
}

// wantRead compares the prompts, and for each gap its line and reason.
func wantRead(t *testing.T, book *agenttest.Book, want ...string) {
	t.Helper()
	var got []string
	for _, e := range book.Entries {
		if e.Kind == capsule.KindGap {
			gap := gapOf(t, e)
			e.Prompt = fmt.Sprintf("%d: %s", gap.Line, gap.Reason)
		}
		got = append(got, e.Prompt)
	}
	if !slices.Equal(got, want) {
		t.Errorf("read %.100q, want %.100q", got, want)
	}
}

func gapOf(t *testing.T, e agenttest.Entry) (gap agent.Gap) {
	t.Helper()
	if err := agent.Unmarshal(e.Structured, &gap); err != nil {
		t.Fatal(err)
	}
	return gap
}

func nested(levels int) string {
	return `{"say":"deep","x":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
}

func TestLines(t *testing.T) {
	a, b := say("a"), say("b")
	const invalid, shape, deep = ": not valid JSON", ": a record of an unknown shape", ": nested more than 1,000 levels deep"
	brackets, long := strings.Repeat("[{", 2000), strings.Repeat("é", 1<<20)
	for name, test := range map[string]struct {
		content string
		want    []string
	}{
		"empty":                       {"", nil},
		"only a mark and space":       {bom + " \r\n\n", nil},
		"unfinished last line":        {a + "\n" + b[:7], []string{"a"}},
		"whole last line":             {a + "\n" + b, []string{"a", "b"}},
		"whole last line before LF":   {a + "\r\n" + b + "\r", []string{"a", "b"}},
		"half a record in the middle": {a + "\n\n" + b[:7] + "\n" + b + "\n", []string{"a", "3" + invalid, "b"}},
		"a lost newline":              {a + b + " " + a + "\n", []string{"a", "b", "a"}},
		"zeros after a record":        {a + "\x00\x00\n" + b + "\n", []string{"a", "1" + invalid, "b"}},
		"the same bad line twice":     {"x\nx\n", []string{"1" + invalid, "2" + invalid}},
		"not objects":                 {"null\n[]\n7\n", []string{"1" + shape, "2" + shape, "3" + shape}},
		"U+2028 and U+0085":           {say("a\u2028b\u0085c") + "\n", []string{"a\u2028b\u0085c"}},
		"1,000 levels":                {nested(1000) + "\n", []string{"deep"}},
		"1,001 levels":                {nested(1001) + "\n" + a + "\n", []string{"1" + deep, "a"}},
		"brackets in a string":        {say(`\"`+brackets+`\\`) + "\n", []string{`"` + brackets + `\`}},
		"a long line":                 {bom + say(long+brackets) + "\r\n" + a, []string{long + brackets, "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			path := file(t, "s.jsonl", test.content)
			wantRead(t, agenttest.Record(t, echo{}, path), test.want...)
			wantRead(t, agenttest.Record(t, echo{}, file(t, "s.jsonl.zst", test.content)), test.want...)
			agenttest.CutInvariant(t, echo{}, path)
		})
	}
}

func TestSavingAnotherWayAddsNothing(t *testing.T) {
	lines := []string{say("a"), `{"say":`, nested(1 << 20), say("b")}
	plain := strings.Join(lines, "\n") + "\n"
	book := agenttest.Record(t, echo{}, file(t, "s.jsonl", plain))
	for name, content := range map[string]string{
		"bom.jsonl":     bom + bom + plain,
		"joined.jsonl":  bom + strings.Join(lines, "\n"+bom),
		"crlf.jsonl":    strings.ReplaceAll(plain, "\n", "\r\n"),
		"blank.jsonl":   "\n" + strings.ReplaceAll(plain, "\n", " \n\t\n\n"),
		"old.jsonl.zst": plain,
	} {
		path := file(t, name, content)
		if alone := len(agenttest.Record(t, echo{}, path).Entries); alone != len(lines) || len(book.Record(path).Entries) != len(lines) {
			t.Fatalf("%s gives %d entries, and %d with the plain file", name, alone, len(book.Entries))
		}
	}
}

func TestLinesPastALimitAreNotHeld(t *testing.T) {
	if testing.Short() {
		t.Skip("files of 64 MiB are not written with -short: leave the flag out")
	}
	for reason, text := range map[string]string{
		"longer than 64 MiB":                 say(strings.Repeat("a", jsonl.MaxLine+1-len(say("")))),
		"nested more than 1,000 levels deep": nested(16 << 20),
	} {
		head := say("a") + "\r\n "
		path := file(t, "s.jsonl", head+text+"\r\n"+say("b")+"\n")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		book := agenttest.Record(t, echo{}, path)
		runtime.ReadMemStats(&after)

		wantRead(t, book, "a", "2: "+reason, "b")
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
			t.Errorf("%s: %d bytes were allocated", reason, allocated)
		}
		sum := sha256.Sum256([]byte(text))
		want := agent.Gap{File: path, Line: 2, Offset: int64(len(head)), Size: int64(len(text)), SHA256: hex.EncodeToString(sum[:]), Reason: reason}
		if got := gapOf(t, book.Entries[1]); got != want {
			t.Errorf("the gap is %+v, want %+v", got, want)
		}
	}

	longest := strings.Repeat("a", jsonl.MaxLine-len(say("")))
	wantRead(t, agenttest.Record(t, echo{}, file(t, "s.jsonl", say(longest)+"\r\n")), longest)
}

func TestOnlyNewRecordsAreParsed(t *testing.T) {
	parsed := 0
	path := file(t, "s.jsonl", strings.Repeat(say("a")+"\n", 2000))
	book := agenttest.Record(t, echo{parsed: &parsed}, path)
	agenttest.Append(t, path, say("b")+"\n")
	if book.Record(path, path); parsed != 2001 || len(book.Entries) != 2001 {
		t.Errorf("parsed %d records for %d entries, want 2001 of each", parsed, len(book.Entries))
	}
}

func TestAFileThatDidNotGrowIsReadAgain(t *testing.T) {
	filler := say(strings.Repeat("-", 2000))
	for name, lines := range map[string][]string{
		"truncated":        {say("new")},
		"another start":    {say("new"), filler, say("end")},
		"another end":      {say("old"), filler, say("new")},
		"replaced by more": {say("new"), filler, filler, filler},
	} {
		t.Run(name, func(t *testing.T) {
			path := agenttest.Write(t, "s.jsonl", say("old"), filler, say("end"))
			book := agenttest.Record(t, echo{}, path)
			book.Record(agenttest.Write(t, path, lines...))
			if !slices.Contains(book.Texts(capsule.KindPrompt), "new") || book.Totals().Gaps != 0 {
				t.Errorf("read %.10q and %d gaps", book.Texts(capsule.KindPrompt), book.Totals().Gaps)
			}
		})
	}
}

func TestAnUnusableStateStartsOver(t *testing.T) {
	path := agenttest.Write(t, "s.jsonl", say("a"))
	saved := string(agenttest.Record(t, echo{version: 1}, path).State(path))
	for state, want := range map[string]int{
		saved:                0,
		saved[:len(saved)/2]: 1,
		strings.Replace(saved, `"v":1`, `"v":2`, 1):          1,
		strings.Replace(saved, `"offset":`, `"offset":-`, 1): 1,
		strings.Replace(saved, `"Said":1`, `"Said":"x"`, 1):  1,
	} {
		for batch, err := range (echo{version: 1}).Read(agenttest.Source(t, path), []byte(state)) {
			if err != nil || len(batch.Specs) != want {
				t.Errorf("from %s: %d specs (%v), want %d", state, len(batch.Specs), err, want)
			}
		}
	}
}

func TestEveryBatchIsSmallAndCanBeResumed(t *testing.T) {
	const records = 2500
	src := agenttest.Source(t, file(t, "s.jsonl", strings.Repeat(say("a")+"\n", records)))
	last, total := agent.Batch{More: true}, 0
	for last.More {
		for batch, err := range (echo{}).Read(src, last.State) {
			if err != nil || len(batch.Specs) > 600 || batch.More && batch.Progress <= last.Progress {
				t.Fatalf("a batch of %d specs ends at %d, after %d (%v)", len(batch.Specs), batch.Progress, last.Progress, err)
			}
			last, total = batch, total+len(batch.Specs)
			break
		}
	}
	if total != records || last.Progress != src.Size {
		t.Errorf("read %d records and %d bytes, want %d and %d", total, last.Progress, records, src.Size)
	}
}

func TestReadErrors(t *testing.T) {
	book := agenttest.New(t, echo{})
	if err := book.Read(agent.Source{Path: filepath.Join(t.TempDir(), "gone.jsonl")}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}

	var content strings.Builder
	for i := range 50000 {
		fmt.Fprintln(&content, say(fmt.Sprint(i)))
	}
	path := file(t, "s.jsonl.zst", content.String())
	if err := os.Truncate(path, agenttest.Source(t, path).Size*3/4); err != nil {
		t.Fatal(err)
	}
	if err := book.Read(agenttest.Source(t, path)); err == nil || !strings.HasPrefix(err.Error(), path+":") || len(book.Entries) == 0 {
		t.Errorf("a cut archive gives %d entries and %v, want its first records and an error with the place", len(book.Entries), err)
	}
}

func TestSniff(t *testing.T) {
	for content, want := range map[string]bool{
		bom + "\n// a note\n" + say("a"):      true,
		"":                                    false,
		`["say"]`:                             false,
		nested(1001):                          false,
		strings.Repeat("{}\n", 50) + say("a"): false,
	} {
		if got := (echo{}).Recognises(file(t, "s.jsonl", content)); got != want {
			t.Errorf("%.40q: %v, want %v", content, got, want)
		}
	}
}

func TestEach(t *testing.T) {
	var got []string
	err := jsonl.Each(strings.NewReader(bom+"a\r\n\nb\n"+nested(1001)), func(number int, text []byte) error {
		got = append(got, fmt.Sprint(number, string(text)))
		return nil
	})
	if !slices.Equal(got, []string{"1a", "3b"}) || err == nil || err.Error() != "line 4: nested more than 1,000 levels deep" {
		t.Errorf("got %q and %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(bom+say("a")+"\r\n\n{\"say\n"+say("b")), uint(14))
	f.Add([]byte(say("a")+" "+say("b")+"x\n"), uint(12))
	f.Add([]byte(say("a")+say("b")[:4]), uint(11))
	f.Fuzz(func(t *testing.T, content []byte, cut uint) { agenttest.Fuzz(t, echo{}, "s.jsonl", content, cut) })
}
