package cline

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// An input is a call's arguments in one shape. Cline's tools accept several, and the
// extension's hooks turn every value into a string.
type input struct {
	tool string
	args map[string]any
}

func inputOf(tool string, raw []byte) input {
	var value any
	_ = agent.Unmarshal(raw, &value) // no input is no arguments
	value = decoded(value)
	args, isObject := value.(map[string]any)
	if !isObject {
		args = map[string]any{}
		if value != nil {
			args[soleKey(tool)] = value
		}
	}
	for _, key := range []string{"commands", "files", "file_paths", "paths", "queries", "requests"} {
		if list, ok := args[key]; ok {
			args[key] = decoded(list)
		}
	}
	switch tool {
	case "execute_command":
		// With several folders open, "@shop:make" runs make in the one called shop.
		if command, _ := args["command"].(string); strings.HasPrefix(command, "@") {
			if folder, rest, found := strings.Cut(command[1:], ":"); found && !strings.ContainsFunc(folder, notInWord) {
				args["command"], args["workspace"] = strings.TrimSpace(rest), folder
			}
		}
	case "write_to_file", "replace_in_file":
		if path, _ := args["path"].(string); path == "" && args["absolutePath"] != nil {
			args["path"] = args["absolutePath"]
		}
	}
	return input{tool, args}
}

func notInWord(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// soleKey names the argument that a tool also takes bare.
func soleKey(tool string) string {
	switch tool {
	case "run_commands":
		return "commands"
	case "read_files":
		return "files"
	case "search_codebase":
		return "queries"
	}
	return "input"
}

// decoded returns the list or object that a string holds as JSON, or else the value.
func decoded(value any) any {
	if text, ok := value.(string); ok {
		var inner any
		if kind := jsontext.Value(text).Kind(); (kind == '[' || kind == '{') && agent.Unmarshal([]byte(text), &inner) == nil {
			return inner
		}
	}
	return value
}

func (in input) text(key string) string {
	text, _ := in.args[key].(string)
	return text
}

// subjects returns the commands, paths, addresses or queries in a value.
func subjects(value any) []string {
	var found []string
	switch value := value.(type) {
	case string:
		if value != "" {
			return []string{value}
		}
	case []any:
		for _, item := range value {
			found = append(found, subjects(item)...)
		}
	case map[string]any:
		if command, _ := value["command"].(string); command != "" {
			return []string{strings.Join(append([]string{command}, subjects(value["args"])...), " ")}
		}
		for _, key := range []string{
			"commands", "cmd", "files", "file_paths", "paths", "path", "requests", "url", "uri", "queries", "query",
			"tool_name", "skill", "task", "question", "action",
		} {
			if found = subjects(value[key]); len(found) > 0 {
				break
			}
		}
	}
	return found
}

func (in input) summary() string {
	if in.tool == "apply_patch" {
		return strings.Join(patchEffects(in.text("input"), ""), "; ")
	}
	return strings.Join(subjects(in.args), "; ")
}

// fingerprint is the same for a call in a transcript and in either kind of hook.
func (in input) fingerprint() string {
	switch in.tool {
	case "execute_command", "read_file", "write_to_file", "replace_in_file", "search_files", "list_files",
		"list_code_definition_names", "web_fetch", "web_search", "use_mcp_tool", "access_mcp_resource":
		// The older engine mends a model's text on its way to the tool.
		return agent.Digest(in.tool, strings.TrimSpace(in.summary()))
	case "browser_action", "new_rule", "new_task", "condense", "summarize_task", "report_bug", "focus_chain",
		"load_mcp_documentation", "generate_explanation", "use_skill", "use_subagents":
		return "" // it does not call the hook for every use of these
	}
	flat := map[string]string{}
	for key, value := range in.args {
		switch value := decoded(value).(type) {
		case nil:
		case string:
			flat[key] = value
		default:
			flat[key] = string(agent.Raw(value))
		}
		if flat[key] == "null" || key == "task_progress" {
			delete(flat, key)
		}
	}
	return agent.Digest(in.tool, string(agent.Raw(flat)))
}

// effects returns what a call has done to files if it succeeded.
func effects(tool string, arguments []byte, dir string) []string {
	class := Adapter{}.Class(tool)
	if class != "write" && class != "patch" {
		return nil
	}
	in := inputOf(tool, arguments)
	switch path := in.text("path"); {
	case class == "patch":
		return patchEffects(in.text("input"), dir)
	case path == "":
		return nil
	case tool == "replace_in_file" || in.args["old_text"] != nil || in.args["insert_line"] != nil:
		return []string{"edited " + jsonl.Abs(dir, path)}
	default:
		return []string{"wrote " + jsonl.Abs(dir, path)}
	}
}

func patchEffects(patch, dir string) []string {
	var found []string
	previous := ""
	for line := range strings.Lines(patch) {
		header, path, _ := strings.Cut(line, ":")
		if path = strings.TrimSpace(path); path == "" {
			continue
		}
		path = jsonl.Abs(dir, path)
		switch header {
		case "*** Add File":
			found, previous = append(found, "wrote "+path), ""
		case "*** Delete File":
			found, previous = append(found, "deleted "+path), ""
		case "*** Update File":
			found, previous = append(found, "edited "+path), path
		case "*** Move to":
			if previous != "" {
				found[len(found)-1] = "deleted " + previous
			}
			found, previous = append(found, "wrote "+path), ""
		}
	}
	return found
}
