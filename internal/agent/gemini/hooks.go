package gemini

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

var _ agent.Gater = Adapter{}

// Event implements [agent.Hooker]. No call can be put to the user: a payload does not
// say whether anyone is there, and without a terminal 0.72 waits for the answer for ever.
func (a Adapter) Event(_ agent.Machine, payload []byte) (agent.Event, error) {
	var p struct {
		settings.Payload
		MCP jsontext.Value `json:"mcp_context"`
	}
	if err := settings.Decode(payload, &p); err != nil {
		return agent.Event{}, err
	}
	e, err := p.Basics()
	if err != nil {
		return e, err
	}
	if p.Event == "BeforeTool" {
		if e.Call, err = p.Call(); err != nil {
			return e, err
		}
		e.Call.Class, e.Call.Fingerprint, e.Call.Cosmetic = a.Class(p.Tool), fingerprint(p.Tool, p.Input), cosmetic(p.Tool)
		if p.MCP.Kind() == '{' { // older versions give such a tool its bare name
			e.Call.Class = "mcp"
		}
		return e, nil
	}
	e.Starts, e.Ends = p.Event == "SessionStart", p.Event == "SessionEnd"
	if p.Transcript != "" && filepath.IsLocal(p.Session) { // sub-agents have no event of their own
		e.Transcripts = append(e.Transcripts, filepath.Join(filepath.Dir(p.Transcript), p.Session))
	}
	return e, nil
}

// Reply implements [agent.Gater].
func (Adapter) Reply(a agent.Answer) []byte {
	return append(agent.Raw(map[string]string{"decision": "deny", "reason": cmp.Or(a.Message, "Stopped by purser.")}), '\n')
}

// Class implements [agent.Gater].
func (Adapter) Class(tool string) string {
	switch tool {
	case shellTool:
		return "shell"
	case "read_file", "read_many_files", "grep_search", "search_file_content":
		return "read"
	case "write_file", "replace":
		return "write"
	case "web_fetch", "google_web_search":
		return "fetch"
	}
	if strings.HasPrefix(tool, "mcp_") || strings.Contains(tool, "__") {
		return "mcp"
	}
	return ""
}

// Places implements [agent.Gater]. A folder that loses its trust loses its hooks.
func (a Adapter) Places(m agent.Machine) agent.Places {
	places := agent.Places{
		Settings:      []string{userSettings(m), filepath.Join(dir(m), "trustedFolders.json"), systemSettings(m), systemDefaults(m)},
		SettingsNames: []string{".gemini/settings.json"},
		Scratch:       []string{filepath.Join(dir(m), "GEMINI.md")},
	}
	for _, root := range a.Roots(m) {
		places.Scratch = append(places.Scratch,
			filepath.Join(root, "*", "memory"), filepath.Join(root, "*", "plans"), filepath.Join(root, "*", "*", "plans"))
	}
	return places
}
