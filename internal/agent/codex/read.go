package codex

import (
	"cmp"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent/jsonl"
)

// decodeRow reads a line into r. The oldest rollouts have no envelope: a header
// comes first, and then bare items.
func decodeRow(text []byte, r *row) error {
	*r = row{Ordinal: -1, bare: true}
	if err := jsonl.Walk(text, r.read); err != nil {
		return err
	}
	if r.bare && r.RecordType == "" {
		_ = jsonl.Walk(text, r.Payload.read) // it has just been read
		switch r.Type {
		case "":
			if r.Payload.ID != "" && r.Timestamp != "" {
				r.Type = "session_meta"
			}
		case "message", "reasoning", "function_call", "function_call_output", "local_shell_call",
			"custom_tool_call", "custom_tool_call_output", "web_search_call":
			r.Type = "response_item"
		default:
			r.Payload = payload{}
		}
	}
	if r.Timestamp != "" {
		r.at = r.Timestamp.Time()
	}
	return nil
}

func (r *row) read(c *jsonl.Cursor) {
	for name := range c.Members() {
		switch string(name) {
		case "timestamp":
			r.Timestamp = c.Text()
		case "ordinal":
			if c.Kind() != 'n' {
				r.Ordinal = int64(c.Count())
			}
		case "type":
			r.Type = c.Str()
		case "record_type":
			r.RecordType = c.Str()
		case "payload":
			r.bare = false
			r.Payload.read(c)
		case "metadata":
			for name := range c.Members() {
				r.Summary = r.Summary || string(name) == "compaction_output" && c.Bool()
			}
		}
	}
}

func (v *payload) read(c *jsonl.Cursor) {
	for name := range c.Members() {
		if !v.readMember(c, name) && !v.readTurn(c, name) {
			v.readItem(c, name)
		}
	}
}

// readTurn takes a member that tells of a thread, a turn or its tokens.
func (v *payload) readTurn(c *jsonl.Cursor, name []byte) bool {
	switch string(name) {
	case "session_id":
		v.SessionID = c.Str()
	case "forked_from_id":
		v.ForkedFrom = c.Str()
	case "parent_thread_id":
		v.Parent = c.Str()
	case "agent_path":
		v.AgentPath = c.Str()
	case "history_mode":
		v.HistoryMode = c.Str()
	case "cli_version":
		v.Version = c.Str()
	case "git":
		v.Branch = c.Member("branch")
	case "subagent_history_start_ordinal":
		v.OwnFrom = int64(c.Count())
	case "instructions":
		v.HasInstructions = true
	case "turn_id":
		v.TurnID = string(c.Text())
	case "model":
		v.Model = c.Str()
	case "approval_policy":
		v.Approval = readVariant(c)
	case "sandbox_policy":
		v.Sandbox = readVariant(c)
	case "reason":
		v.Reason = readVariant(c)
	case "num_turns":
		v.Turns = int64(c.Count())
	case "response_id":
		v.ResponseID = c.Str()
	case "usage", "last_token_usage":
		if c.Kind() == '{' {
			v.Last = new(readUsage(c))
		}
	case "thread_token_usage", "total_token_usage":
		v.Total = readUsage(c)
	case "info":
		for name := range c.Members() {
			v.readTurn(c, name)
		}
	default:
		return false
	}
	return true
}

func (v *payload) readItem(c *jsonl.Cursor, name []byte) {
	switch string(name) {
	case "role":
		v.Role = c.Str()
	case "author":
		v.Author = c.Str()
	case "content":
		v.Content = c.Value()
	case "summary":
		v.Summary = c.Value()
	case "message":
		v.Message = c.Value()
	case "internal_chat_message_metadata_passthrough":
		for name := range c.Members() {
			if string(name) == "content_item_kinds" {
				v.Kinds = readStrings(c)
			}
		}
	case "name":
		v.Name = c.Str()
	case "input":
		v.Input = c.Str()
	case "revised_prompt":
		v.ImagePrompt = c.Str()
	case "action":
		v.Action = c.Value()
	case "output":
		v.Output = c.Value()
	case "item":
		for name := range c.Members() {
			v.Item.readMember(c, name)
		}
	case "started_at_ms":
		v.Started = int64(c.Count())
	case "completed_at_ms":
		v.Ended = int64(c.Count())
	}
}

func (a *action) readMember(c *jsonl.Cursor, name []byte) bool {
	switch string(name) {
	case "type":
		a.Type = c.Str()
	case "id":
		a.ID = string(c.Text())
	case "call_id":
		a.CallID = string(c.Text())
	case "status":
		a.Status = c.Str()
	case "source":
		a.Source = c.Value()
	case "duration":
		a.Millis = readDuration(c)
	case "command":
		a.Command = readStrings(c)
	case "cwd":
		a.Cwd = c.Str()
	case "process_id":
		a.Process = string(c.Text())
	case "exit_code":
		a.ExitCode = readExitCode(c)
	case "aggregated_output":
		a.Printed = c.Value()
	case "changes":
		a.Changes = c.Value()
	case "stdout":
		a.Stdout = c.Value()
	case "stderr":
		a.Stderr = c.Value()
	case "success":
		if c.Kind() != 'n' {
			a.Success = new(c.Bool())
		}
	case "server":
		a.Server = c.Str()
	case "namespace":
		a.Namespace = c.Str()
	case "tool":
		a.Tool = c.Str()
	case "path":
		a.Path = c.Str()
	case "arguments":
		a.Arguments = c.Value()
	case "result":
		a.Result = c.Value()
	case "error":
		a.Error = c.Value()
	default:
		return false
	}
	return true
}

func readUsage(c *jsonl.Cursor) (u tokenUsage) {
	for name := range c.Members() {
		switch string(name) {
		case "input_tokens":
			u.Input = int64(c.Count())
		case "output_tokens":
			u.Output = int64(c.Count())
		case "cached_input_tokens":
			u.CacheRead = int64(c.Count())
		case "cache_write_input_tokens":
			u.CacheWrite = int64(c.Count())
		}
	}
	return u
}

func readDuration(c *jsonl.Cursor) int64 {
	var seconds float64
	for name := range c.Members() {
		switch string(name) {
		case "secs":
			seconds += float64(c.Count())
		case "nanos":
			seconds += float64(c.Count()) / 1e9
		}
	}
	return millis(seconds)
}

// readExitCode returns nil for null, and -1 for what is no number, which must not
// pass for a success.
func readExitCode(c *jsonl.Cursor) *int64 {
	if c.Kind() == 'n' {
		return nil
	}
	code, err := strconv.ParseFloat(string(c.Text()), 64)
	if err != nil || code != math.Trunc(code) || math.Abs(code) > 1<<32 {
		return new(int64(-1))
	}
	return new(int64(code))
}

// readVariant returns the name of one case of a Rust enum: a string, or an object's
// tag or first key. 0.40 calls the tag of a sandbox its mode.
func readVariant(c *jsonl.Cursor) (variant string) {
	if c.Kind() != '{' {
		return c.Str()
	}
	for name := range c.Members() {
		if key := string(name); key == "type" || key == "mode" {
			variant = c.Str()
		} else {
			variant = cmp.Or(variant, key)
		}
	}
	return variant
}

// readStrings accepts a list of strings, or one.
func readStrings(c *jsonl.Cursor) (list []string) {
	if c.Kind() == '"' {
		return []string{c.Str()}
	}
	for range c.Elements() {
		list = append(list, string(c.Text()))
	}
	return list
}

// partsOf reads a list of parts, for which a string stands as one text.
func partsOf(value jsontext.Value) (list parts) {
	if value.Kind() == '"' {
		return parts{{Text: jsonl.String(value)}}
	}
	_ = jsonl.Walk(value, func(c *jsonl.Cursor) { // which only objects to its being a list
		for range c.Elements() {
			var p part
			for name := range c.Members() {
				switch string(name) {
				case "type":
					p.Type = c.Str()
				case "text":
					p.Text = c.Str()
				case "encrypted_content":
					p.Encrypted = c.Str()
				case "image_url":
					p.Image = c.Value()
				}
			}
			list = append(list, p)
		}
	})
	return list
}
