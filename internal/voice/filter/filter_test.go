package filter_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/redact"
	"github.com/purser-project/purser/internal/voice/filter"
)

func newFilter(rows ...agent.Row) *filter.Filter {
	redactor, _ := redact.New(nil) // only a pattern can be at fault
	return &filter.Filter{Rows: rows, Redactor: redactor, Secrets: []string{"", "open-sesame"}}
}

func line(t *testing.T, f *filter.Filter, event string) string {
	t.Helper()
	text, err := f.Line(agent.Observation{Kind: agent.Tool, Name: "E", JSON: []byte(event)}, "", "")
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestRows(t *testing.T) {
	keys := strings.Fields
	type where = map[string]string
	for _, c := range []struct {
		name, event, want string
		rows              []agent.Row
	}{
		{"order and numbers stay", `{"z":1.50,"a":[null,true]}`, `{"z":1.50,"a":[null,true]}`, nil},
		{"an event goes", `{"a":1}`, "", []agent.Row{{Event: "E"}}},
		{"another event's row", `{"a":1}`, `{"a":1}`, []agent.Row{{Event: "F"}}},
		{"paths step through lists", `{"a":[{"b":1,"c":2},[{"b":3}],4],"b":5}`, `{"a":[{"c":2},[{}],4],"b":5}`, []agent.Row{{Keys: keys("a.b")}}},
		{"a cut is by characters", `{"a":"日本茶とお菓子です"}`, `{"a":"日本茶…(4 characters cut)…です"}`, []agent.Row{{Keys: keys("a"), Keep: 5}}},
		{"what fits is not cut", `{"a":{"b":1}}`, `{"a":{"b":1}}`, []agent.Row{{Keys: keys("a"), Keep: 7}}},
		{"a list is cut as text", `{"a":[1,2,3,4,5]}`, `{"a":"[1…(7 characters cut)…5]"}`, []agent.Row{{Keys: keys("a"), Keep: 4}, {Keys: keys("a"), Keep: 9}}},
		{"conditions see the event before any row", `{"m":{"ok":false},"x":1,"y":2}`, `{"y":2}`,
			[]agent.Row{{Keys: keys("m")}, {Where: where{"m.ok": "false"}, Keys: keys("x")}, {Where: where{"m.ok": "false", "x": "7"}, Keys: keys("y")}}},
		{"absent is empty", `{"a":1}`, "", []agent.Row{{Where: where{"type": ""}}}},
		{"present is not", `{"type":"a"}`, `{"type":"a"}`, []agent.Row{{Where: where{"type": ""}}}},
		{"base64", `{"a":"data:image/png;base64,` + strings.Repeat("iVBO", 250) + ` end"}`, `{"a":"data:image/png;base64,(1000 bytes of base64) end"}`, nil},
		{"wrapped base64", `{"a":"` + strings.Repeat(strings.Repeat("iVBO", 19)+`\n`, 20) + `"}`, `{"a":"(1540 bytes of base64)"}`, nil},
		{"a rule is no base64", `{"a":"` + strings.Repeat("-", 1000) + `"}`, `{"a":"` + strings.Repeat("-", 1000) + `"}`, nil},
	} {
		if c.want != "" {
			c.want = `{"event":"E","data":` + c.want + "}"
		}
		if got := line(t, newFilter(c.rows...), c.event); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestNoPartOfASecretIsSent(t *testing.T) {
	token := "ghp_" + strings.Repeat("a1B2c3", 6)
	f := newFilter(agent.Row{Keys: []string{"cut"}, Keep: 40})
	got := line(t, f, `{"cut":{"a":"`+token+strings.Repeat(" x", 99)+`"},"password":"hunter2hunter2","open-sesame":"say open-sesame"}`) +
		line(t, f, `{"command":"cat .env"}`) + line(t, f, `{"output":"SHELF=mahogany"}`)
	for _, secret := range []string{"a1B2c3", "hunter2", "sesame", "mahogany"} {
		if strings.Contains(got, secret) {
			t.Errorf("%s is in %s", secret, got)
		}
	}
}

func TestALargeRecordIsNotedAndWhole(t *testing.T) {
	text := strings.Repeat("word ", 1000)
	if got := line(t, newFilter(), `{"a":"`+text+`"}`); !strings.Contains(got, `"oversize":"about 1252 tokens"`) || !strings.Contains(got, text) {
		t.Error(got)
	}
}

func FuzzLine(f *testing.F) {
	for _, seed := range []string{`{"a":[{"b":"\ud800 long enough"}],"a":1}`, "{\"a\":{\"b\":\"\xff\xfe\xfd\xfc\xfb\"}}", `[]`, `{"a":`, `{}{}`, strings.Repeat(`{"a":`, 20_000)} {
		f.Add([]byte(seed))
	}
	sieve := newFilter(agent.Row{Keys: []string{"a.b"}, Keep: 3}, agent.Row{Where: map[string]string{"a": "1"}, Keys: []string{"c"}})
	f.Fuzz(func(t *testing.T, event []byte) {
		text, err := sieve.Line(agent.Observation{Name: "E", JSON: event, Child: true}, agent.Working, "echo")
		if err == nil && (!json.Valid([]byte(text)) || strings.Contains(text, "\n")) {
			t.Errorf("%q is not one line of JSON", text)
		}
	})
}
