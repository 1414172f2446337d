package codex

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// ran reads Codex's account of something that has ended. For a call of the model
// it adds to the output. For a call of a script it is all that there is.
func (p *parser) ran(r *row, a *action, specs []capsule.Spec) []capsule.Spec {
	tool, id := a.tool(), cmp.Or(a.CallID, a.ID)
	if tool == "" || id == "" || jsonl.String(a.Source) == "user_shell" {
		return specs
	}
	if jsonl.String(a.Source) == "unified_exec_interaction" { // with a command that goes on
		return specs
	}
	if open := p.Open.Get(id); open != nil {
		open.Status, open.Millis = a.status(), a.Millis
		if edits := a.edits(p.Cwd); edits != nil {
			open.Effects = effectsOf(edits)
		}
		return specs
	}
	if key, running := p.Running.Take(id); running {
		s := p.actionNote(a, "the command ended")
		s.ParentKey = key
		return append(specs, s)
	}
	switch {
	case a != &r.Payload.Item && strings.HasPrefix(id, "exec-"):
		// Without items a script is the call, since these events leave out its commands.
		return append(specs, p.actionNote(a, "a script ran "+tool))
	case a == &r.Payload.Item && (strings.HasPrefix(id, "exec-") || len(p.Scripts) > 0):
		if p.Processes.Get(a.Process) == nil {
			if key := p.standInFor(r.Payload.Started); key != "" {
				s := p.actionNote(a, "the script's call ended")
				s.ParentKey, s.CallID = key, id
				return append(specs, s)
			}
		}
		return p.scriptCall(r, a, id, tool, specs)
	}
	return specs
}

func (p *parser) actionNote(a *action, summary string) capsule.Spec {
	if a.ExitCode != nil {
		summary += " with exit code " + strconv.FormatInt(*a.ExitCode, 10)
	}
	edits := a.edits(p.Cwd)
	if what := cmp.Or(a.Command.line(), pathsOf(edits)); what != "" {
		summary += ": " + what
	}
	s := p.note(summary, "")
	s.Result, s.Status, s.DurationMS = a.result(), a.status(), a.Millis
	if s.Status == capsule.StatusSuccess {
		s.SideEffects = effectsOf(edits)
	}
	return s
}

// scriptCall appends a call that a script made, and its result.
func (p *parser) scriptCall(r *row, a *action, id, tool string, specs []capsule.Spec) []capsule.Spec {
	var arguments json.RawMessage
	var summary, digest, clue string
	edits := a.edits(p.Cwd)
	switch tool {
	case "exec_command":
		summary = a.Command.line()
		arguments = agent.Raw(struct {
			Cmd     string `json:"cmd"`
			Workdir string `json:"workdir,omitzero"`
		}{summary, localPath(a.Cwd)})
		digest, clue = commandFingerprint(summary), summary
	case "apply_patch":
		arguments = agent.Raw(map[string]string{"patch": patchOf(edits)})
		summary, digest = pathsOf(edits), patchFingerprint(edits)
		if len(edits) > 0 {
			clue = edits[0].path[strings.LastIndexAny(edits[0].path, `/\`)+1:]
		}
	case "view_image":
		summary, clue = localPath(a.Path), tool
		arguments = agent.Raw(map[string]string{"path": summary})
	default:
		arguments, clue = bytes.Clone(a.Arguments), a.Tool
		digest = argumentsFingerprint(tool, arguments)
	}
	call := p.callSpec(id, "", tool, arguments)
	call.Summary, call.Fingerprint, call.Model = summary, digest, p.Model
	if key, _ := p.Processes.Take(a.Process); key != "" {
		call.ParentKey = key
	} else {
		call.ParentKey = p.claim(tool, clue, r.Payload.Started)
	}
	// A patch may have been a command to the hook: `apply_patch <<EOF`.
	if tool == "apply_patch" && p.patchesByCommand() {
		call.Fingerprint = ""
	}

	result := p.resultOf(&call, a.result(), a.status())
	result.DurationMS = a.Millis
	if v := &r.Payload; v.Started > 0 && v.Ended >= v.Started {
		result.DurationMS = cmp.Or(a.Millis, v.Ended-v.Started)
	}
	if result.DurationMS < jsonl.Millis(r.at) {
		call.Timestamp = time.UnixMilli(r.at.UnixMilli() - result.DurationMS).UTC()
	}
	if result.Status == capsule.StatusSuccess {
		result.SideEffects = effectsOf(edits)
	}
	return append(specs, call, result)
}

// tool returns the tool behind an action, and "" if it is no call.
func (a *action) tool() string {
	switch a.Type {
	case "CommandExecution", "exec_command_end":
		return "exec_command"
	case "FileChange", "patch_apply_end":
		return "apply_patch"
	case "McpToolCall":
		return toolName("mcp__"+a.Server, a.Tool)
	case "mcp_tool_call_end":
		return "an MCP tool"
	case "DynamicToolCall", "CollabAgentToolCall":
		return toolName(a.Namespace, a.Tool)
	case "ImageView":
		return "view_image"
	}
	return ""
}

func (a *action) status() capsule.Status {
	// An MCP tool reports an error in its result, which mcp_tool_call_end wraps.
	var result struct {
		IsError bool           `json:"isError"`
		Err     jsontext.Value `json:"Err"`
		Ok      struct {
			IsError bool `json:"isError"`
		} `json:"Ok"`
	}
	if a.Result.Kind() == '{' {
		_ = jsonl.Decode(a.Result, &result) // it is an object
	}
	switch {
	case a.Status == "declined", refused(errorMessage(a.Error)), refused(jsonl.String(result.Err)),
		a.Type == "CommandExecution" && a.Status == "failed" && a.ExitCode == nil: // its approval failed
		return capsule.StatusBlocked
	case a.Status == "failed", a.ExitCode != nil && *a.ExitCode != 0, a.Success != nil && !*a.Success,
		result.IsError, result.Ok.IsError, len(result.Err) > 0:
		return capsule.StatusFailure
	case a.Status == "completed", a.ExitCode != nil, a.Success != nil, a.Result.Kind() == '{', a.Type == "ImageView":
		return capsule.StatusSuccess
	}
	return capsule.StatusPartial
}

func (a *action) result() json.RawMessage {
	if a.Result.Kind() == '{' {
		return bytes.Clone(a.Result)
	}
	output, stderr := a.Printed, jsontext.Value(nil)
	if len(output) <= len(`""`) {
		output, stderr = a.Stdout, a.Stderr
	}
	// The values are valid JSON already, and the output is too large to encode twice.
	result := append(make([]byte, 0, len(output)+len(stderr)+len(a.Error)+64), '{')
	if a.ExitCode != nil {
		result = strconv.AppendInt(append(result, `"exit_code":`...), *a.ExitCode, 10)
	}
	add := func(name string, value jsontext.Value) {
		if len(value) <= len(`""`) || value.Kind() == 'n' {
			return
		}
		if len(result) > 1 {
			result = append(result, ',')
		}
		result = append(append(result, name...), value...)
	}
	add(`"output":`, output)
	add(`"stderr":`, stderr)
	add(`"error":`, a.Error)
	return append(result, '}')
}

// edits returns the changes of a patch, in the order of their paths.
func (a *action) edits(dir string) (edits []fileEdit) {
	var changes map[string]struct {
		Type    string `json:"type"`
		Content string `json:"content"`
		Diff    string `json:"unified_diff"`
		MovedTo string `json:"move_path"`
	}
	if len(a.Changes) == 0 || jsonl.Decode(a.Changes, &changes) != nil {
		return nil
	}
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		c := changes[path]
		e := fileEdit{action: c.Type, diff: c.Diff, path: jsonl.Abs(dir, localPath(path)), movedTo: jsonl.Abs(dir, localPath(c.MovedTo))}
		if c.Type == "add" {
			e.content = c.Content
		}
		edits = append(edits, e)
	}
	return edits
}
