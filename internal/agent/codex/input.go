package codex

import (
	"cmp"
	"encoding/json"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// An input has the arguments that say what a call is about, whatever its tool.
type input struct {
	Cmd     command    `json:"cmd"`
	Command command    `json:"command"`
	Workdir string     `json:"workdir"`
	Text    string     `json:"input"`
	Chars   string     `json:"chars"`
	Cell    jsonl.Text `json:"cell_id"`
	Task    string     `json:"task_name"`
	Message string     `json:"message"`
	Path    string     `json:"path"`
	File    string     `json:"file_path"`
	Query   string     `json:"query"`
	URL     string     `json:"url"`
}

func inputOf(arguments []byte) (in input) {
	_ = jsonl.Decode(arguments, &in) // what is no object has none of them
	return in
}

// argumentsOf returns the arguments of a call's item as a JSON object. Free text,
// and JSON that the model got wrong, go under "input".
func argumentsOf(v *payload) json.RawMessage {
	switch {
	case v.Arguments.Kind() == '{':
		return json.RawMessage(v.Arguments)
	case v.Action.Kind() == '{':
		return json.RawMessage(v.Action)
	}
	text := jsonl.String(v.Arguments)
	if object := objectIn(text); object != nil {
		return object
	}
	if text = cmp.Or(text, string(v.Input)); text == "" {
		return json.RawMessage("{}")
	}
	return agent.Raw(struct {
		Input string `json:"input"`
	}{text})
}

// objectIn returns text as JSON if it is one object within our limits, or nil.
func objectIn(text string) json.RawMessage {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") {
		return nil
	}
	v := jsontext.Value(text)
	if jsonl.TooDeep(v) || !v.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		return nil
	}
	return json.RawMessage(v)
}

// A command is a program and its arguments, or one string for a shell.
type command []string

// UnmarshalJSONFrom accepts every value.
func (c *command) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '[' {
		return jsonv2.UnmarshalDecode(dec, (*[]string)(c))
	}
	v, err := dec.ReadValue()
	if text := jsonl.String(v); text != "" {
		*c = command{text}
	}
	return err
}

// line returns the command as a hook is shown it: without the shell around it.
func (c command) line() string {
	n := len(c)
	if n == 1 || n >= 3 && isShell(c[0], c[n-2]) {
		return c[n-1]
	}
	words := make([]string, n)
	for i, word := range c {
		if words[i] = word; word == "" || strings.ContainsAny(word, " \t\r\n'\"\\$`&|;<>()*?[]{}#~!") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func isShell(program, flag string) bool {
	name := strings.TrimSuffix(strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:]), ".exe")
	switch strings.ToLower(flag) {
	case "-c", "-lc", "-command", "/c":
		return strings.HasSuffix(name, "sh") && name != "ssh" || name == "powershell" || name == "cmd"
	}
	return false
}

// patch returns the patch that a command hands to apply_patch, which Codex then
// applies by itself.
func (c command) patch() string {
	switch line := c.line(); {
	case len(c) == 2 && (c[0] == "apply_patch" || c[0] == "applypatch"):
		return c[1]
	case strings.HasPrefix(line, "apply_patch <<"), strings.HasPrefix(line, "apply_patch<<"):
		return line
	}
	return ""
}

// toolName returns the name of a tool. That of an MCP server's tool is the one in
// hooks, since its own says nothing of the server.
func toolName(namespace, name string) string {
	if strings.HasPrefix(namespace, "mcp__") {
		return strings.TrimSuffix(namespace, "__") + "__" + strings.TrimPrefix(name, "_")
	}
	return cmp.Or(name, "unknown")
}
