package claude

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
	Key    string `json:"key,omitzero"` // if it is not the id
	Global string `json:"global"`
	Tool   string `json:"tool"`
	Start  int64  `json:"start,omitzero"`
	Effect string `json:"effect,omitzero"` // what it will have done if it succeeds
	Task   string `json:"task,omitzero"`   // a digest of the prompt for a sub-agent
}

func (p *parser) call(r *row, b *block, message string, index int) capsule.Spec {
	id, tool := string(b.ID), cmp.Or(b.Name, "unknown")
	in := inputOf(b.Input)
	in.FilePath, in.NotebookPath = p.resolve(in.FilePath), p.resolve(in.NotebookPath)
	s := capsule.Spec{
		Kind: capsule.KindCall, Tool: tool, CallID: id, Arguments: json.RawMessage(bytes.Clone(b.Input)),
		Summary: in.summary(), Fingerprint: in.fingerprint(tool, b.Input), PermissionMode: p.Mode,
	}
	if id == "" {
		s.Key = "call:" + agent.Digest(r.actor, r.record.ID(), strconv.Itoa(index))
		return s
	}
	s.Key, s.GlobalID = id, agent.Digest(id, message)
	if !jsonl.Random(id) {
		input := string(b.Input)
		s.Key, s.GlobalID = p.Keys.Key(id, string(r.Message.ID), tool, input), agent.Digest(id, message, tool, input)
		// A sub-agent's file is read by itself, but shares its parent's chain.
		if p.file.agent != "" && jsonl.Numbered(id) {
			s.Key += "@" + p.file.agent
		}
	}

	open := openCall{Global: s.GlobalID, Tool: tool, Start: jsonl.Millis(r.at), Effect: in.effect(tool)}
	if s.Key != id {
		open.Key = s.Key
	}
	if tool == "Task" || tool == "Agent" {
		open.Task = jsonl.Short(in.Prompt)
	}
	// 2.1.98 sometimes writes a result before its call.
	succeeded, early := p.Early.Take(id)
	switch {
	case !early || s.Key != id:
		p.Open.Put(id, open, maxOpenCalls)
	case succeeded && open.Effect != "":
		s.SideEffects = []string{open.Effect}
	}
	return s
}

// resolve gives a path the form that the tool and the hooks see.
func (p *parser) resolve(path string) string { return jsonl.Abs(p.Cwd, strings.TrimSpace(path)) }

func (p *parser) result(r *row, b *block) capsule.Spec {
	id, ok := string(b.ToolUseID), b.succeeded()
	open, found := p.Open.Take(id)
	if !found {
		p.Early.Put(id, ok, maxMessages)
		if r.UUID != "" {
			open.Global = agent.Digest(id, r.UUID, string(r.Timestamp))
		}
	}
	s := capsule.Spec{
		Kind: capsule.KindResult, Key: cmp.Or(open.Key, id), GlobalID: open.Global, CallID: id, Tool: open.Tool,
		Result: p.file.wholeResult(b.Content), Success: &ok, DurationMS: jsonl.Elapsed(open.Start, r.at),
		PermissionMode: p.Mode,
	}
	s.AuthorityType, s.PolicyReference, s.Approver = r.authority()
	switch {
	case ok && open.Effect != "":
		s.SideEffects = []string{open.Effect}
	case !ok && r.neverRan(firstText(b.Content)):
		s.Status = capsule.StatusBlocked
	}
	return s
}

// neverRan reports whether a failed call was stopped before it began. Versions
// that write no decision leave only the wording of the result to go by.
func (r *row) neverRan(result string) bool {
	if r.Decision.Decision == "accept" {
		return false
	}
	if r.Decision.Decision == "reject" || r.DenialKind != "" {
		return true
	}
	if reason, ok := strings.CutPrefix(result, "<tool_use_error>"); ok {
		// The tag marks input that was turned down, but also calls that were cut short.
		return !hasPrefix(reason, "Error calling tool", "Sibling tool call", "Cancelled")
	}
	return hasPrefix(result,
		"The user doesn't want to proceed with this tool use", "The user doesn't want to take this action",
		"Permission to use ", "Permission for this ", "Claude requested permissions to ",
		"PreToolUse:", "Hook PreToolUse:", "This command requires approval")
}

// firstText returns how a result begins, whether it is a string or a list of blocks.
func firstText(content []byte) (text string) {
	_ = jsonl.Walk(content, func(c *jsonl.Cursor) { // which complains of anything but an object
		if blocks := readBlocks(c); len(blocks) > 0 {
			text = blocks[0].Text
		}
	})
	return text
}

// authority says who decided on a call. It is empty where the row does not tell,
// and the permission mode then stands in.
func (r *row) authority() (kind, reference, approver string) {
	d := r.Decision
	if d.Source == "" || d.ReasonType == "mode" {
		return "", "", ""
	}
	reference = "source=" + d.Source
	if reason := cmp.Or(d.ReasonType, d.ReasonCode); reason != "" {
		reference += " reason=" + reason
	}
	if d.RuleSource != "" {
		reference += " rule_source=" + d.RuleSource
	}
	// Under the SDK a program answers in the user's name, and a rule that the user
	// saved earlier is no yes to this call.
	answered := d.Source == "user_temporary" || d.Source == "user_permanent"
	if d.Decision == "accept" && answered && d.ReasonType != "rule" && !strings.HasPrefix(r.Entrypoint, "sdk") {
		return capsule.HumanApproved, reference, "user"
	}
	return capsule.ByPolicy, reference, ""
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
