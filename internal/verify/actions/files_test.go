package actions

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/purser-project/purser/action"
)

// pair returns a parent and its child.
func pair(t testing.TB) (texts [2]string) {
	s := action.Statement{ActionID: "a", Operator: "Zoë 😀", Developer: "d", Time: time.Unix(1, 0)}
	for i := range texts {
		text, id, err := action.Build(s)
		if err != nil {
			t.Fatal(err)
		}
		texts[i], s.Parent = string(text), id
	}
	return texts
}

// summary tells what became of each capsule of a store.
func summary(path, stdin string) string {
	s, err := ReadStore(path, strings.NewReader(stdin))
	if err != nil {
		return err.Error()
	}
	var all []string
	report := s.Verify(Options{})
	for i, r := range report.Results {
		if all = append(all, "ok"); !r.OK {
			all[i] = report.Place(i) + " " + r.Findings[0].Code
		}
	}
	return strings.Join(all, ", ")
}

func TestLayouts(t *testing.T) {
	p := pair(t)
	a, b := p[0], p[1]
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(a + "\r\n" + b + "\r\n")) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for text, want := range map[string]string{
		"\ufeff" + a + "\r\n\r\n" + b:                    "ok, ok",
		string(wide):                                     "ok, ok",
		"[" + b + ",\n" + a + "]":                        "ok, ok",
		`{"ledger":[` + a + "," + b + "]}":               "ok, ok",
		"{\n\"ledger\": [\n" + a + ",\n" + b + "\n]}":    "ok, ok",
		`{"ledger":[` + a + "\n]}":                       "ok",
		strings.ReplaceAll(a, ",", ",\n"):                "ok",
		a + "\n" + `{"record_type":"padding"}`:           "ok",
		a + "\n" + b[:100]:                               "ok, -:2 invalid_json",
		a[:100] + "\n" + a:                               "-:1 invalid_json, ok",
		"[" + a + `,{"a":1,"a":2},"\ud800"]`:             "ok, -[1] duplicate_key, -[2] invalid_unicode",
		`{"ledger":[` + b + `],"ledger":[` + a + "]}":    "- duplicate_key",
		a + "\n" + `{"kind":"checkpoint_stamp",` + b[1:]: "ok, -:2 capsule_id_mismatch",
		" \n": "- holds no action capsules",
	} {
		if got := summary("-", text); got != want {
			t.Errorf("%.60q: got %q, want %q", text, got, want)
		}
	}
}

func TestFolders(t *testing.T) {
	p := pair(t)
	for want, files := range map[string]map[string]string{
		"ok, ok":             {"b.json": p[0], "a.json": p[1], "notes.txt": "x"},
		"cannot be read":     {"manifest.json": `{"segments":[{"name":"1"},{"name":"2"}]}`, "segments/1": p[0]},
		"outside the folder": {"manifest.json": `{"segments":[{"name":"../a.json"}]}`, "segments/1": "", "a.json": p[0]},
	} {
		dir := t.TempDir()
		for name, text := range files {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			} else if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := summary(dir, ""); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzFiles(f *testing.F) {
	p := pair(f)
	for _, seed := range []string{p[0] + "\n" + p[1], `{"ledger":[` + p[0] + "]}", `{"capsule":` + p[0] + `,"disclosures":{"agent_input":1}}`, "\xff\xfe\x00\xd8"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if summary("-", text) == "" {
			t.Fatal("an empty store passed")
		}
		if r := Verify([]byte(text), Options{}); !r.OK && len(r.Findings) == 0 || r.OK && r.ID == nil {
			t.Fatalf("%+v", r)
		}
	})
}
