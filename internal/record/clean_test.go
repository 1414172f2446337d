package record_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/record"
)

var token = "ghp_" + strings.Repeat("aB3dE6", 6)

func recorder(t testing.TB, l *ledgertest.Ledger, cfg config.Config) *record.Recorder {
	t.Helper()
	r, err := record.New(&cfg, l)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func seal(t testing.TB, l *ledgertest.Ledger, specs ...capsule.Spec) (summary record.Summary) {
	t.Helper()
	w := ledger.Write{Agent: "bot", Session: "s", Origin: format.FromSDK, Specs: specs}
	if _, err := recorder(t, l, config.Config{Redact: []string{`ACME-\d+`}}).Seal(t.Context(), w, &summary); err != nil {
		t.Fatal(err)
	}
	return summary
}

func TestNoFieldLeaksASecret(t *testing.T) {
	l, raw := ledgertest.New(t), agent.Raw(map[string]any{"a": []string{token}, token: "ACME-123"})
	seal(t, l, capsule.Spec{
		Key: "k", Prompt: token, Narrative: token, Thinking: token, Response: token, Model: token, Tool: token, AgentID: token,
		PermissionMode: token, Approver: token, Arguments: raw, Result: raw, Structured: raw, SideEffects: []string{token},
		Summary: strings.Repeat("x ", 135) + token, Success: new(false),
		Env: map[string]any{"cwd": token, "nested": map[string]any{"a": token}}, Usage: map[string]any{"note": token},
	})
	chain := l.Chain("bot", "s")
	if text := l.Text("bot", "s") + chain.Title + chain.Dir; strings.Contains(text, token[:8]) || strings.Contains(text, "ACME-") {
		t.Errorf("a secret was sealed: %s", text)
	}
}

func TestAResultIsRedactedAndThenCut(t *testing.T) {
	l := ledgertest.New(t)
	long := strings.Repeat("é", record.ResultLimit-11) + " " + token + " tail"
	summary := seal(t, l, capsule.Spec{Key: "k", Tool: "run", Result: agent.Raw(long)})
	var kept string
	_ = json.Unmarshal(l.Capsules("bot", "s")[0].Execution.ToolCalls[0].Result, &kept)
	whole := (&record.Cleaner{}).Text(long)
	want := fmt.Sprintf("%s\n[CUT: %d bytes in all, sha256:%x]", string([]rune(whole)[:record.ResultLimit]), len(whole), sha256.Sum256([]byte(whole)))
	if kept != want || summary.Redacted != 1 {
		t.Errorf("%d secrets, and the result ends %q", summary.Redacted, kept[len(kept)-130:])
	}
}

func TestAnySpecFitsInACapsule(t *testing.T) {
	l := ledgertest.New(t)
	huge := strings.Repeat("\x01", 2<<20)
	many := map[string]any{}
	for i := range 900 {
		many[fmt.Sprint(i)] = huge[:3000]
	}
	image := "\x89PNG\r\n\x1a\n\x00" + strings.Repeat("pixels", 99)
	seal(t, l,
		capsule.Spec{Key: "texts", Kind: capsule.KindReply, Thinking: huge, Response: huge},
		capsule.Spec{Key: "shape", Tool: "t", Result: agent.Raw(map[string]any{"a": huge[:300_000], "exit": 3})},
		capsule.Spec{Key: "list", Tool: "t", Result: agent.Raw(make([]int, 300_000))},
		capsule.Spec{Key: "deep", Tool: "t", Arguments: json.RawMessage(strings.Repeat("[", 900) + strings.Repeat("]", 900))},
		capsule.Spec{Key: "image", Tool: "t", Result: agent.Raw(map[string]string{"data": base64.StdEncoding.EncodeToString([]byte(image))})},
		capsule.Spec{Key: "maps", Env: many, Usage: many},
	)
	c := l.Capsules("bot", "s")
	call := func(i int) capsule.ToolCall { return c[i].Execution.ToolCalls[0] }
	for name, ok := range map[string]bool{
		"texts": strings.Contains(c[0].Reasoning.Reasoning, "[CUT: 2097152 bytes"),
		"shape": strings.HasSuffix(string(call(1).Result), `]","exit":3}`),
		"list":  len(call(2).Result) < record.ResultLimit+200,
		"deep":  call(3).Arguments[0] == '"',
		"image": string(call(4).Result) == fmt.Sprintf(`{"data":"[image/png: 603 bytes, sha256:%x]"}`, sha256.Sum256([]byte(image))),
	} {
		if !ok {
			t.Errorf("%s was not cut as it should be", name)
		}
	}
}

func TestADotenvFileIsSecretWhenItsResultComesLater(t *testing.T) {
	l := ledgertest.New(t)
	for key, path := range map[string]string{"a": "app/.env", "b": "Makefile"} {
		seal(t, l, capsule.Spec{Key: key, Tool: "read", Arguments: agent.Raw(map[string]string{"path": path})})
		seal(t, l, capsule.Spec{Key: key, Kind: capsule.KindResult, Result: agent.Raw("COLOUR=plum-" + key)})
	}
	if text := l.Text("bot", "s"); strings.Contains(text, "plum-a") || !strings.Contains(text, "plum-b") {
		t.Errorf("sealed %s", text)
	}
}

func TestAPromptOnACallIsSealedWholeOnce(t *testing.T) {
	l, prompt := ledgertest.New(t), strings.Repeat("why ", 200)
	seal(t, l, capsule.Spec{Key: "a", Tool: "t", Prompt: prompt})
	seal(t, l, capsule.Spec{Key: "b", Tool: "t", Prompt: prompt})
	c := l.Capsules("bot", "s")
	if l.Kinds("bot", "s") != "prompt call call" || c[0].Trigger.Request != prompt || c[2].Trigger.Request != prompt[:280] {
		t.Errorf("sealed %s", l.Text("bot", "s"))
	}
}

func TestReadSpecs(t *testing.T) {
	for input, want := range map[string]string{
		"\ufeff{\"key\":\"a\"}\r\n\r\n{\"key\":\"b\"}": "2 <nil>",
		"{\"key\":\"a\"}\n{\"key\":\"b\",\"tol\":1}":   `1 line 2: a spec has no key "tol"`,
		`{"key":"a","usage":{"input":1e30}}`:           `0 line 1: a count in "usage"`,
		`{"key":1}`:                                    `0 line 1: "key" has the wrong type`,
		`{"key":"a","timestamp":"x"}`:                  `0 line 1: "timestamp" is not a time`,
		`{"tool":"t"}`:                                 `0 line 1: "key" is missing`,
		`{"key":"a","kind":"policy"}`:                  `0 line 1: "kind" is "policy"`,
		`[]`:                                           `0 line 1: a spec is a JSON object`,
		`{"key":`:                                      `0 line 1: it is not JSON`,
		strings.Repeat(" ", 64<<20+1):                  `0 line 1: it has over 64 MiB`,
	} {
		n := 0
		err := record.ReadSpecs(strings.NewReader(input), func(specs []capsule.Spec) error { n += len(specs); return nil })
		if got := fmt.Sprint(n, " ", err); !strings.HasPrefix(got, want) {
			t.Errorf("%.40q gives %s, want %s", input, got, want)
		}
	}
}

func FuzzSpec(f *testing.F) {
	f.Add(`{"key":"k","tool":"t","arguments":{"a":1e999,"b":"\ud800"},"env":{"n":1.50,"o":{}},"usage":{"input":1e400}}`)
	f.Add(`{"key":"k","prompt":"p","response":"r","timestamp":"0001-01-01T00:00:00+14:00","structured":null}`)
	f.Fuzz(func(t *testing.T, line string) {
		spec, err := record.ParseSpec([]byte(line))
		if err != nil {
			return
		}
		new(record.Cleaner).Clean(&spec, false)
		if _, err := spec.Capsule("bot", "s").Draft(); err != nil {
			t.Errorf("an accepted spec cannot be sealed: %v", err)
		}
	})
}
