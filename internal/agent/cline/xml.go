package cline

import "strings"

// isTaskTool knows the tools of the older engine. It takes any other tag for prose.
func isTaskTool(tag string) bool {
	switch tag {
	case "execute_command", "read_file", "write_to_file", "replace_in_file", "apply_patch", "search_files", "list_files",
		"list_code_definition_names", "browser_action", "use_mcp_tool", "access_mcp_resource", "load_mcp_documentation",
		"web_fetch", "web_search", "new_task", "new_rule", "condense", "summarize_task", "report_bug", "focus_chain",
		"generate_explanation", "use_skill", "use_subagents":
		return true
	}
	return speech(tag) != ""
}

// nextTag finds the next opening tag that is a bare word, and what follows it.
func nextTag(text string) (tag, rest string) {
	for {
		_, after, found := strings.Cut(text, "<")
		if !found {
			return "", ""
		}
		if end := strings.IndexFunc(after, notInWord); end > 0 && after[end] == '>' {
			return after[:end], after[end+1:]
		}
		text = after
	}
}

// nextCall splits a model's text at its first whole call. It is not real XML: nothing
// is escaped, so a value runs to its own closing tag whatever lies between.
func nextCall(text string) (prose, tool string, args map[string]string, rest string) {
	for tool, rest = nextTag(text); tool != "" && !isTaskTool(tool); {
		tool, rest = nextTag(rest)
	}
	if tool == "" {
		return text, "", nil, ""
	}
	prose, args = text[:len(text)-len(rest)-len(tool)-2], map[string]string{}
	for closing := "</" + tool + ">"; ; {
		key, after := nextTag(rest)
		if end := strings.Index(rest[:len(rest)-len(after)], closing); end >= 0 {
			return prose, tool, args, rest[end+len(closing):]
		}
		end := strings.Index(after, "</"+key+">")
		if key == "" || end < 0 { // the reply was cut short, and Cline ran nothing
			return text, "", nil, ""
		}
		if key == "content" { // a file may hold this tag itself
			if body, _, found := strings.Cut(after[end:], closing); found {
				end += strings.LastIndex(body, "</content>")
			}
		}
		args[key], rest = strings.TrimSpace(after[:end]), after[end+len(key)+3:]
	}
}
