package cline

import (
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

// A script is a hook file of ours: one command in a fixed frame.
type script struct {
	settings.Command
	// strict refuses the call if the command fails. Cline would run it.
	strict bool
}

func shellOf(m agent.Machine) settings.Shell {
	if m.OS == "windows" {
		return settings.PowerShell
	}
	return settings.POSIX
}

// frame returns the text before and after the command. It is how a file is known as
// ours, so changing it strands the files that are installed.
func frame(shell settings.Shell, strict bool) (before, after string) {
	const (
		notice  = "# Written by `purser install cline`. Once edited, this file is yours, and purser leaves it alone.\n"
		refusal = `'{"cancel":true,"errorMessage":"purser refused this call, because its gate failed to run. ` +
			`Run purser doctor, then send Cline another message."}'`
	)
	if shell == settings.POSIX {
		if strict {
			return "#!/bin/sh\n" + notice + "reply=$(\n", "\n) || reply=" + refusal + "\nprintf '%s' \"$reply\"\n"
		}
		return "#!/bin/sh\n" + notice + "exec ", "\n"
	}
	// Windows PowerShell reads a file without a mark, and pipes, in a local code page.
	before = "\ufeff" + notice + "$OutputEncoding = [Console]::InputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)\n"
	if strict {
		return before + "try { $reply = [Console]::In.ReadToEnd() |\n",
			"\n} catch { $LASTEXITCODE = 1 }\nif ($LASTEXITCODE -ne 0) { $reply = " + refusal + " }\n$reply\n"
	}
	return before + "[Console]::In.ReadToEnd() |\n", "\n"
}

func (s script) text(shell settings.Shell) []byte {
	before, after := frame(shell, s.strict)
	return []byte(before + s.Line(shell) + after)
}

// parseScript is the inverse of text.
func parseScript(text []byte, shell settings.Shell) (script, bool) {
	for _, strict := range []bool{false, true} {
		before, after := frame(shell, strict)
		line, opens := strings.CutPrefix(string(text), before)
		line, closes := strings.CutSuffix(line, after)
		if command, ok := settings.ParseLine(line); opens && closes && ok && command.Agent == name {
			return script{command, strict}, true
		}
	}
	return script{}, false
}
