package canon

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/testenv"
)

func TestFixedForms(t *testing.T) {
	long := strings.Repeat("7", 4301)
	for in, want := range map[string]string{
		`[1.50, 1e2, -0.0, -0, 0.0001, 0.00001, 1e15, 1e16, 12345678901234567890123]`: `[1.5,100.0,-0.0,0,0.0001,1e-05,1000000000000000.0,1e+16,12345678901234567890123]`,
		`{"a":1,"😀":2,"～":3,"B":4,"9":5,"10":6,"a":7}`:                                `{"10":6,"9":5,"B":4,"a":7,"～":3,"😀":2}`,
		`"\u000a\u001B\/\u2028\u007f<"`:                                               "\"\\n\\u001b/\u2028\x7f<\"",
		`"x\ud83d y\udcb2 \ud83d\ude00 \ud83d\u0041"`:                                 "\"x\ufffd y\ufffd 😀 \ufffdA\"",
		"\"a\xffb\"": "\"a\ufffdb\"",
		`[1e400]`:    `["1e400"]`,
		long:         `"` + long + `"`,
	} {
		if got, err := Append(nil, []byte(in)); err != nil || string(got) != want {
			t.Errorf("%.80s: got %.80s, %v; want %.80s", in, got, err, want)
		}
	}
	if _, err := Append(nil, []byte(strings.Repeat("[", MaxDepth+1))); !errors.Is(err, ErrTooDeep) {
		t.Errorf("deep nesting: got %v", err)
	}
	at := time.Date(2026, 3, 2, 10, 0, 0, 999, time.FixedZone("", 3600))
	if got := Time(at) + " " + Time(at.Add(time.Millisecond)); got != "2026-03-02T09:00:00+00:00 2026-03-02T09:00:00.001000+00:00" {
		t.Errorf("got %s", got)
	}
}

func TestEditSeesTheNearestName(t *testing.T) {
	r := Rewriter{Edit: func(key, text []byte) []byte {
		if key == nil {
			return text
		}
		return fmt.Appendf(nil, "%s=%s", key, text)
	}}
	got, err := r.Append(nil, []byte(`{"z":["a",{"y":"b"},"c"],"":"d"}`))
	if want := `{"":"=d","z":["z=a",{"y":"y=b"},"z=c"]}`; err != nil || string(got) != want || r.Depth != 3 {
		t.Errorf("got %s at depth %d, %v", got, r.Depth, err)
	}
}

func randomString(r *rand.Rand) string {
	pieces := []string{"a", "B", "9", "10", " ", "plain words ", "é", "～", "😀", "\u2028", "\x7f", `\n`, `\"`, `\\`, `\/`, `\b`, `\u00e9`, `\ud83d\ude00`, "<&>"}
	s := `"`
	for range r.IntN(6) {
		if r.IntN(8) == 0 {
			s += fmt.Sprintf(`\u%04X`, r.IntN(0x30))
		} else {
			s += pieces[r.IntN(len(pieces))]
		}
	}
	return s + `"`
}

func randomJSON(r *rand.Rand, depth int) string {
	switch kind := r.IntN(8); {
	case kind == 0:
		return []string{"null", "true", "false", "-0", "0.0", "-0.0", "0e0"}[r.IntN(7)]
	case kind == 1:
		return fmt.Sprint(r.Int64()-r.Int64(), strings.Repeat("1", r.IntN(9)))
	case kind == 2:
		if f := math.Float64frombits(r.Uint64()); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return strconv.FormatFloat(f, 'e', 17, 64)
		}
		return "0"
	case kind == 3:
		return fmt.Sprintf("%d.%03dE%+d", r.IntN(20), r.IntN(3)*r.IntN(500), r.IntN(44)-22)
	case kind == 4 || depth == 0:
		return randomString(r)
	default:
		items := make([]string, r.IntN(6))
		for i := range items {
			if items[i] = randomJSON(r, depth-1); kind > 5 {
				items[i] = randomString(r) + " : " + items[i]
			}
		}
		if kind > 5 {
			return "{ " + strings.Join(items, ",\t") + "}"
		}
		return "[" + strings.Join(items, " , ") + " ]"
	}
}

func TestAgreesWithPython(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil {
		testenv.Missing(t, "python3", "install Python 3")
	}
	r := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, 20000)
	for i := range texts {
		texts[i] = randomJSON(r, 3)
	}
	cmd := exec.Command(python, "-c", `
import json, sys
for line in sys.stdin.buffer:
    text = json.dumps(json.loads(line), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    sys.stdout.buffer.write(text.encode() + b"\n")`)
	cmd.Stdin = strings.NewReader(strings.Join(texts, "\n"))
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(string(out), "\n")
	for i, text := range texts {
		if got, err := Append(nil, []byte(text)); err != nil || string(got) != want[i] {
			t.Fatalf("%s\n got %s, %v\nwant %s", text, got, err, want[i])
		}
	}
}

func FuzzAppend(f *testing.F) {
	for _, seed := range []string{`{"b":[1,2.50,{"a":"\ud83d\u0000é"}],"a":null,"b":-0}`, `[1,]`, `{"a":1,}`, `01`, `"\x"`, "1\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := Append(nil, text)
		valid := jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		if (err == nil) != valid && !errors.Is(err, ErrTooDeep) {
			t.Fatalf("%q: got %v, but valid is %v", text, err, valid)
		}
		if err != nil {
			return
		}
		edited, _ := (&Rewriter{Edit: func(_, s []byte) []byte { return s }}).Append(nil, text)
		again, _ := Append(nil, got)
		if !jsontext.Value(got).IsValid() || !bytes.Equal(again, got) || !bytes.Equal(edited, got) {
			t.Fatalf("%q gave %q, then %q, and edited %q", text, got, again, edited)
		}
	})
}
