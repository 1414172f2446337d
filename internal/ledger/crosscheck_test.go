package ledger_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func testCrossCheck(t *testing.T) {
	gate := func(specs ...capsule.Spec) ledger.Write {
		return ledger.Write{Agent: "bot", Session: "s", Origin: format.FromGate, Specs: specs}
	}
	decision := func(key, id, print string, status capsule.Status) ledger.Write {
		return gate(capsule.Spec{Key: key, Kind: format.KindDecision, CallID: id, Fingerprint: print, Status: status, Timestamp: noon})
	}
	ran := func(key string) ledger.Write { return write("s", call(key), result(key, true)) }
	ended := func(status capsule.Status, text string) ledger.Write {
		return write("s", call("c"), capsule.Spec{Key: "c", Kind: capsule.KindResult, Status: status, Result: json.RawMessage(text), Timestamp: noon})
	}
	early, unhooked := call("c"), call("c")
	early.Timestamp, early.Success = noon.Add(-time.Hour), new(true)
	unhooked.Fingerprint, unhooked.Success = "", new(true)
	const allowed, denied = capsule.StatusSuccess, capsule.StatusBlocked

	for name, c := range map[string]struct {
		writes []ledger.Write
		want   string
	}{
		"allowed":                     {[]ledger.Write{decision("d", "c", "print", allowed), ran("c")}, ""},
		"decided after the call":      {[]ledger.Write{write("s", call("c")), decision("d", "c", "print", allowed), ran("c")}, ""},
		"no decision":                 {[]ledger.Write{ran("c")}, "no_decision"},
		"no decision, told twice":     {[]ledger.Write{ran("c"), ran("c")}, "no_decision"},
		"before the gate":             {[]ledger.Write{write("s", early)}, ""},
		"a tool that fires no hook":   {[]ledger.Write{write("s", unhooked)}, ""},
		"still running":               {[]ledger.Write{write("s", call("c"))}, ""},
		"after a deny":                {[]ledger.Write{decision("d", "c", "print", denied), ran("c")}, "after_deny"},
		"failed after a deny":         {[]ledger.Write{decision("d", "c", "print", denied), ended(capsule.StatusFailure, `"exit 1"`)}, "after_deny"},
		"refused":                     {[]ledger.Write{decision("d", "c", "print", denied), ended(denied, `"no"`)}, ""},
		"refused, told as a failure":  {[]ledger.Write{decision("d", "c", "print", denied), ended(capsule.StatusFailure, `"purser denied"`)}, ""},
		"other arguments":             {[]ledger.Write{decision("d", "c", "other", allowed), ran("c")}, "other_arguments"},
		"no ids":                      {[]ledger.Write{decision("d", "", "print", allowed), decision("e", "", "print", allowed), ran("a"), ran("b")}, ""},
		"no ids, one decision short":  {[]ledger.Write{decision("d", "", "print", allowed), ran("a"), ran("b")}, "no_decision"},
		"no ids, refusal not written": {[]ledger.Write{decision("d", "", "print", denied), decision("e", "", "print", allowed), ran("a")}, ""},
		"its call is still running":   {[]ledger.Write{decision("d", "a", "print", allowed), write("s", call("a")), ran("b")}, "no_decision"},
		"its call came first":         {[]ledger.Write{write("s", call("a")), decision("d", "a", "print", allowed), ran("b")}, "no_decision"},
		"a decision serves one call":  {[]ledger.Write{decision("d", "a", "print", allowed), ran("a"), ran("b")}, "no_decision"},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledgertest.New(t)
			l.MustAppend(gate(capsule.Spec{Key: "gated", Kind: format.KindGated, Timestamp: noon}))
			for _, w := range c.writes {
				l.MustAppend(w)
			}
			var problems []string
			for _, row := range l.Rows("bot", "s") {
				var body format.Mismatch
				if row.Kind == format.KindMismatch {
					_, _, _ = row.Decode(&body)
					problems = append(problems, body.Problem)
				}
			}
			if got := strings.Join(problems, " "); got != c.want || l.Chain("bot", "s").Mismatches != int64(len(problems)) {
				t.Errorf("mismatches %q, want %q", got, c.want)
			}
		})
	}
}
