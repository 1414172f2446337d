package term

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"a\x1b[31mb\x1b[0m":               "ab",
		"a\x1b]52;c;aGk=\ab":              "ab",
		"a\u009b2Jb":                      "ab",
		"a\x1b]never ends\nthe next line": "a\nthe next line",
		"a\r\n\tb\x00\x7f\u202e":          "a\n\tb",
		"日本語\x1b[K café \xff":             "日本語 café \uFFFD",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestWrap(t *testing.T) {
	for text, want := range map[string][]string{
		"one two three four":    {"one two", "three four"},
		"run --dry-run":         {"run", "--dry-run"},
		"0123456789abc":         {"0123456789", "abc"},
		"  indented words":      {"  indented", "words"},
		"日本語のテストです":             {"日本語のテ", "ストです"},
		"a\n\n\tb  ":            {"a", "", "    b"},
		"123456789e\u0301 next": {"123456789e\u0301", "next"},
	} {
		if got := Wrap(text, 10); !slices.Equal(got, want) {
			t.Errorf("Wrap(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzLayout(f *testing.F) {
	f.Add("a \x1b]0;title\a b\n\t日本語 👩‍👩‍👧 \u009b2J"+strings.Repeat(" ", 30)+"x", uint8(0))
	f.Fuzz(func(t *testing.T, text string, extra uint8) {
		width := 12 + int(extra)
		clean := Clean(text)
		lines := Wrap(clean, width)
		if squeeze := strings.NewReplacer(" ", "", "\t", "", "\n", ""); squeeze.Replace(strings.Join(lines, "")) != squeeze.Replace(clean) {
			t.Errorf("wrapping %q lost text: %q", clean, lines)
		}
		for _, line := range append(lines, Line(text, width), Command(text, width)) {
			if strings.ContainsFunc(line, unsafe) || strings.ContainsAny(line, "\n\t") || !utf8.ValidString(line) {
				t.Errorf("%q is not one clean line", line)
			}
			if Width(line) > width {
				t.Errorf("%q is wider than %d", line, width)
			}
		}
	})
}

func TestBriefForms(t *testing.T) {
	now := time.Date(2026, 3, 9, 1, 0, 0, 0, time.FixedZone("", 2*3600))
	for _, c := range [][2]string{
		{Short(999), "999"}, {Short(1000), "1.0k"}, {Short(9_960), "10k"}, {Short(999_600), "1.0M"}, {Short(3_400_000_000), "3.4B"},
		{Span(587 * time.Millisecond), "587ms"}, {Span(9_990 * time.Millisecond), "10s"}, {Span(59_900 * time.Millisecond), "1m00s"},
		{Span(125 * time.Minute), "2h05m"}, {Span(72 * time.Hour), "3 days"},
		{When(now.Add(-time.Hour).UTC(), now), "00:00"}, {When(now.Add(-2*time.Hour), now), "Mar 8"}, {When(now.AddDate(-1, 0, 0), now), "Mar 2025"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestColourDoesNotMoveColumns(t *testing.T) {
	t.Setenv("COLUMNS", "40")
	draw := func(colour bool) string {
		var out bytes.Buffer
		s := NewScreen(&out)
		if colour {
			s.styles = styles()
		}
		s.Table([]Column{{Title: "ID"}, {Title: "N", Right: true}, {Title: "NONE", Sparse: true}, {Title: "A LESSER COLUMN", Spare: 1}, {Title: "TEXT"}},
			[][]Cell{{{"日本", Accent}, {"12", Bad}, {}, {"x", Plain}, {strings.Repeat("long ", 20), Strong}}})
		if err := s.Flush(); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	const want = "ID     N  TEXT\n日本  12  long long long long long long…\n"
	if got := draw(false); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := draw(true); got == want || Clean(got) != want {
		t.Errorf("with colour: %q", got)
	}
}
