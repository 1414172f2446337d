package policy

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestFileErrors(t *testing.T) {
	for text, want := range map[string]string{
		"mode: enforce\ndenny: []":                       `policy.yaml:2: unknown key "denny"`,
		"deny:\n  - id: a\n    patern: x":                `policy.yaml:3: unknown key "patern"`,
		"deny:\n  - id: a\n    pattern: '('":             "policy.yaml:3: bad pattern",
		"deny:\n  - id: a\n    pattern: 'a(?!b)'":        "no lookahead",
		"deny:\n  - id: a\n    when: progam == 'x'":      "policy.yaml:3: bad `when`",
		"deny:\n  - id: a\n    when: now().Year() > 1":   "policy.yaml:3: bad `when`",
		"deny:\n  - id: a\n    pattern: a\u00a0b":        "policy.yaml:3: bad pattern: it has a no-break space",
		"deny:\n  - pattern: x":                          "policy.yaml:2: this rule needs an `id`",
		"deny:\n  - id: a":                               "policy.yaml:2: rule a needs",
		"ask:\n- {id: a, tool: x}\n- {id: a, tool: y}":   `policy.yaml:3: the id "a" is taken`,
		"ask: [{id: fs.wipe, tool: x}]":                  "is taken",
		"allow:\n  - id: a\n    lifts: [git.discrad]":    `policy.yaml:3: no rule has the id "git.discrad"`,
		"deny: {id: a}":                                  "must be a list",
		"mode: observe\nmode: enforce":                   `policy.yaml:2: "mode" appears twice`,
		"extends: lax":                                   "is not one of default, strict, none",
		"approval_ttl: soon":                             "must be a time",
		"tools: {x: shel}":                               "is not one of shell",
		"mode: enforce\n---\nmode: observe":              "one YAML document",
		"mode: enforce\ndeny:\n\t- id: a":                "policy.yaml:3:",
		"description: " + strings.Repeat("a", maxFile+1): "1 MiB",
	} {
		if _, err := Load(&File{"policy.yaml", []byte(text)}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestSettings(t *testing.T) {
	p := mustLoad(t, byteOrderMark+"extends: strict\r\nmode: observe\r\napproval_ttl: 15m\r\nnotify: say held\r\n")
	if !p.Observe() || !p.FailClosed() || p.ApprovalTTL() != 15*time.Minute || p.Notify() != "say held" {
		t.Errorf("got %+v", p)
	}
	for _, call := range []Call{bash("git push"), bash("pip install x"), bash("curl https://example.com"), {Tool: "mcp__a__list"}} {
		if d := p.Judge(call, testPlace()); d.Verdict != Ask {
			t.Errorf("strict gives %s for %s", outcome(d), Subject(call))
		}
	}
	if plain := mustLoad(t, "# nothing\n"); plain.Observe() || plain.FailClosed() || plain.Digest() == p.Digest() {
		t.Errorf("got %+v", plain)
	}
}

func TestProjectOnlyTightens(t *testing.T) {
	for _, text := range []string{"allow: [{id: a, tool: Bash}]", "mode: observe", "extends: none", "notify: x", "tools: {Bash: read}", "fail_mode: open"} {
		if _, err := Load(nil, &File{"project.yaml", []byte(text)}); err == nil || !strings.Contains(err.Error(), "project.yaml:1: a project's policy may only add") {
			t.Errorf("%q: got %v", text, err)
		}
	}
	p, err := Load(&File{"user", []byte("extends: strict")}, &File{"project", []byte("extends: default\ndeny: [{id: p, pattern: seed}]\nflag: [{id: q, pattern: push}]")})
	if err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]string{"make seed": "deny p", "git push": "ask git.push"} {
		if got := outcome(p.Judge(bash(command), testPlace())); got != want {
			t.Errorf("%q: got %s, want %s", command, got, want)
		}
	}
}

func TestRulesFromAFile(t *testing.T) {
	p := mustLoad(t, `
deny:
  - {id: no-seed, tool: Bash|run_command, field: command, pattern: 'make seed'}
ask:
  - {id: prod, when: 'program == "kubectl" && "prod" in args'}
  - {id: big, tool: Pay, when: input.amount > 100}
allow:
  - {id: clean, pattern: '^git clean -fd$'}
  - {id: any-rm, pattern: '^rm '}
  - {id: data, class: write, pattern: '^/data/'}
  - {id: branches, lifts: [git.drop-ref]}
  - {id: all-purser, pattern: '^purser .*'}
`)
	for _, c := range []struct {
		call Call
		want string
	}{
		{bash("cd x && make seed"), "deny no-seed"},
		{bash(`make "seed"`), "deny no-seed"},
		{bash("sudo kubectl -n prod get pods"), "ask prod"},
		{bash("kubectl get pods; echo prod"), "allow"},
		{Call{Tool: "Pay", Input: []byte(`{"amount":101}`)}, "ask big"},
		{Call{Tool: "Pay", Input: []byte(`{"amount":100}`)}, "allow"},
		{Call{Tool: "Pay", Input: []byte(`{"amount":"lots"}`)}, "ask big"},
		{bash("git clean -fd"), "allow clean"},
		{bash("git clean -fd; git reset --hard"), "ask git.discard"},
		{bash("git clean -fd > ~/.bashrc"), "ask fs.write-outside"},
		{bash("rm -rf ~"), "deny fs.wipe"},
		{bash("git branch -D x"), "allow branches"},
		{bash("purser approve x"), "deny gate.tamper"},
		{Call{Tool: "Write", Input: []byte(`{"file_path":"/data/a"}`)}, "allow data"},
		{Call{Tool: "Write", Input: []byte(`{"file_path":"/data/../etc/a"}`)}, "ask fs.write-outside"},
	} {
		if got := outcome(p.Judge(c.call, testPlace())); got != c.want {
			t.Errorf("%s: got %s, want %s", c.call.Input, got, c.want)
		}
	}
}

func TestExamples(t *testing.T) {
	results := mustLoad(t, "ask:\n- id: a\n  pattern: seed\n  examples:\n    match: [make seed]\n    not_match: [make seedling]").Test(testPlace())
	if len(results) != 2 || !results[0].OK || results[1].OK || results[1].Line != 6 {
		t.Errorf("got %+v", results)
	}
}

func TestTheManualsPolicy(t *testing.T) {
	manual, err := os.ReadFile("../../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(manual), "```yaml")
	text, _, _ = strings.Cut(text, "```")
	results := mustLoad(t, text).Test(testPlace())
	if len(results) == 0 {
		t.Error("the manual's policy has no examples")
	}
	for _, r := range results {
		if !r.OK {
			t.Errorf("%+v", r)
		}
	}
}

func TestAllowAlways(t *testing.T) {
	call, elsewhere := bash("git reset --hard \"HEAD\"\n# é"), testPlace()
	elsewhere.Dir = "/home/dev/other"
	for _, text := range []string{"", "# mine\nmode: enforce", "allow: [] # mine\n", "# mine\r\nallow:\r\n- id: a\r\n  tool: x\r\n", "{allow: [{id: a, tool: x}]}"} {
		held := mustLoad(t, text).Judge(call, testPlace())
		after, id, err := AllowAlways([]byte(text), call, testPlace(), held)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		p := mustLoad(t, string(after))
		if got := outcome(p.Judge(call, testPlace())); got != "allow "+id || strings.Contains(text, "mine") != strings.Contains(string(after), "mine") {
			t.Errorf("got %s under:\n%s", got, after)
		}
		if p.Judge(call, elsewhere).Verdict != Ask || p.Judge(bash("git reset --hard"), testPlace()).Verdict != Ask {
			t.Errorf("the rule is too wide:\n%s", after)
		}
		if again, _, _ := AllowAlways(after, call, testPlace(), held); string(again) != string(after) {
			t.Errorf("the rule was added twice:\n%s", again)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("extends: strict\ntools: {a: sql}\nask:\n- &r {id: a, pattern: b, when: 'len(args) > 1', examples: [b c]}\nallow: [{id: b, lifts: [a]}]")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Load(&File{"policy.yaml", []byte(text)}, nil)
		if err == nil {
			p.Test(testPlace())
		} else if !strings.HasPrefix(err.Error(), "policy.yaml:") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
