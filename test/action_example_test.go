package test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

func (p actionPeers) shell(status int, script string) string {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = p.dir, []string{"HOME=" + p.dir, "PATH=" + filepath.Dir(testenv.Binary(p)) + ":/usr/bin:/bin"}
	out, err := cmd.CombinedOutput()
	if _, ended := errors.AsType[*exec.ExitError](err); err != nil && !ended || cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%s: %v, want status %d\n%s", script, err, status, out)
	}
	return string(out)
}

func TestThePurchaseOrderOfTheManual(t *testing.T) {
	p := newActionPeers(t)
	manual, err := os.ReadFile(testenv.Root(t, "docs", "actions.md"))
	blocks := regexp.MustCompile("(?s)```(?:sh|text)\n(.*?)\n```").FindAllStringSubmatch(string(manual), 3)
	if err != nil || len(blocks) != 3 {
		t.Fatalf("the manual has %d blocks: %v", len(blocks), err)
	}
	p.says(p.shell(0, blocks[0][1]), strings.Split(blocks[1][1], "\n")...)
	for change := range strings.Lines(blocks[2][1]) {
		p.shell(1, change)
	}
	p.says(p.shell(0, "purser action open; purser verify"), "Nothing is open")
	p.run(0, "agent-action-capsule", "verify", "--store", "ledger.jsonl")
	p.replace("ledger.jsonl", "acme-co", "other-co")
	p.run(1, "agent-action-capsule", "verify", "--store", "ledger.jsonl")
}

func TestThePeerAcceptsTheGatesTrail(t *testing.T) {
	p := newActionPeers(t)
	p.says(p.shell(0, `
call() {
  printf '{"hook_event_name":"PreToolUse","session_id":"s","cwd":"%s","permission_mode":"bypassPermissions","tool_name":"Bash","tool_use_id":"%s","tool_input":{"command":"%s","timeout":1.5}}' "$PWD/work" "$1" "$2" |
    purser hook claude-code --gate
}
mkdir .purser work
echo 'ask: [{id: wait, pattern: "echo held", reason: r}]
deny: [{id: no, pattern: "echo denied", reason: r}]' > .purser/policy.yaml
call 1 "echo denied"
call 2 "echo held"
purser approve "$(purser approvals --json | sed -n 's/^ *"id": "\(.*\)",/\1/p')" --yes
call 3 "echo held"
echo '{"key":"3","tool":"Bash","result":"held"}' | purser seal --agent claude-code --session s
ran=$(purser action open --only dispatched | tail -n 1 | tr -d ' ')
purser action trail "$(purser action seal --confirms "$ran" --output '"seen"')"
purser action trail "$ran" --request > request.json
purser keys rotate
purser export actions/local --format aac | tail -n 2 | head -n 1 | purser action verify - --payload request.json
purser action seal --action a --developer d --verdict denied
eval "$(purser export --format aac --out ledger.jsonl | sed -n 's/^To check it: //p')"
`), "Bash: held", "└─ Bash: approved by a person (supersedes)", "   └─ Bash: executed, unconfirmed (supersedes)", "      └─ Bash: confirmed", "Exported 4 action capsules")
	p.run(0, "agent-action-capsule", "verify", "--store", "ledger.jsonl")
}
