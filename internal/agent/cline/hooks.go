package cline

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
)

var _ agent.Gater = Adapter{}

// payload is what either of Cline's two hook runners sends.
type payload struct {
	Hook    string   `json:"hookName"`
	Task    string   `json:"taskId"`
	Roots   []string `json:"workspaceRoots"`
	Pending struct {
		Tool       string         `json:"toolName"`
		Parameters jsontext.Value `json:"parameters"`
	} `json:"preToolUse"`

	// Only the CLI sends these.
	Context struct {
		Root string `json:"rootSessionId"`
	} `json:"sessionContext"`
	Agent  string `json:"agent_id"`
	Parent string `json:"parent_agent_id"`
	Call   struct {
		ID    string         `json:"id"`
		Tool  string         `json:"name"`
		Input jsontext.Value `json:"input"`
	} `json:"tool_call"`
}

// Event implements [agent.Hooker].
func (a Adapter) Event(m agent.Machine, text []byte) (agent.Event, error) {
	var p payload
	if err := agent.Unmarshal(text, &p); err != nil {
		return agent.Event{}, err
	}
	e := agent.Event{Session: cmp.Or(p.Context.Root, p.Task)}
	if len(p.Roots) > 0 {
		e.Dir = p.Roots[0]
	}
	if !plainName(e.Session) {
		return agent.Event{}, fmt.Errorf("%q is not the id of a task", e.Session)
	}
	var err error
	switch p.Hook {
	case "":
		return e, errors.New(`"hookName" is missing`)
	case "PreToolUse", "tool_call":
		e.Call, err = a.pending(&p)
		return e, err
	case "TaskStart", "agent_start", "TaskResume", "agent_resume":
		e.Starts = true
	case "session_shutdown":
		e.Ends = true
	}
	switch {
	case p.Context.Root != "":
		e.Transcripts = []string{filepath.Join(sessionsDir(m), e.Session)}
	case strings.HasPrefix(e.Session, "conv_"):
		e.Transcripts = latestSessions(m)
	default:
		for _, root := range a.Roots(m) {
			e.Transcripts = append(e.Transcripts, filepath.Join(root, e.Session))
		}
	}
	return e, nil
}

func (a Adapter) pending(p *payload) (*agent.Call, error) {
	tool, raw := cmp.Or(p.Call.Tool, p.Pending.Tool), p.Call.Input
	if p.Call.Tool == "" {
		raw = p.Pending.Parameters
	}
	in := inputOf(tool, raw)
	call := &agent.Call{
		ID: p.Call.ID, Tool: tool, Class: a.Class(tool), Input: agent.Raw(in.args), Fingerprint: in.fingerprint(),
		Cosmetic: []string{"task_progress", "requires_approval"},
	}
	if p.Parent != "" {
		call.AgentID = p.Agent
	}
	switch {
	case tool == "":
		return nil, errors.New("it names no tool")
	case p.Call.Tool == "" && len(in.args) == 0 && call.Class != "" && call.Class != "mcp":
		// The tool takes a bare string or list, and the extension hides those from its hooks.
		return nil, fmt.Errorf("the arguments of %s are missing from it", tool)
	}
	return call, nil
}

// latestSessions stands in where a hook does not name its session: on the SDK engine
// the extension sends the id of a conversation, which no file holds.
func latestSessions(m agent.Machine) []string {
	const count = 8
	root, saved := sessionsDir(m), map[string]int64{}
	entries, _ := os.ReadDir(root) // there may be none yet
	var dirs []string
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		if info, err := os.Stat(filepath.Join(dir, entry.Name()+sessionSuffix)); err == nil {
			dirs, saved[dir] = append(dirs, dir), info.ModTime().UnixNano()
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return cmp.Compare(saved[b], saved[a]) })
	return dirs[:min(len(dirs), count)]
}

// howToGoOn is for the user, who finds the task stopped.
const howToGoOn = " Cline stops the whole task at a refused call. To go on, send it another message in the same task;" +
	" if the CLI has exited, `cline --id` with the id from `cline history` reopens it."

// Reply implements [agent.Gater]. Cline cannot put a hook's question to its user.
func (Adapter) Reply(a agent.Answer) []byte {
	return append(agent.Raw(map[string]any{"cancel": true, "errorMessage": a.Message + howToGoOn}), '\n')
}

// Class implements [agent.Gater].
func (Adapter) Class(tool string) string {
	switch tool {
	case "run_commands", "execute_command":
		return "shell"
	case "read_files", "read_file", "search_files":
		return "read"
	case "editor", "write_to_file", "replace_in_file", "new_rule":
		return "write"
	case "apply_patch":
		return "patch"
	case "fetch_web_content", "web_fetch", "web_search", "browser_action":
		return "fetch"
	case "use_mcp_tool", "access_mcp_resource":
		return "mcp"
	}
	if strings.Contains(tool, "__") { // SERVER__TOOL
		return "mcp"
	}
	return ""
}

// Places implements [agent.Gater]. Another hook or a plugin can change a call's input
// after the gate has seen it, so their folders count as well as our own files.
func (Adapter) Places(m agent.Machine) agent.Places {
	return agent.Places{
		Settings:      append(hookDirs(m), filepath.Join(ownDir(m), "plugins"), globalState(m)),
		SettingsNames: []string{".clinerules/hooks", ".cline/hooks", ".cline/plugins"},
	}
}
