package settings

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/purser-project/purser/internal/hint"
)

func mustTOML(t *testing.T, content string) *TOML {
	t.Helper()
	doc, err := ParseTOML("c.toml", []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestATopLevelKeyGoesAboveTheTables(t *testing.T) {
	for before, want := range map[string]string{
		"[features]\nmulti_agent = true\n":  "notify = [\"a\\\\b\"]\n[features]\nmulti_agent = true\n",
		"#:schema x\n[t]":                   "#:schema x\nnotify = [\"a\\\\b\"]\n[t]",
		"m = [\r\n 1,\r\n] # c\r\n\r\n[t]":  "m = [\r\n 1,\r\n] # c\r\nnotify = [\"a\\\\b\"]\r\n\r\n[t]",
		bom + "s = '''\n[not a table]\n'''": bom + "s = '''\n[not a table]\n'''\nnotify = [\"a\\\\b\"]",
	} {
		doc := mustTOML(t, before)
		if err := doc.AddList("notify", []string{`a\b`}); err != nil || string(doc.Bytes()) != want {
			t.Errorf("%q became %q, %v", before, doc.Bytes(), err)
		}
	}
}

func TestRenameInEachSpelling(t *testing.T) {
	for before, want := range map[string]string{
		"[h.s.'k:1'] # c\nx = 1\ny = 2\n": "[h.s.\"k:0\"] # c\nx = 1\ny = 2\n",
		"[h.s]\n\"k:1\" = {x = 1}\n":      "[h.s]\n\"k:0\" = {x = 1}\n",
		"h . s . 'k:1'.x = 1":             "h . s . \"k:0\".x = 1",
	} {
		doc := mustTOML(t, before)
		if err := doc.Rename([]string{"h", "s", "k:1"}, "k:0"); err != nil || string(doc.Bytes()) != want {
			t.Errorf("%q became %q, %v", before, doc.Bytes(), err)
		}
	}
}

func TestTOMLThatCannotBeEdited(t *testing.T) {
	for content, want := range map[string]string{
		"a = 1\nb = \n":                     "c.toml:2: ",
		"a = 1\n\na = 2\n":                  "c.toml:3: ",
		"a = 1\nh = {s = {}}\n":             "c.toml:2: cannot edit h",
		"a = " + strings.Repeat("[", 1<<20): "c.toml:1: nested more than 200",
	} {
		doc, err := ParseTOML("c.toml", []byte(content))
		if err == nil {
			err = doc.SetString([]string{"h", "s", "k"}, "x", "y")
		}
		if err == nil || !strings.HasPrefix(err.Error(), want) || hint.Of(err) == "" {
			t.Errorf("%.30q: got %v, want %s… with a hint", content, err, want)
		}
	}
}

// cycleTOML adds our entries and removes them again. It reports whether the file
// was accepted.
func cycleTOML(t fataler, original string) bool {
	doc, err := ParseTOML("c.toml", []byte(original))
	if err != nil || doc.Get("notify") != nil || doc.Get("hooks", "state", "one") != nil {
		return false
	}
	one, two := []string{"hooks", "state", "one"}, []string{"hooks", "state", `C:\a "b"`}
	if doc.AddList("notify", []string{"é\n"}) != nil || doc.SetString(one, "k", "1") != nil || doc.SetString(two, "k", "2") != nil {
		return false
	}
	if !cmp.Equal(doc.Get("notify"), []any{"é\n"}) || doc.Get(append(two, "k")...) != "2" {
		t.Fatalf("our entries do not read back from %q", doc.Bytes())
	}
	if err := errors.Join(doc.Remove("notify"), doc.Remove(one...), doc.Remove(two...)); err != nil || string(doc.Bytes()) != original {
		t.Fatalf("%q came back as %q, %v", original, doc.Bytes(), err)
	}
	return true
}

func TestTOMLRemovalRestoresEveryByte(t *testing.T) {
	lines := []string{
		"", "", "  ", "# c", "#:schema s", `model = "m" # c`, "list = [\n  1, # one\n]", "text = '''\n[x]\n'''", "t = {a = 1}",
		"[features]", "  [[many]] # c", "[hooks.state.\"f:stop:0:0\"]\ntrusted_hash = 'x'",
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.Permutation(lines).Draw(t, "lines")[:rapid.IntRange(0, len(lines)).Draw(t, "count")], "\n")
		if rapid.Bool().Draw(t, "crlf") {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		if !cycleTOML(t, rapid.SampledFrom([]string{"", bom}).Draw(t, "bom")+text) {
			t.Fatalf("%q was refused", text)
		}
	})
}

func FuzzTOML(f *testing.F) {
	for _, seed := range []string{"", "\n", "\n\n", "# c", "a = 1", "a = [\r\n1]\r\n[b]\r\nc.d = {e = ''}\r\n", "[hooks]\nstate.x = 1\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, original string) { cycleTOML(t, original) })
}

func TestAStringIsSetWhereItStands(t *testing.T) {
	doc := mustTOML(t, "[h.s]\nx = 'old' # why\n[other]\n")
	if err := doc.SetString([]string{"h", "s"}, "x", "new"); err != nil || string(doc.Bytes()) != "[h.s]\nx = \"new\" # why\n[other]\n" {
		t.Errorf("got %q, %v", doc.Bytes(), err)
	}
}
