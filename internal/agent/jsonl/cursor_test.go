package jsonl_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// byCursor and byDecoder flatten a value to its names and scalars.
func byCursor(c *jsonl.Cursor, out []string) []string {
	switch c.Kind() {
	case '{':
		for name := range c.Members() {
			out = byCursor(c, append(out, string([]rune(string(name)))))
		}
	case '[':
		for range c.Elements() {
			out = byCursor(c, out)
		}
	case '"':
		out = append(out, c.Str())
	default:
		out = append(out, string(c.Value()))
	}
	return out
}

func byDecoder(text string) (out []string) {
	dec := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for token, err := dec.ReadToken(); err == nil; token, err = dec.ReadToken() {
		if !strings.ContainsRune("{}[]", rune(token.Kind())) {
			out = append(out, token.String())
		}
	}
	return out
}

// FuzzCursor holds the cursor to the library, whether it reads a value or skips it.
func FuzzCursor(f *testing.F) {
	for _, value := range []string{
		`"plain text, longer than a word"`, `"\"\\\/\b\f\n\r\t\u00e9\uD83D\uDE00"`, `"x\ud83d"`, `"\udcb2y"`, "\"\xff\xa2\xdc\x80 and more\"",
		`"\x"`, `"\u12g4"`, `"\u12`, "\"a\tb, then some more\"", `"open`, `"\`,
		`0`, `-0.5e+10`, `1E3`, `01`, `-`, `1.`, `.5`, `1e`, `+1`, `true`, `tru`, `nulll`, `false`, ``,
		` [ 1 , [ ] , { } ] `, `[1,]`, `[,1]`, `[1 2]`, `[}`, `{"a":1,"a":2,"\u0062":{}}`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{a:1}`, `{}{}`, "{}\x00",
		strings.Repeat("[", 9999) + strings.Repeat("]", 9999), strings.Repeat("[", 10000) + strings.Repeat("]", 10000),
	} {
		f.Add(value)
		f.Add(`{"v":` + value + "}")
	}
	f.Fuzz(func(t *testing.T, text string) {
		value := jsontext.Value(text)
		valid := value.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		var got []string
		for how, read := range map[string]func(*jsonl.Cursor){
			"reading":  func(c *jsonl.Cursor) { got = byCursor(c, nil) },
			"picking":  func(c *jsonl.Cursor) { c.Member("v") },
			"skipping": func(*jsonl.Cursor) {},
		} {
			err := jsonl.Walk(value, read)
			if agent.Malformed(err) == valid || (err == nil) != (valid && value.Kind() == '{') {
				t.Fatalf("%s %.100q: %v, but valid is %v", how, text, err, valid)
			}
		}
		if want := byDecoder(text); valid && !reflect.DeepEqual(got, want) {
			t.Errorf("read %q, want %q", got, want)
		}
	})
}

func TestAMemberOfAnotherTypeCostsOnlyItself(t *testing.T) {
	type fields struct {
		Name  string      `json:"name"`
		ID    jsonl.Text  `json:"id"`
		Count jsonl.Count `json:"count"`
		Done  bool        `json:"done"`
	}
	for text, want := range map[string]fields{
		`{"name":"a","id":"b","count":3,"done":true}`:    {"a", "b", 3, true},
		`{"name":[1],"id":7,"count":"3","done":true}`:    {"", "7", 3, true},
		`{"done":"yes","id":{},"count":3.0,"name":"a"}`:  {"a", "", 3, false},
		`{"name":null,"id":null,"count":1e300,"done":0}`: {},
	} {
		var decoded, walked fields
		if err := jsonl.Decode([]byte(text), &decoded); err != nil || decoded != want {
			t.Errorf("decoding %s: %+v (%v), want %+v", text, decoded, err, want)
		}
		err := jsonl.Walk([]byte(text), func(c *jsonl.Cursor) {
			for name := range c.Members() {
				switch string(name) {
				case "name":
					walked.Name = c.Str()
				case "id":
					walked.ID = c.Text()
				case "count":
					walked.Count = c.Count()
				case "done":
					walked.Done = c.Bool()
				}
			}
		})
		if err != nil || walked != want {
			t.Errorf("walking %s: %+v (%v), want %+v", text, walked, err, want)
		}
	}
}

func TestTime(t *testing.T) {
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	for text, want := range map[jsonl.Text]time.Time{
		"2026-01-02T12:00:00.000Z": noon, "2026-01-02T13:00:00+01:00": noon, "1767355200000": noon,
		"2026-01-02 12:00:00Z": noon, "2026-01-02T17:30:00.000+0530": noon,
		"": {}, "soon": {}, "0001-01-01T00:00:00Z": {}, "9999-12-31T23:59:59-05:00": {},
	} {
		if got := text.Time(); !got.Equal(want) {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
	}
}
