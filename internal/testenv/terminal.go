package testenv

import (
	"bytes"
	"os/exec"
	"time"

	"github.com/creack/pty"
)

// A Cue is what a person types once a word is on the screen.
type Cue struct {
	// See is one word: agents draw the spaces between words as cursor movements.
	See string
	// Type is typed every second until the next cue, since a screen may show before it listens.
	Type string
}

// PlayAtTerminal starts the agent's interactive screen with its own arguments, follows
// the cues in order, and fails the test unless the agent then exits 0.
func (m *Machine) PlayAtTerminal(scenario Scenario, cues []Cue, agentArgs ...string) {
	m.t.Helper()
	env, args, _ := m.runAgent(m.save(scenario))
	args = append(append(args, "--raw", "--env", "TERM=xterm", "--"), agentArgs...)
	// A Control-C that comes after the agent has left raw mode must not become a signal.
	args = append([]string{"-c", `stty -isig && exec "$@"`, "sh", m.python}, args...)
	cmd := exec.CommandContext(m.t.Context(), "sh", args...) // run-agent has a timeout of its own
	cmd.Dir, cmd.Env = m.Project, env
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 120})
	if err != nil {
		m.t.Fatal(err)
	}
	defer terminal.Close()
	output := make(chan []byte)
	go func() {
		defer close(output)
		for {
			chunk := make([]byte, 4096)
			n, err := terminal.Read(chunk)
			if err != nil {
				return
			}
			output <- chunk[:n]
		}
	}()

	var screen []byte // since the last cue
	var keys string
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for open := true; open; {
		var chunk []byte
		select {
		case chunk, open = <-output:
			if screen = append(screen, chunk...); len(cues) > 0 && bytes.Contains(screen, []byte(cues[0].See)) {
				screen, keys, cues = nil, cues[0].Type, cues[1:]
			}
		case <-tick.C:
			_, _ = terminal.WriteString(keys) // fails once the agent is gone
		}
	}
	if err := cmd.Wait(); err != nil || len(cues) > 0 {
		m.t.Fatalf("%s ended (%v) with the cues %q left, after:\n%q", m.agent, err, cues, screen[max(len(screen)-4000, 0):])
	}
}
