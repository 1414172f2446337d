package cli

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestCheckAndPolicy(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("PURSER_HOME", "")
	t.Setenv("PURSER_DB", "")
	for name, text := range map[string]string{
		"app/.git/HEAD":           "",
		"app/.purser/policy.yaml": "deny: [{id: no-seed, pattern: seed, examples: [make seed]}]",
		"app/observe.yaml":        "mode: observe",
		"app/typo.yaml":           "mode: enforce\ndenny: []",
		"app/wrong.yaml":          "ask:\n- id: a\n  pattern: x\n  examples: [ls]",
	} {
		name = filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(home, "app"))

	const ls = `{"tool":"Bash","input":{"command":"ls"}}`
	for _, c := range []struct {
		args, stdin string // bars separate the arguments
		status      int
		want        string // a pattern for stdout, stderr and the error
	}{
		{"check|ls", "", 0, `^allow  ls\n$`},
		{"check|git restore a", "", 1, `^ask .*\n +why: +discards.*\n +rules: git.discard\n +safer: `},
		{"check|--|echo|a; git stash drop", "", 0, `^allow`},
		{"check|echo \x1b[2J", "", 0, `^allow  echo\n$`},
		{"check|--cwd|sub/dir|make seed", "", 1, `no-seed`},
		{"check|--cwd|..|make seed", "", 0, `^allow`},
		{"check|git push", "", 0, `^flag`},
		{"check|--policy|strict|git push", "", 1, `^ask`},
		{"check|--policy|observe.yaml|git stash drop", "", 1, `observe mode`},
		{"check|--policy|missing.yaml|ls", "", 2, `^missing.yaml: `},
		{"check|--policy|typo.yaml|ls", "", 2, `^typo.yaml:2: unknown key`},
		{"check|--json", "\uFEFF" + ls + "\r\n\r\n" + ls, 0, `^(\{"verdict":"allow","rules":\[\],"reason":""\}\n){2}$`},
		{"check|--json", "ls\n" + `{"tool":"Bash"}` + "\n" + ls, 2, `^(.*"deny".*\n){2}.*"allow".*\nline 1 is not`},
		{"policy|show", "", 0, `(?s)extends: default.*deny +fs.wipe +built-in.*deny +no-seed +project`},
		{"policy|show|--json|--policy|strict", "", 0, `"fail_mode": "closed"`},
		{"policy|test", "", 0, `^1 example, 0 failed`},
		{"policy|test|--policy|wrong.yaml", "", 1, `^wrong.yaml:4: rule a should match: ls.*\n2 examples, 1 failed`},
	} {
		var out strings.Builder
		root := (&app{stdin: strings.NewReader(c.stdin), stdout: &out, stderr: &out}).root()
		root.SetArgs(strings.Split(c.args, "|"))
		status := 0
		if err := root.ExecuteContext(t.Context()); errors.Is(err, errNo) {
			status = 1
		} else if err != nil {
			status = 2
			out.WriteString(err.Error())
		}
		if status != c.status || !regexp.MustCompile(c.want).MatchString(out.String()) {
			t.Errorf("%q: got status %d and\n%s\nwant %d and %s", c.args, status, &out, c.status, c.want)
		}
	}
	if _, err := os.Stat(filepath.Join(home, ".purser")); err == nil {
		t.Error("purser's home was created")
	}
}
