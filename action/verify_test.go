package action

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func codes(results ...Result) string {
	var all []string
	for _, r := range results {
		var one []string
		for _, f := range r.Findings {
			one = append(one, f.Code)
		}
		all = append(all, strings.Join(one, " "))
	}
	return strings.Join(all, "|")
}

func replace(text []byte, old, with string) []byte {
	return bytes.Replace(text, []byte(old), []byte(with), 1)
}

func TestBadInputGetsAFinding(t *testing.T) {
	good, _ := build(t, statement())
	nested := func(n int) string { return `{"x":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "," }
	for _, c := range []struct{ old, with, code, detail string }{
		{"{", `{"operator":"evil",`, "duplicate_key", `"operator"`},
		{"acme", `\ud800`, "invalid_unicode", `\ud800`},
		{"acme", "\xff", "invalid_unicode", "UTF-8"},
		{"{", `{"n":[-9007199254740992],`, "unsafe_integer_in_digest_field", "n.0"},
		{"{", `{"n":9007199254740991,`, "capsule_id_mismatch", ""},
		{"{", `{"n":1.0,`, "float_in_digest_field", ""},
		{"{", nested(127), "capsule_id_mismatch", ""},
		{"{", nested(128), "nesting_too_deep", "128"},
		{"{", nested(1 << 20), "nesting_too_deep", "128"},
		{`Z"}`, `Z"`, "invalid_json", "ends too early"},
		{`"4"`, `"2"`, "unsupported_format_version", "format 2"},
		{`"4"`, `"3"`, "unsupported_format_version", "format 3"},
		{string(good), "[]", "not_an_object", ""},
	} {
		if r := Verify(replace(good, c.old, c.with)); r.OK || codes(r) != c.code || !strings.Contains(r.Findings[0].Detail, c.detail) {
			t.Errorf("%.40s: got %+v, want %s", c.with, r.Findings, c.code)
		}
	}
	if r := Verify(replace(good, "{", `{"n":[`+strings.Repeat("0.5,", 1000)+"1],")); len(r.Findings) != 64 {
		t.Errorf("%d findings for 1,000 floats", len(r.Findings))
	}
}

// child builds a capsule about the action "a1", with a planned payment if request is given.
func child(t testing.TB, parent, relation, verdict, request string) ([]byte, string) {
	s := statement()
	s.Parent, s.Relation, s.Disposition = parent, relation, &Disposition{Decision: "deferred", Approver: "policy", Verdict: verdict}
	if request != "" {
		s.Effect = &Effect{Type: "send_payment", Status: "planned", RequestDigest: hex64(request)}
	}
	return build(t, s)
}

func TestLinks(t *testing.T) {
	held, heldID := child(t, "", "", "deferred", "1")
	ran, ranID := child(t, heldID, "supersedes", "executed", "1")
	swapped, _ := child(t, heldID, "supersedes", "executed", "2")
	bare, _ := child(t, heldID, "supersedes", "executed", "")
	refused, _ := child(t, heldID, "supersedes", "resolved", "")
	raised, raisedID := child(t, heldID, "supersedes", "escalated", "")
	late, _ := child(t, raisedID, "supersedes", "executed", "2")
	afresh, _ := child(t, ranID, "supersedes", "executed", "2")
	repeat, _ := child(t, ranID, "duplicates", "executed", "")
	s := statement()
	s.ActionID, s.Parent, s.Relation = "a2", heldID, "supersedes"
	other, _ := build(t, s)
	forged := replace(held, hex64("1"), hex64("2"))

	for _, c := range []struct {
		store [][]byte
		want  string
	}{
		{[][]byte{ran, held}, "|"},
		{[][]byte{ran}, "chain_parent_missing"},
		{[][]byte{held, swapped, ran}, "|supersedes_request_digest_mismatch|"},
		{[][]byte{held, bare}, "|supersedes_effect_type_mismatch supersedes_request_digest_mismatch"},
		{[][]byte{held, other}, "|supersedes_action_mismatch"},
		{[][]byte{held, refused, ran}, "||concurrent_supersedes"},
		{[][]byte{late, raised, held}, "supersedes_request_digest_mismatch||"},
		{[][]byte{late, raised}, "deferral_binding_not_evaluated|chain_parent_missing"},
		{[][]byte{held, ran, afresh, repeat}, "|||duplicate_collapsed"},
		{[][]byte{forged, swapped}, "capsule_id_mismatch|deferral_binding_not_evaluated"},
		{[][]byte{forged, held, swapped}, "capsule_id_mismatch||supersedes_request_digest_mismatch"},
		{[][]byte{replace(ran, heldID, ranID)}, "capsule_id_mismatch chain_cycle"},
		{[][]byte{repeat, ran, replace(held, "{", `{"chain":{"relation":"follows","parent_capsule_id":"`+ranID+`"},`)}, "duplicate_collapsed|chain_cycle|capsule_id_mismatch chain_cycle"},
		{[][]byte{[]byte("{"), held}, "invalid_json|"},
	} {
		results := VerifyStore(c.store)
		if got := codes(results...); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		for _, r := range results {
			if r.OK == slices.ContainsFunc(r.Findings, isError) {
				t.Errorf("OK is %v with %v", r.OK, r.Findings)
			}
		}
	}
}

func TestADeepTrailIsBoundToItsFirstRequest(t *testing.T) {
	text, id := child(t, "", "", "deferred", "1")
	store := [][]byte{text}
	for range 20_000 {
		text, id = child(t, id, "supersedes", "deferred", "")
		store = append(store, text)
	}
	text, _ = child(t, id, "supersedes", "executed", "2")
	store = append(store, text)
	slices.Reverse(store)
	if got := codes(VerifyStore(store)...); got != "supersedes_request_digest_mismatch"+strings.Repeat("|", len(store)-1) {
		t.Errorf("got %.100s", got)
	}
}

func TestSignerHoldsKeyIDToTheEnvelope(t *testing.T) {
	text, _ := build(t, statement())
	signed, _ := Sign(text, testKey())
	for fault, capsule := range map[string][]byte{
		"<nil>":           text,
		"key_id is not":   replace(signed, `"key_id":"3`, `"key_id":"4`),
		"no signature":    replace(text, "{", `{"key_id":"3b",`),
		"not an envelope": replace(text, "{", `{"signature":{},`),
		"another id":      replace(signed, "acme", "acne"),
	} {
		r := Verify(capsule)
		if key, err := r.Signer(); key != nil || !strings.Contains(fmt.Sprint(err), fault) {
			t.Errorf("got %x and %v, want %s", key, err, fault)
		}
	}
}

func FuzzVerify(f *testing.F) {
	held, id := child(f, "", "", "deferred", "1")
	ran, _ := child(f, id, "supersedes", "executed", "1")
	signed, _ := Sign(ran, testKey())
	f.Add(held, signed)
	f.Fuzz(func(t *testing.T, a, b []byte) {
		for i, r := range VerifyStore([][]byte{a, b}) {
			text := [][]byte{a, b}[i]
			_, _ = r.Signer()
			if id, _ := ID(text); r.OK && (id == "" || id != r.ID || !Verify(text).OK) {
				t.Fatalf("%s passed with the id %q", text, id)
			}
		}
	})
}

func FuzzEnvelope(f *testing.F) {
	good, _ := Envelope(hex64("a"), testKey())
	f.Add(good)
	f.Fuzz(func(t *testing.T, envelope []byte) {
		if key, _ := VerifyEnvelope(hex64("a"), envelope); key.Equal(testKey().Public()) && !bytes.Equal(envelope, good) {
			t.Fatalf("%x passed", envelope)
		}
	})
}
