package why_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/search"
	"github.com/purser-project/purser/internal/why"
)

type object = map[string]any

// A shop is a project, and a ledger of what was done in it.
type shop struct {
	*ledgertest.Ledger
	t     *testing.T
	dir   string
	calls int
}

func newShop(t *testing.T, cart string) *shop {
	root, err := filepath.EvalSymlinks(t.TempDir())
	s := &shop{Ledger: ledgertest.New(t), t: t, dir: filepath.Join(root, "shop")}
	if err != nil || os.Mkdir(s.dir, 0o700) != nil || os.WriteFile(filepath.Join(s.dir, "cart.py"), []byte(cart), 0o600) != nil {
		t.Fatal("cannot make the project")
	}
	return s
}

// call seals a session of one call, which succeeded unless a change says otherwise.
func (s *shop) call(session, dir, effect string, arguments any, changes ...func(*capsule.Spec)) {
	s.calls++
	at := time.Date(2026, 3, 1, 0, s.calls, 0, 0, time.UTC)
	spec := capsule.Spec{Key: "c", Tool: "tool", Arguments: agent.Raw(arguments), Result: agent.Raw("ok"), Timestamp: at}
	if effect != "" {
		spec.SideEffects = []string{effect}
	}
	for _, change := range changes {
		change(&spec)
	}
	s.MustAppend(ledger.Write{Agent: "bot", Session: session, Origin: format.FromTranscript, Dir: dir, Specs: []capsule.Spec{
		{Key: "p", Prompt: strings.Repeat("please ", 60) + session, Timestamp: at.Add(-time.Second)}, spec,
	}})
}

func (s *shop) ask(path string, line int) (answer *why.Answer) {
	s.t.Helper()
	x := search.New(s.Ledger.Ledger)
	defer x.Close()
	s.MustView(func(r *ledger.Reader) (err error) {
		answer, err = why.Ask(s.t.Context(), x.In(r), r, why.Query{Path: path, Dir: s.dir, Line: line, Home: "/home/dev"})
		return err
	})
	return answer
}

// sessions names the changes' sessions, with a question mark where one is less sure, and a
// tilde where it wrote a part of the line.
func sessions(answer *why.Answer) string {
	var names []string
	for _, c := range answer.Changes {
		names = append(names, c.Session+strings.Repeat("?", min(1, len(c.Doubts)))+map[bool]string{true: "~"}[c.Part])
	}
	return strings.Join(names, " ")
}

func status(s capsule.Status) func(*capsule.Spec) {
	return func(spec *capsule.Spec) { spec.Status, spec.Result = s, nil }
}

func TestLines(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := newShop(t, strings.ReplaceAll("\uFEFF"+`def total(items):
    if not items:
        return None
    return round(sum(items) * TAX_RATE, 2)

def first(items):
    if len(items) == 0:
        return None
    return items[0]  # by hand
print("checked out")
`, "\n", "\r\n"))
		edit := func(before, after string) object {
			return object{"file_path": "cart.py", "old_string": before, "new_string": after}
		}
		s.call("made", s.dir, "wrote cart.py", object{"content": "def total(items):\n\tif not items:\n\t\treturn None\n\treturn sum(items)\n"})
		s.call("first", s.dir, "edited cart.py", edit("return sum(items)\n", "return sum(items)\n\ndef first(items):\n  if len(items) == 0:\n    return None\n  return items[0]"))
		s.call("taxed", s.dir, "edited cart.py", edit("sum(items)", "round(sum(items) * TAX_RATE, 2)"))
		s.call("failed", s.dir, "", edit("x", "def total(items):"), status(capsule.StatusFailure))
		s.call("refused", s.dir, "edited cart.py", edit("x", "def total(items):"), status(capsule.StatusBlocked))
		s.call("context", s.dir, "edited cart.py", edit("def total(items):\n    pass", "def total(items):"))
		s.call("read", s.dir, "", object{"file_path": "cart.py"})
		s.call("other", s.dir, "wrote old/cart.py", object{"content": "def total(items):"})
		s.call("shell", s.dir, "", object{"command": `echo 'print("checked out")' >> cart.py`})
		for i, want := range []string{"made", "made", "made", "taxed~", "first", "first", "first", "first", "first~", "shell?"} {
			if got := sessions(s.ask("cart.py", i+1)); got != want {
				t.Errorf("line %d is from %q, want %q", i+1, got, want)
			}
		}
		answer := s.ask("cart.py", 0)
		if got := sessions(answer); got != "shell? context taxed first made" || answer.Failed != 2 {
			t.Errorf("the file is from %q, with %d failed", got, answer.Failed)
		}
		if c := answer.Changes[2]; !strings.HasSuffix(c.Prompt, "please taxed") || fmt.Sprint(c.Edit) != "[{- sum(items) false} {+ round(sum(items) * TAX_RATE, 2) false}]" {
			t.Errorf("the change is %+v", c)
		}
	})
}

func TestEveryFormOfEdit(t *testing.T) {
	const line = "total = price * quantity"
	patch := "*** Begin Patch\n*** Update File: other.py\n@@\n+import decimal\n*** Update File: cart.py\n@@\n import decimal\n-total = 0\n+" + line + "\n*** End Patch"
	pair := object{"oldText": "import decimal\ntotal = 0", "newText": "import decimal\n" + line}
	for i, arguments := range []any{
		pair, object{"edits": []any{pair}}, object{"edits": string(agent.Raw([]any{pair}))}, string(agent.Raw(pair)),
		object{"old_text": "total = 0", "new_text": line}, object{"oldString": "", "newString": line}, object{"new_source": line},
		object{"contents": line}, object{"code_edit": "// ...\n" + line},
		patch, object{"input": patch}, object{"patchText": patch}, object{"command": []string{"apply_patch", patch}},
		object{"command": "apply_patch <<'EOF'\n" + patch + "\nEOF"},
		object{"patch": "--- a/other.py\n+++ b/other.py\n@@ -0,0 +1 @@\n+import decimal\n--- a/cart.py\n+++ b/cart.py\n@@ -2 +2 @@\n-total = 0\n+" + line},
		object{"diff": "------- SEARCH\nimport decimal\ntotal = 0\n=======\nimport decimal\n" + line + "\n+++++++ REPLACE"},
	} {
		s := newShop(t, "import decimal\n"+line+"\n")
		s.call("s", s.dir, "edited "+filepath.Join(s.dir, "cart.py"), arguments)
		if got := sessions(s.ask("cart.py", 1)) + "|" + sessions(s.ask("cart.py", 2)); got != "|s" {
			t.Errorf("form %d: the lines are from %q", i, got)
		}
	}
}

func TestShellCommands(t *testing.T) {
	s := newShop(t, "")
	commands := map[string]string{
		"cat > cart.py <<EOF\nx\nEOF": "wrote", "cd lib && echo x | tee ../cart.py": "wrote", "sed -i.bak s/a/b/ cart.py": "edited",
		"perl -pi -e s/a/b/ cart.py": "edited", `bash -lc 'F=cart.py; echo >> "$F"'`: "edited", "cp /tmp/cart.py .": "wrote",
		"git mv cart.py basket.py": "deleted", "git checkout main -- cart.py": "edited", "ruff format cart.py": "edited",
		"cat cart.py > copy.py": "", "sed -n 1p cart.py": "", "cp cart.py /tmp": "", "cd lib; touch cart.py": "",
		"echo 'x > cart.py'": "", "ruff check cart.py": "", "git rm --cached cart.py": "", "cat < cart.py (": "",
	}
	for command := range commands {
		s.call(fmt.Sprint(s.calls), s.dir, "", object{"command": command})
	}
	for _, c := range s.ask("cart.py", 0).Changes {
		if commands[c.Command] != c.Action || len(c.Doubts) != 1 {
			t.Errorf("%q: %s, %q", c.Command, c.Action, c.Doubts)
		}
		delete(commands, c.Command)
	}
	for command, action := range commands {
		if action != "" {
			t.Errorf("%q was missed", command)
		}
	}
}

func TestWorktreesLinksAndOtherSystems(t *testing.T) {
	s := newShop(t, "")
	tree, link := filepath.Join(filepath.Dir(s.dir), "feature"), filepath.Join(filepath.Dir(s.dir), "link")
	for _, args := range []string{"init -q", "commit -q --allow-empty -m first", "worktree add -q ../feature"} {
		git := exec.Command("git", strings.Fields("-c user.name=dev -c user.email=dev@example.com "+args)...)
		git.Dir, git.Env = s.dir, []string{"HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatal(err, string(out))
		}
	}
	if err := os.Symlink(s.dir, link); err != nil {
		t.Skip("this system makes no links:", err)
	}
	for _, dir := range []string{s.dir, tree, link, s.dir + "-removed", s.dir + "ping", "/far/away"} {
		s.call(filepath.Base(dir), dir, "wrote "+filepath.Join(dir, "cart.py"), nil)
	}
	s.call("windows", `C:\Shop`, `wrote c:\shop\Cart.py`, nil)
	for path, want := range map[string]string{
		"cart.py": "shop-removed? link feature shop", "../feature/cart.py": "link feature shop", `C:\Shop\cart.py`: "windows", "lib/cart.py": "",
	} {
		if got := sessions(s.ask(path, 0)); got != want {
			t.Errorf("%s is from %q, want %q", path, got, want)
		}
	}
	if answer := s.ask("cart.py", 0); answer.Changes[2].Worktree != tree || len(answer.Elsewhere) != 2 {
		t.Errorf("the answer is %+v", answer)
	}
}

func TestALaterResultDecides(t *testing.T) {
	s := newShop(t, "")
	for session, success := range map[string]bool{"good": true, "bad": false} {
		s.call(session, s.dir, "wrote cart.py", nil, status(capsule.StatusPending))
		s.MustAppend(ledger.Write{Agent: "bot", Session: session, Origin: format.FromTranscript, Specs: []capsule.Spec{
			{Key: "c", Kind: capsule.KindResult, Success: &success, Result: agent.Raw("done")},
		}})
	}
	s.call("open", s.dir, "wrote cart.py", nil, status(capsule.StatusPending))
	if answer := s.ask("cart.py", 0); sessions(answer) != "open? good" || answer.Failed != 1 {
		t.Errorf("the answer is %+v", answer)
	}
}
