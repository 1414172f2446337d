package gemini

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

// An openCall is what a result needs to know of its call.
type openCall struct {
	Key   string `json:"key"`
	Print string `json:"print"`
	Start int64  `json:"start,omitzero"`
}

// call appends the specs of a message's nth call. 0.72 writes a call when it is
// scheduled and again when it ends; older versions only when it ends.
func (p *parser) call(m *message, n int, specs []capsule.Spec) []capsule.Spec {
	c := &m.ToolCalls[n]
	id, tool := cmp.Or(string(c.ID), string(m.ID)+"/"+strconv.Itoa(n)), cmp.Or(c.Name, "unknown")
	in, print := inputOf(c.Args), fingerprint(tool, c.Args)
	open, told := p.Open.Take(jsonl.Short(string(m.ID), id))
	if !told {
		open = openCall{Key: p.Keys.Key(id, string(m.ID), print), Print: jsonl.Short(print)}
		if p.Agent != "" && !jsonl.Random(id) { // it is read by itself, but shares its parent's chain
			open.Key += "@" + p.Agent
		}
		specs = append(specs, p.spec(m, capsule.Spec{
			Kind: capsule.KindCall, Key: open.Key, CallID: id, Tool: tool,
			Arguments: json.RawMessage(bytes.Clone(c.Args)), Summary: in.summary(), Fingerprint: print,
		}))
	}
	if !c.ended() {
		open.Start = cmp.Or(open.Start, jsonl.Millis(c.Timestamp.Time()))
		p.Open.Put(jsonl.Short(string(m.ID), id), open, maxOpenCalls)
		return specs
	}

	s := p.spec(m, capsule.Spec{Kind: capsule.KindResult, Key: open.Key, CallID: id, Tool: tool})
	if at := c.Timestamp.Time(); !at.IsZero() {
		s.Timestamp, s.DurationMS = at, jsonl.Elapsed(open.Start, at)
	}
	result, text, isError := c.outcome()
	ok := !isError && c.Status != "error" && c.Status != "cancelled" && (tool != shellTool || !shellFailed(text))
	s.Result, s.Success = result, &ok
	switch verb := in.verb(tool); {
	case ok && verb != "":
		s.SideEffects = []string{verb + " " + jsonl.Abs(p.Dir, in.path())}
	case !ok && isError && neverRan(text):
		s.Status = capsule.StatusBlocked
	}
	more := map[string]any{}
	if c.AgentID != "" {
		more["agent_id"] = c.AgentID
	}
	if open.Print != jsonl.Short(print) && len(c.Args) > 0 { // the user or a hook changed the call
		more["final_arguments"] = c.Args
	}
	if len(more) > 0 {
		s.Structured = agent.Raw(more)
	}
	return append(specs, s)
}

func (c *toolCall) ended() bool {
	switch c.Status {
	case "success", "error", "cancelled":
		return true
	case "":
		return len(c.Result) > len("null")
	}
	return false
}

// outcome returns the result, without its wrapping where that holds one text only.
func (c *toolCall) outcome() (result json.RawMessage, text string, isError bool) {
	result = json.RawMessage(bytes.Clone(c.Result))
	parts := partsOf(c.Result)
	if len(parts) == 0 {
		return result, "", false
	}
	response := parts[0].FunctionResponse.Response
	value, isError := response["error"]
	if !isError {
		value = response["output"]
	}
	if len(parts) == 1 && len(response) == 1 && value.Kind() == '"' {
		result = json.RawMessage(value)
	}
	return result, cmp.Or(jsonl.String(value), parts[0].Text), isError
}

// shellFailed reads the lines that follow a command's output. The call's own status
// is "success" whatever the exit code.
func shellFailed(text string) bool {
	text = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(text, "<untrusted_context>"), "</untrusted_context>"))
	if hasPrefix(text, "Command was cancelled", "Command was automatically cancelled") {
		return true
	}
	for {
		end := strings.LastIndexByte(text, '\n')
		name, value, _ := strings.Cut(text[end+1:], ": ")
		switch name {
		case "Exit Code", "Signal":
			if value != "0" && value != "(none)" {
				return true
			}
		case "Process Group PGID", "Background PIDs":
		default:
			return false
		}
		if end < 0 {
			return false
		}
		text = text[:end]
	}
}

// neverRan reports whether an error says that its call was stopped before it began.
// The transcript gives only the wording to go by. A call whose arguments were turned
// down fires no hook either.
func neverRan(text string) bool {
	if reason, ok := strings.CutPrefix(text, "[Operation Cancelled] "); ok {
		return hasPrefix(strings.TrimPrefix(reason, "Reason: "), "User denied", "User did not allow", "User cancelled operation")
	}
	refused := hasPrefix(text,
		"Tool execution blocked", "Tool execution denied", `Tool execution for "`, "Agent execution stopped by hook")
	invalid := hasPrefix(text, // as 0.72 words it
		`Tool "`, "params ", "params/", "The '", "`", "Missing or empty", "Missing required argument", "Output validation failed",
		"Path not in workspace", "Path must be", "Path does not exist", "Path is not a", "Path is a directory, not a file",
		"File path must be", "File path '", "Search path ", "Failed to resolve path", "Failed to access path stats", "Error accessing ",
		"Invalid regular expression", "Invalid exclude regular", "Invalid URL", "Error(s) in prompt URLs", "Command cannot be empty",
		"start_line ", "max_matches_per_file ", "total_max_matches ", "plan_filename ", "Each todo ", "Question ", "At least one question")
	return refused || invalid || strings.HasPrefix(text, "Subagent '") && strings.Contains(text, "' not found")
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
