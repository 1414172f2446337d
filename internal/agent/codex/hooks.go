package codex

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

var _ agent.Gater = Adapter{}

// Event implements [agent.Hooker], for hooks and for the notify setting.
func (a Adapter) Event(m agent.Machine, payload []byte) (agent.Event, error) {
	var p struct {
		settings.Payload
		Notice string `json:"type"`
		Thread string `json:"thread-id"`
	}
	if err := settings.Decode(payload, &p); err != nil {
		return agent.Event{}, err
	}
	if p.Event == "" && p.Notice != "" {
		return agent.Event{Session: p.Thread, Dir: p.Dir, Transcripts: threadRollouts(m, p.Thread)}, nil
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
		e.Call.Fingerprint = fingerprint(p.Tool, p.Input, p.Dir)
	case "SessionStart":
		e.Starts = true
	case "SessionEnd":
		e.Ends = true
		e.Transcripts = append(e.Transcripts, childRollouts(m, p.Session, p.Transcript)...)
	}
	return e, nil
}

// threadRollouts finds a thread's rollout, of which notify gives no path. Failing
// that it returns the folder of all rollouts.
func threadRollouts(m agent.Machine, thread string) []string {
	root := filepath.Join(dir(m), "sessions")
	// The id is a UUID that begins with its time. The folder has the local date.
	if len(thread) == 36 {
		if ms, err := strconv.ParseInt(thread[:8]+thread[9:13], 16, 64); err == nil {
			for _, days := range []int{0, -1, 1} {
				day := time.UnixMilli(ms).UTC().AddDate(0, 0, days).Format("2006/01/02")
				for _, path := range pathsIn(filepath.Join(root, day)) {
					if strings.HasSuffix(path, thread+".jsonl") {
						return append([]string{path}, childRollouts(m, thread, path)...)
					}
				}
			}
		}
	}
	return []string{root}
}

// childRollouts finds the rollouts of a session's sub-agents among the latest few,
// since one that is cut short fires no SubagentStop.
func childRollouts(m agent.Machine, session, parent string) []string {
	if session == "" || parent == "" {
		return nil
	}
	var found []string
	left := 64
	var walk func(folder string, depth int)
	walk = func(folder string, depth int) {
		for _, path := range slices.Backward(pathsIn(folder)) {
			switch {
			case left == 0:
				return
			case depth < 3: // year, month, day
				walk(path, depth+1)
			case filepath.Base(path) == filepath.Base(parent): // names sort by time
				left = 0
			default:
				if left--; belongsTo(path, session) {
					found = append(found, path)
				}
			}
		}
	}
	walk(filepath.Join(dir(m), "sessions"), 0)
	return found
}

func pathsIn(folder string) []string {
	entries, _ := os.ReadDir(folder) // what cannot be listed is left to `purser record`
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(folder, entry.Name())
	}
	return paths
}

// belongsTo reports whether a rollout's first row names the session as its root.
func belongsTo(path, session string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 1024)) // the ids come before the long system prompt
	return bytes.Contains(head, []byte(`"session_id":"`+session+`"`))
}

// Reply implements [agent.Gater]. It always denies: 0.177 takes "ask" for a failed
// hook, and runs the call.
func (Adapter) Reply(a agent.Answer) []byte { return settings.PreToolUseReply("deny", a.Message) }

// Class implements [agent.Gater].
func (Adapter) Class(tool string) string {
	switch tool {
	case "Bash", "exec_command", "shell", "shell_command", "local_shell", "container.exec":
		return "shell"
	case "apply_patch":
		return "patch"
	case "view_image", "read_file":
		return "read"
	case "web_search":
		return "fetch"
	}
	if strings.HasPrefix(tool, "mcp__") {
		return "mcp"
	}
	return ""
}

// Restate implements [agent.Restater]. To a hook every command is Bash, and a patch
// is a command too.
func (a Adapter) Restate(tool string, arguments json.RawMessage) (string, json.RawMessage) {
	in := inputOf(arguments)
	switch class := a.Class(tool); {
	case tool == scriptTool || tool == "write_stdin": // a hook sees only the calls that a script makes
		return "", nil
	case class == "shell" && in.Command.line() != "":
		return "Bash", agent.Raw(map[string]string{"command": in.Command.line()})
	case class == "patch" && in.Text != "":
		return tool, agent.Raw(map[string]string{"command": in.Text})
	}
	return tool, arguments
}

// Places implements [agent.Gater].
func (Adapter) Places(m agent.Machine) agent.Places {
	return agent.Places{
		Settings:      []string{filepath.Join(dir(m), hooksName), filepath.Join(dir(m), configName), systemDir(m)},
		SettingsNames: []string{".codex/" + hooksName, ".codex/" + configName},
		Scratch:       []string{filepath.Join(dir(m), "memories"), filepath.Join(dir(m), "plans")},
	}
}
