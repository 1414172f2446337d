package claude

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

var _ agent.Gater = Adapter{}

// Event implements [agent.Hooker].
func (a Adapter) Event(m agent.Machine, payload []byte) (agent.Event, error) {
	var p struct {
		settings.Payload
		CursorVersion string `json:"cursor_version"`
	}
	if err := settings.Decode(payload, &p); err != nil {
		return agent.Event{}, err
	}
	if p.CursorVersion != "" { // Cursor runs Claude Code's hooks as well as its own
		return agent.Event{}, nil
	}
	e, err := p.Basics()
	if err != nil {
		return e, err
	}
	switch p.Event {
	case "PreToolUse":
		if e.Call, err = p.Call(); err != nil {
			return e, err
		}
		e.Call.Class = a.Class(p.Tool)
		e.Call.Fingerprint = Fingerprint(p.Tool, p.Input)
		e.Call.CanAsk = attended(m, p.Mode)
		e.Call.Cosmetic = cosmetic(p.Tool)
	case "SessionStart", "Stop", "SessionEnd":
		e.Starts, e.Ends = p.Event == "SessionStart", p.Event == "SessionEnd"
		// A sub-agent that is cut short fires no SubagentStop.
		if session, ok := strings.CutSuffix(p.Transcript, ".jsonl"); ok {
			e.Transcripts = append(e.Transcripts, filepath.Join(session, "subagents"))
		}
	}
	return e, nil
}

// attended reports whether a person would see a question. Under -p and the SDKs
// nobody does, or a program answers; dontAsk refuses unseen.
func attended(m agent.Machine, mode string) bool {
	if m.Getenv("CLAUDE_CODE_SESSION_ATTENDED") == "0" || strings.HasPrefix(m.Getenv("CLAUDE_CODE_ENTRYPOINT"), "sdk") {
		return false
	}
	return slices.Contains([]string{"default", "manual", "acceptEdits", "plan", "auto", "bypassPermissions"}, mode)
}

func cosmetic(tool string) []string {
	switch tool {
	case "Bash", "PowerShell", "Monitor", "Agent", "Task":
		return []string{"description"}
	}
	return nil
}

// Reply implements [agent.Gater].
func (Adapter) Reply(a agent.Answer) []byte {
	if a.Ask {
		return settings.PreToolUseReply("ask", a.Message)
	}
	return settings.PreToolUseReply("deny", a.Message)
}

// Class implements [agent.Gater].
func (Adapter) Class(tool string) string {
	switch tool {
	case "Bash", "PowerShell", "Monitor":
		return "shell"
	case "Read", "NotebookRead", "Grep":
		return "read"
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		return "write"
	case "WebFetch", "WebSearch":
		return "fetch"
	}
	if strings.HasPrefix(tool, "mcp__") {
		return "mcp"
	}
	return ""
}

// Places implements [agent.Gater].
func (Adapter) Places(m agent.Machine) agent.Places {
	own := dir(m)
	return agent.Places{
		Settings:      []string{userSettings(m), managedDir(m)},
		SettingsNames: []string{".claude/settings.json", ".claude/settings.local.json"},
		Scratch: []string{
			filepath.Join(own, "plans"), filepath.Join(own, "todos"), filepath.Join(own, "tasks"),
			filepath.Join(own, "agent-memory"), filepath.Join(own, "projects", "*", "memory"),
		},
	}
}
