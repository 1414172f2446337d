package cline

import (
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

// A script is a hook file of ours: one command in a fixed frame.
type script struct {
	settings.Command
	role role
}

type role int

const (
	records role = iota
	guards
	guardsStrictly // it refuses the call if the command fails, where Cline would run it
)

func shellOf(m agent.Machine) settings.Shell {
	if m.OS == "windows" {
		return settings.PowerShell
	}
	return settings.POSIX
}

// frame returns the text before and after the command. It is how a file is known as
// ours, so changing it strands the files that are installed.
func frame(shell settings.Shell, r role) (before, after string) {
	const (
		notice  = "# Written by `purser install cline`. Once edited, this file is yours, and purser leaves it alone.\n"
		refusal = `'{"cancel":true,"errorMessage":"purser refused this call, because its gate failed to run. ` +
			`Run purser doctor, then send Cline another message."}'`
		// The reason stays as JSON has it, so no control character reaches the terminal.
		tell = `
printf '%s' "$reply"
# Cline's CLI does not show why it stopped.
why=${reply#*'"errorMessage":"'}
[ "$why" = "$reply" ] || (printf '\r\n%s\r\n' "${why%??}" >/dev/tty) 2>/dev/null || :
`
	)
	if shell == settings.POSIX {
		before = "#!/bin/sh\n" + notice
		switch r {
		case records:
			return before + "exec ", "\n"
		case guards:
			return before + "reply=$(\n", "\n) || exit" + tell
		default:
			return before + "reply=$(\n", "\n) || reply=" + refusal + tell
		}
	}
	// Windows PowerShell reads a file without a mark, and pipes, in a local code page.
	before = "\ufeff" + notice + "$OutputEncoding = [Console]::InputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)\n"
	if r == guardsStrictly {
		return before + "try { $reply = [Console]::In.ReadToEnd() |\n",
			"\n} catch { $LASTEXITCODE = 1 }\nif ($LASTEXITCODE -ne 0) { $reply = " + refusal + " }\n$reply\n"
	}
	return before + "[Console]::In.ReadToEnd() |\n", "\n"
}

func (s script) text(shell settings.Shell) []byte {
	before, after := frame(shell, s.role)
	return []byte(before + s.Line(shell) + after)
}

// parseScript is the inverse of text.
func parseScript(text []byte, shell settings.Shell) (script, bool) {
	for _, r := range []role{records, guards, guardsStrictly} {
		before, after := frame(shell, r)
		line, opens := strings.CutPrefix(string(text), before)
		line, closes := strings.CutSuffix(line, after)
		if command, ok := settings.ParseLine(line); opens && closes && ok && command.Agent == name {
			return script{command, r}, true
		}
	}
	return script{}, false
}
