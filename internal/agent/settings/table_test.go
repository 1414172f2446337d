package settings

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
)

func wanted(gate bool) []Hook {
	return Wanted(agent.Hooks{Program: "/bin/p", Home: "/h", Gate: gate, Strict: true}, "a", POSIX, []Trigger{
		{Event: "Stop"}, {Event: "PreToolUse", Guards: true},
	})
}

func hold(content []byte, hooks []Hook) ([]byte, error) {
	j, err := ParseJSON("s.json", content)
	if err != nil {
		return nil, err
	}
	err = Table{JSON: j, Agent: "a"}.Hold(hooks)
	return j.Bytes(), err
}

func TestOurEntryTakesTheFilesLayout(t *testing.T) {
	const inline = `{"hooks": [{"type": "command", "command": "/bin/p --home /h hook a"}]}`
	const spread = "{\n\t\t\t\t\"hooks\": [\n\t\t\t\t\t{\n\t\t\t\t\t\t\"type\": \"command\",\n" +
		"\t\t\t\t\t\t\"command\": \"/bin/p --home /h hook a\"\n\t\t\t\t\t}\n\t\t\t\t]\n\t\t\t}"
	const tabs = "\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t" + spread + "\n\t\t]\n\t}"
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, c := range map[string]struct{ before, after string }{
		"one line": {`{"a": 1}`, `{"a": 1, "hooks": {"Stop": [` + inline + `]}}`},
		"another tool's hook": {
			"{ // mine\n" + `"hooks":{"Stop":[{"hooks":[{"type":"command","command":"other"}]}]},}`,
			"{ // mine\n" + `"hooks":{"Stop":[{"hooks":[{"type":"command","command":"other"}]}, ` + inline + `]},}`,
		},
		"a comment keeps its line": {"{\n\t\"a\": 1 // why\n}\n", "{\n\t\"a\": 1, // why\n" + tabs + "\n}\n"},
		"trailing comma":           {"{\n\t\"a\": 1,\n}", "{\n\t\"a\": 1,\n" + tabs + ",\n}"},
		"BOM and CRLF":             {bom + crlf("{\n\t\"a\": 1\n}\n"), bom + crlf("{\n\t\"a\": 1,\n"+tabs+"\n}\n")},
		"the last of two keys": {
			`{"hooks": {"X": []}, "hooks": {"Y": []}}`,
			`{"hooks": {"X": []}, "hooks": {"Y": [], "Stop": [` + inline + `]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			after, err := hold([]byte(c.before), wanted(false))
			if diff := cmp.Diff(c.after, string(after)); err != nil || diff != "" {
				t.Fatalf("%v\n%s", err, diff)
			}
			if back, err := hold(after, nil); err != nil || string(back) != c.before {
				t.Errorf("removal gave %q, %v", back, err)
			}
		})
	}
}

func TestAnOldEntryIsReplacedWhereItStands(t *testing.T) {
	const before = `{"hooks": {"Stop": [{"hooks": [{"command": "'/old place/x' --home /h hook a"}]}, {"hooks": [{"command": "other"}]},
		{"matcher": "x", "hooks": [{"command": "/twice --home /h hook a"}]}, {"hooks": [{"command": "/bin/p --home /h hook b"}]}]}}`
	const want = `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "/bin/p --home /h hook a"}]}, {"hooks": [{"command": "other"}]},
		{"hooks": [{"command": "/bin/p --home /h hook b"}]}]}}`
	after, err := hold([]byte(before), wanted(false))
	if diff := cmp.Diff(want, string(after)); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestFilesThatCannotBeEdited(t *testing.T) {
	for content, want := range map[string]string{
		"{\n\"a\": 1\n\"b\": 2}":                "s.json:3: invalid character",
		"{\n\"a\": 1\n":                         "s.json:3: ",
		"\n[]":                                  "s.json:2: expected an object",
		"{\n\"hooks\": []}":                     `s.json:2: "hooks" should be an object`,
		"{\"hooks\": {\n\"Stop\": {}}}":         `s.json:2: "Stop" should be a list`,
		"\xff\xfe{\x00}\x00":                    "s.json:1: the text is UTF-16",
		`{"a":` + strings.Repeat("[", 1<<20):    "s.json:1: nested more than 200",
		"{\"a\": \"\x1b[2J" + `and so on"}`:     `s.json:1: invalid literal: "?[2J`,
		"/* it's */" + strings.Repeat("[", 300): "s.json:1: nested more than 200",
	} {
		_, err := hold([]byte(content), wanted(false))
		if err == nil || !strings.HasPrefix(err.Error(), want) || hint.Of(err) == "" {
			t.Errorf("%.30q: got %v, want %s… with a hint", content, err, want)
		}
	}
}

func TestRelaxed(t *testing.T) {
	for content, want := range map[string]int{
		"": 0, `{"a": "//"}`: 0, "{\n\"a\": [1,]}": 2, "{}\n\n// end": 3, "\n/* only */": 2,
	} {
		j, err := ParseJSON("s.json", []byte(content))
		if err != nil || j.Relaxed() != want {
			t.Errorf("%q: want line %d; error %v", content, want, err)
		}
	}
}

// document draws settings in any layout. None of the containers on our paths is
// empty, so removing our entries must restore every byte with no patch.
func document(t *rapid.T) string {
	spaces := []string{"", " ", "\n", "\n  ", "\n\t", "\n\n    ", " /* c, */ ", " // c ] \n"}
	space := func() string { return rapid.SampledFrom(spaces).Draw(t, "space") }
	list := func(open, end string, items ...string) string {
		items = rapid.Permutation(items).Draw(t, "order")[:rapid.IntRange(1, len(items)).Draw(t, "count")]
		for i, item := range items {
			items[i] = space() + item + space()
		}
		return open + strings.Join(items, ",") + rapid.SampledFrom([]string{"", ","}).Draw(t, "comma") + space() + end
	}
	groups := func() string {
		return list("[", "]", `{"hooks": [{"command": "one"}]}`, `{"matcher": "m", "hooks": [{"command": "two"}]}`)
	}
	events := list("{", "}", `"Stop":`+space()+groups(), `"PreToolUse":`+groups(), `"Other":`+groups())
	text := space() + list("{", "}", `"hooks":`+space()+events, `"model": "é"`, `"env": {}`) + space()
	if rapid.Bool().Draw(t, "crlf") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return rapid.SampledFrom([]string{"", bom}).Draw(t, "bom") + text
}

type fataler interface{ Fatalf(string, ...any) }

// cycle installs, adds the gate and uninstalls. It returns what is left, or false
// if the file was refused.
func cycle(t fataler, original []byte) ([]byte, bool) {
	content := original
	for _, hooks := range [][]Hook{wanted(false), wanted(true)} {
		next, err := hold(content, hooks)
		if err != nil {
			if !strings.Contains(err.Error(), "should be") && !bytes.Equal(content, original) {
				t.Fatalf("our own edit is refused: %v\n%s", err, content)
			}
			return nil, false
		}
		if again, err := hold(next, hooks); err != nil || !bytes.Equal(again, next) {
			t.Fatalf("twice is not the same as once: %v\n%s\n%s", err, next, again)
		}
		content = next
	}
	j, _ := ParseJSON("s.json", content)
	want := &agent.Hooks{Program: "/bin/p", Home: "/h", Gate: true, Strict: true}
	if got := (Table{JSON: j, Agent: "a"}).Setup(POSIX, []Trigger{{Event: "PreToolUse", Guards: true}}).Hooks; !cmp.Equal(got, want) {
		t.Fatalf("installed %+v in\n%s", got, content)
	}
	if before, _ := ParseJSON("s.json", original); before.Relaxed() == 0 && j.Relaxed() != 0 {
		t.Fatalf("plain JSON is plain no more:\n%s", content)
	}
	stripped, err := hold(content, nil)
	if err != nil {
		t.Fatalf("%v\n%s", err, content)
	}
	return stripped, true
}

func TestRemovalRestoresEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := document(t)
		if stripped, ok := cycle(t, []byte(original)); !ok || string(stripped) != original {
			t.Fatalf("accepted: %v\n%s", ok, cmp.Diff(original, string(stripped)))
		}
	})
}

func FuzzTable(f *testing.F) {
	for _, seed := range []string{
		"", " \r\n", bom, "// only", "{}", "{ }\n", "{/**/}", `{"hooks": {}}`, "{\"hooks\": {\"Stop\": [\n]}}",
		`{"hooks": {"X": []}, "hooks": {}}`, "{ // mine\n\"hooks\":{\"Stop\":[{\"hooks\":[{}]}]},}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, original []byte) {
		stripped, ok := cycle(t, original)
		if !ok || bytes.Contains(original, []byte("--home")) {
			return
		}
		// All that may differ is blanks, commas, and empty containers on our paths.
		essence := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", ",", "", ":", "", "{", "", "}", "", "[", "", "]", "",
			`"hooks"`, "", `"Stop"`, "", `"PreToolUse"`, "").Replace
		if essence(string(stripped)) != essence(string(original)) && !bytes.Contains(original, []byte(`\u`)) {
			t.Fatalf("%q became %q", original, stripped)
		}
		if back := NewPatch(stripped, original).Apply(stripped); !bytes.Equal(back, original) {
			t.Fatalf("%q came back as %q", original, back)
		}
	})
}

func TestAPatchFitsOneContent(t *testing.T) {
	if got := NewPatch([]byte("{}\n"), nil).Apply([]byte("{}\n")); got != nil {
		t.Errorf("a missing file came back as %q", got)
	}
	if got := NewPatch([]byte("{}\n"), []byte{}).Apply([]byte("{}\n")); !Same(got, []byte{}) {
		t.Errorf("an empty file came back as %#v", got)
	}
	if got := NewPatch([]byte("{}\n"), nil).Apply([]byte(`{"new": 1}`)); string(got) != `{"new": 1}` {
		t.Errorf("the user's later edit became %q", got)
	}
}
