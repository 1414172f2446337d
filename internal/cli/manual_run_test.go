package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/purser-project/purser/internal/testenv"
)

// stage makes what the manual takes its reader to have. Each block gets a copy.
const stage = `
mkdir -p ~/.claude ~/.codex ~/old-laptop
cp -R "$EXAMPLES/codex" ~/old-laptop/.codex
purser record "$EXAMPLES/claude-code"
for i in $(seq 20); do echo '{"key":"'$i'","tool":"Bash","arguments":{"command":"ls"},"result":"step '$i'"}'; done |
  purser seal --agent bot --session 4f2a9c1e
purser keys public > alice.pub
purser checkpoint | tee march.txt > checkpoint.txt
echo 'step 12' > token.txt
echo '{"tool":"Bash","input":{"command":"ls"}}' > calls.jsonl
`

// prelude has hold, which has the gate hold a new call and prints its id.
const prelude = `
ln -s "$EXAMPLES" examples
hold() {
  echo '{"hook_event_name":"PreToolUse","session_id":"s","cwd":"'$PWD'","tool_name":"Bash","tool_use_id":"'$RANDOM'",
    "tool_input":{"command":"git reset --hard '$RANDOM'"}}' | purser hook codex --gate |
    sed -n 's/.*approve \([a-z0-9]\{8\}\).*/\1/p'
}
`

var (
	// asRun turns what a reader types into what the test does.
	asRun = strings.NewReplacer(
		"go run ./cmd/purser", "purser", "go install ./cmd/purser", "true",
		"k3m9x2qa", "$(hold)", "approve ID", "approve $(hold)", "purser erase", "purser erase --yes",
		"--host api.github.com", "--host api.github.com <<< 'a value of some length'",
	)
	// Programs that a block may run. The first other one ends it, as the rest builds on that.
	harmless = []string{"purser", "true", "hold", "echo", "printf", "cat", "head", "mkdir", "mv", "find", "python3"}
	// Lines that need a network, a model, a person or a file of the reader's. Other tests cover those commands.
	needsMore = regexp.MustCompile(`://|purser (serve|worker|talk|mcp|harness test|completion)\b|--(model|entry|witness-key|resume)\b|` +
		`PURSER_(DB|TOKEN)=|\b(KEY|PERSON|ID)\b|action verify|python3 (-|examples/(python|frameworks|harness))|--harness [^e]`)
	// Lines that show a check saying no, with status 1.
	saysNo = regexp.MustCompile(`^purser check 'git reset`)
)

// runnable returns a script of the block's statements that can run here, and their number.
func runnable(t *testing.T, block string) (script string, count int) {
	block = asRun.Replace(block)
	file, err := parse(block)
	if err != nil {
		t.Fatal(err)
	}
	for _, statement := range file.Stmts {
		var printed strings.Builder
		if err := syntax.NewPrinter().Print(&printed, statement); err != nil {
			t.Fatal(err)
		}
		text := printed.String()
		commands := calls(block, statement)
		_, declares := statement.Cmd.(*syntax.DeclClause)
		if declares || statement.Background || slices.ContainsFunc(commands, func(words []string) bool { return !slices.Contains(harmless, words[0]) }) {
			break
		} else if needsMore.MatchString(text) {
			if strings.Contains(text, "PURSER_") { // the rest is about that server
				break
			}
			continue
		}
		want := 0
		if saysNo.MatchString(text) {
			want = 1
		}
		script += fmt.Sprintf("%s\nstatus=$?; [ $status = %d ] || { echo \"line %d of the block: status $status\"; exit 1; }\n", text, want, statement.Pos().Line())
		count += min(1, strings.Count(text, "purser "))
	}
	return script, count
}

// TestTheManualRuns runs each sh block of each page, as far as it can run, in a home of its own.
func TestTheManualRuns(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the manual's blocks are for a Unix shell")
	}
	path := filepath.Dir(testenv.Binary(t)) + ":/usr/bin:/bin:" + filepath.Dir(testenv.Python(t))
	run := func(t *testing.T, dir, script string) {
		cmd := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c", script)
		cmd.Dir = filepath.Join(dir, "shop")
		cmd.Env = []string{"PATH=" + path, "HOME=" + filepath.Join(dir, "home"), "PURSER_SYSTEM_ROOT=" + dir, "EXAMPLES=" + testenv.Root(t, "examples")}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v in\n%s\nwhich printed\n%s", err, script, out)
		}
	}
	staged := t.TempDir()
	if err := os.Mkdir(filepath.Join(staged, "shop"), 0o700); err != nil {
		t.Fatal(err)
	}
	run(t, staged, "set -e"+stage)
	total := 0
	for name, text := range pages(t) {
		if name == "docs/actions.md" { // its blocks build on each other, and TestThePurchaseOrderOfTheManual runs them
			continue
		}
		for i, block := range fenced.FindAllStringSubmatch(text, -1) {
			if block[1] != "sh" {
				continue
			}
			script, count := runnable(t, block[2])
			if total += count; count == 0 {
				continue
			}
			t.Run(fmt.Sprintf("%s#%d", name, i+1), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				if out, err := exec.Command("cp", "-Rp", staged+"/.", dir).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, out)
				}
				run(t, dir, prelude+script)
			})
		}
	}
	if t.Logf("%d lines run", total); total < 60 {
		t.Errorf("only %d lines can run", total)
	}
}
