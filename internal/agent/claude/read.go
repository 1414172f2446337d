package claude

import (
	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent/jsonl"
)

func (r *row) read(c *jsonl.Cursor) {
	for name := range c.Members() {
		switch string(name) {
		case "type":
			r.Type = c.Str()
		case "subtype":
			r.Subtype = c.Str()
		case "uuid":
			r.UUID = c.Str()
		case "parentUuid":
			r.ParentUUID = c.Str()
		case "leafUuid":
			r.LeafUUID = c.Str()
		case "sessionId":
			r.SessionID = c.Str()
		case "cwd":
			r.Cwd = c.Str()
		case "gitBranch":
			r.GitBranch = c.Str()
		case "version":
			r.Version = c.Str()
		case "entrypoint":
			r.Entrypoint = c.Str()
		case "permissionMode":
			r.PermissionMode = c.Str()
		case "promptSource":
			r.PromptSource = c.Str()
		case "toolDenialKind":
			r.DenialKind = c.Str()
		case "timestamp":
			r.Timestamp = c.Text()
		case "agentId":
			r.AgentID = c.Text()
		case "content":
			r.Content = c.Text()
		case "isSidechain":
			r.IsSidechain = c.Bool()
		case "isApiErrorMessage":
			r.IsAPIError = c.Bool()
		case "isMeta":
			r.IsMeta = c.Bool()
		case "isCompactSummary":
			r.IsCompactSummary = c.Bool()
		case "origin":
			r.Origin = origin(c.Member("kind"))
		case "compactMetadata":
			r.CompactTrigger = c.Member("trigger")
		case "permissionDecision":
			r.Decision.read(c)
		case "attachment":
			r.Attachment.read(c)
		case "message":
			r.Message.read(c)
		}
	}
}

func (m *message) read(c *jsonl.Cursor) {
	for name := range c.Members() {
		switch string(name) {
		case "id":
			m.ID = c.Text()
		case "model":
			m.Model = c.Str()
		case "content":
			m.Content = readBlocks(c)
		case "usage":
			m.Usage = readUsage(c)
		}
	}
}

func (a *attachment) read(c *jsonl.Cursor) {
	for name := range c.Members() {
		switch string(name) {
		case "type":
			a.Type = c.Str()
		case "commandMode":
			a.CommandMode = c.Str()
		case "prompt":
			a.Prompt = readBlocks(c)
		case "origin":
			a.Origin = origin(c.Member("kind"))
		case "isMeta":
			a.IsMeta = c.Bool()
		case "source":
			a.Source = c.Text()
		case "sent":
			a.Model = c.Member("model")
		case "came":
			for name := range c.Members() {
				if string(name) == "usage" {
					a.Usage = readUsage(c)
				}
			}
		}
	}
}

func (d *permissionDecision) read(c *jsonl.Cursor) {
	for name := range c.Members() {
		switch string(name) {
		case "decision":
			d.Decision = c.Str()
		case "source":
			d.Source = c.Str()
		case "reasonType":
			d.ReasonType = c.Str()
		case "reasonCode":
			d.ReasonCode = c.Str()
		case "ruleSource":
			d.RuleSource = c.Str()
		}
	}
}

func readUsage(c *jsonl.Cursor) *capsule.Tokens {
	if c.Kind() != '{' {
		return nil
	}
	var t capsule.Tokens
	for name := range c.Members() {
		switch string(name) {
		case "input_tokens":
			t.Input = int64(c.Count())
		case "output_tokens":
			t.Output = int64(c.Count())
		case "cache_read_input_tokens":
			t.CacheRead = int64(c.Count())
		case "cache_creation_input_tokens":
			t.CacheWrite = int64(c.Count())
		}
	}
	return &t
}

// readBlocks accepts a list, a lone block, or a string that stands for a text block.
func readBlocks(c *jsonl.Cursor) []block {
	switch c.Kind() {
	case '"':
		return []block{{Type: "text", Text: c.Str()}}
	case '{':
		return []block{readBlock(c)}
	case '[':
		blocks := []block{}
		for range c.Elements() {
			if c.Kind() == '"' {
				blocks = append(blocks, readBlocks(c)...)
			} else if b := readBlock(c); b.Type != "" {
				blocks = append(blocks, b)
			}
		}
		return blocks
	}
	return nil
}

func readBlock(c *jsonl.Cursor) (b block) {
	for name := range c.Members() {
		switch string(name) {
		case "type":
			b.Type = c.Str()
		case "text":
			b.Text = c.Str()
		case "thinking":
			b.Thinking = c.Str()
		case "name":
			b.Name = c.Str()
		case "id":
			b.ID = c.Text()
		case "tool_use_id":
			b.ToolUseID = c.Text()
		case "input":
			b.Input = c.Value()
		case "content":
			b.Content = c.Value()
		case "is_error":
			b.IsError = c.Value()
		case "source":
			b.Source = c.Value()
		}
	}
	return b
}

func (in *toolInput) read(c *jsonl.Cursor) {
	for name := range c.Members() {
		switch string(name) {
		case "command":
			in.Command = c.Str()
		case "file_path":
			in.FilePath = c.Str()
		case "notebook_path":
			in.NotebookPath = c.Str()
		case "path":
			in.Path = c.Str()
		case "pattern":
			in.Pattern = c.Str()
		case "content":
			in.Content = c.Str()
		case "old_string":
			in.OldString = c.Str()
		case "new_string":
			in.NewString = c.Str()
		case "new_source":
			in.NewSource = c.Str()
		case "url":
			in.URL = c.Str()
		case "query":
			in.Query = c.Str()
		case "prompt":
			in.Prompt = c.Str()
		case "skill":
			in.Skill = c.Str()
		case "subject":
			in.Subject = c.Str()
		case "description":
			in.Description = c.Str()
		case "replace_all":
			in.ReplaceAll = c.Bool()
		case "edits":
			in.Edits = c.Value()
		}
	}
}
