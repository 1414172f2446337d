package cursor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// family returns one name for what each source calls a tool. Hooks know fewer tools
// than models do: in 3.7 a Glob reaches them as a Grep.
func family(tool string) string {
	lower := strings.ToLower(tool)
	plain := strings.ReplaceAll(strings.TrimSuffix(lower, "_v2"), "_", "")
	switch plain {
	case "shell", "bash", "runterminalcmd", "runterminalcommand":
		return "shell"
	case "read", "readfile":
		return "read"
	case "write", "writefile", "strreplace", "multistrreplace", "searchreplace", "multiedit", "edit", "editfile", "editnotebook", "applypatch":
		return "write"
	case "delete", "deletefile":
		return "delete"
	case "grep", "rg", "ripgrep", "grepsearch", "ripgreprawsearch", "glob", "globfilesearch":
		return "search"
	case "ls", "list", "listdir", "listdirectory":
		return "list"
	case "semanticsearch", "semanticsearchfull", "codebasesearch":
		return "semanticsearch"
	case "task", "subagent":
		return "task"
	}
	if plain == "callmcptool" || len(lower) > 4 && strings.HasPrefix(lower, "mcp") && strings.ContainsRune(":_-", rune(lower[3])) {
		return "mcp"
	}
	return plain
}

// Class implements [agent.Gater].
func (Adapter) Class(tool string) string {
	if tool == "ApplyPatch" || tool == "apply_patch" {
		return "patch"
	}
	switch kind := family(tool); kind {
	case "shell", "read", "write", "delete", "mcp":
		return kind
	case "search":
		return "read"
	case "webfetch", "websearch":
		return "fetch"
	}
	return ""
}

// A call is a tool's name and input, in the words of any source.
type call struct {
	tool, family string
	input        json.RawMessage
	fields       map[string]jsontext.Value
}

func newCall(tool string, input []byte) *call {
	c := &call{tool: cmp.Or(tool, "unknown"), family: family(tool), input: unquoted(input)}
	_ = agent.Unmarshal(c.input, &c.fields) // input that is no object has none
	return c
}

// unquoted returns a copy of a value, or of the JSON object or list that a string holds.
func unquoted(value []byte) json.RawMessage {
	inner := jsontext.Value(strings.TrimSpace(jsonl.String(value)))
	if kind := inner.Kind(); (kind == '{' || kind == '[') && !jsonl.TooDeep(inner) &&
		inner.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		return json.RawMessage(inner)
	}
	if string(value) == "null" {
		return nil
	}
	return bytes.Clone(value)
}

func (c *call) text(keys ...string) string {
	for _, key := range keys {
		if text := jsonl.String(c.fields[key]); text != "" {
			return text
		}
	}
	return ""
}

func (c *call) command() string { return c.text("command") }

func (c *call) pattern() string { return c.text("pattern", "query") }

func (c *call) file() string {
	return c.text("file_path", "path", "target_file", "targetFile", "relativeWorkspacePath", "target_notebook",
		"target_directory", "targetDirectory", "effectiveUri")
}

// effects returns what the call does to files if it succeeds.
func (c *call) effects() []string {
	var effects []string
	switch file := c.file(); {
	case c.family != "write" && c.family != "delete":
	case file == "":
		verbs := map[string]string{"*** Add": "wrote ", "*** Update": "edited ", "*** Delete": "deleted "}
		for line := range strings.Lines(cmp.Or(jsonl.String(jsontext.Value(c.input)), c.text("patch", "input"))) {
			if header, file, ok := strings.Cut(line, " File: "); ok && verbs[header] != "" {
				effects = append(effects, verbs[header]+strings.TrimSpace(file))
			}
		}
	case c.family == "delete":
		return []string{"deleted " + file}
	case strings.EqualFold(c.tool, "write"):
		return []string{"wrote " + file}
	default:
		return []string{"edited " + file}
	}
	return effects
}

// target returns the first file that the call is about.
func (c *call) target() string {
	if effects := c.effects(); len(effects) > 0 {
		_, file, _ := strings.Cut(effects[0], " ")
		return file
	}
	return c.file()
}

// mcpInput returns an MCP tool's name, where the input has it, and its own arguments.
func (c *call) mcpInput() (tool string, arguments []byte) {
	var listed []struct {
		Name       string         `json:"name"`
		Parameters jsontext.Value `json:"parameters"`
	}
	if agent.Unmarshal(c.fields["tools"], &listed) == nil && len(listed) == 1 && listed[0].Parameters != nil {
		return listed[0].Name, unquoted(listed[0].Parameters)
	}
	if tool = c.text("toolName"); tool != "" {
		return tool, unquoted(first(c.fields["arguments"], c.fields["args"]))
	}
	return "", c.input
}

// likeness is the part of a call that every source has. Of a file that is its last
// name alone, since the editor's database may hold a relative path.
func (c *call) likeness() string {
	base := func(file string) string { return path.Base(strings.ReplaceAll(file, `\`, "/")) }
	var subject string
	switch c.family {
	case "shell":
		subject = strings.TrimSpace(c.command())
	case "read", "write", "delete":
		subject = base(c.target())
	case "search":
		subject = c.pattern()
		if subject == "" { // hooks put **/ before a pattern that lacks it
			subject = strings.TrimPrefix(c.text("glob", "glob_pattern", "globPattern"), "**/")
		}
	case "task":
		subject = strings.TrimSpace(c.text("prompt"))
	case "mcp": // each source joins the server's name and the tool's in its own way
		_, arguments := c.mcpInput()
		subject = canonical(arguments)
	default:
		subject = c.text("url", "query", "search_term", "searchTerm")
	}
	return agent.Digest("call", c.family, subject)
}

// fingerprint is the same before and after a call. Only a command is known to be so
// in the databases too.
func (c *call) fingerprint() string {
	switch c.family {
	case "shell":
		return agent.Digest(c.family, strings.TrimSpace(c.command()))
	case "read", "write", "delete":
		return agent.Digest(c.family, c.target(), c.text("content"))
	}
	return c.likeness()
}

// canonical makes the order of keys and the spelling of strings not matter.
func canonical(value []byte) string {
	v := jsontext.Value(bytes.Clone(value))
	_ = v.Canonicalize(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // or it stays as it is
	return cmp.Or(string(v), "{}")
}

func (c *call) summary() string {
	if sought := cmp.Or(c.pattern(), c.text("glob", "glob_pattern", "globPattern")); sought != "" && c.file() != "" {
		return sought + " in " + c.file()
	}
	return cmp.Or(c.command(), c.target(), c.pattern(),
		c.text("url", "glob_pattern", "globPattern", "search_term", "description", "toolName", "current_step"))
}

// Restate implements [agent.Restater]. A hook has a file under file_path, and knows
// an MCP tool by its own name.
func (Adapter) Restate(tool string, arguments json.RawMessage) (string, json.RawMessage) {
	c := newCall(tool, arguments)
	switch c.family {
	case "mcp":
		if own, input := c.mcpInput(); own != "" {
			return "MCP:" + own, input
		}
	case "read", "write", "delete", "search":
		if file := c.file(); file != "" {
			c.fields["file_path"] = jsontext.Value(agent.Raw(file))
			return tool, agent.Raw(c.fields)
		}
	}
	return tool, arguments
}

// first returns the first value that says anything.
func first(values ...jsontext.Value) jsontext.Value {
	for _, value := range values {
		switch string(value) {
		case "", "null", `""`, "{}", `"{}"`:
		default:
			return value
		}
	}
	return nil
}
