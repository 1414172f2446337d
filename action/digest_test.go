package action

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"
)

func TestDigestConvertsNumbers(t *testing.T) {
	for literal, want := range map[string]string{
		"1.0": "1", "1e2": "100", "-0": "0", "-0.0": "0", "0e99999999999": "0", "1200E-2": "12", "-12.0": "-12",
		"9007199254740991.0": "9007199254740991", "9007199254740992": `"9007199254740992"`, "-9007199254740993": `"-9007199254740993"`,
		"1.50": `"1.5"`, "15e-1": `"1.5"`, "-0.25": `"-0.25"`, "0.000001": `"0.000001"`, "0.00000001": `"1e-8"`,
		"1.5e20": `"150000000000000000000"`, "1.5e21": `"1.5e+21"`, "1e400": `"1e+400"`,
		"0.1000000000000000000001": `"0.1000000000000000000001"`,
	} {
		if got, err := Digest([]byte(`{"n": [` + literal + "]}")); got != sum([]byte(`{"n":[`+want+"]}")) {
			t.Errorf("%s is not digested as %s: %v", literal, want, err)
		}
	}
	if _, err := Digest([]byte("1e99999999999")); err == nil {
		t.Error("an exponent past the limit has a digest")
	}
}

// encoding/json lays floats out as JavaScript does.
func TestAFloatConvertsAsJavaScriptPrintsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.Float64().Filter(func(f float64) bool { return f != 0 }).Draw(t, "f")
		want, err := json.Marshal(f)
		if err != nil {
			t.Skip(err)
		}
		for _, layout := range []byte("ef") {
			if _, got, _ := convertNumber(strconv.FormatFloat(f, layout, -1, 64)); got != string(want) {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func TestIsDigest(t *testing.T) {
	for c := range 256 {
		s := strings.Repeat("0", 63) + string([]byte{byte(c)})
		if isDigest(s) != strings.ContainsRune("0123456789abcdef", rune(c)) {
			t.Errorf("wrong on %q", s)
		}
	}
}

// FuzzCanonical holds the parser and the writer to another implementation of RFC 8785.
func FuzzCanonical(f *testing.F) {
	for _, seed := range []string{
		`{"\ufb33":1,"\ud83d\ude00":2,"\u20ac":3,"\r":4,"1":5,"\u0080":6,"\ue000":7,"":8}`,
		`["<>&/\/\u2028\u007f\u001f\b\f\n\r\t\"\\ and a long plain run é", null, true, {}, [], -0, 1.5e3]`,
		`{"a":1,"\u0061":2}`, `"\ud800"`, `"\udc00\ud800"`, "\"\xff\"", `[1,]`, `{"a":1,}`, `[,1]`, `01`, `1.`, `"\u+123"`, "1\x00", `"\`, "",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		v, err := new(parser).parse(text)
		if err == errTooDeep { //nolint:errorlint // it is never wrapped
			return
		}
		want := jsontext.Value(bytes.Clone(text))
		if valid := want.IsValid(); valid != (err == nil) {
			t.Fatalf("valid is %v, and we say %v", valid, err)
		} else if !valid || holds(&value{items: []value{v}}, kindFloat) || holds(&value{items: []value{v}}, kindUnsafe) {
			_, _ = Digest(text) // which must not panic
			return
		}
		if err := want.Canonicalize(); err != nil || !bytes.Equal(v.appendTo(nil), want) {
			t.Fatalf("got %s, want %s: %v", v.appendTo(nil), want, err)
		}
	})
}
