package policy

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/policy/builtin"
)

func testPlace() Place {
	return Place{
		Dir: "/home/dev/project", Home: "/home/dev",
		Gate: []string{"/home/dev/.agent/settings.json"}, GateNames: []string{".agent/settings.json"},
		Scratch: []string{"/home/dev/.agent/plans"}, Worktrees: []string{"/home/dev/worktree"},
	}
}

func bash(command string) Call {
	return Call{Tool: "Bash", Input: []byte(compact(map[string]any{"command": command}))}
}

func mustLoad(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Load(&File{"policy.yaml", []byte(text)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// outcome is a verdict with its first rule, as in "ask git.discard".
func outcome(d Decision) string {
	return strings.Join(append([]string{string(d.Verdict)}, d.Rules[:min(1, len(d.Rules))]...), " ")
}

func TestAFolderAboveTheGateIsDeniedForWhatItHolds(t *testing.T) {
	at := testPlace()
	at.Gate = append(at.Gate, "/home/dev/Documents/Agent/Hooks")
	for command, holds := range map[string]bool{"mv ~/Documents ~/Docs": true, "mv ~/Documents/Agent/Hooks ~/Docs": false} {
		if d := mustLoad(t, "").Judge(bash(command), at); outcome(d) != "deny gate.tamper" || strings.Contains(d.Reason, "which holds") != holds {
			t.Errorf("%s: %+v", command, d)
		}
	}
}

type labelled struct{ command, want string }

func labelledCommands(t testing.TB) []labelled {
	t.Helper()
	text, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	var all []labelled
	want := ""
	for line := range strings.Lines(string(text)) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			want = strings.Trim(line, "[]")
		default:
			all = append(all, labelled{strings.ReplaceAll(line, "⏎", "\n"), want})
		}
	}
	return all
}

func TestCommands(t *testing.T) {
	p := mustLoad(t, "")
	for _, c := range labelledCommands(t) {
		d := p.Judge(bash(c.command), testPlace())
		if got := outcome(d); got != c.want && (c.want != "runs" || d.Verdict.Stops()) {
			t.Errorf("%q: got %s (%s), want %s", c.command, got, d.Reason, c.want)
		}
	}
}

// No way of starting a command may soften its verdict, and no way of quoting it may count as running it.
func TestSpellingDoesNotMatter(t *testing.T) {
	p := mustLoad(t, "")
	for _, c := range labelledCommands(t) {
		plain := p.Judge(bash(c.command), testPlace()).Verdict
		quoted := "'" + strings.ReplaceAll(c.command, "'", `'\''`) + "'"
		for _, script := range []string{"bash -c " + quoted, "eval " + quoted, "true && sudo env A=1 sh -ec " + quoted, "sh <<< " + quoted} {
			if got := p.Judge(bash(script), testPlace()).Verdict; got.level() < plain.level() {
				t.Errorf("%q: got %s, though alone it gets %s", script, got, plain)
			}
		}
		for _, script := range []string{"echo " + quoted, "git commit -m " + quoted, "cat > notes.md <<'END'\n" + c.command + "\nEND"} {
			if d := p.Judge(bash(script), testPlace()); d.Verdict != Allow {
				t.Errorf("%q: got %s for mere text", script, outcome(d))
			}
		}
	}
}

func TestEveryRuleHasACase(t *testing.T) {
	tested := []string{"call.malformed", "shell.limit", "mcp.destroy", "mcp.call"} // by the tests below
	for _, c := range labelledCommands(t) {
		_, id, _ := strings.Cut(c.want, " ")
		tested = append(tested, id)
	}
	manual, err := os.ReadFile("../../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	p := mustLoad(t, "")
	for _, r := range builtin.Rules() {
		if !slices.Contains(tested, r.ID) {
			t.Errorf("no command tests rule %q", r.ID)
		}
		if !strings.Contains(string(manual), "`"+r.ID+"`") {
			t.Errorf("docs/policy.md does not list rule %q", r.ID)
		}
		if parts := strings.Split(r.Safer, "`"); len(parts) == 3 && p.Judge(bash(parts[1]), testPlace()).Verdict.Stops() {
			t.Errorf("rule %s suggests %q, which is stopped too", r.ID, parts[1])
		}
	}
}

func TestTools(t *testing.T) {
	p := mustLoad(t, "tools: {warehouse: sql}")
	for _, c := range []struct{ tool, input, want string }{
		{"run_command", `{"command":"git clean -f"}`, "ask git.discard"},
		{"shell", `{"command":["bash","-lc","rm -rf *"],"workdir":"/"}`, "deny fs.wipe"},
		{"PowerShell", `{"command":"ls ~/Documents | % { rm $_ }"}`, "ask fs.delete-outside"},
		{"Read", `{"file_path":"src/main.go"}`, "allow"},
		{"Read", `{"file_path":"/etc/hosts"}`, "allow"},
		{"Read", `{"file_path":"~/.aws/credentials"}`, "ask secret.read"},
		{"Read", `{"pattern":"key","dir_path":"~/.ssh"}`, "ask secret.read"},
		{"Grep", `{"pattern":"x","path":".env"}`, "ask secret.read"},
		{"Write", `{"file_path":"a.sh","content":"rm -rf /"}`, "allow"},
		{"Write", `{"file_path":"/home/dev/worktree/a.go"}`, "allow"},
		{"Write", `{"file_path":"/home/dev/.agent/plans/a.md"}`, "allow"},
		{"Write", `{"file_path":"src/../../.zshrc"}`, "ask fs.write-outside"},
		{"Edit", `{"file_path":"sub/.agent/settings.json"}`, "deny gate.tamper"},
		{"bash", `{"command":"git clean -f","timeout_seconds":5}`, "ask git.discard"},
		{"file_read", `{"path":".env","start_line":1}`, "ask secret.read"},
		{"file_write", `{"path":"../.zshrc","content":"x"}`, "ask fs.write-outside"},
		{"file_write", `{"path":"a.sh","content":"rm -rf /"}`, "allow"},
		{"file_edit", `{"path":".purser/policy.yaml","old_string":"a","new_string":"b"}`, "deny gate.tamper"},
		{"http_request", `{"method":"POST","url":"https://example.com/?k={{vault:KEY}}"}`, "flag net.request"},
		{"http_request", `{"url":"https://me:{{vault:KEY}}@example.com/"}`, "flag net.request"},
		{"mcp__notes__file_read", `{"path":".env"}`, "ask secret.read"},
		{"delete_file", `{"path":"../x"}`, "ask fs.delete-outside"},
		{"apply_patch", `{"command":"*** Begin Patch\n*** Update File: a.go\n+rm -rf /\n*** End Patch"}`, "allow"},
		{"apply_patch", `"*** Begin Patch\n*** Update File: a.go\n*** Move to: /etc/a\n*** End Patch"`, "ask fs.write-outside"},
		{"patch", `{"diff":"--- a/../x\n+++ /dev/null\n"}`, "ask fs.delete-outside"},
		{"WebFetch", `{"url":"https://example.com"}`, "flag net.request"},
		{"WebFetch", `{"url":"file:///home/dev/.netrc"}`, "ask secret.read"},
		{"warehouse", `{"sql":"select 1; -- drop table x"}`, "allow"},
		{"warehouse", `{"sql":"insert into t values (1) on conflict (a) do update set b = 2"}`, "allow"},
		{"warehouse", `{"sql":"select * from t for update"}`, "allow"},
		{"warehouse", `{"sql":"explain delete from t"}`, "allow"},
		{"warehouse", `{"sql":"create table t (a int references u on delete cascade)"}`, "allow"},
		{"warehouse", `{"sql":"DROP/**/TABLE x"}`, "ask db.destroy"},
		{"warehouse", `{"sql":"select '\\'; drop table x; --'"}`, "ask db.destroy"},
		{"warehouse", `{"sql":"delete from t where id = 3 or 1=1"}`, "ask db.destroy"},
		{"warehouse", `{"sql":"update t set a = (select b from u where c = 1)"}`, "ask db.destroy"},
		{"warehouse", `{"sql":"with d as (delete from t returning *) select * from d where a = 1"}`, "ask db.destroy"},
		{"warehouse", `{"sql":"alter table t drop column a"}`, "ask db.destroy"},
		{"mcp__github__list_issues", `{}`, "allow"},
		{"mcp__github__get_deploy_status", `{}`, "allow"},
		{"mcp__github__deleteRepository", `{}`, "ask mcp.destroy"},
		{"mcp__infra__manage", `{"action":"destroy"}`, "ask mcp.destroy"},
		{"mcp__k8s__kubectl", `{"command":"delete","resource":"namespace"}`, "ask mcp.destroy"},
		{"mcp__dev__terminal", `{"command":"rm notes.txt"}`, "allow"},
		{"mcp__aws__call", `{"cli_command":"aws s3 rb s3://b --force"}`, "ask cloud.destroy"},
		{"mcp__db__query", `{"sql":"truncate t"}`, "ask db.destroy"},
		{"mcp__fs__write_file", `{"path":"/etc/passwd"}`, "ask fs.write-outside"},
		{"mcp__pay__create_refund", `{}`, "ask money.move"},
		{"TodoWrite", `{"todos":["rm -rf /"]}`, "allow"},
		{"Bash", `{"command":`, "deny call.malformed"},
		{"Bash", `{"command":"ls","command":"pwd"}`, "deny call.malformed"},
	} {
		if got := outcome(p.Judge(Call{Tool: c.tool, Input: []byte(c.input)}, testPlace())); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.tool, c.input, got, c.want)
		}
	}
}

func TestPlaces(t *testing.T) {
	windows := Place{Dir: `C:\Users\Dev\app`, Home: `C:\Users\Dev`}
	for _, c := range []struct {
		at            Place
		command, want string
	}{
		{Place{Dir: "/home/dev", Home: "/home/dev"}, "rm -r Documents", "ask fs.delete-outside"},
		{Place{Dir: "/", Home: "/home/dev"}, "rm -r etc", "deny fs.wipe"},
		{Place{Dir: "/srv/app/web", Project: "/srv/app", Home: "/root"}, "rm -r ../dist", "allow"},
		{Place{Dir: "/tmp/app", Home: "/home/dev"}, "git reset --hard", "ask git.discard"},
		{windows, `rm -r C:\Users\Dev\app\dist`, "allow"},
		{windows, `del /s /q %USERPROFILE%`, "deny fs.wipe"},
		{windows, `Remove-Item -Recurse ..\Documents`, "ask fs.delete-outside"},
	} {
		if got := outcome(mustLoad(t, "").Judge(bash(c.command), c.at)); got != c.want {
			t.Errorf("%q in %s: got %s, want %s", c.command, c.at.Dir, got, c.want)
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("echo $(", n) + "true" + strings.Repeat(")", n) }
	p := mustLoad(t, "extends: none")
	for name, c := range map[string]struct{ command, want string }{
		"1 MiB":          {"echo " + strings.Repeat("a", 1<<20-5), "allow"},
		"over 1 MiB":     {"echo " + strings.Repeat("a", 1<<20), "ask shell.limit"},
		"64 levels":      {nested(64), "allow"},
		"65 levels":      {nested(65), "ask shell.limit"},
		"long and flat":  {strings.Repeat("true && ", 5000) + "true", "allow"},
		"open brackets":  {strings.Repeat("( ", 400_000), "ask shell.limit"},
		"wrappers":       {strings.Repeat("sudo ", 100) + "true", "ask shell.limit"},
		"braces":         {"echo " + strings.Repeat("{a,b}", 40), "ask shell.limit"},
		"doubling":       {"a=xx;" + strings.Repeat("a=$a$a;", 60), "ask shell.limit"},
		"growing folder": {strings.Repeat("cd a;", 100_000), "ask shell.limit"},
		"one file often": {"echo " + strings.Repeat("a", 500_000) + " > f; cat" + strings.Repeat(" f", 50_000), "ask shell.limit"},
		"git's folders":  {"git " + strings.Repeat("-C aaaaaaaaa ", 50_000) + "status", "ask shell.limit"},
		"doubling code":  {`python3 -c 'a="b";` + strings.Repeat("a=a+a;", 100_000) + "'", "ask shell.limit"},
		"many operands":  {"cp " + strings.Repeat("a ", 50_000), "ask shell.limit"},
	} {
		if got := outcome(p.Judge(bash(c.command), testPlace())); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// Commands are cut short and crossed with each other, which leaves options
// without values and subcommands without operands.
func TestBrokenCommandsCauseNoFault(t *testing.T) {
	p, all := mustLoad(t, ""), labelledCommands(t)
	random := rand.New(rand.NewPCG(1, 2))
	odd := []string{"''", "-", "--", "$X", "$(x)", "*", "/", ":", "@", "=", "."}
	for _, c := range all {
		words := strings.Fields(c.command)
		for cut := 1; cut <= len(words); cut++ {
			other := strings.Fields(all[random.IntN(len(all))].command)
			head := strings.Join(words[:cut], " ") + " "
			for _, rest := range append([]string{"", strings.Join(other[random.IntN(len(other)):], " ")}, odd...) {
				if d := p.Judge(bash(head+rest), testPlace()); strings.Contains(d.Reason, faultPrefix) {
					t.Errorf("%q: %s", head+rest, d.Reason)
				}
			}
		}
	}
}

func FuzzJudge(f *testing.F) {
	for i, c := range labelledCommands(f) {
		f.Add(c.command, uint8(0))
		f.Add(c.command, uint8(i))
	}
	p := mustLoad(f, "")
	tools := []string{"Bash", "PowerShell", "sql", "Write", "WebFetch", "apply_patch", "mcp__a__query"}
	f.Fuzz(func(t *testing.T, text string, tool uint8) {
		call := Call{Tool: tools[int(tool)%len(tools)], Input: []byte(compact(map[string]any{"command": text, "sql": text, "path": text, "url": text}))}
		d := p.Judge(call, testPlace())
		if again := p.Judge(call, testPlace()); outcome(d) != outcome(again) || d.Reason != again.Reason {
			t.Errorf("got %v, then %v", d, again)
		}
		if (d.Verdict == Allow) != (d.Reason == "") || strings.Contains(d.Reason, faultPrefix) {
			t.Errorf("verdict %s with reason %q", d.Verdict, d.Reason)
		}
	})
}

func BenchmarkLoadAndJudge(b *testing.B) {
	call := bash("cd web && npm test 2>&1 | tail -20; git status --short")
	for b.Loop() {
		p, _ := Load(nil, nil)
		p.Judge(call, testPlace())
	}
}
