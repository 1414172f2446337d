package codex

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// An input has the arguments that say what a call is about, whatever its tool.
type input struct {
	Command             command
	Workdir, Text, Cell string
	Task                string
	// Subject is the first argument that would do as a summary.
	Subject string
}

func inputOf(arguments []byte) (in input) {
	_ = jsonl.Walk(arguments, func(c *jsonl.Cursor) { // what is no object has none of them
		for name := range c.Members() {
			switch string(name) {
			case "cmd", "command":
				in.Command = readStrings(c)
			case "workdir", "working_directory":
				in.Workdir = c.Str()
			case "input":
				in.Text = c.Str()
			case "cell_id":
				in.Cell = string(c.Text())
			case "task_name":
				in.Task = c.Str()
			case "path", "file_path", "url", "query", "message", "chars":
				in.Subject = cmp.Or(in.Subject, c.Str())
			}
		}
	})
	return in
}

// argumentsOf returns the arguments of a call's item as a JSON object. Free text,
// and JSON that the model got wrong, go under "input".
func argumentsOf(v *payload) json.RawMessage {
	switch {
	case v.Arguments.Kind() == '{':
		return bytes.Clone(v.Arguments)
	case v.Action.Kind() == '{':
		return bytes.Clone(v.Action)
	}
	text := jsonl.String(v.Arguments)
	if object := objectIn(text); object != nil {
		return object
	}
	if text = cmp.Or(text, v.Input); text == "" {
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
	object := []byte(text)
	if jsonl.TooDeep(object) || jsonl.Walk(object, func(*jsonl.Cursor) {}) != nil {
		return nil
	}
	return object
}

// A command is a program and its arguments, or one string for a shell.
type command []string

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
		name = strings.TrimSuffix(namespace, "__") + "__" + strings.TrimPrefix(name, "_")
		return strings.Map(func(c rune) rune {
			if c < unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c)) {
				return c
			}
			return '_'
		}, name)
	}
	return cmp.Or(name, "unknown")
}
