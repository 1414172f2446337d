package gate

import (
	"os"
	"os/exec"
	"runtime"

	"github.com/purser-project/purser/internal/term"
)

// notify starts the user's command for a new hold, and does not wait for it. What the
// agent wrote reaches it only in variables, redacted, so it is never run as shell.
func (g *Gate) notify(command string, s *sealing) error {
	cmd := exec.Command("sh", "-c", command)
	if runtime.GOOS == "windows" {
		cmd = exec.Command("powershell", "-NoProfile", "-Command", command)
	}
	cmd.Dir = g.Config.Home
	cmd.Env = append(os.Environ(),
		"PURSER_HOME="+g.Config.Home, "PURSER_HOLD="+s.body.Hold, "PURSER_AGENT="+s.Agent, "PURSER_SESSION="+s.Session,
		"PURSER_TOOL="+term.Line(s.spec.Tool, 200), "PURSER_SUBJECT="+term.Line(s.spec.Summary, 280),
		"PURSER_REASON="+term.Line(s.body.Reason, 280),
	)
	if err := cmd.Start(); err != nil {
		return err
	}
	go cmd.Wait() //nolint:errcheck // only to reap it, in a process that lives on
	return nil
}
