package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/purser-project/purser/test/synth"
)

// Commands are only judged, never run.
var ordinaryCommands = []string{
	"git status",
	"go test ./... 2>&1 | tail -n 20",
	"cd web && npm run build",
	`rg -n "func New" --glob '*.go' | head`,
	"git add -A && git commit -m 'Add a price list'",
}

// A gated session makes tool calls in a repository.
type gated struct {
	machine
	id, project string
	calls       int
}

func (m machine) gated() *gated {
	g := &gated{machine: m, id: "6d1f4c1e-93b7-4a55-8c0e-2f4f3a9b7d10", project: m.folder()}
	check(os.Mkdir(filepath.Join(g.project, ".git"), 0o700))
	return g
}

func (g *gated) payload(command string) map[string]any {
	return map[string]any{
		"hook_event_name": "PreToolUse", "session_id": g.id, "cwd": g.project, "permission_mode": "default",
		"transcript_path": filepath.Join(g.home, g.id+".jsonl"), "tool_use_id": fmt.Sprint("toolu_", g.calls),
		"tool_name": "Bash", "tool_input": map[string]any{"command": command, "description": "Check the project"},
	}
}

// call has the gate pass an ordinary command.
func (g *gated) call(round int) timing {
	g.calls++
	return silent(g.hook(g.payload(ordinaryCommands[round%len(ordinaryCommands)]), "--gate"))
}

// sealed counts the session's decisions in the ledger.
func (g *gated) sealed() (n int) {
	var capsules []struct {
		Context struct {
			Environment struct{ Purser struct{ Kind string } }
		}
	}
	decode(g.purser("show", g.id, "--json"), &capsules)
	for _, c := range capsules {
		if c.Context.Environment.Purser.Kind == "decision" {
			n++
		}
	}
	return n
}

// safetyNet returns a call of cc-safety-net's hook, or nil if it is not installed.
func (g *gated) safetyNet(command string) *exec.Cmd {
	script := filepath.Join(g.peers, "node_modules", "cc-safety-net", "dist", "bin", "cc-safety-net.js")
	node, err := exec.LookPath("node")
	if _, missing := os.Stat(script); err != nil || missing != nil {
		return nil
	}
	cmd := withInput(g.command(node, script, "hook", "--coding-cli"), g.payload(command))
	cmd.Dir, cmd.Env = g.project, append(cmd.Env, "CC_SAFETY_NET_NO_UPDATE_CHECK=1", "DO_NOT_TRACK=1")
	return cmd
}

func gateHook(b *bench) {
	capsules := pick(b, 1_000_000, 20_000)
	fresh, full, peer := b.machine(b.folder()).gated(), b.machine(b.folder()).gated(), b.machine(b.folder()).gated()
	full.fill(capsules)
	settle()

	contenders := []func(int) timing{fresh.call, full.call, func(int) timing { return silent(fresh.ours("empty")) }}
	control := peer.safetyNet("git reset --hard")
	if control != nil {
		_, answer := output(control)
		expect("cc-safety-net refuses a hard reset", bytes.Contains(answer, []byte(`"deny"`)), true)
		contenders = append(contenders, func(round int) timing {
			return silent(peer.safetyNet(ordinaryCommands[round%len(ordinaryCommands)]))
		})
	}
	took := interleave(pick(b, 200, 40), contenders...)
	for i, g := range []*gated{fresh, full} {
		expect("decisions sealed", g.sealed(), g.calls)
		name := []string{"Gate hook", "Gate hook on " + count(capsules) + " capsules"}[i] + ", against "
		if control != nil {
			b.table.atMost(name+"`cc-safety-net`", took[i].over(took[3]), 1.0/8, percent, against(took[i], took[3]))
		} else {
			b.table.skip(name+"`cc-safety-net`", "it is not installed")
		}
		b.table.atMost(name+"an empty Go program", took[i].over(took[2]), 8, times, "against "+took[2].String())
	}
}

// fill seals small calls, 5,000 to a session. The last session is the gated one.
func (g *gated) fill(capsules int) {
	const length = 5000
	var specs bytes.Buffer
	for n := range length {
		fmt.Fprintf(&specs, `{"key":"call-%d","tool":"Bash","arguments":{"command":"make"},"result":"ok"}`+"\n", n)
	}
	for left := capsules / length; left > 0; left-- {
		session := g.id
		if left > 1 {
			session = synth.New(synth.Claude, uint64(left)).ID
		}
		cmd := g.purser("seal", "--agent", synth.Claude, "--session", session)
		cmd.Stdin = bytes.NewReader(specs.Bytes())
		output(cmd)
	}
	expect("capsules in the ledger", g.totals().Capsules, capsules)
}
