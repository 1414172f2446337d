package policy

import (
	"bytes"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/policy/shell"
)

// Class is the kind of thing that a tool does.
type Class string

// The classes. A tool with none is judged only by rules from a policy file.
const (
	Shell  Class = "shell"
	Read   Class = "read"
	Write  Class = "write"
	Delete Class = "delete"
	Patch  Class = "patch"
	Fetch  Class = "fetch"
	SQL    Class = "sql"
	MCP    Class = "mcp"
)

// Call is one tool call, as the agent made it.
type Call struct {
	Tool string
	// Class is the adapter's word, or "". The policy's `tools` map wins over
	// it, and it wins over the well-known names.
	Class Class
	Input []byte // raw JSON
}

// classByName knows the names that tools commonly have, however they are
// cased or punctuated.
func classByName(tool string) Class {
	name := strings.ToLower(tool)
	if strings.HasPrefix(name, "mcp_") || strings.HasPrefix(name, "mcp:") || name == "use_mcp_tool" {
		return MCP
	}
	switch strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", "") {
	case "bash", "sh", "zsh", "shell", "powershell", "pwsh", "cmd", "terminal", "exec", "localshell", "shellcommand",
		"shellexec", "runcommand", "runcommands", "runshell", "runshellcommand", "runbash", "runterminalcmd",
		"runterminalcommand", "runinterminal", "execcommand", "executecommand", "executebash", "executeshell",
		"startprocess", "container.exec":
		return Shell
	case "read", "fileread", "readfile", "readfiles", "readmanyfiles", "readmultiplefiles", "readtextfile", "viewfile",
		"notebookread", "grep", "grepsearch", "searchfilecontent":
		return Read
	case "write", "edit", "multiedit", "notebookedit", "writefile", "writetofile", "createfile", "editfile", "editor",
		"replace", "replaceinfile", "searchreplace", "strreplace", "strreplaceeditor", "strreplacebasededittool",
		"appendfile", "movefile", "filewrite", "fileedit":
		return Write
	case "delete", "deletefile", "removefile", "deletedirectory":
		return Delete
	case "applypatch", "patch":
		return Patch
	case "webfetch", "fetch", "fetchurl", "fetchwebcontent", "httprequest", "websearch", "googlewebsearch":
		return Fetch
	case "sql", "runsql", "executesql", "sqlquery", "sqldbquery", "runquery", "executequery", "querydatabase":
		return SQL
	}
	return ""
}

// arguments is a call's input: an object, or a bare value under "input".
type arguments map[string]any

func parseArguments(input []byte) (arguments, error) {
	if len(bytes.TrimSpace(input)) == 0 {
		return arguments{}, nil
	}
	// A repeated key stays an error: the tool might read the other value.
	var value any
	if err := json.Unmarshal(input, &value, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, errors.New("the arguments are not valid JSON")
	}
	// Some agents send an MCP call's arguments as JSON inside a string.
	if text, ok := value.(string); ok && strings.HasPrefix(text, "{") {
		var inner map[string]any
		if json.Unmarshal([]byte(text), &inner, jsontext.AllowInvalidUTF8(true)) == nil {
			return inner, nil
		}
	}
	switch value := value.(type) {
	case map[string]any:
		return value, nil
	case nil:
		return arguments{}, nil
	}
	return arguments{"input": value}, nil
}

// texts gathers the strings under any of the keys, looking into lists, and
// into objects by the same keys.
func (a arguments) texts(keys ...string) []string {
	var found []string
	var gather func(value any)
	gather = func(value any) {
		switch value := value.(type) {
		case string:
			found = append(found, value)
		case []any:
			for _, item := range value {
				gather(item)
			}
		case map[string]any:
			for _, key := range keys {
				gather(value[key])
			}
		}
	}
	gather(map[string]any(a))
	return found
}

// commands returns each shell script in the call. A list under "commands"
// holds whole commands; a list elsewhere is one command's words.
func (a arguments) commands() []string {
	var scripts []string
	for _, key := range [...]string{"command", "cmd", "CommandLine", "command_line", "cli_command", "script", "argv", "commands", "input", "code"} {
		if len(scripts) > 0 && (key == "input" || key == "code") {
			break
		}
		switch value := a[key].(type) {
		case string:
			if words := a.texts("args"); len(words) > 0 {
				value += " " + shell.Join(words)
			}
			scripts = append(scripts, value)
		case map[string]any:
			scripts = append(scripts, arguments(value).commands()...)
		case []any:
			if key != "commands" {
				scripts = append(scripts, shell.Join(a.texts(key)))
				continue
			}
			for _, item := range value {
				scripts = append(scripts, arguments{"command": item}.commands()...)
			}
		}
	}
	return scripts
}

func (a arguments) workdir() string {
	for _, key := range [...]string{"workdir", "working_directory", "workingDirectory", "dir_path", "directory", "cwd", "Cwd"} {
		if dir, _ := a[key].(string); dir != "" {
			return dir
		}
	}
	return ""
}

func (a arguments) paths() []string {
	return a.texts("file_path", "path", "filePath", "absolute_path", "notebook_path", "target_file", "TargetFile",
		"filename", "file", "paths", "file_paths", "files", "include", "dir_path", "source", "destination")
}

func (a arguments) patches() []string {
	return a.texts("command", "input", "patch", "patchText", "diff")
}

func (a arguments) urls() []string {
	urls := a.texts("url", "urls", "uri", "requests")
	for _, prompt := range a.texts("prompt", "input") {
		for word := range strings.FieldsSeq(prompt) {
			if strings.Contains(word, "://") {
				urls = append(urls, word)
			}
		}
	}
	return urls
}

func (a arguments) queries() []string {
	return a.texts("sql", "query", "statement", "statements", "queries", "sql_query", "sqlStatements")
}

// field returns the text of a dotted field, with an entry for each item of a list.
func (a arguments) field(name string) []string {
	value, ok := a[name]
	if !ok {
		head, rest, dotted := strings.Cut(name, ".")
		if inner, isObject := a[head].(map[string]any); dotted && isObject {
			return arguments(inner).field(rest)
		}
		return nil
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		if texts[i], ok = item.(string); !ok {
			texts[i] = compact(item)
		}
	}
	return texts
}

// compact writes a parsed JSON value with sorted keys, which cannot fail.
func compact(value any) string {
	text, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(text)
}

// subjects returns what a rule's pattern is held against when it names no field.
func (a arguments) subjects(class Class) []string {
	var found []string
	switch class {
	case Shell:
		found = a.commands()
	case Read, Write, Delete:
		found = a.paths()
	case Patch:
		for _, change := range changesIn(a.patches()) {
			found = append(found, change.path)
		}
	case Fetch:
		if found = a.urls(); len(found) == 0 {
			found = a.queries()
		}
	case SQL:
		found = append(a.queries(), a.texts("input")...)
	}
	if len(found) == 0 {
		return []string{compact(a)}
	}
	return found
}

// Subject returns a call's command, path or URL on one line, or else its
// arguments. It is neither redacted, shortened nor made safe for a terminal.
func Subject(call Call) string {
	text := string(call.Input)
	if args, err := parseArguments(call.Input); err == nil {
		class := call.Class
		if class == "" {
			class = classByName(call.Tool)
		}
		text = strings.Join(args.subjects(class), "; ")
	}
	return strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n"), "\n", " ⏎ ")
}

// change is one file that a patch touches.
type change struct {
	path    string
	deletes bool
}

// changesIn reads the file headers of apply_patch text and of unified diffs.
func changesIn(patches []string) []change {
	var changes []change
	for _, patch := range patches {
		previous := ""
		for line := range strings.Lines(patch) {
			line = strings.TrimSpace(line)
			header, path, _ := strings.Cut(line, ":")
			switch header {
			case "*** Add File", "*** Update File", "*** Move to", "*** Delete File":
				changes = append(changes, change{strings.TrimSpace(path), header == "*** Delete File"})
			}
			if strings.HasPrefix(line, "+++ ") && strings.HasPrefix(previous, "--- ") {
				from, _, _ := strings.Cut(previous[4:], "\t")
				to, _, _ := strings.Cut(line[4:], "\t")
				if to == "/dev/null" {
					changes = append(changes, change{strings.TrimPrefix(from, "a/"), true})
				} else {
					changes = append(changes, change{strings.TrimPrefix(to, "b/"), false})
				}
			}
			previous = line
		}
	}
	return changes
}
